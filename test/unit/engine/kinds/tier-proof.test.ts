import assert from 'node:assert/strict';
import { test } from 'node:test';
import { REMOTE, Simulation } from '../../../model/simulation.ts';
import { secret } from '../../../support/manifests.ts';
import { seededRandom } from '../../../support/random.ts';

async function setUp(t, spec) {
  t.mock.timers.enable({ apis: ['Date'] });
  const world = new Simulation(seededRandom(0));
  await world.checkStore();
  const setKey = (index) => {
    const object = secret('storage', 'cold', { accesskey: 'key', secretkey: world.remote.secrets[index] });
    world.secrets.set('cold', { ...object, metadata: { name: 'cold', uid: 'cold', resourceVersion: `${index}` } });
  };
  const minio = { endpoint: REMOTE, bucket: 'cold', prefix: 'prod/' };
  const apply = (more) =>
    world.apply('Tier', 'storage', 'cold', {
      name: 'COLD',
      type: 'minio',
      minio,
      credsSecret: { name: 'cold' },
      ...more,
    });
  setKey(0);
  apply(spec);
  const trials = () => world.writes.filter(({ line }) => line.startsWith('PUT /tnt.proof/')).length;
  const leftovers = () => {
    const { objects = [], settings = {} } = world.server.buckets.get('tnt.proof') ?? {};
    return [...objects, ...world.remote.buckets.get('cold').objects, ...(settings.lifecycle ? ['rule'] : [])];
  };
  const reconcile = async (seconds = 0) => {
    t.mock.timers.tick(seconds * 1000);
    await world.reconcile('cold', 0);
    const { reason, proof } = world.items.get('cold')?.status ?? {};
    return `${reason} ${proof?.result}`;
  };
  return {
    world,
    admin: world.server.admin,
    tier: () => world.items.get('cold'),
    apply,
    setKey,
    reconcile,
    trials,
    leftovers,
  };
}

test('a tier is proved when it is added, gets a key, meets a new version or is asked, and at no other time', async (t) => {
  const { world, tier, setKey, reconcile, trials, leftovers } = await setUp(t);
  const occasions = [
    () => undefined,
    () => setKey(1),
    () => Object.assign(world.server, { version: '2027-01-01T00:00:00Z@1.1.0' }) && world.checkStore(),
    () => (tier().metadata.annotations = { 'tenantry.dev/prove': 'again' }),
    () => world.server.admin.tiers.delete('COLD'),
  ];
  for (const [index, occasion] of occasions.entries()) {
    await occasion();
    assert.equal(await reconcile(), 'Reconciled Moved');
    const writes = world.writes.length;
    await reconcile(3600);
    assert.deepEqual([trials(), world.writes.length, leftovers()], [index + 1, writes, []]);
    assert.deepEqual(tier().metadata.finalizers, []);
  }
});

test('a tier whose object never moves fails with a cause, holds back new rules, and is then left in peace', async (t) => {
  const { world, admin, tier, reconcile, trials, leftovers } = await setUp(t);
  admin.moves = false;
  const lifecycle = { rules: [{ transitions: [{ days: 1, storageClass: 'COLD' }] }] };
  world.apply('Bucket', 'storage', 'logs', { naming: 'Exact', lifecycle });
  assert.deepEqual([await reconcile(), await reconcile(59)], ['Progressing undefined', 'Progressing undefined']);
  assert.equal(await reconcile(2), 'NotTransitioning NotMoved');
  assert.match(tier().status.message, /did not move within 60 s. If the remote is MinIO.*tenantry.dev\/prove/);
  assert.equal((await world.reconcile('logs', 0)).reason, 'WaitingForTier');
  assert.deepEqual([await reconcile(3600), trials(), leftovers()], ['NotTransitioning NotMoved', 2, []]);
});

test('a server that fails its first try gets the object again at half time', async (t) => {
  const { admin, reconcile } = await setUp(t);
  admin.moves = false;
  await reconcile();
  admin.moves = true;
  assert.deepEqual([await reconcile(29), await reconcile(2)], ['Progressing undefined', 'Reconciled Moved']);
});

test('an object that moves and reads back wrong fails the tier', async (t) => {
  const { admin, reconcile } = await setUp(t);
  admin.readBack = () => 'damaged';
  await reconcile();
  assert.equal(await reconcile(61), 'NotTransitioning NotReadable');
});

test('an outage of the remote is no verdict: the tier is tried again afterwards', async (t) => {
  const { world, admin, reconcile } = await setUp(t);
  admin.moves = false;
  await reconcile();
  admin.remotes.clear();
  assert.equal(await reconcile(61), 'RemoteUnusable undefined');
  admin.remotes.set(REMOTE, world.remote);
  admin.moves = true;
  assert.equal(await reconcile(), 'Reconciled Moved');
});

test('turning the proof off, or deleting a Retain tier, clears a trial that is under way', async (t) => {
  const { world, admin, apply, reconcile, leftovers } = await setUp(t);
  admin.moves = false;
  await reconcile();
  apply({ proof: { disabled: true } });
  assert.deepEqual([await reconcile(), leftovers()], ['Reconciled Disabled', []]);
  apply();
  await reconcile();
  assert.equal(leftovers().length, 2);
  world.delete('cold');
  await reconcile();
  assert.deepEqual([world.items.size, leftovers(), admin.tiers.size], [0, [], 1]);
});

test('after a crash at any step the proof ends, leaves nothing, and the tier can be removed', async (t) => {
  for (let steps = 1, crashed = true; crashed; steps++) {
    const { world, admin, reconcile, leftovers } = await setUp(t, { deletionPolicy: 'Delete' });
    let left = steps;
    world.network.random = { chance: () => false };
    const step = world.network.step.bind(world.network);
    world.network.step = (effect) => {
      const result = step(effect);
      if (--left === 0) world.network.crashed = true;
      return result;
    };
    await reconcile();
    crashed = left <= 0;
    left = -1;
    assert.deepEqual([await reconcile(), leftovers()], ['Reconciled Moved', []], `after step ${steps}`);
    world.delete('cold');
    await reconcile();
    assert.equal(admin.tiers.size, 0);
    assert.ok(crashed || steps > 20);
    t.mock.timers.reset();
  }
});

test('on several RustFS servers a new key waits until the last change is 21 minutes old, unless the old key is refused', async (t) => {
  const { world, admin, tier, setKey, reconcile } = await setUp(t);
  world.server.count = 4;
  world.restart();
  const keyOnServer = () => world.remote.secrets.indexOf(admin.tiers.get('COLD').minio.secretKey);
  await reconcile();
  setKey(1);
  assert.deepEqual([await reconcile(20 * 60), keyOnServer()], ['TiersBusy Moved', 0]);
  assert.equal(world.recheckAt, Date.parse(tier().status.nextChangeAt));
  assert.deepEqual([await reconcile(61), keyOnServer()], ['Reconciled Moved', 1]);

  setKey(0);
  world.remote.secrets[1] = 'revoked';
  await reconcile();
  assert.equal(keyOnServer(), 0);
});
