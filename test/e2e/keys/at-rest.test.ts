// Enough keys for the resync to read their store in bulk.
import assert from 'node:assert/strict';
import { after, before, describe, test } from 'node:test';
import { allow, newSecret, valuesOf } from '../../support/manifests.ts';
import { eventually } from '../../support/processes.ts';
import { ref } from '../../support/programs/kube.ts';
import { behindProxy } from '../../support/programs/proxy.ts';
import { backendFor, startGarage, startMinio, startRustfs } from '../../support/programs/servers.ts';
import { clientFrom } from '../../support/s3.ts';
import { without } from '../../support/tools.ts';
import { startWorld } from '../../support/world.ts';

const COUNT = 20;

let world;
before(async () => (world = await startWorld({ env: { RESYNC: '2s', RETRY: '300ms', CLUSTER_ID: 'prod' } })));
after(() => world.stop());

/** Keys that may read the bucket `data`, which is Ready with them. */
async function storeWithKeys(server) {
  const [{ kube }, proxy] = [world, await behindProxy(server)];
  const space = await world.space(proxy);
  const bucket = await kube.ready(await kube.apply(space.store(), space.item('Bucket', 'data')));
  const grants = [{ bucketRef: { name: 'data' }, access: 'Read' }];
  const items = Array.from({ length: COUNT }, (_, index) => space.item('AccessKey', `key-${index}`, { grants }));
  await kube.apply(...items);
  const keys = [];
  for (const item of items) {
    const { keyring, keys: made, connectionSecret } = await kube.ready(item);
    const secret = ref('Secret', space.name, connectionSecret);
    const status = async (...call) => clientFrom(valuesOf(await kube.get(secret))).status(...call);
    keys.push({
      item,
      keyring,
      accessKey: made[0].accessKeyId,
      works: async () => (await status('GET', `/${bucket.bucketName}`)) === 200,
      isReadOnly: async () => (await status('PUT', `/${bucket.bucketName}/object`, 'text')) === 403,
    });
  }
  /** Waits for two resyncs in which each of `shared` matches at most half as many calls as `ofEach`. */
  const comesToShare = (ofEach, shared) =>
    eventually(async () => {
      proxy.clear();
      await eventually(() => proxy.lines(ofEach).length >= 2 * COUNT);
      for (const calls of shared) assert.ok(proxy.lines(calls).length <= COUNT, String(calls));
      assert.deepEqual(proxy.writes(), []);
    });
  return { bucket, keys, comesToShare };
}

/** `shared`: the calls that are not made for each key. */
async function checkAdminApi(server, shared) {
  const { keys, comesToShare } = await storeWithKeys(server);
  await comesToShare(/tnt\.none\?location/, shared);

  const { identities } = backendFor(server);
  const [widened, attached, removed, disabled, replaced] = keys;
  await identities.writePolicy(widened.keyring, allow(['s3:*'], '*'));
  await identities.attachPolicies(attached.accessKey, [attached.keyring, 'readwrite']);
  await identities.removeUser(removed.accessKey);
  await identities.setUserEnabled(disabled.accessKey, false);
  await identities.writeUser({ accessKey: replaced.accessKey, secretKey: newSecret() });
  for (const key of [widened, attached]) await eventually(key.isReadOnly);
  for (const key of [removed, replaced]) await eventually(key.works);
  // A key that was switched off by hand stays off, and its resource says so.
  await world.kube.reaches(disabled.item, 'Ready', 'Disabled');
}

describe('keys at rest share their reads, and drift is still repaired', { concurrency: true }, () => {
  test('on MinIO', async () => checkAdminApi(await startMinio(), [/tagging/, /canned-polic/, /user-info/]));

  test('on RustFS', { skip: without('RUSTFS_BIN') }, async () =>
    checkAdminApi(await startRustfs(), [/tagging/, /user-info/]),
  );

  test('on Garage', async () => {
    const garage = await startGarage();
    const { bucket, keys, comesToShare } = await storeWithKeys(garage);
    await comesToShare(/GetKeyInfo/, [/GetBucketInfo/]);

    const [widened, removed] = keys;
    const permissions = { write: true, owner: true };
    await garage.call('AllowBucketKey', { bucketId: bucket.bucketId, accessKeyId: widened.accessKey, permissions });
    await garage.call(`DeleteKey?id=${removed.accessKey}`, {});
    await eventually(widened.isReadOnly);
    await eventually(removed.works);
  });
});
