import assert from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';
import pLimit from 'p-limit';
import { ref } from '../support/kube.ts';
import { newKeys, newSecret, secret } from '../support/manifests.ts';
import { eventually, mustRun, stopAll } from '../support/processes.ts';
import { behindProxy } from '../support/proxy.ts';
import { s3Client } from '../support/s3.ts';
import { backendFor, startMinio } from '../support/servers.ts';
import { startWorld } from '../support/world.ts';
import { duration, median, range, timed, within } from './measure.ts';

const EDITS = 9;
const LONG = 1_800_000;

/** For a Tenant of `size` buckets: the median times of an edit to one, through the Tenant and to a Bucket of its own. */
async function timeEdits(world, minio, size) {
  const { kube } = world;
  const proxy = await behindProxy(minio);
  const space = await world.space(proxy);
  const buckets = range(size - 1).map((index) => ({ name: `${space.name}-${index}`, anonymous: 'Download' }));
  const own = space.item('Bucket', `${space.name}-own`, { naming: 'Exact' });
  await kube.ready(await kube.apply(own, space.tenant({ buckets })), LONG);

  const edit = async (name, send) => {
    await sleep(3000);
    proxy.clear();
    const written = new Promise(
      (resolve) => (proxy.intercept = ({ line }) => void (line.startsWith('PUT') && resolve(performance.now()))),
    );
    const sentAt = performance.now();
    await send();
    const acceptedAt = performance.now();
    const ms = (await written) - sentAt;
    await kube.ready(space.tenant({}));
    assert.deepEqual(
      proxy.lines().filter((line) => !line.includes(name)),
      [],
    );
    return { ms, acceptMs: acceptedAt - sentAt };
  };
  const [viaTenant, direct] = [[], []];
  for (const index of range(EDITS)) {
    const quota = { size: `${index + 1}Gi` };
    viaTenant.push(
      await edit(buckets[0].name, () =>
        kube.apply(space.tenant({ buckets: buckets.with(0, { ...buckets[0], quota }) })),
      ),
    );
    direct.push(await edit(own.spec.name, () => kube.apply({ ...own, spec: { ...own.spec, quota } })));
  }
  const of = (edits, field) => median(edits.map((found) => found[field]));
  return { tenant: of(viaTenant, 'ms'), accept: of(viaTenant, 'acceptMs'), bucket: of(direct, 'ms') };
}

export async function* oneChange() {
  const [world, minio] = await Promise.all([startWorld({ host: 'builtin' }), startMinio()]);
  const [few, many] = [await timeEdits(world, minio, 10), await timeEdits(world, minio, 1000)];
  yield within(2, 'one changed Bucket among 1,000', many.bucket, 'among 10', few.bucket);
  yield within(undefined, 'one changed entry in a Tenant of 1,000', many.tenant, 'of 10', few.tenant);
  yield within(undefined, 'of which kube-apiserver storing the Tenant', many.accept, 'of 10', few.accept);
}

/** Samples a worker's resident memory until asked for the most that it saw. */
function watchMemory(world) {
  let most = 0;
  const sample = async () =>
    (most = Math.max(
      most,
      Number(await mustRun('ps', ['-o', 'rss=', '-p', String(world.worker.child.pid)]).catch(() => 0)),
    ));
  const timer = setInterval(sample, 1000).unref();
  return async () => (clearInterval(timer), ((await sample()) * 1024) / 1e6);
}

async function createBuckets(count) {
  const env = { CLUSTER_ID: 'bench' };
  const [world, minio] = await Promise.all([startWorld({ host: 'builtin', env }), startMinio()]);
  const space = await world.space(minio);
  await world.kube.ready(await world.kube.apply(space.store()));
  const peak = watchMemory(world);
  const ms = await timed(async () => {
    await pLimit(8).map(range(count), (index) =>
      world.kube.apply(space.item('Bucket', `data-${index}`, { anonymous: 'Download' })),
    );
    await eventually(
      async () => (await world.counter(/^tenantry_items\{kind="Bucket",phase="Ready"/)) === count,
      LONG,
      250,
    );
  });
  assert.equal((await backendFor(minio).buckets.list()).filter((name) => name.startsWith('data-')).length, count);
  return { world, minio, space, ms, peak, env };
}

/** All writes to Kubernetes, and those of the running worker to storage, heartbeat aside. */
async function countWrites({ world, space }) {
  return (
    world.cluster.writes(space.name).length +
    (await world.counter(/^tenantry_admin_calls_total.*operation="(?!read|list|try|identify|write heartbeat)/))
  );
}

async function oneResync({ world }, count) {
  const reconciles = () => world.counter(/^tenantry_reconciles_total\{kind="Bucket"/);
  const before = await reconciles();
  await eventually(async () => (await reconciles()) >= before + count, LONG, 1000);
}

async function timeKeyChange({ world: { kube }, minio, space }) {
  const keys = newKeys();
  const user = await kube.apply(
    secret(space.name, 'app', keys),
    space.item('User', 'app', { policies: ['readwrite'] }),
  );
  await kube.ready(user);
  const times = [];
  for (const next of range(5).map(() => ({ ...keys, secretkey: newSecret() }))) {
    const works = async () => (await s3Client(minio.endpoint, next).status('GET', '/missing?location')) === 404;
    times.push(await timed(() => kube.apply(secret(space.name, 'app', next)).then(() => eventually(works, LONG, 5))));
    await kube.ready(ref('User', space.name, 'app'));
  }
  return Math.max(...times);
}

export async function* manyBuckets() {
  const { ms: fewMs } = await createBuckets(1000);
  await stopAll();
  const big = await createBuckets(10_000);
  const { world, space, env } = big;
  yield within(12, '10,000 standalone Buckets to Ready', big.ms, '1,000', fewMs);

  await sleep(5000);
  const settled = await countWrites(big);
  await oneResync(big, 10_000);
  const atRest = (await countWrites(big)) - settled;
  const keyMs = await timeKeyChange(big);
  yield {
    work: 'Secret changed to key in use, during their resync (worst of 5)',
    measured: duration(keyMs),
    target: 'under 2 s',
    met: keyMs < 2000,
  };
  const memory = (work, megabytes) => ({
    work,
    measured: `${megabytes.toFixed(0)} MB`,
    target: 'under 250 MB',
    met: megabytes < 250,
  });
  yield memory("the worker's peak resident memory", await big.peak());

  const peak = watchMemory(world);
  // With kubectl's annotation, which puts a copy of the data into the metadata.
  const large = (index) => {
    const object = secret(space.name, `large-${index}`, { data: 'x'.repeat(50_000) });
    return {
      ...object,
      metadata: {
        ...object.metadata,
        annotations: { 'kubectl.kubernetes.io/last-applied-configuration': JSON.stringify(object) },
      },
    };
  };
  await pLimit(4).map(range(2000), (index) => world.kube.apply(large(index)).then(() => undefined));
  await world.worker.stop('SIGTERM');
  const writesBefore = world.cluster.writes(space.name).length;
  await world.useWorker({ ...env });
  await oneResync(big, 10_000);
  const afterRestart = (await countWrites(big)) - writesBefore;
  yield memory('the same with 2,000 unrelated 130 kB Secrets, and a restart', await peak());
  yield {
    work: 'writes in a whole resync; after a restart',
    measured: `${atRest}; ${afterRestart}`,
    target: 'none',
    met: atRest + afterRestart === 0,
  };
}
