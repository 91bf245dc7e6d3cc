import { chmodSync, cpSync, readFileSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { build, type Metafile, type Plugin } from 'esbuild';
import { COMMON, WITH_MAPS } from './options.ts';

const precompiledValidators: Plugin = {
  name: 'precompiled-validators',
  setup(bundler) {
    bundler.onResolve({ filter: /\/compiler\.ts$/ }, ({ path, resolveDir }) =>
      resolve(resolveDir, path) === resolve('schemas/validation/compiler.ts')
        ? { path: resolve('schemas/validation/precompiled.ts') }
        : undefined,
    );
  },
};

/** `KubeConfig` takes two small things from an index of megabytes of generated clients. */
const withoutKubernetesClients: Plugin = {
  name: 'without-kubernetes-clients',
  setup(bundler) {
    bundler.onLoad({ filter: /@kubernetes[\\/]client-node[\\/]dist[\\/]gen[\\/]index\.js$/ }, () => ({
      contents: "export * from './configuration.js'; export * from './servers.js';",
    }));
  },
};

/** gRPC's reflection reads its .proto files by a path from its own, so they are copied beside the bundle. */
const reflectionProtos = (folder: string): Plugin => ({
  name: 'reflection-protos',
  setup(bundler) {
    bundler.onLoad({ filter: /@grpc[\\/]reflection[\\/].*[\\/]reflection-v1(alpha)?\.js$/ }, ({ path }) => {
      const code = readFileSync(path, 'utf8');
      const [call, proto] = /__dirname, '\.\.\/\.\.\/(proto\/[^']+)'/.exec(code) ?? [];
      if (!call || !proto) throw new Error(`${path} no longer names its .proto file in the expected way`);
      cpSync(join(dirname(path), '../..', proto), join(folder, proto));
      return { contents: code.replace(call, `import.meta.dirname, '${proto}'`) };
    });
  },
});

/** Each `import()` becomes a file of its own. All are in one folder, so a path from any of them means the same. */
export async function buildCommands(folder: string): Promise<Metafile> {
  const { metafile } = await build({
    ...COMMON,
    ...WITH_MAPS,
    entryPoints: ['cli/main.ts', 'backends/minio/argon2-thread.js'],
    entryNames: '[name]',
    outdir: folder,
    format: 'esm',
    splitting: true,
    // Bundled CommonJS packages require Node's own modules.
    banner: { js: "import{createRequire as requireFrom}from'node:module';const require=requireFrom(import.meta.url);" },
    plugins: [precompiledValidators, withoutKubernetesClients, reflectionProtos(folder)],
  });
  chmodSync(join(folder, 'main.js'), 0o755);
  return metafile;
}
