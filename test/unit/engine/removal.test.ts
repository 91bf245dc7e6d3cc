// What a removal leaves behind speaks neither for a later resource nor against an earlier promise.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { Simulation } from '../../model/simulation.ts';
import { newKeys, secret } from '../../support/manifests.ts';
import { seededRandom } from '../../support/random.ts';
import { digestOf } from '../../../schemas/values/digest.ts';

const cluster = (options, seed = 1) => new Simulation(seededRandom(seed), options);
const reasonOf = (world, name) => world.items.get(name)?.status.reason;

async function settle(world) {
  for (let round = 0; round < 2; round++) {
    await world.checkStore();
    for (const name of [...world.items.keys()]) await world.reconcile(name, 0);
    await world.countKeys(0);
  }
}

async function withUser() {
  const [world, keys] = [cluster(), newKeys('ana')];
  world.secrets.set('ana', secret('storage', 'ana', keys));
  const declare = () => world.apply('User', 'storage', 'ana', { policies: ['readwrite'] });
  declare();
  await settle(world);
  return { world, declare, user: () => world.server.admin.users.get(keys.accesskey) };
}

test('a user that is made Orphan during an outage goes afterwards, and keeps working', async () => {
  const { world, user } = await withUser();
  world.store.status = { ...world.store.status, phase: 'Pending', reason: 'Unreachable' };
  world.delete('ana');
  world.items.get('ana').spec.deletionPolicy = 'Orphan';
  await world.reconcile('ana', 0);
  assert.match(world.items.get('ana')?.status.message, /gone for good, delete the store/);
  await settle(world);
  assert.deepEqual([world.items.has('ana'), user().status], [false, 'enabled']);
});

test('a user that came back by hand, and that an admin disables later, stays disabled after a restore', async () => {
  const { world, declare, user } = await withUser();
  world.delete('ana');
  await settle(world);
  user().status = 'enabled';
  declare();
  await settle(world);
  user().status = 'disabled';
  delete world.items.get('ana').status;
  await settle(world);
  assert.equal(user().status, 'disabled');
});

for (const deletionPolicy of ['Delete', 'Retain']) {
  test(`a public bucket that went with ${deletionPolicy} does not open a later one of its name`, async () => {
    const first = cluster({ clusterId: undefined });
    const second = cluster({ clusterId: undefined, uid: 'second', beside: first });
    const site = { naming: 'Exact', anonymous: 'Download' };
    first.apply('Bucket', 'storage', 'site', { ...site, deletionPolicy });
    await settle(first);
    first.delete('site');
    await settle(first);
    first.server.buckets.delete('site');
    second.apply('Bucket', 'storage', 'site', { naming: 'Exact' });
    await settle(second);
    first.apply('Bucket', 'storage', 'site', site);
    await settle(first);
    assert.deepEqual(
      [reasonOf(first, 'site'), first.server.bucket('site').settings.policy],
      ['AlreadyExists', undefined],
    );
  });
}

test('a new bucket gets the versioning that keepVersions needs, whichever call fails on the way', async () => {
  for (let seed = 0; seed < 40; seed++) {
    const world = cluster({}, seed);
    await world.checkStore();
    world.apply('Bucket', 'storage', 'data', { naming: 'Exact', connectionSecret: { name: 's3', keepVersions: true } });
    await world.reconcile('data', 0.15);
    await settle(world);
    assert.equal(world.items.get('data').status.phase, 'Ready', `seed ${seed}`);
  }
});

test("a team is not admitted while its retained bucket's quota cannot be read", async () => {
  const world = cluster();
  world.editStore({ sharing: { namespaces: ['team'], limits: { totalQuota: '2Gi' } } });
  world.apply('Bucket', 'team', 'old', { quota: { size: '2Gi' } });
  await settle(world);
  world.delete('old');
  await settle(world);
  const handle = world.server.handle.bind(world.server);
  const denial = { status: 403, headers: {}, body: Buffer.from('<Error><Code>AccessDenied</Code></Error>') };
  world.server.handle = (request) => (/quota.*old-/.test(request.path) ? denial : handle(request));
  world.apply('Bucket', 'team', 'new', { quota: { size: '2Gi' } });
  await world.reconcile('new', 0);
  assert.equal(reasonOf(world, 'new'), 'AccessDenied');
  assert.ok(![...world.server.buckets.keys()].some((name) => name.startsWith('new-')));
});

test("a bucket is not taken while the list of users is older than another cluster's key to it", async () => {
  const first = cluster({ clusterId: undefined });
  const second = cluster({ clusterId: undefined, uid: 'second', beside: first });
  const spec = { naming: 'Exact', connectionSecret: { name: 's3' } };
  first.apply('Bucket', 'storage', 'data', spec);
  await settle(first);
  const handle = first.server.handle.bind(first.server);
  first.server.handle = (request) =>
    request.path.includes('list-users') ? { status: 200, headers: {}, body: Buffer.from('{}') } : handle(request);
  second.apply('Bucket', 'storage', 'data', spec);
  await settle(second);
  assert.equal(reasonOf(second, 'data'), 'AlreadyExists');
});

test('a user that was removed long ago is enabled again when an entry comes to name it', async (t) => {
  t.mock.timers.enable({ apis: ['Date'], now: Date.now() });
  const { world, user } = await withUser();
  const [accessKey] = world.items.get('ana').status.accessKeyIds;
  world.delete('ana');
  await settle(world);
  t.mock.timers.tick(60_000);
  await world.session.backend.identities.writeUser({ accessKey: 'ben', secretKey: 'made-by-hand' });
  world.apply('User', 'storage', 'person', { accessKey: 'ben' });
  world.items.get('person').metadata.creationTimestamp = new Date().toISOString();
  await settle(world);
  assert.equal(user().status, 'disabled');
  world.apply('User', 'storage', 'person', { accessKey });
  await settle(world);
  assert.deepEqual([user().status, world.server.admin.users.get('ben').status], ['enabled', 'disabled']);
});

test('a note that somebody else wrote does not enable a user that an admin has disabled', async () => {
  const { world, user } = await withUser();
  const [accessKey] = world.items.get('ana').status.accessKeyIds;
  const note = JSON.stringify({ at: new Date().toISOString(), wasEnabled: true, seal: '00' });
  await world.session.backend.records.put('tnt.records', `removed/User/${digestOf(accessKey)}`, note, true);
  user().status = 'disabled';
  await settle(world);
  assert.equal(user().status, 'disabled');
});

test('a count of keys disables nobody while the whole store is being deleted', async () => {
  const { world, user } = await withUser();
  world.store.metadata.annotations['tenantry.dev/closing'] = 'true';
  world.delete('ana');
  await settle(world);
  assert.deepEqual([world.items.has('ana'), user().status], [false, 'enabled']);
});
