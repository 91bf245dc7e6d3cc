import type { BuildOptions } from 'esbuild';

export const COMMON = {
  bundle: true,
  platform: 'node',
  target: 'node20',
  // Unused code can be left out only of a package's ES modules.
  mainFields: ['module', 'main'],
  // Names are kept, for stack traces and profiles.
  minifyWhitespace: true,
  minifySyntax: true,
  // Node prints the whole line that an uncaught error came from.
  lineLimit: 160,
  legalComments: 'eof',
  metafile: true,
  logLevel: 'warning',
} as const satisfies BuildOptions;

export const WITH_MAPS = { sourcemap: true, sourcesContent: false } as const satisfies BuildOptions;
