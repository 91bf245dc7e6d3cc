import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { after, before, test } from 'node:test';
import { loadAll } from 'js-yaml';
import { newCa } from '../support/certificates.ts';
import { CLIENTS, folderOf, RCLONE_REMOTE } from '../support/programs/clients.ts';
import { ref } from '../support/programs/kube.ts';
import { resource, secret } from '../support/manifests.ts';
import { eventually } from '../support/processes.ts';
import { ROOT, tool } from '../support/tools.ts';
import { podCluster, SYSTEM } from './support/cluster.ts';
import { startMinioPod } from './support/minio.ts';
import { NEEDS_OWN_NODE } from './support/pools.ts';
import { startGaragePod, startRustfsPod } from './support/servers.ts';

const AWS_CLI = folderOf(CLIENTS['the AWS CLI']);
const [BUCKET, KEY, ACCOUNT, DEPLOYMENT] = loadAll(readFileSync(join(ROOT, 'examples/apps/short-lived.yaml'), 'utf8'));

/** One upload in parts, which outlasts several keys. */
const SLOWLY = 'for part in 1 2 3 4 5 6 7 8; do head -c 8388608 /dev/zero; sleep 6; done';
const UPLOADS = {
  aws: `${SLOWLY} | ${AWS_CLI}/bin/aws s3 cp - "s3://$BUCKET_NAME/aws"; ${AWS_CLI}/bin/aws s3 ls "s3://$BUCKET_NAME/aws"`,
  // It uses the AWS SDK for Go, which reads the same variables.
  rclone: `${SLOWLY} | rclone rcat --retries 1 ${RCLONE_REMOTE}/rclone; rclone lsl ${RCLONE_REMOTE}/rclone`,
};

const cluster = await podCluster();
const { kube, kubectl } = cluster;
let image;
before(async () => {
  if (NEEDS_OWN_NODE) return;
  await cluster.namespace(undefined, SYSTEM);
  await kube.apply(secret(SYSTEM, 'sts-tls', newCa().issue(`tenantry-sts.${SYSTEM}.svc`).files));
  await cluster.installChart({ sts: { enabled: true, session: '15s', tls: { secretName: 'sts-tls' } } });
  image = await cluster.loadImage('local.test/rclone:1', { files: { '/usr/bin/rclone': tool('rclone') } });
});
after(() => cluster.stop());

/** The example's pod, with a client of ours in it, and the CA of `tenantry sts`. */
function podWith(namespace, name, script) {
  const { spec } = DEPLOYMENT.spec.template;
  const [app] = spec.containers;
  const env = {
    AWS_CA_BUNDLE: '/s3/ca.crt',
    SSL_CERT_FILE: '/s3/ca.crt',
    AWS_EC2_METADATA_DISABLED: 'true',
    HOME: '/tmp',
  };
  const container = {
    ...{ ...app, image, command: ['sh', '-c', `set -eo pipefail; ${script}`] },
    env: Object.entries(env).map(([variable, value]) => ({ name: variable, value })),
    volumeMounts: [
      ...app.volumeMounts,
      { name: 'clients', mountPath: AWS_CLI, readOnly: true },
      { name: 's3', mountPath: '/s3' },
    ],
  };
  const volumes = [
    ...spec.volumes,
    { name: 'clients', hostPath: { path: AWS_CLI } },
    { name: 's3', secret: { secretName: KEY.metadata.name } },
  ];
  return {
    ...ref('Pod', namespace, name),
    spec: { ...spec, restartPolicy: 'Never', containers: [container], volumes },
  };
}

async function uploadingTo(server) {
  const space = await cluster.namespace({});
  const here = (object) => ({
    ...object,
    metadata: { ...object.metadata, namespace: space },
    ...(object.spec && { spec: { ...object.spec, storeRef: { name: 'prod' } } }),
  });
  const store = resource('ObjectStore', space, 'prod', { ...server.external, credsSecret: { name: 'root' } });
  await kube.ready(
    await kube.apply(secret(space, 'root', server.keys), store, ...[ACCOUNT, BUCKET, KEY].map(here)),
    180_000,
  );
  return Object.entries(UPLOADS).map(([name, script]) => podWith(space, name, script));
}

const logOf = ({ metadata }) => kubectl(['logs', '-n', metadata.namespace, metadata.name]);
const replicas = async () =>
  (await kube.list('Pod', SYSTEM)).filter(
    ({ metadata, status }) => metadata.name.startsWith('tenantry-sts') && status.containerStatuses?.[0].ready,
  );

test(
  'the AWS CLI and rclone upload through renewals, while a replica is killed',
  { skip: NEEDS_OWN_NODE },
  async (t) => {
    const starts = [startMinioPod, startGaragePod, ...(process.env.RUSTFS_BIN ? [startRustfsPod] : [])];
    const pods = [];
    for (const start of starts) pods.push(...(await uploadingTo(await start(cluster))));
    t.diagnostic(`${starts.length} servers`);
    await kube.apply(...pods);

    const [victim] = await replicas();
    const logs = async () => (await Promise.all((await replicas()).map(logOf))).join('\n');
    const keysOf = (log, { metadata }) =>
      log
        .split('\n')
        .filter(
          (line) => line.includes(`"namespace":"${metadata.namespace}"`) && line.includes(`"pod":"${metadata.name}"`),
        );
    await eventually(
      async () => {
        const log = await logs();
        return pods.every((pod) => keysOf(log, pod).length > 0);
      },
      120_000,
      1000,
    );
    const killedAt = new Date().toISOString();
    await kubectl(['delete', 'pod', '-n', SYSTEM, victim.metadata.name, '--grace-period=0', '--force']);

    for (const pod of pods) {
      const phase = await eventually(
        async () => /Succeeded|Failed/.exec((await kube.get(pod)).status.phase)?.[0] ?? false,
        300_000,
        1000,
      );
      const log = await logOf(pod);
      assert.deepEqual([phase, /67108864/.test(log), /error|fail/i.test(log)], ['Succeeded', true, false], log);
    }
    const log = await logs();
    for (const pod of pods)
      assert.ok(keysOf(log, pod).filter((line) => JSON.parse(line).time > killedAt).length > 1, log);
  },
);
