import assert from 'node:assert/strict';
import { test } from 'node:test';
import { Ledger } from '../../../engine/keys/accounting/ledger.ts';
import { compose } from '../../../functions/compose/compose.ts';
import { rightsOfKey } from '../../model/access.ts';
import { resource } from '../../support/manifests.ts';
import { oneBucket } from '../../support/one-bucket.ts';

const grantsOn = (name) => ({ grants: [{ bucketRef: { name }, access: 'Read' }] });
const BUSY = { status: 503, headers: {}, body: Buffer.from('<Error><Code>SlowDown</Code></Error>') };

async function teamWithKey(spec = {}) {
  const parts = await oneBucket('team', spec);
  const { world, server } = parts;
  world.apply('AccessKey', 'team', 'key', grantsOn('data'));
  for (const name of ['data', 'key']) await world.reconcile(name, 0);
  const user = server.admin.users.get(world.connectionSecrets.get('team/key').data.AWS_ACCESS_KEY_ID);
  return { ...parts, rights: () => rightsOfKey(server, user) };
}

test("a deleted AccessKey that only someone else's finalizer holds loses its rights", async () => {
  const { world, rights } = await teamWithKey();
  world.items.get('key').metadata.finalizers = ['example.com/hold'];
  world.delete('key');
  assert.equal(rights().length, 1);
  await world.countKeys(0);
  assert.deepEqual(rights(), []);
});

test('a Secret with no owner is not taken if it holds something besides our key', async () => {
  const { world } = await teamWithKey();
  const secret = world.connectionSecrets.get('team/key');
  Object.assign(secret, { uid: undefined, data: { ...secret.data, PASSWORD: 'the only copy' } });
  assert.equal((await world.reconcile('key', 0)).reason, 'SecretConflict');
  assert.equal(world.connectionSecrets.get('team/key').data.PASSWORD, 'the only copy');
});

test("someone else's key for a bucket whose Bucket has no connection Secret is left alone", async () => {
  const { world, server, status, reconcile } = await teamWithKey();
  const { accessKey } = await world.session.backend.keyring({ bucket: status().bucketName }).issue([], true);
  await world.countKeys(0);
  await reconcile();
  assert.ok(server.admin.users.has(accessKey));
});

test('a restored key gains nothing by the mark of a bucket that has no Bucket', async () => {
  const { world, rights } = await teamWithKey();
  world.apply('Bucket', 'team', 'old', {});
  await world.reconcile('old', 0);
  for (const name of ['old', 'key']) world.items.delete(name);
  delete world.connectionSecrets.get('team/key').uid;
  world.apply('AccessKey', 'team', 'key', grantsOn('old'));
  await world.reconcile('key', 0);
  assert.deepEqual(rights(), []);
});

test('a restored key whose keyring has an earlier name loses its rights with the sharing', async () => {
  const { world, server } = await oneBucket('team', {});
  world.apply('AccessKey', 'team', 'key', grantsOn('data'));
  world.items.get('key').status = { keyring: `tnt.a.${'0'.repeat(32)}` };
  for (const name of ['data', 'key']) await world.reconcile(name, 0);
  const { AWS_ACCESS_KEY_ID: accessKey } = world.connectionSecrets.get('team/key').data;
  assert.match(accessKey, /^tnt\.a\.0{32}/);

  delete world.items.get('key').status;
  world.connectionSecrets.delete('team/key');
  world.editStore({ sharing: undefined });
  await world.checkStore();
  await world.countKeys(0);
  assert.ok(world.withStrayKeys.has('key'));
  await world.reconcile('key', 0);
  assert.ok(!server.admin.users.has(accessKey));
});

test('access is closed while the ledger can be neither read nor written', async () => {
  const { world, server, intercept, status, rights } = await teamWithKey({ connectionSecret: { name: 'data' } });
  const [{ accessKeyId }] = status().keys;
  world.restart();
  intercept(/tnt\.h\./, () => BUSY, Infinity);
  world.apply('AccessKey', 'team', 'key', { ...grantsOn('data'), disabled: true });
  await world.reconcile('key', 0);
  assert.deepEqual(rights(), []);

  delete world.items.get('data').status;
  world.editStore({ sharing: undefined });
  await world.checkStore();
  await world.reconcile('data', 0);
  assert.ok(!server.admin.users.has(accessKeyId));
});

test('a list that slipped into an entry of a Tenant does not count as removed', () => {
  const accessKeys = [{ name: 'app', grants: [] }];
  const base = { external: { backend: 'minio', endpoint: 'http://minio:9000' }, credsSecret: { name: 'root' } };
  const childrenFor = (spec, children = []) =>
    compose({ tenant: resource('Tenant', 'ns', 'prod', { ...base, ...spec }), children, related: [] }, new Date())
      .children;
  const before = childrenFor({ buckets: [{ name: 'data' }], accessKeys });
  const hasKey = (buckets) => childrenFor({ buckets }, before).some(({ kind }) => kind === 'AccessKey');
  assert.deepEqual([hasKey([{ name: 'data', accessKeys }]), hasKey([{ name: 'data', typo: 1 }])], [true, false]);
});

test('the ledger tells each resource what it left, until that is removed here or by another', async () => {
  const { records } = (await oneBucket('team', {})).world.session.backend;
  const [ledger, another] = [1, 2].map(() => new Ledger(records, 'storage/other', 'prod'));
  const entries = { a: ['team', 'key'], b: ['team', 'key'], c: ['team', 'other'], d: ['elsewhere', 'key'] };
  for (const [keyring, [namespace, name]] of Object.entries(entries))
    await another.add(keyring, { kind: 'AccessKey', namespace, name, keyring });
  for (const name of await ledger.list()) await ledger.read(name);
  const left = (kind) => ledger.leftBy(resource(kind, 'team', 'key', {})).map(({ keyring }) => keyring);
  assert.deepEqual([left('AccessKey'), left('Bucket')], [['a', 'b'], []]);
  await ledger.remove('a');
  assert.deepEqual(left('AccessKey'), ['b']);
  await another.remove('b');
  await ledger.list();
  assert.deepEqual(left('AccessKey'), []);
});

test('a bucket that is left as Orphan in the middle of a count stays public', async () => {
  for (const step of ['read', 'lacking']) {
    const { world, server, apply, reconcile } = await oneBucket('storage', { anonymous: 'Download' });
    await reconcile();
    const orphan = () => apply({ anonymous: 'Download', deletionPolicy: 'Orphan' });
    if (step === 'read') orphan();
    const original = world.ledger[step].bind(world.ledger);
    world.ledger[step] = async (...args) => {
      world.ledger[step] = original;
      const early = step === 'read' && (await original(...args));
      orphan();
      await reconcile();
      world.delete('data');
      return early || original(...args);
    };
    for (let count = 0; count < 2; count++) await world.countKeys(0);
    assert.deepEqual([world.items.size, 'policy' in server.bucket('data').settings], [0, true], step);
  }
});
