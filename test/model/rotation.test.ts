import assert from 'node:assert/strict';
import { test } from 'node:test';
import { oneBucket } from '../support/one-bucket.ts';

const HOUR = 3_600_000;
const SUBJECTS = {
  'an AccessKey': (rotation) => [
    'key',
    'AccessKey',
    { grants: [{ bucketRef: { name: 'data' }, access: 'Read' }], secret: { name: 's3' }, rotation },
  ],
  'a connection Secret': (rotation) => ['data', 'Bucket', { connectionSecret: { name: 's3', rotation } }],
};

for (const [title, specWith] of Object.entries(SUBJECTS)) {
  async function setUp(t, rotation) {
    t.mock.timers.enable({ apis: ['Date'], now: 1e12 });
    const { world, server, reconcile: reconcileBucket } = await oneBucket('team', {});
    await reconcileBucket();
    const [name, kind, spec] = specWith(rotation);
    world.apply(kind, 'team', name, spec);
    const reconcile = async (hours = 0) => {
      t.mock.timers.tick(hours * HOUR);
      await world.reconcile(name, 0);
      return world.items.get(name).status;
    };
    const inSecret = () => world.connectionSecrets.get('team/s3').data;
    const assertSecretWorks = () => {
      const { secretKey, status, policies } = server.admin.users.get(inSecret().AWS_ACCESS_KEY_ID);
      assert.deepEqual([secretKey, status, policies.length], [inSecret().AWS_SECRET_ACCESS_KEY, 'enabled', 1]);
    };
    await reconcile();
    const ask = (value) => (world.items.get(name).metadata.annotations = { 'tenantry.dev/rotate': value });
    return {
      world,
      users: server.admin.users,
      reconcile,
      ask,
      assertSecretWorks,
      current: () => inSecret().AWS_ACCESS_KEY_ID,
    };
  }

  test(`${title} is rotated on schedule, and the old key works for exactly the overlap`, async (t) => {
    const { world, users, reconcile, current } = await setUp(t, { every: '10h', overlap: '2h' });
    const first = current();
    assert.equal(world.recheckAt, 1e12 + 10 * HOUR);
    await reconcile(9.9);
    assert.equal(current(), first);
    await reconcile(0.1);
    assert.deepEqual([...users.keys()], [first, current()]);
    assert.equal(world.recheckAt, 1e12 + 12 * HOUR);
    await reconcile(1.9);
    assert.equal(users.size, 2);
    await reconcile(0.1);
    assert.deepEqual([...users.keys()], [current()]);
    assert.ok(!world.events.some(({ reason }) => reason === 'DriftRepaired'));
  });

  test(`each request rotates ${title} once, up to the limit of keys at once`, async (t) => {
    const { users, reconcile, ask } = await setUp(t);
    for (let count = 2; count <= 32; count++) {
      ask(`${count}`);
      await reconcile();
      assert.equal(users.size, count);
    }
    assert.equal((await reconcile()).reason, 'Reconciled');
    ask('one too many');
    assert.deepEqual([(await reconcile()).reason, users.size], ['LimitExceeded', 32]);
    assert.deepEqual([(await reconcile(1)).reason, users.size], ['Reconciled', 2]);
  });

  test(`${title} that was disabled by hand stays so, past its schedule, until a new key is asked for`, async (t) => {
    const { users, reconcile, ask, current, assertSecretWorks } = await setUp(t, { every: '10h' });
    const leaked = current();
    users.get(leaked).status = 'disabled';
    const { phase, reason } = await reconcile(20);
    assert.deepEqual([phase, reason, users.size, users.get(leaked).status], ['Ready', 'Disabled', 1, 'disabled']);
    ask('now');
    assert.equal((await reconcile()).reason, 'Reconciled');
    assertSecretWorks();
    assert.equal(users.get(leaked).status, 'disabled');
  });

  test(`a crash after any step of rotating ${title} leaks no key, and the Secret's key works throughout`, async (t) => {
    for (let steps = 1, crashed = true; crashed; steps++) {
      const { world, users, reconcile, ask, current, assertSecretWorks } = await setUp(t);
      const first = current();
      let left = steps;
      const step = world.network.step.bind(world.network);
      world.network.step = (effect) => {
        const result = step(effect);
        assertSecretWorks();
        if (--left === 0) world.network.crashed = true;
        return result;
      };
      ask('now');
      await reconcile();
      [crashed, left] = [left <= 0, -1];
      assert.equal((await reconcile()).reason, 'Reconciled');
      assert.deepEqual([...users.keys()], [first, current()], `after step ${steps}`);
      await reconcile(1);
      assert.deepEqual([...users.keys()], [current()]);
      assert.ok(crashed || steps > 10);
      t.mock.timers.reset();
    }
  });
}
