import assert from 'node:assert/strict';
import { test } from 'node:test';
import { garageCallsAtRest } from '../../support/garage-calls.ts';
import { startGarage } from '../../support/programs/servers.ts';
import { startWorld } from '../../support/world.ts';

test('on Garage, a Bucket with a key and rules is checked in three calls that do not grow with the store', async (t) => {
  const [world, garage] = await Promise.all([startWorld({ env: null }), startGarage()]);
  t.after(() => world.stop());
  const [alone, among] = await garageCallsAtRest(world, garage, [1, 3]);
  assert.deepEqual(among, { calls: ['GetBucketInfo', 'GetKeyInfo', 'lifecycle'], bytes: alone.bytes });
});
