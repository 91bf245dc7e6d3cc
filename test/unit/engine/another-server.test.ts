// A store's items follow its endpoint one by one, in any order.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { keysOfAccessKey, rightsOfKey } from '../../model/access.ts';
import { ENDPOINTS, Simulation } from '../../model/simulation.ts';
import { seededRandom } from '../../support/random.ts';

test('when an endpoint is put back, a key keeps its grant on a Bucket that has not followed yet', async () => {
  const world = new Simulation(seededRandom(1));
  const reconcileAt = async (endpoint, ...names) => {
    world.editStore({ endpoint });
    await world.checkStore();
    for (const name of names) await world.reconcile(name, 0);
  };
  const rights = () => keysOfAccessKey(world.server.admin).flatMap(([, key]) => rightsOfKey(world.server, key));
  world.apply('Bucket', 'storage', 'data', { naming: 'Exact' });
  const grants = [{ bucketRef: { name: 'data' }, access: 'Read' }];
  world.apply('AccessKey', 'storage', 'app', { grants });
  await reconcileAt(ENDPOINTS.first, 'data', 'app');
  assert.deepEqual(rights(), ['data get']);

  await reconcileAt(ENDPOINTS.second, 'data');
  world.apply('AccessKey', 'storage', 'app', { grants: [{ ...grants[0], access: 'ReadWrite' }] });
  await reconcileAt(ENDPOINTS.first, 'app');
  assert.deepEqual(rights(), ['data get']);

  await reconcileAt(ENDPOINTS.first, 'data', 'app');
  assert.deepEqual(rights(), ['data delete', 'data get', 'data put']);
});
