import assert from 'node:assert/strict';
import { after, before, test } from 'node:test';
import { ref } from '../../support/programs/kube.ts';
import { allow, namespace, newKeys, secret, unique } from '../../support/manifests.ts';
import { eventually } from '../../support/processes.ts';
import { behindProxy } from '../../support/programs/proxy.ts';
import { backendFor, startMinio } from '../../support/programs/servers.ts';
import { QUICK, startWorld } from '../../support/world.ts';

let world, kube, minio, byHand;
before(async () => {
  [world, minio] = await Promise.all([
    startWorld({ controllers: true, env: { ...QUICK, DELETION_GRACE: '4s' } }),
    startMinio(),
  ]);
  [kube, byHand] = [world.kube, backendFor(minio)];
});
after(() => world.stop());

async function setUp(deletionPolicy = 'Delete') {
  const [proxy, keys, name] = [await behindProxy(minio), newKeys(), unique('gone')];
  const space = await world.space(proxy);
  const tenant = space.tenant({
    policies: [{ name, document: { inline: allow(['s3:GetObject']) }, deletionPolicy }],
    users: [{ name: 'app', policies: [name], deletionPolicy }],
    buckets: [`${name}-empty`, `${name}-full`].map((bucket) => ({ name: bucket, deletionPolicy })),
  });
  await kube.ready(await kube.apply(secret(space.name, 'app', keys), tenant));
  await minio.s3.write(`/${name}-full/object`, 'the only copy');
  const onServer = async () => {
    const found = {
      policy: byHand.identities.readPolicy(name),
      user: byHand.identities.readUser(keys.accesskey),
      empty: byHand.buckets.findByName(`${name}-empty`),
    };
    assert.equal(await minio.s3.read(`/${name}-full/object`), 'the only copy');
    return (await Promise.all(Object.entries(found).map(async ([what, thing]) => ((await thing) ? what : [])))).flat();
  };
  const deleteTenant = async () => {
    await kube.delete(tenant);
    await kube.gone(tenant);
    await kube.gone(ref('ObjectStore', space.name, 'prod'));
  };
  return { proxy, space, tenant, name, onServer, deleteTenant };
}

test('deleting a Retain Tenant sends no delete', async () => {
  const { proxy, onServer, deleteTenant } = await setUp('Retain');
  await deleteTenant();
  assert.deepEqual([proxy.lines(/^DELETE/), await onServer()], [[], ['policy', 'user', 'empty']]);
});

test('deleting a Tenant removes what it may, and says what it left', async () => {
  const { space, name, onServer, deleteTenant } = await setUp();
  await deleteTenant();
  assert.deepEqual(await onServer(), []);
  await kube.event(space.name, 'LeftBehind', new RegExp(`left bucket ${name}-full.*BucketNotEmpty`));
});

test('a bucket with objects that leaves the spec stays, and the Tenant says why', async () => {
  const { tenant, name, onServer } = await setUp();
  await kube.patch(tenant, { spec: { buckets: [] } });
  const bucket = ref('Bucket', tenant.metadata.namespace, `prod.${name}-full`);
  assert.match((await kube.reaches(bucket, 'Failed', 'InUse')).message, /stays on the server.*deletionPolicy: Retain/);
  // Crossplane stops telling the function of a child as soon as it has deleted it.
  if (world.host !== 'crossplane') await kube.reaches(tenant, 'Failed', 'InUse');
  await eventually(async () => assert.deepEqual(await onServer(), ['policy', 'user']));
  await minio.s3.must('DELETE', `/${name}-full/object`);
  await kube.gone(bucket);
  await kube.ready(tenant);
});

test('deletion finishes when the Secret went first', async () => {
  const { space, onServer, deleteTenant } = await setUp();
  await kube.delete(secret(space.name, 'root', {}));
  await kube.reaches(ref('ObjectStore', space.name, 'prod'), 'Failed', 'SecretNotFound');
  await deleteTenant();
  assert.deepEqual(await onServer(), ['policy', 'user', 'empty']);
  await kube.event(space.name, 'LeftBehind', /left user .*Secret root does not exist/);
});

test('deleting the namespace finishes when the server went first', async () => {
  const { proxy, space } = await setUp();
  proxy.fail(/./, (response) => response.destroy());
  await kube.delete(namespace(space.name));
  await kube.gone(namespace(space.name), 90_000);
  await kube.event('default', 'LeftBehind', new RegExp(`Policy ${space.name}/.*left policy`));
});

test('an ObjectStore that is deleted first outlives the item that needs it', async () => {
  const [space, name] = [await world.space(minio), unique('last')];
  const [store, bucket] = [space.store(), space.item('Bucket', name, { naming: 'Exact', deletionPolicy: 'Delete' })];
  await kube.ready(await kube.apply(store, bucket));
  await eventually(async () => (await kube.get(store)).metadata.finalizers?.length === 1);
  await kube.delete(store);
  await kube.delete(bucket);
  await kube.gone(store);
  assert.equal(await byHand.buckets.findByName(name), undefined);
});

test('the driver leaves orphans alone, takes them back, and never takes what is not its own', async (t) => {
  if (world.host !== 'builtin') return t.skip('only the built-in driver decides this');
  const { proxy, space, tenant, onServer } = await setUp();
  await kube.delete(tenant, 'Orphan');
  await kube.gone(tenant);
  await kube.ready(await kube.apply({ ...tenant, spec: { ...tenant.spec, users: [] } }));
  assert.deepEqual([proxy.lines(/^DELETE/), await onServer()], [[], ['policy', 'user', 'empty']]);
  assert.equal((await kube.list('Bucket', space.name))[0].metadata.ownerReferences.length, 1);

  const other = await world.space(minio);
  await kube.ready(await kube.apply(other.store({ region: 'us-east-1' })));
  await kube.reaches(
    await kube.apply(other.tenant({ buckets: [{ name: unique('never') }] })),
    'Failed',
    'ChildConflict',
  );
  assert.equal((await kube.get(other.store())).spec.region, 'us-east-1');
  assert.deepEqual(await kube.list('Bucket', other.name), []);
});
