import assert from 'node:assert/strict';
import { after, before, test } from 'node:test';
import { ref } from '../support/kube.ts';
import { namespace, unique, valuesOf } from '../support/manifests.ts';
import { eventually } from '../support/processes.ts';
import { behindProxy } from '../support/proxy.ts';
import { clientFrom } from '../support/s3.ts';
import { backendFor, startGarage, startMinio } from '../support/servers.ts';
import { QUICK, startWorld } from '../support/world.ts';

const SETTINGS = { ...QUICK, CLUSTER_ID: 'prod', TAKEOVER_AFTER: '8s' };

let first, second;
before(async () => {
  [first, second] = [await startWorld({ env: null }), await startWorld({ env: null })];
});
after(() => second.assertNoLeak().finally(() => first.stop()));

for (const [title, start] of Object.entries({ 'three Garage nodes': () => startGarage(3), MinIO: startMinio })) {
  test(`on ${title}, a second cluster waits, takes over with the data, and the first stands down`, async () => {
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
      return { proxy, bucket, app, standsBack };
    };
    await Promise.all([first.useWorker(SETTINGS), second.useWorker(SETTINGS)]);

    const old = await join(first, server);
    const before = await old.app();
    await before.write(before.object, 'the only copy');
    const rebuilt = await join(second, server.nodes?.at(-1) ?? server);
    await rebuilt.standsBack(first);

    // Frozen, not stopped: it wakes believing that it still holds the id.
    first.worker.child.kill('SIGSTOP');
    const after = await rebuilt.app();
    assert.deepEqual(
      [after.object, await after.read(after.object), await before.status('GET', before.object)],
      [before.object, 'the only copy', 403],
    );
    old.proxy.clear();
    first.worker.child.kill('SIGCONT');
    await old.standsBack(second);
    assert.equal(await after.read(after.object), 'the only copy');

    await first.worker.stop();
    await first.kube.patch(old.bucket, { metadata: { finalizers: null } }).then(() => first.kube.delete(old.bucket));
    await first.useWorker({ ...SETTINGS, CLUSTER_ID: 'staging' });
    assert.notEqual((await (await join(first, server)).app()).object, after.object);
    assert.equal((await backendFor(server).buckets.list()).filter((bucket) => bucket.startsWith('data-')).length, 2);
  });
}
