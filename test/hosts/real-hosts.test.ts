import assert from 'node:assert/strict';
import { test } from 'node:test';
import { HOSTS } from '../support/hosts.ts';
import { ref } from '../support/kube.ts';
import { newKeys, secret } from '../support/manifests.ts';
import { behindProxy } from '../support/proxy.ts';
import { backendFor, startMinio } from '../support/servers.ts';
import { QUICK, startWorld } from '../support/world.ts';

for (const [host, skip] of Object.entries(HOSTS)) {
  test(
    `under ${host}, a Tenant comes to rest, follows its Secret, survives an invalid edit, and is deleted`,
    { skip },
    async (t) => {
      const [world, minio] = await Promise.all([startWorld({ host, controllers: true, env: QUICK }), startMinio()]);
      t.after(() => world.stop());
      const [{ kube }, proxy] = [world, await behindProxy(minio)];
      const space = await world.space(proxy);
      const bucket = { name: 'data', versioning: true, deletionPolicy: 'Delete' };
      const tenant = await kube.apply(space.tenant({ users: [{ name: 'app' }], buckets: [bucket] }));
      await kube.reaches(tenant, 'Failed', 'SecretNotFound');
      await kube.apply(secret(space.name, 'app', newKeys()));
      await kube.ready(tenant);
      assert.equal(
        (await world.cluster.kubectl(['wait', '-n', space.name, '--for=condition=Ready', 'tenant/prod'])).code,
        0,
      );
      await world.assertQuiet(space.name, proxy, /versioning/);

      const { uid } = (await kube.get(ref('Bucket', space.name, 'prod.data'))).metadata;
      await kube.reaches(await kube.apply(space.tenant({ buckets: [bucket, bucket] })), 'Failed', 'InvalidSpec');
      await world.assertQuiet(space.name, proxy, /versioning/);
      assert.deepEqual(
        [(await kube.list('User', space.name)).length, (await kube.list('Bucket', space.name))[0].metadata.uid],
        [1, uid],
      );

      await kube.delete(tenant);
      for (const object of [tenant, ref('ObjectStore', space.name, 'prod')]) await kube.gone(object);
      assert.equal(await backendFor(minio).buckets.findByName('data'), undefined);
    },
  );
}
