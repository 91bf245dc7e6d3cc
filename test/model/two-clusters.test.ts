// Two clusters get the same manifests, on one server. Whatever the second does, the first one's app goes on unharmed.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { newKeys, secret } from '../support/manifests.ts';
import { seededRandom } from '../support/random.ts';
import { rightsOfKey } from './access.ts';
import { onOwnClock } from './clock.ts';
import { Simulation } from './simulation.ts';

const SEEDS = Number(process.env.MODEL_SEEDS ?? 10);
const STEPS = 60;
const TAKEOVER_MS = 600_000;
const SPECS = {
  data: ['Bucket', { connectionSecret: { name: 's3' } }],
  key: ['AccessKey', { grants: [{ bucketRef: { name: 'data' }, access: 'ReadWrite' }] }],
};

function deploy(world, names = Object.keys(SPECS)) {
  for (const name of names) world.apply(SPECS[name][0], 'team', name, SPECS[name][1]);
}

/** One resync of a worker. Resolves to whether the cluster may use the server. */
async function resync(world, faultRate = 0) {
  const conflict = await world.checkStore().catch((error) => error);
  if (conflict) return void assert.equal(conflict.reason, 'ClusterIdConflict');
  for (const name of [...world.items.keys()]) await world.reconcile(name, faultRate);
  await world.countKeys(faultRate);
  for (const name of world.withStrayKeys) await world.reconcile(name, faultRate);
  return true;
}

/** For each of its Secrets, the key and what that may do. */
function keysOf({ server, connectionSecrets }) {
  return [...connectionSecrets.values()].map(({ data }) => {
    const user = server.admin.users.get(data.AWS_ACCESS_KEY_ID);
    const rights = user?.secretKey === data.AWS_SECRET_ACCESS_KEY ? rightsOfKey(server, user) : [];
    return { accessKey: data.AWS_ACCESS_KEY_ID, rights };
  });
}

function inTwoClusters(seed, ids, run) {
  return onOwnClock(seed, async (wait) => {
    const random = seededRandom(seed);
    const prod = new Simulation(random, { clusterId: ids[0], takeoverMs: TAKEOVER_MS });
    const staging = new Simulation(random, { clusterId: ids[1], takeoverMs: TAKEOVER_MS, uid: 'second', beside: prod });
    for (const world of [prod, staging]) world.editStore({ sharing: { namespaces: ['team'] } });
    deploy(prod);
    await resync(prod);
    await run({ random, prod, staging, wait });
  });
}

async function assertUnharmed({ random: { pick }, prod, staging, wait }) {
  const [keys, { bucketName }] = [keysOf(prod), prod.items.get('data').status];
  assert.deepEqual(
    keys.map(({ rights }) => rights.length),
    [3, 3],
  );
  // Both have been running side by side.
  for (const world of [staging, prod, staging]) await resync(world);
  const anyName = () => pick(Object.keys(SPECS));
  const moves = [
    () => deploy(staging, [anyName()]),
    () => deploy(staging),
    () => staging.delete(anyName()),
    () => staging.items.delete(anyName()),
    () => staging.connectionSecrets.delete(pick(['team/s3', 'team/key'])),
    () => pick([prod, staging]).restart(),
    // Prod's worker is down meanwhile.
    () => wait(2 * TAKEOVER_MS),
    () => resync(staging, pick([0, 0.1])),
    () => resync(staging),
    () => resync(staging),
    async () => assert.ok(await resync(prod), 'prod has lost the server'),
  ];
  for (let step = 0; step < STEPS; step++) {
    await pick(moves)();
    assert.deepEqual(keysOf(prod), keys, "prod's keys have changed");
    const reaching = keysOf(staging).filter(({ rights }) => rights.some((right) => right.startsWith(bucketName)));
    assert.deepEqual(reaching, [], "a key of staging reaches prod's bucket");
  }
}

for (const [title, ids] of Object.entries({
  'no cluster id': [undefined, undefined],
  'an id for one of them': [undefined, 'staging'],
  'an id for each': ['prod', 'staging'],
  'one id by mistake': ['prod', 'prod'],
})) {
  test(`with ${title}, the second cluster never harms the first (${SEEDS} seeds)`, async () => {
    for (let seed = 0; seed < SEEDS; seed++) await inTwoClusters(seed, ids, assertUnharmed);
  });
}

for (const isDuplicate of [false, true]) {
  test(
    isDuplicate
      ? 'a duplicate takes over once it is told to, and the holder is silent'
      : 'a rebuilt cluster takes over by itself',
    () =>
      inTwoClusters(0, ['prod', 'prod'], async ({ prod, staging: next, wait }) => {
        const takesOver = async () => {
          await resync(next);
          wait(TAKEOVER_MS);
          return (await resync(next)) ?? false;
        };
        deploy(next);
        if (isDuplicate) {
          for (const world of [next, prod]) await resync(world);
          assert.equal(await takesOver(), false);
          next.server.bucket('tnt.h.prod').objects.delete('record.json');
          next.restart();
          assert.equal(await takesOver(), false);
          next.store.metadata.annotations['tenantry.dev/take-over'] = prod.uid;
          for (const world of [prod, next, prod]) assert.equal(await resync(world), world === prod || undefined);
        }
        assert.equal(await takesOver(), true);
        assert.equal(next.items.get('data').status.bucketName, prod.items.get('data').status.bucketName);
      }),
  );
}

const RESYNC_MS = 60_000;

