// Many Buckets on one worker and a real API server. Storage is the fake RustFS, which keeps them in memory.
import assert from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';
import pMap from 'p-map';
import { json } from '../support/fakes/replies.ts';
import { startFakeRustfs } from '../support/fakes/rustfs.ts';
import { pathOf, ref } from '../support/programs/kube.ts';
import { namespace, newKeys, newSecret, resource, secret } from '../support/manifests.ts';
import { eventually } from '../support/processes.ts';
import { startWorld } from '../support/world.ts';
import { duration, peakMegabytes, range, timed, under } from './measure.ts';

const COUNT = Number(process.env.BENCH_BUCKETS ?? 100_000);
const TEAMS = range(100).map((index) => `team-${index}`);
const SCRAPE_MS = 15_000;
const LONG = 7_200_000;
/** A worker writes its heartbeat and its sign of life on a timer, whatever the store has. */
const ON_A_TIMER = /^\/tnt\.h\.bench(\/record\.json|\/at-work\/.*)?$/;

/** It reports a size for every bucket, so that each has all its metrics. */
async function startStorage() {
  const fake = await startFakeRustfs();
  const handle = fake.handle.bind(fake);
  const sizes = () => Object.fromEntries([...fake.buckets.keys()].map((name) => [name, { size: 1, objects_count: 1 }]));
  fake.writeCount = 0;
  fake.handle = (request) => {
    if (!['GET', 'HEAD'].includes(request.method) && !ON_A_TIMER.test(request.path)) fake.writeCount++;
    return request.path.includes('datausageinfo') ? json({ buckets_usage: sizes() }) : handle(request);
  };
  return fake;
}

async function timeKeyChanges({ kube }, storage, space) {
  const keys = newKeys();
  await kube.ready(
    await kube.apply(secret(space.name, 'app', keys), space.item('User', 'app', { policies: ['readwrite'] })),
  );
  const times = [];
  for (const secretkey of range(5).map(newSecret)) {
    const isInUse = () => storage.admin.users.get(keys.accesskey).secretKey === secretkey;
    times.push(
      await timed(() =>
        kube.apply(secret(space.name, 'app', { ...keys, secretkey })).then(() => eventually(isInUse, LONG, 5)),
      ),
    );
  }
  return times;
}

/** With kubectl's annotation, which puts a copy of the data into the metadata. */
function largeSecret(namespaceName, index) {
  const object = secret(namespaceName, `large-${index}`, { data: 'x'.repeat(50_000) });
  const annotations = { 'kubectl.kubernetes.io/last-applied-configuration': JSON.stringify(object) };
  return { ...object, metadata: { ...object.metadata, annotations } };
}

export async function* manyBuckets() {
  const env = { CLUSTER_ID: 'bench', LOG_LEVEL: 'warn' };
  const [world, storage] = await Promise.all([startWorld({ host: 'builtin', env }), startStorage()]);
  const { kube, cluster } = world;
  const space = await world.space(storage);
  await kube.apply(...TEAMS.map((team) => namespace(team)));
  await kube.ready(await kube.apply(space.store({ sharing: { namespaces: TEAMS } })));
  const create = (index) => {
    const [team, name] = [TEAMS[index % TEAMS.length], `data-${index}`];
    const spec = { name, storeRef: { name: 'prod', namespace: space.name }, quota: { size: '10Gi' } };
    return kube.request('POST', pathOf(ref('Bucket', team)), resource('Bucket', team, name, spec));
  };
  const scrapeUntil = (pattern, count) =>
    eventually(async () => (await world.counter(pattern)) >= count, LONG, SCRAPE_MS);

  const creationMs = await timed(() =>
    Promise.all([
      pMap(range(COUNT), create, { concurrency: 8 }),
      scrapeUntil(/^tenantry_items\{kind="Bucket",phase="Ready"/, COUNT),
    ]),
  );
  assert.equal([...storage.buckets.values()].filter(({ quota }) => quota === 10 * 2 ** 30).length, COUNT);
  assert.ok(storage.writeCount >= COUNT);
  yield { work: `${COUNT.toLocaleString('en')} Buckets in 100 namespaces to Ready`, measured: duration(creationMs) };
  yield under(500, 'MB', "the worker's peak resident memory", peakMegabytes(world.worker));

  await sleep(5000);
  await world.worker.stop('SIGTERM');
  await pMap(range(2000), (index) => kube.apply(largeSecret(space.name, index)), { concurrency: 4 });
  const [mark, writesBefore] = [cluster.auditMark(), storage.writeCount];
  const startMs = await timed(() => world.useWorker({ ...env, RESYNC_RATE: 2000 }));
  const resyncMs = await timed(() => scrapeUntil(/^tenantry_reconciles_total\{kind="Bucket"/, COUNT));
  const writes = cluster.writes(undefined, mark).length + storage.writeCount - writesBefore;
  await scrapeUntil(/^tenantry_bucket_objects/, COUNT);
  yield { work: 'a restart, until its caches are full', measured: duration(startMs) };
  yield { work: 'a whole resync after that, at RESYNC_RATE=2000', measured: duration(resyncMs) };
  const calls = (operation) => world.counter(new RegExp(`^tenantry_admin_calls_total.*operation="${operation}"`));
  yield {
    work: 'exports in both',
    measured: await calls('export buckets'),
    beside: `single reads: ${await calls('read quota')}`,
  };
  yield { work: 'writes in both', measured: writes, target: 'none', met: writes === 0 };
  const keyMs = Math.max(...(await timeKeyChanges(world, storage, space)));
  yield under(2000, 'ms', 'Secret changed to key in use, during the resync (worst of 5)', keyMs);
  const timeBucket = (index) => timed(async () => kube.ready(await create(index), LONG));
  yield under(5000, 'ms', 'one more Bucket to Ready, during the resync', await timeBucket(COUNT));
  yield under(
    500,
    'MB',
    'peak resident memory since the restart, with 2,000 unrelated 130 kB Secrets',
    peakMegabytes(world.worker),
  );

  await world.worker.stop('SIGTERM');
  await world.useWorker({ ...env, RESYNC_RATE: 2000 });
  const [firstMs, secondMs] = [await timeBucket(COUNT + 1), await timeBucket(COUNT + 2)];
  yield {
    ...under(5000, 'ms', 'the first new Bucket after another restart, from when the caches are full', firstMs),
    beside: `the second: ${duration(secondMs)}`,
  };
  yield under(500, 'MB', 'peak resident memory until then', peakMegabytes(world.worker));
}
