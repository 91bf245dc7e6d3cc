// A team's bucket counts against its limits for as long as it exists.
import assert from 'node:assert/strict';
import { after, before, test } from 'node:test';
import { ref } from '../../support/programs/kube.ts';
import { namespace, resource, unique, valuesOf } from '../../support/manifests.ts';
import { eventually, tenantry } from '../../support/processes.ts';
import { forceDelete } from '../../support/restores.ts';
import { clientFrom } from '../../support/s3.ts';
import { backendFor, startGarage, startMinio, startRustfs } from '../../support/programs/servers.ts';
import { without } from '../../support/tools.ts';
import { QUICK, startWorld } from '../../support/world.ts';

const WITH_ID = { ...QUICK, CLUSTER_ID: 'prod' };

let world, kube;
before(async () => {
  world = await startWorld({ env: null });
  kube = world.kube;
});
after(() => world.stop());

async function sharedStore(server, limits) {
  const [space, team] = [await world.space(server), unique('team')];
  await kube.apply(namespace(team), space.store({ sharing: { namespaces: [team], limits } }));
  const storeRef = { name: 'prod', namespace: space.name };
  const bucket = (name, size, more) => resource('Bucket', team, name, { name, storeRef, quota: { size }, ...more });
  const used = async () => (await kube.get(ref('StoreOffer', team, `${space.name}.prod`)))?.status.used;
  return { space, team, bucket, used };
}

for (const [title, start, settings, skip] of [
  ['MinIO', startMinio, WITH_ID],
  ['RustFS', startRustfs, WITH_ID, without('RUSTFS_BIN')],
  ['Garage, without a cluster id,', startGarage, QUICK],
]) {
  test(`on ${title} a deleted Bucket frees nothing until its bucket is gone`, { skip }, async () => {
    const [server] = await Promise.all([start(), world.useWorker(settings)]);
    const { space, team, bucket, used } = await sharedStore(server, { totalQuota: '10Gi' });
    const [first, second] = [bucket('first', '9Gi', { connectionSecret: { name: 's3' } }), bucket('second', '9Gi')];
    const { bucketName } = await kube.ready(await kube.apply(first));
    await forceDelete(kube, first);
    const { message } = await kube.reaches(await kube.apply(second), 'Failed', 'OverLimit');
    assert.ok(message.includes(`has 9Gi besides, counting the retained ${bucketName}`), message);

    await eventually(async () =>
      assert.deepEqual(await used(), { buckets: 1, accessKeys: 0, totalQuota: '9Gi', retainedBuckets: [bucketName] }),
    );
    const usage = await tenantry(['status', '--usage', '-n', space.name], {
      env: { KUBECONFIG: world.cluster.kubeconfig },
    });
    assert.match(usage.stdout, new RegExp(`namespace ${team}.*\\n +${bucketName} \\(retained\\) .* 9 GiB`));
    const quota = new RegExp(`^tenantry_bucket_quota_bytes.*"${bucketName}"`);
    await eventually(async () => assert.equal(await world.counter(quota), 9 * 2 ** 30));

    if (settings.CLUSTER_ID) {
      // Its own bucket is nothing new, even under a lower limit.
      await kube.patch(space.store(), { spec: { sharing: { limits: { totalQuota: '1Gi' } } } });
      await eventually(async () => /to 1Gi/.test((await kube.get(second)).status.message));
      assert.equal(
        (await kube.ready(await kube.apply(bucket('first', '9Gi', { deletionPolicy: 'Delete' })))).bucketName,
        bucketName,
      );
      await kube.patch(space.store(), { spec: { sharing: { limits: { totalQuota: '10Gi' } } } });
      await kube.delete(first);
    } else {
      const { buckets } = backendFor(server);
      await buckets.remove(await buckets.findByName(bucketName));
    }
    await kube.ready(second);
    await eventually(async () => assert.deepEqual(await used(), { buckets: 1, accessKeys: 0, totalQuota: '9Gi' }));
  });
}

test('a quota that is lowered under what the bucket holds frees only what is free', async () => {
  const [garage] = await Promise.all([startGarage(), world.useWorker(QUICK)]);
  const { team, bucket } = await sharedStore(garage, { totalQuota: 10_000 });
  const full = (size) => bucket('full', size, { connectionSecret: { name: 's3' } });
  const { bucketName, bucketId } = await kube.ready(await kube.apply(full(9000)));
  await clientFrom(valuesOf(await kube.get(ref('Secret', team, 's3')))).write(
    `/${bucketName}/object`,
    'x'.repeat(8000),
  );
  await eventually(async () => (await garage.call(`GetBucketInfo?id=${bucketId}`)).bytes === 8000);
  await kube.ready(await kube.apply(full(1)));
  await kube.reaches(await kube.apply(bucket('next', 9000)), 'Failed', 'OverLimit');
  await kube.ready(await kube.apply(bucket('next', 2000)));
});

test("a name that a team chose gets no key of the store's once it is retained, and a plan says so", async () => {
  const [minio] = await Promise.all([startMinio(), world.useWorker(WITH_ID)]);
  const { space, team, bucket } = await sharedStore(minio);
  await kube.patch(space.store(), { spec: { sharing: { allow: ['naming'] } } });
  const chosen = await kube.apply(bucket('chosen', '1Gi', { naming: 'Exact' }));
  await kube.ready(chosen);
  await forceDelete(kube, chosen);
  await eventually(async () => (await kube.get(space.store())).status.retainedBuckets?.length === 1);

  const grants = [{ bucket: 'chosen', access: 'Write' }];
  const key = space.item('AccessKey', 'writer', { grants, secret: { name: 'writer' } });
  const options = { input: JSON.stringify(key), env: { KUBECONFIG: world.cluster.kubeconfig } };
  const { stdout, stderr } = await tenantry(['plan', '--cluster', '-'], options);
  assert.match(stdout + stderr, new RegExp(`NotShared.*bucket chosen is namespace ${team}'s`));
  await kube.reaches(await kube.apply(key), 'Failed', 'NotShared');
});
