import assert from 'node:assert/strict';
import { test } from 'node:test';
import { GraceClock } from '../../engine/deletion.ts';
import { permanent } from '../../failures/failure.ts';
import { levelOf } from '../model/access.ts';
import { Simulation } from '../model/simulation.ts';
import { ok } from '../support/fake-replies.ts';
import { MARKER } from '../support/manifests.ts';
import { seededRandom } from '../support/random.ts';

/** One Bucket, with a way to answer in the server's place. */
async function setUp(namespace, spec) {
  const world = new Simulation(seededRandom(0));
  const { server } = world;
  world.editStore({ sharing: { namespaces: ['team'] } });
  await world.checkStore();
  const naming = namespace === 'storage' ? 'Exact' : undefined;
  const apply = (changed) => world.apply('Bucket', namespace, 'data', { naming, ...changed });
  const reconcile = () => world.reconcile('data', 0);
  const handle = server.handle.bind(server);
  const intercept = (pattern, answer, times = 1) => {
    server.handle = (request) => {
      if (!pattern.test(`${request.method} ${request.path}`) || times-- <= 0) return handle(request);
      return answer(() => handle(request));
    };
  };
  apply(spec);
  return { world, server, apply, reconcile, intercept, status: () => world.items.get('data').status };
}

const denied = () => ({ ...ok('<Error><Code>AccessDenied</Code></Error>'), status: 403 });

test('a create that was meant but never sent does not make a later bucket of that name ours', async () => {
  const { world, server, reconcile, intercept } = await setUp('storage', {
    lifecycle: { rules: [{ expiration: { days: 7 } }] },
  });
  intercept(/^PUT \/data$/, () => {
    world.network.crashed = true;
    throw new Error('crashed');
  });
  await reconcile();
  assert.equal(world.items.get('data').status.owned, true);
  const theirs = server.createBucket('data');
  theirs.objects.set('object', 'theirs');
  assert.equal((await reconcile()).reason, 'AlreadyExists');
  assert.deepEqual(Object.keys(theirs.settings), ['versioning']);
});

test('a write that closes access is sent again when it was acknowledged and lost, however often', async () => {
  const { server, apply, reconcile, intercept, status } = await setUp('storage', { anonymous: 'Public' });
  await reconcile();
  apply({ anonymous: 'Download' });
  intercept(/^PUT .*policy/, () => ok(), 3);
  assert.equal((await reconcile()).severity, 'transient');
  assert.equal(await reconcile(), undefined);
  assert.deepEqual([levelOf(server.bucket('data').settings), status().dropped], ['Download', undefined]);
});

test('a tag that someone adds between our read and our write is kept', async () => {
  const { server, apply, reconcile, intercept } = await setUp('storage', { tags: { a: '1' } });
  await reconcile();
  const { settings } = server.bucket('data');
  apply({ tags: { a: '2' } });
  // The question of who is answering comes just before each write.
  intercept(/admin\/v3\/info/, (forward) => {
    settings.tagging = settings.tagging.replace('</TagSet>', '<Tag><Key>theirs</Key><Value>x</Value></Tag></TagSet>');
    return forward();
  });
  await reconcile();
  assert.match(settings.tagging, /<Key>a<\/Key><Value>2</);
  assert.match(settings.tagging, /<Key>theirs</);
});

test('an unrelated bucket whose tags may not be read stops no new bucket', async () => {
  const { server, reconcile, intercept } = await setUp('team', {});
  server.createBucket('unrelated');
  intercept(/unrelated\?tagging/, denied, Infinity);
  assert.equal(await reconcile(), undefined);
});

test('a bucket that could be ours, and whose tags may not be read, is not passed over', async () => {
  const { server, reconcile, intercept } = await setUp('team', {});
  server.createBucket('data-0123456789abcdef');
  intercept(/cdef\?tagging/, denied, Infinity);
  assert.equal((await reconcile()).reason, 'AccessDenied');
  assert.equal(server.buckets.size, 1);
});

async function deleteNamespace() {
  const parts = await setUp('team', { connectionSecret: { name: 's3' } });
  const { world, reconcile } = parts;
  const clock = { now: 1e9 };
  world.grace = new GraceClock(60_000, () => clock.now);
  await reconcile();
  world.terminating.add('team');
  world.delete('data');
  world.items.get('data').metadata.deletionTimestamp = '2020-01-01T00:00:00Z';
  return { ...parts, clock };
}

test("a proxy's 404 does not leave a key behind, however long ago the namespace was deleted", async () => {
  const { world, server, reconcile, intercept } = await deleteNamespace();
  intercept(/remove-user/, () => ({ status: 404, headers: {}, body: Buffer.from('Not Found') }));
  assert.equal((await reconcile()).severity, 'transient');
  await reconcile();
  assert.deepEqual([world.items.size, server.admin.users.size], [0, 0]);
});

test("a deletion is given up after a whole grace period, and tells a team nothing of the store's Secret", async () => {
  const { world, reconcile, status, clock } = await deleteNamespace();
  const failure = permanent('SecretNotFound', `Secret root-of-all holds ${MARKER}`).with({ ofStore: true });
  world.session.enter = () => Promise.reject(failure);
  for (clock.now of [0, 60_000]) await reconcile();
  assert.match(status().message, /stays on the server: ObjectStore storage\/prod cannot be used now/);
  clock.now++;
  await reconcile();
  assert.deepEqual([world.items.size, world.events.at(-1).reason], [0, 'LeftBehind']);
  assert.doesNotMatch(world.events.at(-1).message, /root-of-all/);
});
