// What leaves Git loses its access and keeps its data, by real requests.
import assert from 'node:assert/strict';
import { after, before, describe, test } from 'node:test';
import { ref } from '../../support/programs/kube.ts';
import { allow, namespace, newKeys, resource, secret, unique, valuesOf } from '../../support/manifests.ts';
import { eventually, tenantry } from '../../support/processes.ts';
import { forceDelete } from '../../support/restores.ts';
import { clientFrom, s3Client } from '../../support/s3.ts';
import { backendFor, startGarage, startMinio, startRustfs } from '../../support/programs/servers.ts';
import { without } from '../../support/tools.ts';
import { ONLY_EVENTS, QUICK, startWorld } from '../../support/world.ts';
import { startFakeHosted } from '../../support/fakes/hosted.ts';

const WITH_ID = { ...ONLY_EVENTS, CLUSTER_ID: 'prod' };

let world, kube;
before(async () => {
  world = await startWorld({ controllers: true });
  kube = world.kube;
});
after(() => world.stop());

const becomes = (ask, expected) => eventually(async () => assert.deepEqual(await ask(), expected));

/** Ana reads by a policy of her own, Ben by a group's, and anyone by anonymous access to another bucket. */
async function company(server) {
  const space = await world.space(server);
  const [ana, ben] = [newKeys('ana'), newKeys('ben')];
  const [data, site, readers] = ['data', 'site', 'readers'].map(unique);
  await kube.apply(secret(space.name, 'ana', ana), secret(space.name, 'ben', ben));
  const staying = {
    policies: [{ name: readers, document: { inline: allow(['s3:GetObject'], `${data}/*`) } }],
    users: [{ name: 'ben' }],
    buckets: [{ name: data }],
  };
  const whole = (more) => ({
    ...staying,
    users: [...staying.users, { name: 'ana', policies: [readers], ...more }],
    groups: [{ name: readers, policies: [readers], members: ['ben'], ...more }],
    buckets: [...staying.buckets, { name: site, anonymous: 'Download', ...more }],
  });
  const tenant = await kube.apply(space.tenant(whole()));
  await kube.ready(tenant);
  for (const bucket of [data, site]) await server.s3.write(`/${bucket}/object`, 'the only copy');
  const reads = async (keys, bucket) =>
    (await s3Client(server.endpoint, keys).status('GET', `/${bucket}/object`)) === 200;
  const access = async () => [await reads(ana, data), await reads(ben, data), await reads(undefined, site)];
  const leaving = [
    ref('User', space.name, 'prod.ana'),
    ref('Group', space.name, `prod.${readers}`),
    ref('Bucket', space.name, `prod.${site}`),
  ];
  const apply = async (spec) => kube.ready(await kube.apply(space.tenant(spec)));
  const remove = async () => {
    await kube.apply(space.tenant(staying));
    for (const item of leaving) await kube.gone(item);
  };
  return { space, ana, ben, site, staying, whole, tenant, leaving, access, apply, remove };
}

const [OPEN, CLOSED] = [
  [true, true, true],
  [false, false, false],
];

