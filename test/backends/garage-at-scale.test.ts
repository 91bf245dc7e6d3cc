// Garage is real. What it would say with thousands of keys and buckets comes from a proxy, since making them takes minutes.
import assert from 'node:assert/strict';
import { after, before, test } from 'node:test';
import { observeKeys } from '../../engine/keys/observe.ts';
import { planKeys } from '../../engine/keys/plan.ts';
import { canonicalRules } from '../../s3-documents/lifecycle.ts';
import { stopAll } from '../support/processes.ts';
import { behindProxy } from '../support/programs/proxy.ts';
import { backendFor, startGarage } from '../support/programs/servers.ts';
import { createBucket } from './suites/buckets.ts';

const RULES = canonicalRules([{ id: 'old', expiration: { days: 3 } }]);
const others = (count) =>
  Array.from({ length: count }, (_, index) => ({
    id: `${index}`.padStart(64, '0'),
    name: 'other',
    globalAliases: ['x'.repeat(200)],
    permissions: { read: true, write: true, owner: false },
  }));

let garage, proxy;
before(async () => (proxy = await behindProxy((garage = await startGarage()))));
after(stopAll);

function withCutLists() {
  proxy.fail(/List(Keys|Buckets)/, (response) => response.end(JSON.stringify(others(10_000))));
  return backendFor(proxy);
}

test('a list of 10,000 is never taken as whole', async () => {
  const backend = withCutLists();
  for (const list of [() => backend.buckets.list(), () => backend.foreignKeys(), () => backend.exportKeys()])
    await assert.rejects(list(), { reason: 'LimitExceeded', message: /only its first 10,000/ });
});

test("an owner's keys are found past the end of the list, or said to be missing", async () => {
  const backend = withCutLists();
  const bucket = await createBucket(backend);
  const { id: bucketId } = await backend.buckets.findByName(bucket);
  const owner = { name: 'tnt.a.far' };
  const ring = backend.keyring(owner);
  assert.deepEqual(await ring.list(true), []);
  const known = (await ring.issue([])).accessKey;
  assert.deepEqual(await ring.list(true), [known]);

  const granted = (await ring.issue([{ bucket, bucketId, access: 'Read' }])).accessKey;
  assert.deepEqual(await ring.list(true, { accessKeys: [known], bucketIds: [bucketId] }), [known, granted]);

  // With no lead to the second, the first is still revoked, and after that the second is found.
  const [desired, status] = [{ owner, grants: [] }, { keys: [{ accessKeyId: known }] }];
  const context = { backend, mode: {} };
  const plan = async () => planKeys(desired, await observeKeys(desired, status, 'thorough', context), status);
  const first = await plan();
  assert.deepEqual(
    [first.actions.map(({ label }) => label), first.obstacle.reason],
    [[`key ${known}`], 'LimitExceeded'],
  );
  await first.actions[0].run(context);
  assert.deepEqual(
    (await plan()).actions.map(({ label }) => label),
    [`key ${granted}`],
  );
});

test("a worker's key with 7,000 buckets is read once, and gets no more", async () => {
  proxy.heal();
  const old = await createBucket(backendFor(proxy));
  await backendFor(proxy).settings.lifecycle.write(old, RULES);
  const workerKeyOf = async (bucket) => (await garage.call(`GetBucketInfo?globalAlias=${bucket}`)).keys[0].accessKeyId;
  const full = await garage.call(`GetKeyInfo?id=${await workerKeyOf(old)}&showSecretKey=true`);
  const aboutIt = new RegExp(`GetKeyInfo.id=${full.accessKeyId}`);
  proxy.fail(aboutIt, (response) => response.end(JSON.stringify({ ...full, buckets: others(7000) })));

  const backend = backendFor(proxy);
  assert.deepEqual(await backend.settings.lifecycle.read(old), RULES);
  proxy.clear();
  const added = await createBucket(backend);
  await backend.settings.lifecycle.write(added, RULES);
  assert.deepEqual([await backend.settings.lifecycle.read(old), proxy.lines(aboutIt)], [RULES, []]);
  assert.notEqual(await workerKeyOf(added), full.accessKeyId);
});

test("a worker's key that is deleted by hand is replaced", async () => {
  proxy.heal();
  for (const { id } of await garage.call('ListKeys')) await garage.call(`DeleteKey?id=${id}`, {});
  const backend = backendFor(proxy);
  const bucket = await createBucket(backend);
  await backend.settings.lifecycle.write(bucket, RULES);
  await garage.call(`DeleteKey?id=${(await garage.call('ListKeys'))[0].id}`, {});
  await backend.settings.lifecycle.write(bucket, undefined);
  assert.equal(await backend.settings.lifecycle.read(bucket), undefined);
});

test('a size that the resync has just seen is not asked for again', async () => {
  const backend = backendFor(proxy);
  const { id } = await backend.buckets.findByName(await createBucket(backend));
  proxy.clear();
  assert.deepEqual([(await backend.bucketSizes([id])).get(id), proxy.lines().length], [{ bytes: 0, objects: 0 }, 0]);
  await backend.bucketSizes([id]);
  assert.equal(proxy.lines().length, 1);
});

test("someone else's key that owns a bucket, and may not read it, keeps no rule from being read", async () => {
  const backend = backendFor(garage);
  const bucket = await createBucket(backend);
  const rules = [{ id: 'old', status: 'Enabled', expiration: { days: 7 } }];
  await backend.settings.lifecycle.write(bucket, rules);
  const { id: bucketId, keys } = await garage.call(`GetBucketInfo?globalAlias=${bucket}`);
  const permissions = { owner: true };
  // Earlier releases gave the worker's key no ownership.
  await garage.call('DenyBucketKey', { bucketId, accessKeyId: keys[0].accessKeyId, permissions });
  const { accessKeyId } = await garage.call('CreateKey', { name: 'admin' });
  await garage.call('AllowBucketKey', { bucketId, accessKeyId, permissions });
  assert.equal((await backend.settings.lifecycle.read(bucket))[0].expiration.days, 7);
});

test("a record's key is looked up once for calls in a row, and again when it is refused", async () => {
  proxy.heal();
  const { records } = backendFor(proxy);
  await records.put('tnt.records', 'note', 'text', true);
  proxy.clear();
  for (let reads = 0; reads < 20; reads++) assert.equal(await records.get('tnt.records', 'note'), 'text');
  assert.ok(proxy.lines(/GetBucketInfo/).length < 20);

  const [{ accessKeyId }] = (await garage.call('GetBucketInfo?globalAlias=tnt.records')).keys;
  await garage.call(`DeleteKey?id=${accessKeyId}`, {});
  assert.equal(await records.get('tnt.records', 'note'), 'text');
});
