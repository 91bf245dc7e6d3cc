import assert from 'node:assert/strict';
import { test } from 'node:test';
import { ITEM_KINDS, ITEMS } from '../../schemas/kinds/items.ts';
import { startFakeRustfs } from '../support/fakes/rustfs.ts';
import { secret } from '../support/manifests.ts';
import { seededRandom } from '../support/random.ts';
import { applier, REMOTE, revisions, runSeries, surveyOf } from '../support/samples/series.ts';
import { Simulation } from './simulation.ts';

const SEEDS = Array.from({ length: Number(process.env.APPLY_SEEDS ?? 4) }, (_, seed) => seed);
const STEPS = 8;

async function startServer() {
  const server = await startFakeRustfs();
  server.admin.remotes.set(REMOTE, new Simulation(seededRandom(0)).remote);
  return server;
}

/** Gives a worker the revision, and lets it come to rest. */
async function giveToWorker(worker, { lists, secrets }) {
  for (const [name, values] of Object.entries(secrets)) {
    const given = secret('storage', name, values);
    worker.secrets.set(name, { ...given, metadata: { name, uid: name, resourceVersion: values.secretkey.at(-1) } });
  }
  const names = Object.values(lists).flatMap((entries) => entries.map(({ name }) => name.toLowerCase()));
  for (const name of [...worker.items.keys()]) if (!names.includes(name)) worker.delete(name);
  for (const kind of ITEM_KINDS)
    for (const entry of lists[ITEMS[kind].list] ?? [])
      worker.apply(kind, 'storage', entry.name.toLowerCase(), ITEMS[kind].specOf?.(entry) ?? entry);
  for (let round = 0; round < 3; round++)
    for (const name of [...worker.items.keys()]) if (worker.items.has(name)) await worker.reconcile(name, 0);
  // As the garbage collector does.
  for (const [key, { bucket }] of worker.connectionSecrets)
    if (!worker.items.has(bucket)) worker.connectionSecrets.delete(key);
}

async function stateOf(backend, fake) {
  const keys = [...(await backend.generatedKeys([])).values()].flat().length;
  return { ...(await surveyOf(backend)), keys, tiers: [...fake.admin.tiers.values()] };
}

test('after each revision, killed or not, apply leaves the server as a worker does', async (t) => {
  t.mock.method(console, 'error', () => undefined);
  for (const seed of SEEDS) {
    const random = seededRandom(seed);
    const [server, worker] = [await startServer(), new Simulation(seededRandom(seed), { clusterId: undefined })];
    const [apply, series] = [await applier(server), revisions(random, server)];
    await worker.checkStore();
    for (let step = 0; step < STEPS; step++) {
      const revision = series.next().value;
      if (random.chance(0.4)) await apply.kill(revision, random.pick([1, 2, 3, 4, 5, 7, 9, 12]), random.chance(0.5));
      await apply.finish(revision);
      await giveToWorker(worker, revision);
      assert.deepEqual(
        await stateOf(apply.backend, server),
        await stateOf(worker.session.backend, worker.server),
        `seed ${seed}, step ${step}`,
      );
    }
  }
});

test('what a killed run has done is undone by a revert, and no key is left that nobody holds', async (t) => {
  t.mock.method(console, 'error', () => undefined);
  let kills = 0;
  for (const seed of SEEDS)
    kills += await runSeries(await startServer(), seededRandom(seed), STEPS).catch((error) => {
      throw Object.assign(error, { message: `seed ${seed}: ${error.message}` });
    });
  assert.ok(kills >= SEEDS.length, `only ${kills} runs were killed`);
});

test("a tier's key is put back by a revert, wherever the run that changed it was killed", async (t) => {
  t.mock.method(console, 'error', () => undefined);
  const server = await startServer();
  const apply = await applier(server);
  const tiers = [
    { name: 'COLD', type: 's3', s3: { endpoint: REMOTE, bucket: 'cold' }, credsSecret: { name: 'remote' } },
  ];
  const [old, next] = server.admin.remotes
    .get(REMOTE)
    .secrets.map((secretkey) => ({ lists: { tiers }, secrets: { remote: { accesskey: 'remote', secretkey } } }));
  await apply.finish(old);
  for (let count = 1; await apply.kill(next, count); count++) {
    await apply.finish(old);
    assert.equal(server.admin.tiers.get('COLD').s3.secretKey, old.secrets.remote.secretkey, `after ${count} writes`);
  }
});
