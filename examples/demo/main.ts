// Runs the examples against a real API server, MinIO and SeaweedFS on loopback, and checks each step.
import { parseArgs } from 'node:util';
import { stopAll } from '../../test/support/processes.ts';
import { startMinio } from '../../test/support/programs/servers.ts';
import { ensureTools } from '../../test/support/tools.ts';
import { startWorld } from '../../test/support/world.ts';
import { steps } from './steps.ts';
import { startSeaweedfs } from '../../test/support/programs/plain-servers.ts';

// npm keeps "npm run demo --keep" for itself, and passes it on as a variable.
const { keep = Boolean(process.env.npm_config_keep) } = parseArgs({ options: { keep: { type: 'boolean' } } }).values;
ensureTools(['etcd', 'kube-apiserver', 'kube-controller-manager', 'kubectl', 'minio', 'weed', 'helm', 'openssl']);

const startedAt = Date.now();
const seconds = (): string => `${((Date.now() - startedAt) / 1000).toFixed(1)} s`.padStart(7);
console.log('Starting etcd, kube-apiserver, MinIO, SeaweedFS and the worker');
const worker = { CLUSTER_ID: 'demo', RESYNC: '3s' };
const [world, hot, cold] = await Promise.all([
  startWorld({ host: 'builtin', controllers: true, env: worker }),
  startMinio(),
  startSeaweedfs(),
]);

for (const [title, run] of steps(world, hot, cold)) {
  console.log(`\n${seconds()}  ${title}`);
  const evidence = await run();
  console.log(evidence.trimEnd().replace(/^/gm, '         '));
}
console.log(`\n${seconds()}  Every step passed.`);

if (keep) {
  console.log(
    `\nexport KUBECONFIG=${world.cluster.kubeconfig}\nHot MinIO: ${hot.endpoint}, with the key in Secret storage/root. Press Ctrl-C to stop and clean up.`,
  );
} else {
  await stopAll();
}
