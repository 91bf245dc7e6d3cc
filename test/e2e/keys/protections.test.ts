import assert from 'node:assert/strict';
import { after, before, test } from 'node:test';
import { ref } from '../../support/programs/kube.ts';
import { allow, namespace, newKeys, resource, unique, valuesOf, secret } from '../../support/manifests.ts';
import { eventually, tempFile } from '../../support/processes.ts';
import { clientFrom, lockingWith, s3Client, versionsIn } from '../../support/s3.ts';
import { backendFor, startGarage, startMinio, startRustfs } from '../../support/programs/servers.ts';
import { without } from '../../support/tools.ts';
import { ONLY_EVENTS, QUICK, startWorld } from '../../support/world.ts';

const BY_EVENTS = { ...ONLY_EVENTS, CLUSTER_ID: 'prod' };
let world, kube, minio;
before(async () => {
  [world, minio] = await Promise.all([startWorld({ env: BY_EVENTS }), startMinio()]);
  kube = world.kube;
});
after(() => world.stop());

const secretIn = (where, name) => kube.get(ref('Secret', where, name));
const appIn = async (where, name) => clientFrom(valuesOf(await secretIn(where, name)));
const becomes = (ask, expected) => eventually(async () => assert.deepEqual(await ask(), expected));

async function setUp(server, limits) {
  const [space, one, other] = [await world.space(server), unique('one'), unique('other')];
  const store = space.store({ sharing: { namespaces: [one, other], limits } });
  await kube.apply(namespace(one), namespace(other), store);
  const storeRef = { name: 'prod', namespace: space.name };
  const itemIn = (where, kind, spec) => resource(kind, where, 'vault', { name: 'vault', storeRef, ...spec });
  return { space, store, one, other, itemIn };
}

test("the server holds a team's locks to the store's limits, also those that come later", async () => {
  const { store, one, itemIn } = await setUp(minio, { maxRetentionDays: 30, allowCompliance: true });
  const connectionSecret = { name: 's3', lockObjects: true, keepVersions: true };
  const bucket = itemIn(one, 'Bucket', { objectLock: true, connectionSecret });
  const { bucketName } = await kube.ready(await kube.apply(bucket));
  const app = await appIn(one, 's3');
  const lock = lockingWith(app, `/${bucketName}/object`);
  assert.deepEqual([await lock.put('GOVERNANCE', 31), await lock.put('COMPLIANCE', 2)], [403, 200]);
  assert.notEqual(await lock.set('COMPLIANCE', 31), 200);
  assert.equal(await lock.set('COMPLIANCE', 30), 200);

  // A pause keeps no right that the store has taken back.
  await kube.patch(bucket, { metadata: { annotations: { 'tenantry.dev/paused': 'true' } } });
  await kube.reaches(bucket, 'Pending', 'Paused');
  await kube.patch(store, { spec: { sharing: { limits: { maxRetentionDays: 5, allowCompliance: null } } } });
  await becomes(() => lock.put('GOVERNANCE', 6), 403);
  assert.deepEqual(
    [await lock.put('COMPLIANCE', 2), await lock.put('compliance', 2), await lock.put('GOVERNANCE', 5)],
    [403, 403, 200],
  );
  await app.write(`/${bucketName}/object`, 'text');
  assert.notEqual(await lock.set('COMPLIANCE', 2), 200);
});

test('a store with no limits gives a team no Compliance lock', async () => {
  const { store, one, itemIn } = await setUp(minio);
  const bucket = itemIn(one, 'Bucket', {
    objectLock: true,
    objectLockConfiguration: { mode: 'Compliance', days: 36_500 },
  });
  assert.match((await kube.reaches(await kube.apply(bucket), 'Failed', 'OverLimit')).message, /allowCompliance/);
  await kube.patch(store, { spec: { sharing: { limits: { allowCompliance: true } } } });
  await kube.ready(bucket);
});

test('RustFS cannot hold locks to limits, so there they are refused', { skip: without('RUSTFS_BIN') }, async () => {
  const { one, itemIn } = await setUp(await startRustfs(), { maxRetentionDays: 30 });
  await kube.apply(itemIn(one, 'Bucket', { objectLock: true }));
  const key = itemIn(one, 'AccessKey', {
    grants: [{ bucketRef: { name: 'vault' }, access: 'Write', lockObjects: true }],
  });
  assert.match((await kube.reaches(await kube.apply(key), 'Failed', 'Unsupported')).message, /maxRetentionDays/);
  const values = valuesOf(await secretIn(one, 'vault'));
  assert.equal(await lockingWith(clientFrom(values), `/${values.BUCKET_NAME}/object`).put('GOVERNANCE', 2), 403);
});

