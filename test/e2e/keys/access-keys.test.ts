import assert from 'node:assert/strict';
import { randomBytes } from 'node:crypto';
import { after, before, describe, test } from 'node:test';
import { newCa } from '../../support/certificates.ts';
import { ref } from '../../support/programs/kube.ts';
import { namespace, newKeys, resource, secret, unique, valuesOf } from '../../support/manifests.ts';
import { eventually, mustRun, tempDir, tempFile } from '../../support/processes.ts';
import { abilitiesOf, clientFrom, s3Client } from '../../support/s3.ts';
import { startGarage, startMinio, startRustfs } from '../../support/programs/servers.ts';
import { tool, without } from '../../support/tools.ts';
import { ONLY_EVENTS, startWorld } from '../../support/world.ts';

let world, kube;
before(async () => {
  // With no resync, each change below takes effect only if it wakes the right resource.
  world = await startWorld({ env: { ...ONLY_EVENTS, CLUSTER_ID: 'prod' } });
  kube = world.kube;
});
after(() => world.stop());

const ALL = 'get list put delete';
const valuesIn = async (where, name) => valuesOf(await kube.get(ref('Secret', where, name)));

async function setUp(server, storeSpec) {
  const [space, loki, finance] = [await world.space(server), unique('loki'), unique('finance')];
  const store = space.store({ sharing: { namespaces: [loki, finance] }, ...storeSpec });
  await kube.apply(namespace(loki), namespace(finance), store);
  const storeRef = { name: 'prod', namespace: space.name };
  const keyIn = (where, spec) => resource('AccessKey', where, 'app', { storeRef, ...spec });
  async function bucketIn(where, name, spec) {
    const bucket = resource('Bucket', where, name, {
      name,
      storeRef,
      connectionSecret: { name: `${name}-owner` },
      ...spec,
    });
    const { bucketName } = await kube.ready(await kube.apply(bucket));
    const owner = clientFrom(await valuesIn(where, `${name}-owner`));
    const allows = (app, abilities) =>
      eventually(async () => assert.equal(await abilitiesOf(app, owner, bucketName), abilities));
    return { resource: bucket, bucketName, allows };
  }
  return { space, store, loki, finance, keyIn, bucketIn };
}