for (const [title, start, skip] of [
  ['MinIO', startMinio],
  ['RustFS', startRustfs, without('RUSTFS_BIN')],
]) {
  describe(title, { skip }, () => {
    let server;
    before(async () => (server = await start()));

    for (const [how, settings] of Object.entries({ 'with a cluster id': WITH_ID, 'without one': ONLY_EVENTS })) {
      test(`a user, a group and a public bucket lose their access, and get it back, ${how}`, async () => {
        await world.useWorker(settings);
        const { space, ana, site, staying, whole, access, apply, remove } = await company(server);
        assert.deepEqual(await access(), OPEN);
        const input = JSON.stringify(space.tenant(staying));
        const plan = await tenantry(['plan', '--cluster', '-'], {
          input,
          env: { KUBECONFIG: world.cluster.kubeconfig },
        });
        for (const risk of [`user ${ana.accesskey} is disabled`, 'lose its rights', `gave to bucket ${site} ends`])
          assert.match(plan.stdout, new RegExp(`RISK: .*${risk}`));

        await remove();
        assert.deepEqual(await access(), CLOSED);
        assert.equal(await server.s3.read(`/${site}/object`), 'the only copy');
        await kube.event(space.name, 'AccessEnded', new RegExp(`disabled user ${ana.accesskey}`));
        await apply(whole());
        assert.deepEqual(await access(), OPEN);
      });
    }

    test('a worker that was down during the removal ends the access when it is back', async () => {
      await world.useWorker(ONLY_EVENTS);
      const { space, staying, access, leaving } = await company(server);
      await world.worker.stop();
      await kube.apply(space.tenant(staying));
      await world.useWorker(ONLY_EVENTS);
      for (const item of leaving) await kube.gone(item);
      assert.deepEqual(await access(), CLOSED);
    });

    test('a user that somebody else had disabled stays so when it comes back', async () => {
      const { space, ana, whole, access, remove } = await company(server);
      await backendFor(server).identities.setUserEnabled(ana.accesskey, false);
      await remove();
      await kube.apply(space.tenant(whole()));
      await kube.reaches(ref('User', space.name, 'prod.ana'), 'Ready', 'Disabled');
      await becomes(access, [false, true, true]);
    });

    for (const propagation of ['Background', 'Foreground']) {
      test(`deleting the whole Tenant in the ${propagation.toLowerCase()} disables nobody`, async () => {
        const { space, ana, tenant, leaving, access } = await company(server);
        await kube.delete(tenant, propagation);
        for (const object of [...leaving, tenant]) await kube.gone(object);
        assert.deepEqual(await access(), OPEN);
        await kube.event(space.name, 'KeyRetained', new RegExp(`${ana.accesskey} still works`));
      });
    }

    test('when an entry comes to name another person, the first is disabled', async () => {
      const { space, ana, ben, access, staying } = await company(server);
      const named = (keys) => space.item('User', 'person', { accessKey: keys.accesskey });
      await kube.apply(space.tenant({ ...staying, users: [] }));
      for (const name of ['ana', 'ben']) await kube.gone(ref('User', space.name, `prod.${name}`));
      const isEnabled = async ({ accesskey }) => (await backendFor(server).identities.readUser(accesskey)).enabled;
      await kube.reaches(await kube.apply(named(ana)), 'Ready', 'Reconciled');
      assert.equal((await access())[0], true);
      await kube.reaches(await kube.apply(named(ben)), 'Ready', 'Reconciled');
      assert.deepEqual([await isEnabled(ana), await isEnabled(ben)], [false, true]);
    });

    test('Orphan leaves the access, and so does a store that comes back with fewer entries', async () => {
      await world.useWorker(QUICK);
      const [orphaned, pruned] = [await company(server), await company(server)];
      await orphaned.apply(orphaned.whole({ deletionPolicy: 'Orphan' }));
      await orphaned.remove();
      await kube.delete(pruned.tenant);
      for (const object of [...pruned.leaving, pruned.tenant, ref('ObjectStore', pruned.space.name, 'prod')])
        await kube.gone(object);
      await pruned.apply(pruned.staying);

      const counts = () => world.counter(/^tenantry_reconciles_total.*KeyAccounting/);
      const [first, stores] = [await counts(), (await kube.list('ObjectStore')).length];
      await eventually(async () => (await counts()) > first + 4 * stores);
      assert.deepEqual([await orphaned.access(), await pruned.access()], [OPEN, OPEN]);
    });

    test('resources whose finalizer is taken off lose their access all the same, and get it back', async () => {
      await world.useWorker(QUICK);
      const { space, staying, whole, leaving, access, apply } = await company(server);
      await world.worker.stop();
      await kube.apply(space.tenant(staying));
      for (const item of leaving) if (await kube.get(item)) await forceDelete(kube, item);
      assert.deepEqual(await access(), OPEN);
      await world.useWorker(QUICK);
      await becomes(access, CLOSED);
      await apply(whole());
      assert.deepEqual(await access(), OPEN);
    });

    test('two stores that lead to one server share its names', async () => {
      await world.useWorker(ONLY_EVENTS);
      const [first, second, name] = [await world.space(server), await world.space(server), unique('policy')];
      const elsewhere = server.endpoint.replace('127.0.0.1', 'localhost');
      await kube.apply(first.store(), second.store({ endpoint: elsewhere }));
      const policyIn = (space, action) =>
        space.item('Policy', name, { adopt: true, document: { inline: allow([action]) } });
      const [held, taking] = [policyIn(first, 's3:GetObject'), policyIn(second, 's3:*')];
      await kube.ready(await kube.apply(held));
      const { message } = await kube.reaches(await kube.apply(taking), 'Failed', 'NameConflict');
      assert.match(message, new RegExp(`Policy ${first.name}/${name}`));
      assert.doesNotMatch(JSON.stringify(await backendFor(server).identities.readPolicy(name)), /s3:\*/);
      await kube.delete(held);
      await kube.ready(taking);
    });
  });
}

