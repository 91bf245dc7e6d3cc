// Runs the test files whose path contains one of the arguments. With none, the quicker files; with --long, the others.
import { execFileSync } from 'node:child_process';
import { readdirSync } from 'node:fs';
import { run } from 'node:test';
import { spec } from 'node:test/reporters';
import { parseArgs } from 'node:util';
import { ALL_TOOLS, ensureTools, ROOT } from './support/tools.ts';

/** The slowest files. With them, `npm test` would take over 12 on two cores. */
const LONG = [
  'audit/audit',
  'backends/access',
  'backends/company-servers',
  'backends/oldest-minio',
  'backends/plain-s3',
  'backends/rustfs-events',
  'backends/tier-matrix',
  'cli/clients',
  'e2e/cli/audit',
  'e2e/cli/plans',
  'e2e/cli/status',
  'e2e/flux',
  'e2e/guides',
  'e2e/keys/access-keys',
  'e2e/keys/accounting',
  'e2e/keys/at-rest',
  'e2e/keys/narrowing',
  'e2e/keys/protections',
  'e2e/keys/removal',
  'e2e/keys/sts',
  'e2e/keys/sts-off',
  'e2e/kinds/browsers',
  'e2e/kinds/events',
  'e2e/kinds/replication',
  'e2e/kinds/sign-in',
  'e2e/kinds/tier-remotes',
  'e2e/store/from-apply',
  'e2e/store/garage-at-rest',
  'e2e/store/moving',
  'e2e/store/new-address',
  'e2e/store/plain-s3',
  'e2e/store/two-clusters',
  'e2e/tenancy/claims',
  'e2e/tenancy/handover',
  'e2e/tenancy/offers',
  'e2e/tenancy/ownership',
  'e2e/tenancy/retained',
  'e2e/tenancy/sharing',
  'e2e/worker/crashes',
  'e2e/worker/faults',
  'e2e/worker/kubernetes-api',
  'e2e/worker/on-call',
  'e2e/worker/shards',
  'hosts/main-job',
  'hosts/oversized',
  'migration/again',
  'migration/faults',
  'migration/hidden',
  'migration/history',
  'migration/migrate',
  'migration/plain-s3',
  'migration/proof',
  'offline/generated-keys',
  'offline/groups',
  'offline/import',
  'offline/plain-s3',
  'offline/protections',
  'offline/record',
  'offline/round-trip',
  'packaging/alerts',
  'packaging/package',
  'tiers/changing-provider',
  'tiers/faults',
].map((name) => `test/${name}.test.ts`);
/** The slow folders start first, so that the quick ones fill the end. */
const FOLDERS = [
  'e2e',
  'migration',
  'tiers',
  'offline',
  'audit',
  'cli',
  'backends',
  'model',
  'packaging',
  'hosts',
  'unit',
];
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
