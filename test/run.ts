// Runs the test files whose path contains one of the arguments. With none, the quicker files; with --long, the others.
import { execFileSync } from 'node:child_process';
import { readdirSync } from 'node:fs';
import { run } from 'node:test';
import { spec } from 'node:test/reporters';
import { parseArgs } from 'node:util';
import { ALL_TOOLS, ensureTools, ROOT } from './support/tools.ts';

/** The slowest files. With them, `npm test` would take over 12 on two cores. */
const LONG = [
  'backends/access',
  'backends/company-servers',
  'backends/oldest-minio',
  'backends/plain-s3',
  'backends/rustfs-events',
  'backends/tier-matrix',
  'cli/audit',
  'cli/clients',
  'cli/generated-keys',
  'cli/groups',
  'cli/import',
  'cli/migrate',
  'cli/migrate-again',
  'cli/migrate-faults',
  'cli/migrate-history',
  'cli/migrate-plain-s3',
  'cli/migrate-proof',
  'cli/plain-s3',
  'cli/protections',
  'cli/record',
  'cli/round-trip',
  'e2e/access-keys',
  'e2e/accounting',
  'e2e/audit',
  'e2e/browsers',
  'e2e/crashes',
  'e2e/events',
  'e2e/faults',
  'e2e/flux',
  'e2e/from-apply',
  'e2e/garage-at-rest',
  'e2e/guides',
  'e2e/handover',
  'e2e/kubernetes-api',
  'e2e/moving',
  'e2e/narrowing',
  'e2e/offers',
  'e2e/ownership',
  'e2e/plain-s3',
  'e2e/plans',
  'e2e/protections',
  'e2e/removal',
  'e2e/replication',
  'e2e/retained',
  'e2e/shards',
  'e2e/sharing',
  'e2e/status',
  'e2e/sts',
  'e2e/sts-off',
  'e2e/tier-remotes',
  'e2e/two-clusters',
  'hosts/main-job',
  'hosts/oversized',
  'packaging/alerts',
  'packaging/package',
].map((name) => `test/${name}.test.ts`);
/** The slow folders start first, so that the quick ones fill the end. */
const FOLDERS = ['e2e', 'cli', 'backends', 'model', 'packaging', 'hosts', 'unit'];
const AT_ONCE = 2;
/** For a whole file, so that one that hangs fails by name. */
const TIMEOUT_MS = 20 * 60_000;

const { values: flags, positionals: wanted } = parseArgs({
  allowPositionals: true,
  options: { long: { type: 'boolean', default: false } },
});

function isWanted(path) {
  return wanted.length > 0 ? wanted.some((part) => path.includes(part)) : LONG.includes(path) === flags.long;
}

const rank = (path) => FOLDERS.indexOf(path.split('/')[1]);
const files = readdirSync(`${ROOT}/test`, { recursive: true })
  .map((path) => `test/${path}`)
  .filter((path) => path.endsWith('.test.ts') && isWanted(path))
  .sort()
  .sort((a, b) => rank(a) - rank(b));
if (files.length === 0) throw new Error(`no test file matches ${wanted.join(', ')}`);

const isOnlyUnit = files.every((path) => path.startsWith('test/unit/'));
ensureTools(isOnlyUnit ? ['openssl'] : ALL_TOOLS);
process.chdir(ROOT);
if (!isOnlyUnit) execFileSync('npm', ['run', '--silent', 'build'], { stdio: 'inherit' });
// Each file gets this process's own flags, and so its TypeScript loader.
run({ files: wanted.join() === 'unit' ? ['test/unit/all.ts'] : files, concurrency: AT_ONCE, timeout: TIMEOUT_MS })
  .on('test:fail', () => (process.exitCode = 1))
  .compose(new spec())
  .pipe(process.stdout);
