import assert from 'node:assert/strict';
import { after, before, test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { ref } from '../../support/programs/kube.ts';
import { allow, namespace, resource, unique } from '../../support/manifests.ts';
import { eventually, tenantry } from '../../support/processes.ts';
import { behindProxy } from '../../support/programs/proxy.ts';
import { startMinio } from '../../support/programs/servers.ts';
import { ONLY_EVENTS, startWorld } from '../../support/world.ts';

const LEASES = { LEADER_ELECT: true, LEASE_NAMESPACE: 'tenantry-system', LEASE_DURATION: '9s' };
const shardSettings = (SHARD, SHARDS = 2) => ({ ...ONLY_EVENTS, ...LEASES, CLUSTER_ID: 'prod', SHARD, SHARDS });
const pin = (shard) => ({ metadata: { annotations: { 'tenantry.dev/shard': `${shard}` } } });
const pinned = (object, shard) => ({ ...object, metadata: { ...object.metadata, ...pin(shard).metadata } });

let world, kube, minio, proxy, workers, spaces;
before(async () => {
  [world, minio] = await Promise.all([startWorld({ host: 'builtin', env: null }), startMinio()]);
  kube = world.kube;
  proxy = await behindProxy(minio);
  spaces = [await world.space(minio), await world.space(proxy)];
});
after(() => world.stop());

const bucketsOf = (worker) => world.counter(/^tenantry_items\{kind="Bucket"/, worker);
const storeOf = (space) => ref('ObjectStore', space.name, 'prod');
const shardOf = async (space) => (await kube.get(storeOf(space))).status.shard;
const tenantOf = (space, shard, buckets) =>
  pinned(
    space.tenant({ buckets: Array.from({ length: buckets }, (_, index) => ({ name: `${space.name}-${index}` })) }),
    shard,
  );
/** These workers have no resync, and one shard does not wake another's items. */
const asInResync = (item) =>
  kube.patch(item, { metadata: { annotations: { 'tenantry.dev/paused': 'false' } } }).then(() => item);
const newBucket = (space) => kube.apply(space.item('Bucket', unique('extra'), { naming: 'Exact' }));

test('a second shard takes its stores from the one worker that had all, and changes nothing on a server', async () => {
  const alone = await world.startWorker(shardSettings(0, 1));
  for (const [shard, space] of spaces.entries()) await kube.ready(await kube.apply(tenantOf(space, shard, shard + 2)));
  assert.deepEqual([await bucketsOf(alone), await shardOf(spaces[1])], [5, undefined]);
  proxy.clear();
  await alone.stop('SIGTERM');
  // Shard 1 goes first: a store that it has from its start waits for the resync.
  const second = await world.startWorker(shardSettings(1));
  workers = [await world.startWorker(shardSettings(0)), second];
  await eventually(async () => (await world.counter(/^tenantry_reconciles_total\{kind="Bucket"/, workers[1])) >= 3);
  assert.deepEqual(
    [await Promise.all(workers.map(bucketsOf)), await shardOf(spaces[1]), proxy.writes()],
    [[2, 3], 1, []],
  );
});

test('a store that moves in the middle of a write is not touched by its new shard until that has ended', async () => {
  const [, space] = spaces;
  const name = unique('slow');
  let release;
  const held = new Promise((resolve) => (release = resolve));
  proxy.intercept = ({ line }) => line === `PUT /${name}` && held;
  const slow = await kube.apply(space.item('Bucket', name, { naming: 'Exact', versioning: true }));
  await eventually(() => proxy.lines(new RegExp(`^PUT /${name}$`)).length > 0);

  await kube.apply(tenantOf(space, 0, 3));
  await eventually(async () => (await bucketsOf(workers[0])) === 6);
  proxy.clear();
  const waiting = await newBucket(space);
  await sleep(2500);
  assert.deepEqual([await shardOf(space), proxy.lines()], [1, []]);

  release();
  for (const bucket of [slow, waiting]) await kube.ready(bucket);
  assert.deepEqual([await shardOf(space), ...(await Promise.all(workers.map(bucketsOf)))], [0, 7, 0]);
  assert.match(await minio.mc('version', 'info', `s/${name}`), /enabled/);
  assert.deepEqual(
    [workers[0].output.includes(waiting.metadata.name), workers[1].output.includes(waiting.metadata.name)],
    [true, false],
  );
  await kube.event(space.name, 'ShardChanged', /from shard 1 to 0/);
  await kube.ready(await kube.apply(tenantOf(space, 1, 4)));
  assert.equal(await shardOf(space), 1);
});

test('a store in another shard waits for a name on the same server, and takes it over undeleted', async () => {
  const spec = { document: { inline: allow(['s3:GetObject']) }, deletionPolicy: 'Delete', adopt: true };
  const [old, heir] = spaces.map((space) => space.item('Policy', 'taken-over', spec));
  await kube.ready(await kube.apply(old));
  await kube.reaches(await kube.apply(heir), 'Failed', 'NameConflict');
  await kube.delete(old);
  await kube.reaches(old, 'Pending', 'WaitingForItems');
  await kube.ready(await asInResync(heir));
  await kube.gone(await asInResync(old));
  assert.match(await minio.mc('admin', 'policy', 'list', 's'), /taken-over/);
});

test("a Bucket that has left for another shard's store still counts against the limits of the first", async () => {
  const [first, second, team] = [await world.space(minio), await world.space(await startMinio()), unique('team')];
  const sharing = { namespaces: [team], limits: { buckets: 1 } };
  await kube.apply(namespace(team), pinned(first.store({ sharing }), 0), pinned(second.store({ sharing }), 1));
  const bucket = (name, space) =>
    resource('Bucket', team, name, { name, storeRef: { name: 'prod', namespace: space.name } });
  const { bucketName } = await kube.ready(await kube.apply(bucket('one', first)));
  await kube.reaches(await kube.apply(bucket('one', second)), 'Pending', 'WaitingForMark');
  await kube.reaches(await kube.apply(bucket('two', first)), 'Failed', 'OverLimit');
  await kube.delete(bucket('one', second));
  await minio.mc('rb', `s/${bucketName}`);
  await kube.gone(bucket('one', second));
  await kube.ready(await asInResync(bucket('two', first)));
});

test('killing one shard leaves the other untouched, and its own standby takes over', async () => {
  const lease = ref('Lease', 'tenantry-system', 'tenantry-1');
  const { holderIdentity } = (await kube.get(lease)).spec;
  await workers[0].stop();
  const stranded = await newBucket(spaces[0]);
  await kube.ready(await newBucket(spaces[1]));
  const fresh = await world.space(minio);
  await kube.apply(pinned(fresh.store(), 1));
  await kube.ready(await newBucket(fresh));
  assert.equal((await kube.get(stranded)).status.phase, undefined);

  workers[0] = await world.startWorker(shardSettings(0));
  await kube.ready(stranded);
  assert.equal((await kube.get(lease)).spec.holderIdentity, holderIdentity);
});

test('with fewer shards, a store is taken only once the shard that had it no longer renews its Lease', async () => {
  await workers[0].stop('SIGTERM');
  const alone = await world.startWorker(shardSettings(0, 1));
  await kube.ready(await newBucket(spaces[0]));
  const served = await newBucket(spaces[1]);
  await kube.ready(served);
  assert.deepEqual([await shardOf(spaces[1]), alone.output.includes(served.metadata.name)], [1, false]);
  await workers[1].stop();
  await kube.ready(await newBucket(spaces[1]));
  assert.equal(await shardOf(spaces[1]), 0);
});

test('a shard that is no number, or is not among the shards, is refused by name', async () => {
  const tenant = await kube.apply(tenantOf(spaces[0], 'second', 2));
  assert.match((await kube.reaches(tenant, 'Failed', 'InvalidSpec')).message, /tenantry.dev\/shard: write the number/);
  assert.match((await tenantry(['worker', '--shard', '2', '--shards', '2'])).stderr, /count from 0/);
  assert.match((await tenantry(['worker', '--shards', '2'])).stderr, /pass --leader-elect/);
});
