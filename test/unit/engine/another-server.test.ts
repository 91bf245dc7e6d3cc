// A store's items follow its endpoint one by one, in any order.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { keysOfAccessKey, rightsOfKey } from '../../model/access.ts';
import { ENDPOINTS, Simulation } from '../../model/simulation.ts';
import { seededRandom } from '../../support/random.ts';

function cluster() {
  const world = new Simulation(seededRandom(1));
  const reconcileAt = async (endpoint, ...names) => {
    world.editStore({ endpoint, sharing: { namespaces: ['team'] } });
    await world.checkStore();
    for (const name of names) await world.reconcile(name, 0);
  };
  const rights = () => keysOfAccessKey(world.server.admin).flatMap(([, key]) => rightsOfKey(world.server, key));
  return { world, reconcileAt, rights };
}

for (const namespace of ['storage', 'team'])
  test(`when an endpoint is put back, a key in ${namespace} keeps its grant, and waits for its Bucket to follow`, async () => {
    const { world, reconcileAt, rights } = cluster();
    const grant = (access) =>
      world.apply('AccessKey', namespace, 'app', {
        grants: [{ bucketRef: { name: 'data', namespace: 'storage' }, access }],
      });
    const seen = () => [world.items.get('app').status.reason, ...rights()];
    const sharedWith = [{ namespace: 'team', access: 'ReadWrite' }];
    world.apply('Bucket', 'storage', 'data', { naming: 'Exact', sharedWith });
    grant('Read');
    await reconcileAt(ENDPOINTS.first, 'data', 'app');
    assert.deepEqual(seen(), ['Reconciled', 'data get']);

    await reconcileAt(ENDPOINTS.second, 'data');
    grant('ReadWrite');
    await reconcileAt(ENDPOINTS.first, 'app');
    assert.deepEqual(seen(), ['WaitingForBucket', 'data get']);

    await reconcileAt(ENDPOINTS.first, 'data', 'app');
    assert.deepEqual(seen(), ['Reconciled', 'data delete', 'data get', 'data put']);
  });

test("a key neither keeps nor names a stranger's bucket that its Bucket is refused", async () => {
  const { world, reconcileAt, rights } = cluster();
  const nameInSecret = () => world.connectionSecrets.get('storage/app').data.BUCKET_NAME;
  world.apply('Bucket', 'storage', 'data', { naming: 'Exact', anonymous: 'Download' });
  world.apply('AccessKey', 'storage', 'app', { grants: [{ bucketRef: { name: 'data' }, access: 'Read' }] });
  await reconcileAt(ENDPOINTS.first, 'data', 'app');
  await reconcileAt(ENDPOINTS.second, 'data');
  const { settings, objects } = world.servers[0].buckets.get('data');
  delete settings.tagging;
  delete settings.policy;
  objects.set('theirs', 'text');
  delete world.connectionSecrets.get('storage/app').data.BUCKET_NAME;

  await reconcileAt(ENDPOINTS.first, 'app');
  assert.equal(nameInSecret(), undefined);
  await reconcileAt(ENDPOINTS.first, 'data', 'app');
  assert.deepEqual([world.items.get('data').status.reason, rights(), nameInSecret()], ['AlreadyExists', [], undefined]);
});
