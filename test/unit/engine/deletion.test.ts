import assert from 'node:assert/strict';
import { test } from 'node:test';
import { GraceClock } from '../../../engine/loop/grace-clock.ts';
import { permanent } from '../../../failures/failure.ts';
import { ENDPOINTS } from '../../model/simulation.ts';
import { allow, MARKER } from '../../support/manifests.ts';
import { oneBucket } from '../../support/one-bucket.ts';

async function deleteNamespace() {
  const parts = await oneBucket('team', { connectionSecret: { name: 's3' } });
  const { world, reconcile } = parts;
  const clock = { now: 1e9 };
  world.grace = new GraceClock(60_000, () => clock.now);
  await reconcile();
  world.terminating.add('team');
  world.delete('data');
  world.items.get('data').metadata.deletionTimestamp = '2020-01-01T00:00:00Z';
  return { ...parts, clock };
}

test("a proxy's 404 does not leave a key behind, however long ago the namespace was deleted", async () => {
  const { world, server, reconcile, intercept } = await deleteNamespace();
  intercept(/remove-user/, () => ({ status: 404, headers: {}, body: Buffer.from('Not Found') }));
  assert.equal((await reconcile()).severity, 'transient');
  await reconcile();
  assert.deepEqual([world.items.size, server.admin.users.size], [0, 0]);
});

test("a deletion is given up after a whole grace period, and tells a team nothing of the store's Secret", async () => {
  const { world, reconcile, status, clock } = await deleteNamespace();
  const failure = permanent('SecretNotFound', `Secret root-of-all holds ${MARKER}`).with({ ofStore: 'inputs' });
  world.session.enter = () => Promise.reject(failure);
  for (clock.now of [0, 60_000]) await reconcile();
  assert.match(status().message, /stays on the server: ObjectStore storage\/prod cannot be used now/);
  clock.now++;
  await reconcile();
  assert.deepEqual([world.items.size, world.events.at(-1).reason], [0, 'LeftBehind']);
  assert.doesNotMatch(world.events.at(-1).message, /root-of-all/);
});

test('Retain needs no finalizer, and Delete waits for an empty bucket', async () => {
  const { world, server, apply, reconcile, status } = await oneBucket('storage', {});
  await reconcile();
  assert.deepEqual(world.items.get('data').metadata.finalizers, []);
  apply({ deletionPolicy: 'Delete' });
  await reconcile();
  server.bucket('data').objects.set('object', 'the only copy');
  world.delete('data');
  await reconcile();
  assert.match(status().message, /^bucket data stays on the server \(to let it stay, set deletionPolicy: Retain\)/);
  server.bucket('data').objects.clear();
  await reconcile();
  assert.deepEqual([world.items.size, server.buckets.size, world.events.at(-1).reason], [0, 0, 'Deleted']);
});

test('nothing is deleted on a server that the status is not about', async () => {
  const { world, reconcile } = await oneBucket('storage', { deletionPolicy: 'Delete' });
  await reconcile();
  world.editStore({ endpoint: ENDPOINTS.second });
  world.server.createBucket('data');
  world.delete('data');
  await reconcile();
  assert.deepEqual([world.items.size, world.server.buckets.size, world.events.at(-1).reason], [0, 1, 'LeftBehind']);
});

test('a policy is not left behind when its last user goes while the server says "in use"', async () => {
  const { world, server, intercept } = await oneBucket('storage', {});
  world.apply('Policy', 'storage', 'policy', { document: { inline: allow(['s3:*']) }, deletionPolicy: 'Delete' });
  await world.reconcile('policy', 0);
  world.apply('User', 'storage', 'app', {});
  world.items.get('app').metadata.finalizers = ['held'];
  server.admin.users.set('app', { policies: ['policy'] });
  world.terminating.add('storage');
  world.delete('policy');
  intercept(/remove-canned-policy/, (forward) => {
    const inUse = forward();
    world.items.delete('app');
    server.admin.users.clear();
    return inUse;
  });
  await world.reconcile('policy', 0);
  await world.reconcile('policy', 0);
  assert.equal(server.admin.policies.has('policy'), false);
});

test('of two keys of a deleted user, the one that another resource has is left, and the other is revoked', async () => {
  const { world, server } = await oneBucket('storage', {});
  for (const [name, accessKeyIds] of Object.entries({ leaving: ['shared', 'old'], successor: ['shared'] })) {
    world.apply('User', 'storage', name, { deletionPolicy: 'Delete' });
    world.items.get(name).status = { owned: true, serverId: server.id, accessKeyIds };
    world.items.get(name).metadata.finalizers = ['tenantry.dev/cleanup'];
  }
  for (const key of ['shared', 'old']) server.admin.users.set(key, { status: 'enabled', policies: [] });
  world.delete('leaving');
  await world.reconcile('leaving', 0);
  assert.deepEqual([...server.admin.users.keys()], ['shared']);
});