for (const [title, start, skip] of [
  ['MinIO', startMinio],
  ['Garage', startGarage],
  ['RustFS', startRustfs, without('RUSTFS_BIN')],
]) {
  describe(title, { skip }, () => {
    let server;
    before(async () => (server = await start()));

    test('one key has grants on several buckets, and each lasts only as long as what gives it', async () => {
      const { store, loki, finance, keyIn, bucketIn } = await setUp(server, {
        publicEndpoint: 'https://s3.example.com',
      });
      const [chunks, reports] = [await bucketIn(loki, 'chunks'), await bucketIn(finance, 'reports')];
      const theirs = (name) => ({ bucketRef: { name, namespace: finance }, access: 'ReadWrite' });
      const grants = [{ bucketRef: { name: 'chunks' }, access: 'ReadWrite' }, theirs('reports')];
      const template = { url: '${PUBLIC_ENDPOINT_URL}/${BUCKET_NAME_CHUNKS}' };
      const key = keyIn(loki, { grants: [...grants, theirs('missing')], secret: { name: 's3', template } });
      const { message } = await kube.reaches(await kube.apply(key), 'Failed', 'NotShared');
      const [notShared, missing] = message.split('; ');
      assert.equal(missing.replace('[2]', '[1]').replace('missing', 'reports'), notShared);
      const values = await valuesIn(loki, 's3');
      assert.deepEqual(
        [values.url, values.BUCKET_NAME_REPORTS],
        [`https://s3.example.com/${chunks.bucketName}`, undefined],
      );
      const app = clientFrom(values);
      await chunks.allows(app, ALL);
      await reports.allows(app, '');

      await kube.patch(key, { spec: { grants } });
      const consent = (access) =>
        kube.patch(reports.resource, { spec: { sharedWith: access && [{ namespace: loki, access }] } });
      await consent('ReadWrite');
      await kube.ready(key);
      assert.equal((await valuesIn(loki, 's3')).BUCKET_NAME_REPORTS, reports.bucketName);
      for (const [access, abilities] of [
        ['Read', 'get list'],
        [null, ''],
        ['ReadWrite', ALL],
      ]) {
        await consent(access);
        await reports.allows(app, abilities);
      }
      await kube.patch(store, { spec: { sharing: { namespaces: [loki] } } });
      await eventually(async () => (await app.status('GET', `/${reports.bucketName}?list-type=2`)) === 403);
      await chunks.allows(app, ALL);
      assert.ok(!(await kube.list('Event', loki)).some(({ reason }) => reason === 'DriftRepaired'));

      await kube.delete(key);
      await chunks.allows(app, '');
      await kube.gone(key);
      assert.equal(await kube.get(ref('Secret', loki, 's3')), undefined);
    });

    test('a client writes through 20 rotations with no failed request, and withdrawn sharing ends every key', async () => {
      const { store, loki, keyIn, bucketIn } = await setUp(server);
      const { bucketName } = await bucketIn(loki, 'data');
      const key = keyIn(loki, { grants: [{ bucketRef: { name: 'data' }, access: 'ReadWrite' }] });
      await kube.ready(await kube.apply(key));
      const [statuses, apps] = [new Set(), [clientFrom(await valuesIn(loki, 'app'))]];
      const write = (app) => app.status('PUT', `/${bucketName}/object`, 'text');
      let isRotating = true;
      const writing = (async () => {
        while (isRotating) statuses.add(await write(clientFrom(await valuesIn(loki, 'app'))));
      })();
      for (let count = 1; count <= 20; count++) {
        await kube.patch(key, { metadata: { annotations: { 'tenantry.dev/rotate': `${count}` } } });
        await eventually(async () => (await kube.get(key)).status.rotatedFor === `${count}`);
        apps.push(clientFrom(await valuesIn(loki, 'app')));
      }
      isRotating = false;
      await writing;
      assert.deepEqual([...statuses], [200]);
      assert.deepEqual(await Promise.all(apps.map(write)), Array(21).fill(200));

      await kube.patch(key, { spec: { rotation: { overlap: '2s' } } });
      await eventually(async () => {
        const { status } = await kube.get(key);
        assert.equal(status.keys.length, 1, JSON.stringify(status));
      });
      assert.deepEqual(await Promise.all(apps.map(write)), [...Array(20).fill(403), 200]);
      await kube.patch(store, { spec: { sharing: null } });
      await eventually(async () => (await write(apps.at(-1))) === 403);
    });

    test('a key that you bring gets its grants, can be switched off, and is left without rights', async () => {
      const { space, keyIn, bucketIn } = await setUp(server);
      const logs = await bucketIn(space.name, 'logs');
      const hex = (bytes) => randomBytes(bytes).toString('hex');
      const keys = { accesskey: `GK${hex(12)}`, secretkey: hex(32) };
      const app = s3Client(server.endpoint, keys, title === 'Garage' ? 'garage' : undefined);
      const spec = { credsSecret: { name: 'mine' }, grants: [{ bucket: logs.bucketName, access: 'Read' }] };
      const key = keyIn(space.name, spec);
      await kube.ready(await kube.apply(secret(space.name, 'mine', keys), key));
      await logs.allows(app, 'get list');
      await kube.reaches(await kube.apply(keyIn(space.name, { ...spec, disabled: true })), 'Ready', 'Disabled');
      await logs.allows(app, '');
      await kube.reaches(await kube.apply(key), 'Ready', 'Reconciled');
      await logs.allows(app, 'get list');
      await kube.delete(key);
      await kube.gone(key);
      await logs.allows(app, '');
      await kube.ready(await kube.apply(key));
      await logs.allows(app, 'get list');
    });

    if (title !== 'Garage')
      test("a service account has its user's rights within its grants, and follows the user to a new key", async () => {
        const { space, keyIn, bucketIn } = await setUp(server);
        const logs = await bucketIn(space.name, 'logs');
        const user = space.item('User', 'ana', { policies: ['readwrite'] });
        const grants = [{ bucketRef: { name: 'logs' }, access: 'Read' }];
        const key = keyIn(space.name, { user: 'ana', grants, rotation: { overlap: '1s' } });
        await kube.ready(await kube.apply(secret(space.name, 'ana', newKeys()), user, key));
        await logs.allows(clientFrom(await valuesIn(space.name, 'app')), 'get list');

        const next = newKeys();
        await kube.apply(secret(space.name, 'ana', next));
        await eventually(async () =>
          assert.deepEqual(
            (await kube.get(key)).status.keys.map(({ parent }) => parent),
            [next.accesskey],
          ),
        );
        await eventually(async () => assert.deepEqual((await kube.ready(user)).accessKeyIds, [next.accesskey]));
        const app = clientFrom(await valuesIn(space.name, 'app'));
        await logs.allows(app, 'get list');
        await kube.patch(user, { spec: { disabled: true } });
        await logs.allows(app, '');
      });
  });
}

test('another namespace may neither bring a key, nor act as a user, nor name a bucket', async () => {
  const { loki, keyIn } = await setUp(await startMinio());
  for (const spec of [
    { credsSecret: { name: 'mine' } },
    { user: 'ana' },
    { grants: [{ bucket: 'logs', access: 'Read' }] },
  ])
    await kube.reaches(await kube.apply(keyIn(loki, { grants: [], ...spec })), 'Failed', 'NotShared');
});

test('a client needs nothing but the Secret to trust a private CA', async () => {
  const ca = newCa();
  const server = await startMinio({ certificate: ca.issue('127.0.0.1') });
  const space = await world.space(server);
  const bucket = space.item('Bucket', 'data', {
    connectionSecret: { name: 's3', template: { config: '${AWS_ACCESS_KEY_ID}:${AWS_SECRET_ACCESS_KEY}' } },
  });
  await kube.ready(
    await kube.apply(secret(space.name, 'ca', { 'ca.crt': ca.pem }), space.store({ caSecret: { name: 'ca' } }), bucket),
  );
  const values = await valuesIn(space.name, 's3');
  const env = {
    MC_HOST_s: values.AWS_ENDPOINT_URL.replace('//', `//${values.config}@`),
    SSL_CERT_FILE: tempFile('ca.crt', values['ca.crt']),
  };
  await mustRun(tool('mc'), ['--config-dir', tempDir(), 'pipe', `s/${values.BUCKET_NAME}/object`], {
    env,
    input: 'text',
  });
  assert.equal(await server.s3.read(`/${values.BUCKET_NAME}/object`), 'text');
});
