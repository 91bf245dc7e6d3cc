// For random pairs of specs, a plan made beforehand against what the worker's engine then does to the fake RustFS.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { Forecast } from '../../offline/forecast/forecast.ts';
import { presentInFiles } from '../../offline/forecast/from-files.ts';
import { byId } from '../../offline/forecast/revision.ts';
import { changesOf } from '../../offline/changes.ts';
import { RehearsedSecrets } from '../../offline/rehearsal/secrets.ts';
import { ITEM_KINDS } from '../../schemas/kinds/items.ts';
import { startFakeRustfs } from '../support/fakes/rustfs.ts';
import { secret } from '../support/manifests.ts';
import { seededRandom } from '../support/random.ts';
import { Moves, SHARED } from './moves.ts';
import { Simulation } from './simulation.ts';

const SEEDS = Number(process.env.MODEL_SEEDS ?? 25);
const NAMES = ['cold', 'hook', 'policy', 'user', 'group', 'exact', 'team', 'key'];
const OF_THE_CLUSTER = ['resource', 'deletionPolicy'];

/** Each kind after those that it uses, and deletions the other way round. */
async function settle(world) {
  const rank = ({ kind, metadata }) =>
    metadata.deletionTimestamp ? 99 - ITEM_KINDS.indexOf(kind) : ITEM_KINDS.indexOf(kind);
  await world.checkStore();
  for (let round = 0; round < 3; round++)
    for (const item of [...world.items.values()].sort((a, b) => rank(a) - rank(b)))
      await world.reconcile(item.metadata.name, 0);
}

function inGit({ store, items, secrets, server }) {
  const declared = [store, ...items.values()].filter(({ metadata }) => !metadata.deletionTimestamp);
  const plain = ({ kind, apiVersion, metadata: { name, namespace = 'storage', annotations }, spec, data }) =>
    structuredClone({ kind, apiVersion, metadata: { name, namespace, annotations }, spec, data });
  return byId([...declared, ...secrets.values(), secret('storage', 'root', server.keys)].map(plain));
}

function inCluster(world) {
  const [{ store, items, secrets, connectionSecrets }, root] = structuredClone([
    { store: world.store, items: world.items, secrets: world.secrets, connectionSecrets: world.connectionSecrets },
    secret('storage', 'root', world.server.keys),
  ]);
  return {
    objects: byId([store, ...items.values()]),
    input: async (_namespace, _kind, name) => (name === 'root' ? root : secrets.get(name)),
    secrets: new RehearsedSecrets(async ({ metadata }, name) => {
      const found = connectionSecrets.get(`${metadata.namespace}/${name}`);
      return found && { owner: found.uid === metadata.uid ? 'us' : 'other', data: found.data };
    }),
    serversOf: () => assert.fail('there are no pools'),
  };
}

function change(world, moves, { chance, pick }) {
  for (const name of NAMES) {
    if (chance(0.45)) moves.edit(name);
    else if (chance(0.25)) world.delete(name);
  }
  if (chance(0.3)) world.editStore({ sharing: pick([SHARED, { namespaces: ['team'] }, undefined]) });
  for (const name of ['user', 'cold']) if (chance(0.25)) moves.rotate(name, true);
  for (const { metadata } of world.items.values())
    if (chance(0.1)) metadata.annotations = { 'tenantry.dev/rotate': 'now' };
}

/** What only the making of a thing decides is left out: a bucket's suffix, and a generated key's id. */
const lineOf = (kind, name, { action, field, before, after }) =>
  JSON.stringify([kind, name, action, field, before, after])
    .replace(/-([0-9a-f]{16}|<suffix>)/g, '')
    .replace(/tnt\.[ak]\.[0-9a-f.]+|\(new\)/g, 'KEY');

async function compare(seed) {
  const random = seededRandom(seed);
  const world = new Simulation(random);
  const moves = new Moves(random, world);
  for (const name of NAMES) if (random.chance(0.85)) moves.edit(name);
  await settle(world);
  if (random.chance(0.3)) for (const { objects } of world.server.buckets.values()) objects.set('object', 'text');
  const [earlier, live] = [inGit(world), inCluster(world)];
  const secretsBefore = new Map(world.secrets);
  change(world, moves, random);
  // Kubernetes gives a Secret that is applied unchanged no new version.
  for (const [name, old] of secretsBefore)
    if (JSON.stringify(old.data) === JSON.stringify(world.secrets.get(name).data)) world.secrets.set(name, old);
  const files = inGit(world);

  const { endpoint } = await startFakeRustfs({ fake: world.server });
  const options = { endpoint, clusterId: 'prod', parallelism: 4, requestTimeout: 10_000 };
  const [handle, methods] = [world.server.handle, new Set()];
  world.server.handle = (request) => methods.add(request.method) && handle.call(world.server, request);
  const plans = {};
  for (const [way, present] of Object.entries({ from: presentInFiles(earlier, files), cluster: live })) {
    const results = await new Forecast(present, files, earlier, options).results();
    plans[way] = results
      .filter(({ kind }) => kind !== 'ObjectStore')
      .flatMap(({ kind, name, changes }) =>
        changes
          .filter(({ field }) => !OF_THE_CLUSTER.includes(field))
          .map((one) => lineOf(kind, name.split('/').at(-1), one)),
      );
  }
  assert.deepEqual([...methods], ['GET']);

  const [seenActions, seenWrites] = [world.performed.length, world.writes.length];
  await settle(world);
  const done = world.performed.slice(seenActions);
  const lines = done.flatMap(({ item, action }) =>
    changesOf(action).map((one) => lineOf(item.kind, item.spec.name, one)),
  );
  for (const [way, planned] of Object.entries(plans))
    assert.deepEqual(planned.sort(), lines.sort(), `seed ${seed}, --${way}`);
  // That an item has become Orphan is planned as a change of its deletionPolicy.
  const letsGo = (line, { spec }) => spec.deletionPolicy === 'Orphan' && line.startsWith('DELETE /tnt.h.prod/ledger/');
  for (const { line, item, succeeded } of world.writes.slice(seenWrites))
    assert.ok(
      !succeeded || letsGo(line, item) || done.some((one) => one.item.metadata.name === item.metadata.name),
      `seed ${seed}: ${line} is of no action`,
    );
  return lines;
}

test(`a plan writes nothing, and has exactly the actions that the worker then takes (${SEEDS} seeds)`, async () => {
  let unseen = [
    /"delete","bucket /,
    /"delete","key KEY"/,
    /"delete","encryption"/,
    /"delete","access key /,
    /"create","bucket"/,
  ];
  // Any new call of the engine changes what a seed leads to, so it goes on until each rare action has come up.
  for (let seed = 0; seed < SEEDS || (unseen.length > 0 && seed < SEEDS + 200); seed++) {
    const lines = await compare(seed);
    unseen = unseen.filter((kind) => !lines.some((line) => kind.test(line)));
  }
  assert.deepEqual(unseen, []);
});
