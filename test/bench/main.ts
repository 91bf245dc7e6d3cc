// Measures each pair side by side, checks the results, and prints the ratios. Arguments pick benchmarks by name.
import { cpus, totalmem } from 'node:os';
import { stopAll } from '../support/processes.ts';
import { ensureTools } from '../support/tools.ts';
import { oneChange } from './cluster.ts';
import { syncHook } from './hook.ts';
import { provisioning } from './provisioning.ts';
import { planning } from './planning.ts';
import { migrating } from './migration.ts';
import { draining } from './draining.ts';
import { manyBuckets } from './scale.ts';
import { garageAtRest, neighbours } from './neighbours.ts';
import { refusals } from './refusals.ts';
import { rivals } from './rivals.ts';
import { claims } from './claims.ts';
import { churn } from './churn.ts';
import { reading, readingMore, resync, revoking } from './reading.ts';
import { keysAtRest, keysThroughIam } from './keys.ts';
import { shortLivedKeys } from './sts.ts';
import { startUp } from './start-up.ts';
import { record } from './record.ts';

const BENCHMARKS = {
  start: startUp,
  rivals,
  provisioning,
  record,
  neighbours,
  garage: garageAtRest,
  refusals,
  planning,
  reading,
  'reading-more': readingMore,
  resync,
  keys: keysAtRest,
  iam: keysThroughIam,
  revoking,
  sts: shortLivedKeys,
  migrating,
  draining,
  claims,
  hook: syncHook,
  change: oneChange,
  churn,
  scale: manyBuckets,
};
const names = process.argv.length > 2 ? process.argv.slice(2) : Object.keys(BENCHMARKS);
if (!names.every((name) => name in BENCHMARKS)) throw new Error(`choose from ${Object.keys(BENCHMARKS).join(', ')}`);
ensureTools(['etcd', 'kube-apiserver', 'kubectl', 'minio', 'mc', 'helm', 'openssl', 'garage', 'rclone', 'weed']);

console.log(
  `${cpus().length} x ${cpus()[0].model}, ${Math.round(totalmem() / 2 ** 30)} GiB, Node ${process.version}\n`,
);
console.log('| Work | Measured | Beside | Result | Target | Met |\n| --- | --- | --- | --- | --- | --- |');
for (const name of names) {
  for await (const { work, measured, beside = '', result = '', target = '', met } of BENCHMARKS[name]()) {
    console.log(`| ${[work, measured, beside, result, target, { true: 'yes', false: 'no' }[met] ?? ''].join(' | ')} |`);
  }
  await stopAll();
}