/** Each cluster has a name of its own for the resources, and a store of its own. */
async function declareAna(worlds, more = {}) {
  const keys = newKeys('ana');
  for (const world of worlds) {
    world.store.metadata.uid = `store-${world.uid}`;
    world.secrets.set('ana', secret('storage', 'ana', keys));
    world.apply('User', 'storage', `ana-${world.uid}`, { name: 'ana', policies: ['readonly'], ...more });
    const group = { name: 'staff', members: ['ana'], policies: ['readwrite'], ...more };
    world.apply('Group', 'storage', `staff-${world.uid}`, group);
    await resync(world);
  }
  const { users, groups } = worlds[0].server.admin;
  return () => [users.get(keys.accesskey)?.status, groups.get('staff')?.policies];
}

const [OPEN, CLOSED] = [
  ['enabled', ['readwrite']],
  ['disabled', []],
];
const namesIn = ({ uid }) => [`staff-${uid}`, `ana-${uid}`];
const REMOVALS = {
  removed: (world) => namesIn(world).forEach((name) => world.delete(name)),
  'gone without a finalizer': (world) => namesIn(world).forEach((name) => world.items.delete(name)),
};

async function passResyncs(count, worlds, wait, check = () => undefined) {
  for (let round = 0; round < count; round++) {
    for (const world of worlds) {
      await resync(world);
      check();
    }
    wait(RESYNC_MS);
  }
}

for (const ids of [
  [undefined, undefined],
  ['prod', 'staging'],
])
  for (const [how, remove] of Object.entries(REMOVALS)) {
    const title = `${ids[0] ? 'with' : 'without'} ids, a user and a group of two clusters, ${how} in one,`;
    const afterRemoval = (run) =>
      inTwoClusters(0, ids, async ({ prod, staging, wait }) => {
        const access = await declareAna([prod, staging]);
        remove(staging);
        await passResyncs(5, [staging, prod], wait, () => assert.deepEqual(access(), OPEN));
        assert.equal(staging.items.size, 0);
        await run({ prod, staging, wait, access });
        assert.deepEqual(access(), CLOSED);
      });

    test(`${title} work until the other lets go`, () =>
      afterRemoval(async ({ prod }) => {
        remove(prod);
        await resync(prod);
      }));

    test(`${title} work until the other has gone quiet, which an outage does not show`, () =>
      afterRemoval(async ({ staging, wait, access }) => {
        await resync(staging);
        wait(60 * RESYNC_MS);
        await resync(staging);
        assert.deepEqual(access(), OPEN);
        staging.restart();
        await passResyncs(5, [staging], wait);
      }));
  }

test('a user of two clusters works on when one gives its entry to another person', () =>
  inTwoClusters(0, [undefined, undefined], async ({ prod, staging, wait }) => {
    const access = await declareAna([prod, staging]);
    await staging.session.backend.identities.writeUser({ accessKey: 'bob', secretKey: 'made-by-hand' });
    staging.apply('User', 'storage', 'ana-second', { name: 'bob', accessKey: 'bob' });
    staging.items.delete('staff-second');
    await passResyncs(2, [staging, prod], wait, () => assert.deepEqual(access(), OPEN));
    await passResyncs(5, [staging], wait);
    assert.deepEqual(access(), CLOSED);
  }));

for (const isLost of [false, true])
  test(`a store that goes with Delete ${isLost ? "deletes a lost cluster's user" : "spares a live cluster's user"}`, () =>
    inTwoClusters(0, [undefined, undefined], async ({ prod, staging, wait }) => {
      const access = await declareAna([prod, staging], { deletionPolicy: 'Delete' });
      staging.store.metadata.deletionTimestamp = new Date().toISOString();
      staging.grace = { hasRunOut: () => true };
      REMOVALS.removed(staging);
      const check = () => isLost || assert.deepEqual(access(), OPEN);
      await passResyncs(6, isLost ? [staging] : [staging, prod], wait, check);
      assert.deepEqual([staging.items.size, access()], [0, isLost ? [undefined, undefined] : OPEN]);
    }));

for (const [title, pools, isReplaced] of [
  ['waits for a word, and names the lost cluster', [false, false], false],
  ['waits for a word if it only uses the pools of the other', [true, false], false],
  ['waits for a word if the other only uses its pools', [false, true], false],
  ['recovers by itself if it has the pools that the lost one had', [true, true], true],
])
  test(`without ids, a rebuilt cluster ${title}`, () =>
    inTwoClusters(0, [undefined, undefined], async ({ prod: lost, staging: next, wait }) => {
      for (const [index, world] of [lost, next].entries()) {
        if (pools[index]) world.editStore({ servers: { revision: 'one' } });
        deploy(world);
        world.apply('Bucket', 'storage', 'exact', { naming: 'Exact', connectionSecret: { name: 'exact' } });
        await passResyncs(world === lost ? 2 : 12, [world], wait);
      }
      const state = () => [next.items.get('exact').status.reason, keysOf(lost).map(({ rights }) => rights.length)];
      if (!isReplaced) {
        assert.deepEqual(state(), ['AlreadyExists', [3, 3, 3]]);
        assert.deepEqual((await next.countKeys(0)).mayReplace, [lost.uid]);
        next.store.metadata.annotations['tenantry.dev/take-over'] = lost.uid;
        await passResyncs(2, [next], wait);
      }
      assert.deepEqual(state(), ['Reconciled', [0, 0, 0]]);
      assert.deepEqual(
        keysOf(next).map(({ rights }) => rights.length),
        [3, 3, 3],
      );
    }));