test('sharedWith can demand keepVersions, and must allow lockObjects', async () => {
  const { store, one, other, itemIn } = await setUp(minio);
  await kube.patch(store, { spec: { acceptRisks: ['ShortenGovernance'] } });
  const consent = (more) => ({ sharedWith: [{ namespace: other, access: 'ReadWrite', ...more }] });
  const bucket = itemIn(one, 'Bucket', { objectLock: true, ...consent({ keepVersions: true }) });
  const { bucketName } = await kube.ready(await kube.apply(bucket));
  const grants = [{ bucketRef: { name: 'vault', namespace: one }, access: 'ReadWrite', lockObjects: true }];
  const key = await kube.apply(itemIn(other, 'AccessKey', { grants }));
  assert.match((await kube.reaches(key, 'Failed', 'NotShared')).message, /with lockObjects/);
  const app = await appIn(other, 'vault');
  async function abilities() {
    await app.write(`/${bucketName}/a`, 'text');
    const [, id] = (await versionsIn(app, bucketName))[0].split(' ');
    return [
      await app.status('DELETE', `/${bucketName}/a?versionId=${id}`),
      await lockingWith(app, `/${bucketName}/b`).put('GOVERNANCE', 1),
    ];
  }
  assert.deepEqual(await abilities(), [403, 403]);
  await kube.patch(bucket, { spec: consent({ lockObjects: true }) });
  await becomes(abilities, [204, 200]);
  await kube.ready(key);
  await kube.patch(bucket, { spec: consent({ keepVersions: true }) });
  await becomes(abilities, [403, 403]);
});

test('a key with keepVersions gets no Secret before its bucket keeps versions from it, and a team no allBuckets', async () => {
  const { store, one, other, itemIn } = await setUp(minio);
  const grants = [{ bucketRef: { name: 'vault' }, access: 'ReadWrite', keepVersions: true }];
  await kube.ready(await kube.apply(itemIn(one, 'Bucket')));
  const bucket = itemIn(one, 'Bucket', { connectionSecret: { name: 's3', keepVersions: true } });
  const key = itemIn(one, 'AccessKey', { grants });
  await kube.apply(key, bucket);
  for (const item of [bucket, key]) await kube.reaches(item, 'Failed', 'NoVersioning');
  await kube.patch(bucket, { spec: { versioning: true } });
  for (const item of [bucket, key]) await kube.reaches(item, 'Failed', 'RiskNotAccepted');
  assert.deepEqual([await secretIn(one, 's3'), await secretIn(one, 'vault')], [undefined, undefined]);
  await kube.patch(store, { spec: { acceptRisks: ['ForceDelete'] } });
  for (const item of [bucket, key]) await kube.reaches(item, 'Ready', 'PartlyProtected');

  const greedy = itemIn(other, 'AccessKey', { grants: [{ allBuckets: true, access: 'Read' }] });
  await kube.reaches(await kube.apply(greedy), 'Failed', 'NotShared');
  assert.equal(await secretIn(other, 'vault'), undefined);
});

test("a Secret's labels and annotations follow the spec, and those of others stay", async () => {
  const { one, itemIn } = await setUp(minio);
  const template = { AWS_DEFAULT_REGION: 'mine', url: '${BUCKET_HOST}:${BUCKET_PORT}' };
  const connectionSecret = {
    name: 's3',
    template,
    labels: { 'cnpg.io/reload': '', old: 'a' },
    annotations: { note: 'a b' },
  };
  const bucket = itemIn(one, 'Bucket', { connectionSecret });
  await kube.ready(await kube.apply(bucket));
  const first = await secretIn(one, 's3');
  assert.deepEqual([valuesOf(first).AWS_DEFAULT_REGION, valuesOf(first).url], ['mine', new URL(minio.endpoint).host]);
  const shown = async () => {
    const {
      labels,
      annotations: { note, theirs },
    } = (await secretIn(one, 's3')).metadata;
    return { labels, note, theirs };
  };
  await kube.patch(first, { metadata: { labels: { theirs: 'x', old: 'by-hand' }, annotations: { theirs: 'y' } } });
  await becomes(shown, { labels: { 'cnpg.io/reload': '', old: 'a', theirs: 'x' }, note: 'a b', theirs: 'y' });
  await kube.patch(bucket, { spec: { connectionSecret: { labels: { old: null }, annotations: null } } });
  await becomes(shown, { labels: { 'cnpg.io/reload': '', theirs: 'x' }, note: undefined, theirs: 'y' });
  assert.deepEqual((await secretIn(one, 's3')).data, first.data);
});

