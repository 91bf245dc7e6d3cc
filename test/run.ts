// Runs every test file, or those whose path contains one of the arguments.
import { readdirSync } from 'node:fs';
import { run } from 'node:test';
import { spec } from 'node:test/reporters';
import { ALL_TOOLS, ensureTools, ROOT } from './support/tools.ts';

/** The long files start first, so that the short ones fill the end. */
const FOLDERS = ['e2e', 'cli', 'backends', 'model', 'packaging', 'hosts', 'unit'];
/** Most of them wait for servers much of the time. */
const AT_ONCE = 3;

const wanted = process.argv.slice(2);
const rank = (path) => FOLDERS.indexOf(path.split('/')[1]);
const files = readdirSync(`${ROOT}/test`, { recursive: true })
  .map((path) => `test/${path}`)
  .filter((path) => path.endsWith('.test.ts') && (wanted.length === 0 || wanted.some((part) => path.includes(part))))
  .sort()
  .sort((a, b) => rank(a) - rank(b));
if (files.length === 0) throw new Error(`no test file matches ${wanted.join(', ')}`);

ensureTools(files.every((path) => path.startsWith('test/unit/')) ? ['openssl'] : ALL_TOOLS);
process.chdir(ROOT);
// Each file gets this process's own flags, and so its TypeScript loader.
run({ files, concurrency: AT_ONCE })
  .on('test:fail', () => (process.exitCode = 1))
  .compose(new spec())
  .pipe(process.stdout);
