import type { BuildOptions, OutputOptions } from 'rolldown';
import { packedSourceMaps, precompiledValidators, reflectionProtos, withoutKubernetesClients } from './plugins.ts';

const FOR_NODE = {
  platform: 'node',
  // Unused code can be left out only of a package's ES modules.
  resolve: { mainFields: ['module', 'main'] },
  // That check only says which plugins took the most time.
  checks: { pluginTimings: false },
} satisfies BuildOptions;

/** Functions and classes keep their names, for stack traces and profiles. */
const MINIFIED = { compress: false, mangle: { keepNames: true } } satisfies OutputOptions['minify'];

/** Each `import()` becomes a chunk. They are CommonJS, because Node 20 can keep the bytecode of no ES module. */
export const commands = (validators: Map<string, string>): BuildOptions => ({
  ...FOR_NODE,
  input: {
    run: 'cli/run.ts',
    compiler: 'schemas/validation/compiler.ts',
    ...Object.fromEntries([...validators.keys()].map((chunk) => [chunk, chunk])),
  },
  plugins: [precompiledValidators(validators), withoutKubernetesClients, reflectionProtos, packedSourceMaps],
  output: {
    dir: 'dist/cli',
    format: 'cjs',
    strict: true,
    entryFileNames: '[name].cjs',
    chunkFileNames: '[name]-[hash].cjs',
    dynamicImportInCjs: false,
    minify: MINIFIED,
    sourcemap: 'hidden',
    sourcemapExcludeSources: true,
  },
});

/** What Node itself starts. They are beside the chunks, which find a thread by a path from their own. */
export const entries: BuildOptions = {
  ...FOR_NODE,
  input: ['cli/bundle/main.ts', 'backends/minio/argon2-thread.js'],
  output: { dir: 'dist/cli' },
};

/** It loads nothing by path, so that a program which uses it can be bundled in turn. */
export const library: BuildOptions = {
  ...FOR_NODE,
  input: 'functions/index.ts',
  output: { dir: 'dist/functions', sourcemap: true, sourcemapExcludeSources: true },
};
