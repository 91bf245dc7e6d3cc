import assert from 'node:assert/strict';
import { test } from 'node:test';
import { SHARED } from '../../model/moves.ts';
import { Simulation } from '../../model/simulation.ts';
import { seededRandom } from '../../support/random.ts';

function loseReplies(server, pattern, meanwhile) {
  const handle = server.handle.bind(server);
  server.handle = (request) => {
    const reply = handle(request);
    if (!pattern.test(`${request.method} ${request.path}`)) return reply;
    meanwhile?.(request);
    throw new Error('reply lost');
  };
}

test('a repair whose reply was lost is still told as drift', async () => {
  const world = new Simulation(seededRandom(0));
  await world.checkStore();
  world.apply('Bucket', 'storage', 'logs', { naming: 'Exact', lifecycle: { rules: [{ expiration: { days: 9 } }] } });
  await world.reconcile('logs', 0);
  const { settings } = world.server.buckets.get('logs');
  delete settings.lifecycle;
  loseReplies(world.server, /^PUT .*lifecycle/);
  await world.reconcile('logs', 0);
  assert.ok(settings.lifecycle);
  assert.equal(world.events.at(-1).reason, 'DriftRepaired');
});

test('a team whose bucket was written to before it was marked is not told to adopt, which it may not', async () => {
  const world = new Simulation(seededRandom(0));
  world.editStore({ sharing: SHARED });
  await world.checkStore();
  world.apply('Bucket', 'team', 'team', { versioning: true });
  loseReplies(world.server, /^PUT \/team-\w+$/, ({ path }) =>
    world.server.bucket(path.slice(1)).objects.set('theirs', 'text'),
  );
  await world.reconcile('team', 0);
  await world.reconcile('team', 0);
  assert.match(world.items.get('team').status.message, /already exists.*: ask the store's owner/);
});
