import assert from 'node:assert/strict';
import { test } from 'node:test';
import { HOSTS } from '../support/programs/hosts.ts';
import { ref } from '../support/programs/kube.ts';
import { newKeys, resource, secret, valuesOf } from '../support/manifests.ts';
import { behindProxy } from '../support/programs/proxy.ts';
import { backendFor, startMinio } from '../support/programs/servers.ts';
import { conditionOf, QUICK, startWorld } from '../support/world.ts';
import { ITEMS } from '../../schemas/kinds/items.ts';
import { startProvider } from '../support/programs/oidc-provider.ts';
import { everyKind } from '../support/samples/every-kind.ts';
import { eventually } from '../support/processes.ts';
import { clientFrom, s3Client } from '../support/s3.ts';
import { startWebhook } from '../support/programs/webhook.ts';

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
      await kube.reaches(
        await kube.apply(space.tenant({ users: [{ name: 'app' }], buckets: [bucket, bucket] })),
        'Failed',
        'InvalidSpec',
      );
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

  test(`under ${host}, a Tenant with every kind works, and one with no Secrets gets them`, { skip }, async (t) => {
    const [world, minio, cold, hook] = await Promise.all([
      startWorld({ host, controllers: true, env: QUICK }),
      startMinio(),
      startMinio(),
      startWebhook(),
    ]);
    t.after(() => world.stop());
    const [{ kube }, space, app] = [world, await world.space(minio), newKeys()];
    await cold.s3.write('/cold');
    await kube.apply(secret(space.name, 'app', app), secret(space.name, 'cold', cold.keys));
    const provider = await startProvider({ host: '127.0.0.1' });
    await kube.apply(secret(space.name, 'sso', { clientSecret: provider.rotate() }));
    const oidc = { issuer: provider.issuer, clientId: 'storage', claim: 'groups' };
    const lists = {
      ...everyKind({ type: 'minio', minio: { endpoint: cold.endpoint, bucket: 'cold' } }, hook.origin),
      identityProviders: [{ name: 'company', oidc, credsSecret: { name: 'sso' }, allowRestart: true }],
    };
    assert.deepEqual(new Set(Object.keys(lists)), new Set(Object.values(ITEMS).map(({ list }) => list)));
    await kube.ready(await kube.apply(space.tenant(lists)));
    const { serverVersion, conditions } = (await kube.get(ref('ObjectStore', space.name, 'prod'))).status;
    assert.deepEqual([serverVersion, conditionOf({ conditions }, 'VersionTested').status], ['2025-01-20', 'True']);

    await s3Client(minio.endpoint, app).write('/data/cold/object', 'text');
    await eventually(async () => (await minio.s3.storageClass('/data/cold/object')) === 'COLD');
    await eventually(() => hook.eventFor('data/cold/object'));
    const reader = clientFrom(valuesOf(await kube.get(ref('Secret', space.name, 'reader'))));
    assert.equal(await reader.read('/data/cold/object'), 'text');

    const pools = [{ name: 'a', servers: 4, persistence: { volumesPerServer: 1 } }];
    const pooled = await kube.apply(resource('Tenant', space.name, 'own', { pools }));
    const status = await kube.reaches(pooled, 'Pending', 'ServersNotReady');
    assert.match(conditionOf(status, 'SecretsGenerated').message, /own-generated-root and own-generated-rpc/);
    for (const name of ['own-generated-root', 'own-generated-rpc'])
      assert.ok(await kube.get(ref('Secret', space.name, name)));
  });
}
