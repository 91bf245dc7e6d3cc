// Runs every test file, or those whose path contains one of the arguments.
import { spawnSync } from 'node:child_process';
import { readdirSync } from 'node:fs';
import { ALL_TOOLS, ensureTools, ROOT } from './support/tools.ts';

const wanted = process.argv.slice(2);
const files = readdirSync(`${ROOT}/test`, { recursive: true })
  .map((path) => `test/${path}`)
  .filter((path) => path.endsWith('.test.ts') && (wanted.length === 0 || wanted.some((part) => path.includes(part))))
  .sort();
if (files.length === 0) throw new Error(`no test file matches ${wanted.join(', ')}`);

ensureTools(files.every((path) => path.startsWith('test/unit/')) ? ['openssl'] : ALL_TOOLS);
const args = ['--import', 'tsx', '--test', '--test-reporter=spec', '--test-concurrency=2', ...files];
process.exit(spawnSync(process.execPath, args, { cwd: ROOT, stdio: 'inherit' }).status ?? 1);
