// The worker on the backend s3.
import assert from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';
import { after, before, test } from 'node:test';
import { startFakeHosted } from '../../support/fakes/hosted.ts';
import { ref } from '../../support/programs/kube.ts';
import { asStream, namespace, resource, secret, unique, valuesOf } from '../../support/manifests.ts';
import { migration } from '../../support/migration.ts';
import { startPlainGarage, startSeaweedfs } from '../../support/programs/plain-servers.ts';
import { eventually, tenantry } from '../../support/processes.ts';
import { clientFrom } from '../../support/s3.ts';
import { backendFor, startMinio } from '../../support/programs/servers.ts';
import { conditionOf, QUICK, startWorld } from '../../support/world.ts';

let world, kube, seaweedfs, hosted;
before(async () => {
  const env = { ...QUICK, RESYNC: '2s', CLUSTER_ID: 'prod', TAKEOVER_AFTER: '6s' };
  [world, seaweedfs, hosted] = await Promise.all([startWorld({ env }), startSeaweedfs(), startFakeHosted()]);
  kube = world.kube;
});
after(() => world.stop());

const secretIn = async (team, name) => valuesOf(await kube.get(ref('Secret', team, name)));
const works = async (values) => (await clientFrom(values).status('PUT', `/${values.BUCKET_NAME}/probe`, 'x')) === 200;

async function sharedStore(server, spec) {
  const [space, team] = [await world.space(server), unique('team')];
  const store = space.store({ sharing: { namespaces: [team] }, ...spec });
  await kube.apply(namespace(team), store);
  const storeRef = { name: 'prod', namespace: space.name };
  const bucket = (more) => resource('Bucket', team, 'data', { name: 'data', storeRef, ...more });
  return { space, team, store, storeRef, bucket };
}

test("on SeaweedFS a team's key is rotated, disabled and revoked, and its bucket outlives its Bucket", async () => {
  const { space, team, store, storeRef, bucket } = await sharedStore(seaweedfs, { resync: '3s' });
  assert.equal(conditionOf(await kube.ready(store), 'KeysIsolated').reason, 'PartlyIsolated');
  await kube.event(space.name, 'PartlyIsolated', /copy an object out of another bucket/);
  const data = bucket({ connectionSecret: { name: 's3' }, deletionPolicy: 'Delete' });
  const key = resource('AccessKey', team, 'app', {
    storeRef,
    grants: [{ bucketRef: { name: 'data' }, access: 'ReadWrite' }],
  });
  await kube.apply(data, key);
  for (const item of [data, key])
    assert.match((await kube.reaches(item, 'Failed', 'RiskNotAccepted')).message, /upgraded, or .*CrossBucketCopy/);
  for (const name of ['s3', 'app']) assert.equal(await kube.get(ref('Secret', team, name)), undefined);
  await kube.patch(store, { spec: { acceptRisks: ['CrossBucketCopy'] } });
  const [{ bucketName }] = [await kube.ready(data), await kube.ready(key)];
  const first = await secretIn(team, 'app');
  assert.ok(await works(first));

  const other = await kube.apply(resource('Bucket', team, 'other', { name: 'other', storeRef }));
  const auditing = ['audit', '--cluster', '-o', 'json', '--bucket', (await kube.ready(other)).bucketName];
  const { access } = JSON.parse((await tenantry(auditing, { env: { KUBECONFIG: world.cluster.kubeconfig } })).stdout);
  assert.equal(access.find(({ name }) => name === first.AWS_ACCESS_KEY_ID).read, 'partly');

  const rotate = (value) => kube.patch(key, { metadata: { annotations: { 'tenantry.dev/rotate': value } } });
  await rotate('1');
  const second = await eventually(async () =>
    ((now) => now.AWS_ACCESS_KEY_ID !== first.AWS_ACCESS_KEY_ID && now)(await secretIn(team, 'app')),
  );
  assert.deepEqual([await works(first), await works(second)], [true, true]);
  await rotate('2');
  assert.match((await kube.reaches(key, 'Pending', 'LimitExceeded')).message, /^2 keys work at once/);
  await kube.ready(await kube.patch(key, { spec: { rotation: { overlap: '0s' } } }));
  await eventually(async () => assert.deepEqual([await works(first), await works(second)], [false, false]));
  const third = await secretIn(team, 'app');
  await kube.reaches(await kube.patch(key, { spec: { disabled: true } }), 'Ready', 'Disabled');
  assert.equal(await works(third), false);
  await kube.reaches(await kube.patch(key, { spec: { disabled: false } }), 'Ready', 'Reconciled');
  assert.ok(await works(third));

  const { keyring } = (await kube.get(key)).status;
  const ring = backendFor(seaweedfs).keyring({ name: keyring });
  const stray = await ring.issue((await ring.read(third.AWS_ACCESS_KEY_ID)).grants);
  await eventually(async () => !(await ring.list(true)).includes(stray.accessKey));
  await kube.delete(key);
  await kube.gone(key);
  assert.deepEqual([await works(third), await ring.sharedPolicy.exist()], [false, false]);

  // SeaweedFS itself would delete it with its objects.
  await kube.delete(data);
  await kube.reaches(data, 'Failed', 'InUse');
  await kube.patch(data, { spec: { deletionPolicy: 'Retain' } });
  await kube.gone(data);
  assert.equal(
    (await kube.ready(await kube.apply(bucket({ connectionSecret: { name: 's3' } })))).bucketName,
    bucketName,
  );
  assert.equal(await clientFrom(await secretIn(team, 's3')).read(`/${bucketName}/probe`), 'x');
  const lived = resource('AccessKey', team, 'pods', { ...key.spec, serviceAccounts: ['app'] });
  assert.match((await kube.reaches(await kube.apply(lived), 'Failed', 'Unsupported')).message, /short-lived keys/);
});

