import { readFileSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { gzipSync } from 'node:zlib';
import type { Plugin } from 'rolldown';

/** Serves the generated validators as modules, and has the checks use them in place of the compiler. */
export const precompiledValidators = (sources: Map<string, string>): Plugin => ({
  name: 'precompiled-validators',
  resolveId: {
    filter: { id: /^validator-|^\.\/compiler\.ts$/ },
    handler(id, importer) {
      if (sources.has(id)) return `\0${id}`;
      const isFromChecks = importer === resolve('schemas/validation/schema-errors.ts');
      return isFromChecks ? resolve('schemas/validation/precompiled.ts') : undefined;
    },
  },
  load: { filter: { id: /^\0validator-/ }, handler: (id) => sources.get(id.slice(1)) },
});

/** `KubeConfig` takes two small things from an index of megabytes of generated clients. */
export const withoutKubernetesClients: Plugin = {
  name: 'without-kubernetes-clients',
  load: {
    filter: { id: /@kubernetes[\\/]client-node[\\/]dist[\\/]gen[\\/]index\.js$/ },
    handler: () => "export * from './configuration.js'; export * from './servers.js';",
  },
};

/** gRPC's reflection reads its .proto files by a path from its own, so they are copied beside the bundle. */
export const reflectionProtos: Plugin = {
  name: 'reflection-protos',
  load: {
    filter: { id: /@grpc[\\/]reflection[\\/].*[\\/]reflection-v1(alpha)?\.js$/ },
    handler(path) {
      const code = readFileSync(path, 'utf8');
      const [relative, fileName] = /\.\.\/\.\.\/(proto\/[^']+\.proto)/.exec(code) ?? [];
      if (!relative || !fileName) this.error(`${path} no longer names its .proto file in the expected way`);
      this.emitFile({ type: 'asset', fileName, source: readFileSync(join(dirname(path), relative)) });
      return code.replace(relative, fileName);
    },
  },
};

/** Packs each source map for cli/bundle/source-names.ts, since they are nearly as large as the code. */
export const packedSourceMaps: Plugin = {
  name: 'packed-source-maps',
  generateBundle(_options, files) {
    for (const [name, file] of Object.entries(files)) {
      if (file.type !== 'asset' || !name.endsWith('.map')) continue;
      if (!name.startsWith('validator-'))
        this.emitFile({ type: 'asset', fileName: `${name}.gz`, source: gzipSync(file.source) });
      delete files[name];
    }
  },
};
