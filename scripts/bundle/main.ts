// Writes dist/, but for the type declarations. Run it from the repository's root.
import { rmSync, writeFileSync } from 'node:fs';
import { build } from 'esbuild';
import { buildCommands } from './commands.ts';
import { licencesOf } from './licences.ts';
import { COMMON, WITH_MAPS } from './options.ts';
import { buildValidators } from './validators.ts';

rmSync('dist', { recursive: true, force: true });
const builds = await Promise.all([
  buildCommands('dist/cli'),
  // The library loads nothing by path, so that a program which uses it can be bundled in turn.
  build({ ...COMMON, ...WITH_MAPS, entryPoints: ['functions/index.ts'], outdir: 'dist/functions', format: 'esm' }).then(
    ({ metafile }) => metafile,
  ),
  buildValidators('dist/cli/validators'),
]);
writeFileSync('dist/THIRD-PARTY-LICENSES.txt', licencesOf(builds));