test('a User by accessKey has its rights managed and its secret left alone, and must exist', async () => {
  const { space } = await setUp(minio);
  const [ana, other, bucket] = [newKeys('ana'), newKeys('other'), unique('data')];
  await minio.s3.write(`/${bucket}`);
  const user = space.item('User', 'ana', { accessKey: ana.accesskey, policies: ['readonly'] });
  await kube.reaches(await kube.apply(user), 'Failed', 'NotOnServer');
  for (const { accesskey, secretkey } of [ana, other])
    await minio.mc('admin', 'user', 'add', 's', accesskey, secretkey);
  const write = (keys) => s3Client(minio.endpoint, keys).status('PUT', `/${bucket}/object`, 'text');
  const edit = async (spec) => kube.ready(await kube.patch(user, { spec }));
  await edit({ policies: [] });
  assert.equal(await write(ana), 403);
  await kube.ready(
    await kube.apply(space.item('Group', unique('staff'), { policies: ['readwrite'], members: ['ana'] })),
  );
  for (const [disabled, status] of [
    [true, 403],
    [false, 200],
  ]) {
    await edit({ disabled });
    assert.equal(await write(ana), status);
  }
  await edit({ accessKey: other.accesskey });
  await becomes(async () => [await write(ana), await write(other)], [403, 200]);
  assert.match(await minio.mc('admin', 'user', 'info', 's', ana.accesskey), /disabled/);
  await kube.apply(secret(space.name, 'third', newKeys('third')));
  await edit({ accessKey: null, credsSecret: { name: 'third' } });
  assert.match(await minio.mc('admin', 'user', 'info', 's', other.accesskey), /disabled/);
  const asRoot = { credsSecret: null, accessKey: minio.keys.accesskey };
  await kube.reaches(await kube.patch(user, { spec: asRoot }), 'Failed', 'Protected');
});

test('a service account keeps its own policy while its spec cannot be applied, and loses it with its resource', async () => {
  const { space } = await setUp(minio);
  const [bucket, keys] = [unique('data'), newKeys('robot')];
  await minio.s3.write(`/${bucket}`);
  const inline = allow(['s3:PutObject'], `${bucket}/in/*`);
  const flags = [
    '--access-key',
    keys.accesskey,
    '--secret-key',
    keys.secretkey,
    '--policy',
    tempFile('p.json', JSON.stringify(inline)),
  ];
  await minio.mc('admin', 'user', 'svcacct', 'add', 's', minio.keys.accesskey, ...flags);
  const writes = () =>
    Promise.all(
      ['in', 'out'].map((folder) => s3Client(minio.endpoint, keys).status('PUT', `/${bucket}/${folder}/a`, 'x')),
    );
  const key = space.item('AccessKey', 'robot', {
    accessKey: keys.accesskey,
    user: minio.keys.accesskey,
    policy: { inline },
  });
  await kube.ready(await kube.apply(key));
  const policy = { inline: null, configMapKeyRef: { name: 'missing', key: 'policy' } };
  await kube.reaches(await kube.patch(key, { spec: { policy } }), 'Failed', 'ConfigMapNotFound');
  assert.deepEqual(await writes(), [200, 403]);
  await kube.ready(
    await kube.patch(key, {
      spec: { policy: { configMapKeyRef: null, inline: allow(['s3:PutObject'], `${bucket}/out/*`) } },
    }),
  );
  assert.deepEqual(await writes(), [403, 200]);
  await kube.delete(key);
  await becomes(writes, [403, 403]);
});

test('on Garage, allBuckets follows a bucket that is made by hand, and that is no drift', async () => {
  const garage = await startGarage();
  await world.useWorker({ ...QUICK, CLUSTER_ID: 'prod' });
  const { space } = await setUp(garage);
  await kube.ready(
    await kube.apply(space.item('AccessKey', 'scanner', { grants: [{ allBuckets: true, access: 'Read' }] })),
  );
  const app = await appIn(space.name, 'scanner');
  await backendFor(garage).buckets.create({ name: 'by-hand' });
  await becomes(() => app.status('GET', '/by-hand?list-type=2'), 200);
  assert.equal(await app.status('GET', '/tnt.h.prod?list-type=2'), 403);
  await kube.event(space.name, 'Changed', /grants of key/);
  assert.ok(!(await kube.list('Event', space.name)).some(({ reason }) => reason === 'DriftRepaired'));
});
