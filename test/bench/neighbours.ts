import assert from 'node:assert/strict';
import { EventEmitter, once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import pMap from 'p-map';
import { anonymousPolicy } from '../../s3-documents/anonymous.ts';
import { storeOfErrorPages, storeOfLongListings } from '../support/samples/bad-stores.ts';
import { namespace, resource, unique } from '../support/manifests.ts';
import { eventually } from '../support/processes.ts';
import { startGarage, startMinio } from '../support/programs/servers.ts';
import { garageCallsAtRest } from '../support/garage-calls.ts';
import { startWorld } from '../support/world.ts';
import { duration, median, peakMegabytes, range, timed, under, within } from './measure.ts';

const SAMPLES = 25;
const RESYNC_MS = 3000;
const CHART_LIMIT_MB = Math.floor((512 * 2 ** 20) / 1e6);
const HEAP_IN_A_POD = '--max-old-space-size=256';
const ENV = { CLUSTER_ID: 'bench', LEADER_ELECT: true, LEASE_NAMESPACE: 'tenantry-system', RETRY: '1s' };

/** Resolves to a function that creates a team's Bucket, and times it until a watch sees it Ready. */
async function bucketTimer({ kube }, store) {
  const ready = new EventEmitter();
  await kube.watch('Bucket', ({ metadata, status }) => status?.phase === 'Ready' && ready.emit(metadata.name));
  return (team, name = unique('probe')) =>
    timed(() =>
      Promise.all([
        once(ready, name, { signal: AbortSignal.timeout(60_000) }),
        kube.apply(resource('Bucket', team, name, { name, storeRef: store })),
      ]),
    );
}

async function sample(timeBucket) {
  const times = [];
  while (times.length < SAMPLES) times.push(await timeBucket('quiet').finally(() => sleep(200)));
  return times;
}

async function* besideBadStore(world, timeBucket, title, server) {
  const { kube } = world;
  await world.useWorker({ ...ENV });
  await timeBucket('quiet');
  const idle = await sample(timeBucket);
  const space = await world.space(server);
  const store = await kube.apply(space.store());
  await kube.ready(store);
  const victims = range(40).map((index) => space.item('Bucket', `victim-${index}`));
  await Promise.all(victims.map((victim) => kube.apply(victim)));
  const busy = await sample(timeBucket);
  assert.ok(server.lines(/^GET \/(victim|$)/).length > 0);
  yield within(2, `a Bucket on a healthy store, beside ${title}`, median(busy), 'idle', median(idle));
  yield {
    work: `the worst of those ${SAMPLES}`,
    measured: duration(Math.max(...busy)),
    beside: `idle: ${duration(Math.max(...idle))}`,
  };
  const kept = world.worker.running;
  yield { work: 'the Lease', measured: kept ? 'kept' : 'lost', target: 'kept', met: kept };
  yield under(CHART_LIMIT_MB, 'MB', 'peak resident memory', peakMegabytes(world.worker));
  await kube.patch(store, { metadata: { annotations: { 'tenantry.dev/paused': 'true' } } });
  await world.worker.stop('SIGTERM');
}

async function* behindBurst(world, timeBucket, minio, storeRef) {
  const { kube } = world;
  await pMap(
    range(2000),
    (index) => kube.apply(resource('Bucket', 'noisy', `burst-${index}`, { name: `burst-${index}`, storeRef })),
    { concurrency: 8 },
  );
  await world.useWorker({ ...ENV, RESYNC: `${RESYNC_MS}ms` });
  await eventually(async () => (await world.counter(/^tenantry_reconciles_total\{kind="Bucket"/)) > 30);
  const [creations, repairs] = [[], []];
  for (const name of range(5).map(() => unique('probe'))) {
    creations.push(await timeBucket('quiet', name));
    const { bucketName } = await kube.ready(resource('Bucket', 'quiet', name));
    await minio.s3.write(`/${bucketName}?policy`, JSON.stringify(anonymousPolicy('Download', bucketName)));
    repairs.push(
      await timed(() => eventually(async () => (await minio.s3.status('GET', `/${bucketName}?policy`)) === 404)),
    );
  }
  const waiting = await world.counter(/^tenantry_items\{kind="Bucket",phase="Pending"/);
  assert.ok(waiting > 0, 'the burst ended before the measurement did');
  yield under(2000, 'ms', "one new Bucket behind another namespace's 2,000 (worst of 5)", Math.max(...creations));
  yield under(
    2 * RESYNC_MS,
    'ms',
    'a bucket made public by hand meanwhile, until it is closed (worst of 5)',
    Math.max(...repairs),
  );
  await world.worker.stop();
}

export async function* neighbours() {
  const [world, minio] = await Promise.all([
    startWorld({ host: 'builtin', env: ENV, nodeArgs: [HEAP_IN_A_POD] }),
    startMinio(),
  ]);
  const space = await world.space(minio);
  await world.kube.apply(namespace('quiet'), namespace('noisy'));
  await world.kube.ready(await world.kube.apply(space.store({ sharing: { namespaces: ['quiet', 'noisy'] } })));
  const storeRef = { name: 'prod', namespace: space.name };
  const timeBucket = await bucketTimer(world, storeRef);
  await world.worker.stop('SIGTERM');
  yield* besideBadStore(world, timeBucket, '40 that get 1.9 MB error pages', await storeOfErrorPages());
  yield* besideBadStore(world, timeBucket, '40 on a store with a 30 MB listing', await storeOfLongListings());
  yield* behindBurst(world, timeBucket, minio, storeRef);
}

export async function* garageAtRest() {
  const [world, garage] = await Promise.all([startWorld({ host: 'builtin', env: null }), startGarage()]);
  const [alone, among] = await garageCallsAtRest(world, garage, [1, 30]);
  const show = ({ calls, bytes }) => `${calls.length} calls, ${bytes} bytes`;
  yield {
    work: 'Garage at rest, for a Bucket with a key and rules, among 30',
    measured: show(among),
    beside: `alone: ${show(alone)}`,
    target: '3 calls, of constant size',
    met: among.calls.length <= 3 && among.bytes === alone.bytes,
  };
}
