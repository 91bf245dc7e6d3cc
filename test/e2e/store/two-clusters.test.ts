import assert from 'node:assert/strict';
import { after, before, beforeEach, describe, test } from 'node:test';
import { ref } from '../../support/programs/kube.ts';
import { namespace, newKeys, secret, unique, valuesOf } from '../../support/manifests.ts';
import { eventually } from '../../support/processes.ts';
import { behindProxy } from '../../support/programs/proxy.ts';
import { clientFrom, s3Client } from '../../support/s3.ts';
import { backendFor, startGarage, startMinio, startRustfs } from '../../support/programs/servers.ts';
import { QUICK, startWorld } from '../../support/world.ts';
import { without } from '../../support/tools.ts';
import { asRestored } from '../../support/restores.ts';
import { commonKeyringOf } from '../../../engine/kinds/access-key/keyring-names.ts';

const SETTINGS = { ...QUICK, CLUSTER_ID: 'prod', TAKEOVER_AFTER: '8s', REQUEST_TIMEOUT: '2m' };

let first, second;
before(async () => {
  [first, second] = [await startWorld({ env: null }), await startWorld({ env: null })];
});
after(() => second.assertNoLeak().finally(() => first.stop()));

/** At a resync each second, the stores of earlier tests would use up the machine. */
async function pauseEarlierStores() {
  for (const { kube } of [first, second])
    for (const one of [...(await kube.list('Tenant')), ...(await kube.list('ObjectStore'))])
      await kube.patch(one, { metadata: { annotations: { 'tenantry.dev/paused': 'true' } } });
}

for (const [title, start] of Object.entries({ 'three Garage nodes': () => startGarage(3), MinIO: startMinio })) {
  test(`on ${title}, a duplicate takes over only when told to, the first stands down, and a rebuilt one needs no word`, async () => {
    await pauseEarlierStores();
    const [server, name] = [await start(), unique('team')];
    const join = async (world, node) => {
      const proxy = await behindProxy(node);
      const space = await world.space(proxy, name);
      const bucket = await world.kube.apply(
        space.tenant({}),
        space.item('Bucket', 'data', { connectionSecret: { name: 's3' } }),
      );
      const app = async () => {
        const { bucketName } = await world.kube.ready(bucket);
        return {
          ...clientFrom(valuesOf(await world.kube.get(ref('Secret', name, 's3')))),
          object: `/${bucketName}/object`,
        };
      };
      const standsBack = async (holder) => {
        const { message } = await world.kube.reaches(bucket, 'Pending', 'ClusterIdConflict');
        assert.ok(message.includes((await holder.kube.get(namespace('kube-system'))).metadata.uid));
        // Longer than a takeover, which a live holder must prevent.
        const reads = proxy.lines(/tnt\.h\./).length;
        await eventually(() => proxy.lines(/tnt\.h\./).length > reads + 35);
        await world.kube.reaches(space.tenant({}), 'Pending', 'ClusterIdConflict');
        assert.deepEqual(proxy.lines(/^(PUT|POST|DELETE)/), []);
      };
      return { proxy, space, bucket, app, standsBack };
    };
    await Promise.all([first.useWorker(SETTINGS), second.useWorker(SETTINGS)]);

    const old = await join(first, server);
    const before = await old.app();
    await before.write(before.object, 'the only copy');
    const rebuilt = await join(second, server.nodes?.at(-1) ?? server);
    await rebuilt.standsBack(first);

    // Frozen in the middle of a reconcile: it wakes believing that it still holds the id.
    await new Promise((resolve) => {
      old.proxy.intercept = ({ line }) => {
        if (/\/data-.*tagging|GetBucketInfo/.test(line)) resolve(first.worker.child.kill('SIGSTOP'));
      };
    });
    old.proxy.intercept = undefined;
    await second.worker.stop();
    await second.useWorker(SETTINGS);
    await rebuilt.standsBack(first);
    assert.equal(await before.read(before.object), 'the only copy');
    const { uid } = (await first.kube.get(namespace('kube-system'))).metadata;
    await second.kube.patch(rebuilt.space.tenant({}), { metadata: { annotations: { 'tenantry.dev/take-over': uid } } });
    const after = await rebuilt.app();
    assert.deepEqual(
      [after.object, await after.read(after.object), await before.status('GET', before.object)],
      [before.object, 'the only copy', 403],
    );
    old.proxy.clear();
    first.worker.child.kill('SIGCONT');
    await old.standsBack(second);
    assert.equal(await after.read(after.object), 'the only copy');

    // To the server, a cluster that has never seen a beat is a rebuilt one.
    await Promise.all([first.worker.stop(), second.worker.stop()]);
    for (const store of await first.kube.list('ObjectStore'))
      await first.kube.patch(store, { status: { duplicate: null } }, '/status');
    await first.useWorker(SETTINGS);
    await eventually(async () => assert.equal(await (await old.app()).read(after.object), 'the only copy'));

    await first.worker.stop();
    await first.kube.patch(old.bucket, { metadata: { finalizers: null } }).then(() => first.kube.delete(old.bucket));
    await first.useWorker({ ...SETTINGS, CLUSTER_ID: 'staging' });
    assert.notEqual((await (await join(first, server)).app()).object, after.object);
    assert.equal((await backendFor(server).buckets.list()).filter((bucket) => bucket.startsWith('data-')).length, 2);
  });
}