test('a plan and a dry run know what the trial of keys refuses, and such a key stays where it works', async () => {
  const minio = await startMinio();
  const { space, team, store, storeRef, bucket } = await sharedStore(minio);
  const grants = [{ bucketRef: { name: 'data' }, access: 'Read', prefix: 'public/' }];
  const key = resource('AccessKey', team, 'narrow', { storeRef, grants });
  await kube.ready(await kube.apply(bucket(), key));
  await kube.ready(key);
  const [place, { sharing }, env] = [[space.name, 'prod'], store.spec, { KUBECONFIG: world.cluster.kubeconfig }];
  const moving = migration({ ...minio, place }, { ...seaweedfs, place, sharing });
  assert.match((await moving.run()).stdout, /no key at the destination, unless .* CrossBucketCopy/);
  await moving.must('--final', '--accept-loss', 'keys,unlisted');
  const { stdout } = await moving.run('--dry-run', '--kubeconfig', env.KUBECONFIG);
  assert.match(stdout, /narrow: Unsupported: .*cannot promise prefix/);

  const spec = {
    ...store.spec,
    ...seaweedfs.external,
    credsSecret: { name: 'next' },
    acceptRisks: ['CrossBucketCopy'],
  };
  await kube.apply(secret(space.name, 'next', seaweedfs.keys), { ...store, spec });
  await kube.reaches(key, 'Failed', 'Unsupported');
  assert.equal((await secretIn(team, 'narrow')).AWS_ENDPOINT_URL, minio.endpoint);
  const another = resource('AccessKey', team, 'another', { storeRef, grants });
  const plan = await tenantry(['plan', '-', '--cluster'], { input: asStream([another]), env });
  assert.match(plan.stdout, /another[^]*cannot promise prefix/, plan.stderr);
});

test('without IAM or bucket tags a team still has a Bucket, and gets it back', async () => {
  const { team, bucket } = await sharedStore(await startPlainGarage());
  const refused = await kube.reaches(
    await kube.apply(bucket({ connectionSecret: { name: 's3' } })),
    'Failed',
    'Unsupported',
  );
  assert.match(refused.message, /connectionSecret: the store has no iamEndpoint/);
  const { bucketName } = await kube.ready(await kube.apply(bucket()));
  await kube.delete(bucket());
  await kube.gone(bucket());
  assert.equal((await kube.ready(await kube.apply(bucket()))).bucketName, bucketName);
  await kube.event(team, 'Reclaimed');
});

