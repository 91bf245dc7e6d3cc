import assert from 'node:assert/strict';
import { test } from 'node:test';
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
