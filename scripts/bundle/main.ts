// Writes dist/, but for the type declarations. Run it from the repository's root.
import { execFileSync } from 'node:child_process';
import { chmodSync, rmSync, writeFileSync } from 'node:fs';
import { build } from 'rolldown';
import { commands, entries, library } from './builds.ts';
import { licencesOf } from './licences.ts';
import { validatorSources } from './validators.ts';

rmSync('dist', { recursive: true, force: true });
const builds = await Promise.all([commands(validatorSources()), entries, library].map((options) => build(options)));
chmodSync('dist/cli/main.js', 0o755);

const modules = builds.flatMap(({ output }) => output).flatMap((file) => (file.type === 'chunk' ? file.moduleIds : []));
writeFileSync('dist/THIRD-PARTY-LICENSES.txt', licencesOf(modules));

// V8 refuses bytecode that was made under other flags, such as those in NODE_OPTIONS.
execFileSync(
  process.execPath,
  ['--import', 'tsx', 'scripts/bundle/warm-up.ts', 'validate', 'scripts/bundle/warm-up.yaml'],
  {
    env: { ...process.env, NODE_OPTIONS: undefined },
    stdio: ['ignore', 'ignore', 'inherit'],
  },
);