test('a hosted store is left alone between its resyncs, and its heartbeat is not most of them', async () => {
  const { store, bucket } = await sharedStore(hosted);
  assert.equal(conditionOf(await kube.ready(store), 'KeysIsolated').status, 'True');
  await kube.ready(await kube.apply(bucket({ connectionSecret: { name: 's3' }, versioning: true })));
  await sleep(3000);
  hosted.proxy.clear();
  await sleep(6000);
  assert.deepEqual(hosted.proxy.lines(), []);

  await kube.ready(await kube.patch(store, { spec: { resync: '3s' } }));
  await eventually(() => hosted.proxy.lines(/^PUT .*record.json/).length >= 3);
  hosted.proxy.clear();
  await eventually(() => hosted.proxy.lines(/\?versioning/).length >= 5);
  const [all, beats] = [hosted.proxy.lines(), hosted.proxy.lines(/record\.json/)];
  assert.ok(beats.length <= 2 * 6 && beats.length < all.length / 2, all.join('\n'));
  assert.deepEqual(
    all.filter((line) => !line.startsWith('GET') && !beats.includes(line)),
    [],
  );
  await kube.patch(store, { spec: { resync: null } });
});

test('encryption leaves the spec on a service that encrypts every bucket, and a taken name holds up no deletion', async () => {
  hosted.encryptsAll = true;
  const space = await world.space(hosted);
  const item = (spec) => space.item('Bucket', 'encrypted', spec);
  await kube.ready(await kube.apply(space.store(), item({ encryption: { type: 'SSE-S3' } })));
  assert.equal((await kube.ready(await kube.apply(item()))).managed, undefined);
  hosted.strangers.add('taken');
  const taken = space.item('Bucket', 'taken', { naming: 'Exact', deletionPolicy: 'Delete' });
  await kube.reaches(await kube.apply(taken), 'Failed', 'NameConflict');
  await kube.delete(taken);
  await kube.gone(taken);
});

test("a tier waits for the Secret of another Tenant's bucket, and plan --cluster foresees that", async () => {
  const minio = await startMinio();
  const space = await world.space(minio);
  const tier = {
    name: 'COLD',
    type: 's3',
    s3: { endpoint: seaweedfs.endpoint, bucket: 'cold' },
    credsSecret: { name: 'cold' },
  };
  const buckets = [{ name: 'cold', connectionSecret: { name: 'cold' } }];
  const remote = resource('Tenant', space.name, 'remote', {
    external: seaweedfs.external,
    credsSecret: { name: 'remote' },
    buckets,
  });
  const hot = space.tenant({ tiers: [tier] });
  await kube.apply(secret(space.name, 'remote', seaweedfs.keys));
  const plan = await tenantry(['plan', '-', '--cluster'], {
    input: asStream([hot, remote]),
    env: { KUBECONFIG: world.cluster.kubeconfig },
  });
  assert.equal(plan.code, 2, plan.stdout + plan.stderr);
  await kube.reaches(await kube.apply(hot), 'Failed');
  await kube.apply(remote);
  await kube.ready(hot);
});

test('a team follows its bucket from MinIO to SeaweedFS, and its Secret gets a key there', async () => {
  const minio = await startMinio();
  const { space, team, store, bucket } = await sharedStore(minio);
  const { bucketName } = await kube.ready(await kube.apply(bucket({ connectionSecret: { name: 's3' } })));
  await clientFrom(await secretIn(team, 's3')).write(`/${bucketName}/object`, 'the only copy');
  const place = [space.name, 'prod'];
  await migration({ ...minio, place }, { ...seaweedfs, place }).must('--final', '--accept-loss', 'keys,unlisted');
  await kube.apply(secret(space.name, 'next', seaweedfs.keys), {
    ...store,
    spec: { ...store.spec, ...seaweedfs.external, credsSecret: { name: 'next' }, acceptRisks: ['CrossBucketCopy'] },
  });
  await eventually(async () => (await secretIn(team, 's3')).AWS_ENDPOINT_URL === seaweedfs.endpoint);
  assert.equal(await clientFrom(await secretIn(team, 's3')).read(`/${bucketName}/object`), 'the only copy');
});
