import assert from 'node:assert/strict';
import { test } from 'node:test';
import { SHARED } from '../model/moves.ts';
import { Simulation } from '../model/simulation.ts';
import { seededRandom } from '../support/random.ts';

test('a repair whose reply was lost is still told as drift', async () => {
  const world = new Simulation(seededRandom(0));
  await world.checkStore();
  world.apply('Bucket', 'storage', 'logs', { naming: 'Exact', lifecycle: { rules: [{ expiration: { days: 9 } }] } });
  await world.reconcile('logs', 0);
  const { settings } = world.server.buckets.get('logs');
  delete settings.lifecycle;
  const handle = world.server.handle.bind(world.server);
  world.server.handle = (request) => {
    const reply = handle(request);
    if (request.method === 'PUT' && request.path.includes('lifecycle')) throw new Error('reply lost');
    return reply;
  };
  await world.reconcile('logs', 0);
  assert.ok(settings.lifecycle);
  assert.equal(world.events.at(-1).reason, 'DriftRepaired');
});

test('a team whose bucket was written to before it was marked is not told to adopt, which it may not', async () => {
  const world = new Simulation(seededRandom(0));
  world.editStore({ sharing: SHARED });
  await world.checkStore();
  world.apply('Bucket', 'team', 'team', { versioning: true });
  const handle = world.server.handle.bind(world.server);
  world.server.handle = (request) => {
    const reply = handle(request);
    if (request.method !== 'PUT' || !/^\/team-\w+$/.test(request.path)) return reply;
    world.server.bucket(request.path.slice(1)).objects.set('theirs', 'text');
    throw new Error('reply lost');
  };
  await world.reconcile('team', 0);
  await world.reconcile('team', 0);
  assert.match(world.items.get('team').status.message, /already exists.*: ask the store's owner/);
});