describe('without a cluster id', () => {
  before(() => Promise.all([first.useWorker(QUICK), second.useWorker(QUICK)]));

  /** The same manifests in each cluster. */
  async function deploy(world, server, name) {
    const space = await world.space(server, name);
    const key = space.item('AccessKey', 'app', { grants: [{ bucketRef: { name: 'data' }, access: 'ReadWrite' }] });
    await world.kube.apply(space.store(), space.item('Bucket', 'data'));
    const values = async () => valuesOf(await world.kube.get(ref('Secret', name, 'app')));
    return { space, key, values };
  }
  const lists = async (values, { BUCKET_NAME }) =>
    (await clientFrom(values).status('GET', `/${BUCKET_NAME}?list-type=2`)) === 200;

  async function assertApart(one, other) {
    const [ours, theirs] = [await one.values(), await other.values()];
    for (const world of [first, second]) {
      const counts = () => world.counter(/^tenantry_reconciles_total.*KeyAccounting/);
      const [earlier, stores] = [await counts(), (await world.kube.list('ObjectStore')).length];
      await eventually(async () => (await counts()) > earlier + 3 * stores);
    }
    assert.deepEqual([await one.values(), await other.values()], [ours, theirs]);
    assert.deepEqual(
      [await lists(ours, ours), await lists(theirs, theirs), await lists(ours, theirs), await lists(theirs, ours)],
      [true, true, false, false],
    );
  }

  for (const [title, start, skip] of [
    ['MinIO', startMinio],
    ['Garage', startGarage],
    ['RustFS', startRustfs, without('RUSTFS_BIN')],
  ]) {
    describe(title, { skip }, () => {
      let server;
      before(async () => (server = await start()));
      beforeEach(pauseEarlierStores);

      test("a key of the same name is each cluster's own, also from a Secret that was copied over", async () => {
        const name = unique('app');
        const [one, other] = [await deploy(first, server, name), await deploy(second, server, name)];
        await first.kube.ready(await first.kube.apply(one.key));
        await second.kube.apply(asRestored(await first.kube.get(ref('Secret', name, 'app'))));
        await second.kube.ready(await second.kube.apply(other.key));
        await assertApart(one, other);
      });

      test('two clusters that shared a keyring before the upgrade come apart', async () => {
        const name = unique('app');
        const [one, other] = [await deploy(first, server, name), await deploy(second, server, name)];
        const status = { keyring: commonKeyringOf(`${name}/app`), owned: true };
        for (const [world, { key, space }] of [
          [first, one],
          [second, other],
        ]) {
          const { serverId } = await world.kube.ready(space.store());
          await world.kube.apply({
            ...key,
            metadata: { ...key.metadata, annotations: { 'tenantry.dev/paused': 'true' } },
          });
          await world.kube.reaches(key, 'Pending', 'Paused');
          await world.kube.patch(key, { status: { ...status, serverId } }, '/status');
          await world.kube.ready(await world.kube.apply(key));
        }
        assert.equal((await first.kube.get(one.key)).status.keyring, status.keyring);
        await assertApart(one, other);
      });

      test('a user that both declare works until both have removed it', { skip: title === 'Garage' }, async () => {
        const [name, keys] = [unique('app'), newKeys()];
        const [one, other] = [await deploy(first, server, name), await deploy(second, server, name)];
        const user = one.space.item('User', 'ana', { policies: ['readwrite'] });
        for (const { kube } of [first, second]) await kube.ready(await kube.apply(secret(name, 'ana', keys), user));
        const works = async () => (await s3Client(server.endpoint, keys).status('GET', '/')) === 200;
        // The worker would enable it again too soon for a test to see.
        await first.worker.stop();
        await second.kube.delete(other.space.item('User', 'ana'));
        await second.kube.gone(user);
        const worked = await works();
        await first.useWorker(QUICK);
        assert.ok(worked);
        await first.kube.delete(user);
        await eventually(async () => !(await works()));
      });

      test('a bucket whose key the other cluster uses is taken once a person says that it is lost', async () => {
        const name = unique('app');
        const [one, other] = [await deploy(first, server, name), await deploy(second, server, name)];
        const bucketIn = ({ space }) =>
          space.item('Bucket', name, { naming: 'Exact', connectionSecret: { name: 'app' } });
        await first.kube.ready(await first.kube.apply(bucketIn(one)));
        await second.kube.reaches(await second.kube.apply(bucketIn(other)), 'Failed', 'AlreadyExists');
        assert.ok(await lists(await one.values(), await one.values()));

        await first.kube.patch(one.space.store(), { metadata: { annotations: { 'tenantry.dev/paused': 'true' } } });
        const { uid } = (await first.kube.get(namespace('kube-system'))).metadata;
        const told = async () => JSON.stringify((await second.kube.get(other.space.store())).status.conditions);
        await eventually(async () => assert.ok((await told()).includes(`tenantry.dev/take-over=${uid}`)));
        await second.kube.patch(other.space.store(), { metadata: { annotations: { 'tenantry.dev/take-over': uid } } });
        await second.kube.ready(bucketIn(other));
        const [lost, ours] = [await one.values(), await other.values()];
        assert.deepEqual([await lists(lost, ours), await lists(ours, ours)], [false, true]);
      });
    });
  }
});
