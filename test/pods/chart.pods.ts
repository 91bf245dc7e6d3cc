import assert from 'node:assert/strict';
import { after, before, test } from 'node:test';
import { ref } from '../support/programs/kube.ts';
import { allow, MARKER, newKeys, resource, secret } from '../support/manifests.ts';
import { eventually } from '../support/processes.ts';
import { podCluster, SYSTEM } from './support/cluster.ts';
import { startMinioPod } from './support/minio.ts';

const cluster = await podCluster();
const { kube, kubectl } = cluster;
const app = newKeys('app');
let minio, space;
before(async () => {
  [minio, space] = await Promise.all([startMinioPod(cluster), cluster.namespace(), cluster.installChart()]);
});
after(() => cluster.stop());

const tenantWith = (...buckets) =>
  resource('Tenant', space, 'prod', {
    external: minio.external,
    credsSecret: { name: 'root' },
    policies: [{ name: 'data-rw', document: { configMapKeyRef: { name: 'policies', key: 'rw' } } }],
    users: [{ name: 'app', policies: ['data-rw'] }],
    buckets: [{ name: 'data', versioning: true }, ...buckets],
  });
const workerPod = async () => (await kube.list('Pod', SYSTEM)).find(({ metadata }) => !metadata.deletionTimestamp);

test('the worker pod brings a Tenant to Ready, and its user can do what the policy says and no more', async () => {
  const policy = JSON.stringify(allow(['s3:*'], 'data*'));
  await kube.apply(secret(space, 'root', minio.keys), secret(space, 'app', app), {
    ...ref('ConfigMap', space, 'policies'),
    data: { rw: policy },
  });
  await kube.ready(await kube.apply(tenantWith({ name: 'private' })), 120_000);

  const mc = minio.mcAs(app);
  await mc(['pipe', 's/data/greeting'], 'hello');
  assert.equal(await mc(['cat', 's/data/greeting']), 'hello');
  assert.match(await mc(['version', 'info', 's/data']), /versioning is enabled/);
  await assert.rejects(mc(['pipe', 's/private/greeting'], 'hello'), /Insufficient permissions|Access Denied/);
});

test('the worker is not root, has no capabilities, cannot write its files, and logs no secret', async () => {
  const inWorker = (...command) => kubectl(['exec', '-n', SYSTEM, 'deployment/tenantry-worker', '--', ...command]);
  const status = await inWorker('cat', '/proc/1/status');
  for (const line of [/^Uid:\t65532\t/m, /^CapEff:\t0+$/m, /^NoNewPrivs:\t1$/m, /^Seccomp:\t2$/m])
    assert.match(status, line);
  await assert.rejects(inWorker('touch', '/tmp/file'), /Read-only file system/);
  const log = await kubectl(['logs', '-n', SYSTEM, 'deployment/tenantry-worker']);
  assert.match(log, /listening/);
  assert.doesNotMatch(log, new RegExp(`${MARKER}|forbidden`, 'i'));
});

test('a deleted worker pod exits cleanly, and the next one carries on', async () => {
  const pod = ref('Pod', SYSTEM, (await workerPod()).metadata.name);
  // Keeps the pod's last status there to be read.
  await kube.patch(pod, { metadata: { finalizers: ['tenantry.dev/test'] } });
  await kube.delete(pod);
  try {
    const [{ state, restartCount }] = await eventually(async () => {
      const { containerStatuses } = (await kube.get(pod)).status;
      return Boolean(containerStatuses[0].state.terminated) && containerStatuses;
    });
    assert.deepEqual([state.terminated.exitCode, restartCount], [0, 0]);
  } finally {
    await kube.patch(pod, { metadata: { finalizers: null } });
  }
  await kube.ready(await kube.apply(tenantWith({ name: 'data-later' })), 120_000);
  await minio.mcAs(app)(['pipe', 's/data-later/greeting'], 'again');
});

test('one value makes two shards, and the store follows its annotation there and back', async () => {
  const store = ref('ObjectStore', space, 'prod');
  const later = [{ name: 'data-later' }];
  await kube.patch(tenantWith(), { metadata: { annotations: { 'tenantry.dev/shard': '1' } } });
  for (const shards of [2, 1]) {
    await cluster.installChart({ worker: { shards } });
    await eventually(async () => assert.equal((await kube.get(store)).status.shard, shards - 1));
    later.push({ name: `data-of-${shards}` });
    await kube.ready(await kube.apply(tenantWith(...later)), 120_000);
    await minio.mcAs(app)(['pipe', `s/data-of-${shards}/greeting`], 'hello');
  }
});

test('a deleted Tenant leaves its data', async () => {
  await kube.delete(tenantWith());
  await kube.gone(tenantWith());
  assert.equal(await minio.mcAs(minio.keys)(['cat', 's/data/greeting']), 'hello');
});

test(
  "the test node's volumes grow",
  { skip: process.env.PODS_KUBECONFIG && 'this is about our own node' },
  async () => {
    const claim = ref('PersistentVolumeClaim', minio.namespace, 'minio');
    assert.equal((await kube.get(claim)).status.capacity.storage, '1Gi');
    await kube.patch(claim, { spec: { resources: { requests: { storage: '2Gi' } } } });
    await eventually(async () => assert.equal((await kube.get(claim)).status.capacity.storage, '2Gi'));
  },
);
