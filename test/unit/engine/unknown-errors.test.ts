// A new release of a server may answer any call with an error that no table has.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { GraceClock } from '../../../engine/loop/grace-clock.ts';
import { ROTATE_ANNOTATION } from '../../../schemas/keys/keys.ts';
import { oneBucket } from '../../support/one-bucket.ts';

const GRACE_MS = 60_000;
const GRANTS = [{ bucketRef: { name: 'data' }, access: 'Read' }];

const routeOf = ({ method, path }) => `${method} ${/admin\/v3\/([-\w]+)/.exec(path)?.[1] ?? path.split('?')[1]}`;

/** Each ends the key in the Secret `ending`, and gives the name of the item that has it. */
const ENDINGS = {
  'a namespace with a connection Secret is deleted'({ world }) {
    world.terminating.add('team');
    world.delete('data');
    return 'data';
  },
  'a namespace with an AccessKey is deleted'({ world }) {
    world.terminating.add('team');
    world.delete('key');
    return 'key';
  },
  'an AccessKey is deleted'({ world }) {
    world.delete('key');
    return 'key';
  },
  'an AccessKey is disabled'({ world }) {
    world.apply('AccessKey', 'team', 'key', { grants: GRANTS, disabled: true });
    return 'key';
  },
  'a connection Secret leaves the spec'({ apply }) {
    apply({});
    return 'data';
  },
  async 'a namespace loses its grant'({ world }) {
    world.editStore({ sharing: undefined });
    await world.checkStore();
    return 'key';
  },
  async 'the overlap of a rotated key ends'({ world }) {
    world.items.get('key').metadata.annotations = { [ROTATE_ANNOTATION]: 'now' };
    await world.reconcile('key', 0);
    world.items.get('key').status.keys[1].replacedAt = '2020-01-01T00:00:00Z';
    return 'key';
  },
};

/** Runs an ending while `route` is refused. Resolves to what became of the key, and to the routes that were called. */
async function end(ending, route, status) {
  const parts = await oneBucket('team', { connectionSecret: { name: 'data' } });
  const { world, server } = parts;
  let now = 0;
  world.grace = new GraceClock(GRACE_MS, () => now);
  world.apply('AccessKey', 'team', 'key', { grants: GRANTS });
  for (const name of ['data', 'key']) await world.reconcile(name, 0);
  const keys = new Map([...world.connectionSecrets].map(([name, { data }]) => [name, data.AWS_ACCESS_KEY_ID]));
  const name = await ending(parts);

  const [routes, handle] = [new Set(), server.handle.bind(server)];
  const body = Buffer.from('<Error><Code>BrandNew</Code><Message>never seen</Message></Error>');
  server.handle = (request) =>
    routes.add(routeOf(request)) && routeOf(request) === route ? { status, headers: {}, body } : handle(request);
  world.events.length = 0;
  for (now of [0, GRACE_MS + 1]) if (world.items.has(name)) await world.reconcile(name, 0);
  return {
    routes,
    works: server.admin.users.get(keys.get(`team/${name}`))?.status === 'enabled',
    isTold: world.events.some(({ type, message }) => type === 'Warning' && /BrandNew/.test(message)),
    holdsUpNamespace: world.terminating.has('team') && world.items.has(name),
    status: world.items.get(name)?.status,
  };
}

for (const [what, ending] of Object.entries(ENDINGS)) {
  test(`whichever call is refused when ${what}, the key ends or a Warning says why not`, async () => {
    const { routes, works } = await end(ending);
    assert.equal(works, false);
    for (const route of routes) {
      for (const status of [404, 500]) {
        const outcome = await end(ending, route, status);
        const context = `${route} answers ${status}: ${JSON.stringify(outcome.status)}`;
        assert.ok(!outcome.works || outcome.isTold, context);
        assert.equal(outcome.holdsUpNamespace, false, context);
      }
    }
  });
}

test('a key is ended even if neither it nor its policy can be read', async () => {
  for (const what of ['a namespace with a connection Secret is deleted', 'an AccessKey is deleted'])
    for (const route of ['GET info-canned-policy', 'GET user-info', 'GET list-users'])
      assert.equal((await end(ENDINGS[what], route, 404)).works, false, `${what}, and ${route} is refused`);
});

test('a key that could not be closed stays reported while its server is away, and no longer', async () => {
  const { world, intercept, reconcile, apply, status } = await oneBucket('team', {
    connectionSecret: { name: 'data' },
  });
  await reconcile();
  apply({});
  const refusal = { status: 400, headers: {}, body: Buffer.from('<Error><Code>BrandNew</Code></Error>') };
  const isReported = () => status().conditions.some(({ type }) => type === 'AccessClosed');
  intercept(/remove-user/, () => refusal);
  await reconcile();
  assert.ok(isReported());
  world.store.status.phase = 'Pending';
  await reconcile();
  assert.ok(isReported());
  await world.checkStore();
  await reconcile();
  assert.ok(!isReported());
});