describe('Garage', () => {
  let garage;
  before(async () => {
    garage = await startGarage();
    await world.useWorker(ONLY_EVENTS);
  });

  test('a website ends with its entry, and comes back with it', async () => {
    const [space, name] = [await world.space(garage), unique('site')];
    const whole = space.tenant({ buckets: [{ name, website: {} }] });
    const isServed = async () => (await garage.call(`GetBucketInfo?globalAlias=${name}`)).websiteAccess;
    await kube.ready(await kube.apply(whole));
    await kube.apply(space.tenant({ buckets: [] }));
    await kube.gone(ref('Bucket', space.name, `prod.${name}`));
    assert.equal(await isServed(), false);
    await kube.ready(await kube.apply(whole));
    assert.equal(await isServed(), true);
  });

  test('a bucket is claimed through any address of its server, and not on another server', async () => {
    const other = await startGarage();
    const [first, second, third] = [await world.space(garage), await world.space(garage), await world.space(other)];
    const [name, byName] = [unique('data'), (url) => url.replace('127.0.0.1', 'localhost')];
    const { endpoint, adminEndpoint } = garage.external;
    await kube.apply(
      first.store(),
      second.store({ endpoint: byName(endpoint), adminEndpoint: byName(adminEndpoint) }),
      third.store(),
    );
    const bucketIn = (space) => kube.apply(space.item('Bucket', name, { naming: 'Exact', adopt: true }));
    await kube.ready(await bucketIn(first));
    await kube.reaches(await bucketIn(second), 'Failed', 'NameConflict');
    await kube.ready(await bucketIn(third));
  });

  test('Orphan is refused to other namespaces, and their keys end in spite of it', async () => {
    const [space, team] = [await world.space(garage), unique('team')];
    await kube.apply(namespace(team), space.store({ sharing: { namespaces: [team] } }));
    const storeRef = { name: 'prod', namespace: space.name };
    const bucket = resource('Bucket', team, 'data', { name: 'data', storeRef, connectionSecret: { name: 's3' } });
    const { bucketName } = await kube.ready(await kube.apply(bucket));
    const app = clientFrom(valuesOf(await kube.get(ref('Secret', team, 's3'))));
    await kube.reaches(await kube.patch(bucket, { spec: { deletionPolicy: 'Orphan' } }), 'Failed', 'NotShared');
    await kube.delete(bucket);
    await kube.gone(bucket);
    assert.equal(await app.status('PUT', `/${bucketName}/object`, 'text'), 403);
  });
});

describe('on a hosted service', () => {
  async function storeWithKey() {
    const [hosted] = await Promise.all([startFakeHosted(), world.useWorker(ONLY_EVENTS)]);
    const space = await world.space(hosted);
    const bucket = space.item('Bucket', 'data', { connectionSecret: { name: 's3' } });
    const { bucketName } = await kube.ready(await kube.apply(space.store(), bucket));
    const app = clientFrom(valuesOf(await kube.get(ref('Secret', space.name, 's3'))));
    return { hosted, space, bucket, writes: () => app.status('PUT', `/${bucketName}/object`, 'text') };
  }

  test('keys lose their grants with iamEndpoint, get them back with it, and can be deleted without it', async () => {
    const { hosted, space, bucket, writes } = await storeWithKey();
    await kube.apply(space.store({ iamEndpoint: undefined }));
    await kube.reaches(bucket, 'Failed', 'Unsupported');
    await becomes(writes, 403);
    await kube.apply(space.store());
    await becomes(writes, 200);
    await kube.ready(await kube.apply(space.store({ iamEndpoint: undefined })));
    await kube.delete(bucket);
    await kube.gone(bucket);
    assert.deepEqual([...(await backendFor(hosted).generatedKeys([]))], []);
  });
});
