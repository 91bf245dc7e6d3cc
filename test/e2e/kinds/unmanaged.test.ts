import assert from 'node:assert/strict';
import { after, before, describe, test } from 'node:test';
import { ref } from '../../support/programs/kube.ts';
import { newKeys, secret, unique, valuesOf } from '../../support/manifests.ts';
import { eventually } from '../../support/processes.ts';
import { behindProxy } from '../../support/programs/proxy.ts';
import { clientFrom, s3Client } from '../../support/s3.ts';
import { startMinio, startRustfs } from '../../support/programs/servers.ts';
import { without } from '../../support/tools.ts';
import { QUICK, startWorld } from '../../support/world.ts';

let world, kube;
before(async () => {
  world = await startWorld({ env: { ...QUICK, CLUSTER_ID: 'prod' } });
  kube = world.kube;
});
after(() => world.stop());

for (const [title, start, skip] of [
  ['MinIO', startMinio],
  ['RustFS', startRustfs, without('RUSTFS_BIN')],
]) {
  describe(title, { skip }, () => {
    let server;
    before(async () => {
      server = await start();
      await server.s3.write('/shared');
      await server.s3.write('/shared/object', 'text');
    });
    const admin = (...args) => server.mc('admin', ...args);
    const mayRead = async (keys) => (await s3Client(server.endpoint, keys).status('GET', '/shared/object')) === 200;

    async function userWithServiceAccount(entry) {
      const [proxy, keys] = [await behindProxy(server), newKeys()];
      const account = { ...newKeys(), accesskey: unique('sa') };
      const space = await world.space(proxy);
      const tenant = space.tenant({ users: [{ name: 'app', credsSecret: { name: 'app' }, ...entry }] });
      await kube.ready(await kube.apply(secret(space.name, 'app', keys), tenant));
      const named = ['--access-key', account.accesskey, '--secret-key', account.secretkey];
      await admin('user', 'svcacct', 'add', 's', keys.accesskey, ...named);
      return { proxy, space, tenant, keys, account };
    }

    test('a new access key gets the groups and policies of the old, whose service accounts go on', async () => {
      const { space, keys, account } = await userWithServiceAccount();
      const [next, user] = [newKeys(), ref('User', space.name, 'prod.app')];
      await admin('policy', 'attach', 's', 'readonly', '--user', keys.accesskey);
      await admin('group', 'add', 's', 'staff', keys.accesskey);

      await kube.apply(secret(space.name, 'app', next));
      assert.match((await kube.reaches(user, 'Failed', 'InUse')).message, new RegExp(account.accesskey));
      assert.deepEqual(await Promise.all([keys, next, account].map(mayRead)), [false, true, true]);
      assert.match(await admin('user', 'info', 's', next.accesskey), /staff/);

      await admin('user', 'svcacct', 'rm', 's', account.accesskey);
      assert.deepEqual((await kube.ready(user)).accessKeyIds, [next.accesskey]);
      assert.doesNotMatch(await admin('user', 'list', 's'), new RegExp(keys.accesskey));
      await kube.event(space.name, 'KeyRevoked', /with its user/);
    });

    test('renaming a user changes nothing on the server, and deleting it spares its service accounts', async () => {
      const entry = { deletionPolicy: 'Delete', policies: ['readonly'] };
      const { proxy, space, tenant, keys, account } = await userWithServiceAccount(entry);
      proxy.clear();
      await kube.patch(tenant, { spec: { users: [{ ...tenant.spec.users[0], name: 'renamed' }] } });
      await kube.gone(ref('User', space.name, 'prod.app'));
      await kube.ready(tenant);
      assert.deepEqual([proxy.writes(), await mayRead(account)], [[], true]);

      await kube.patch(tenant, { spec: { users: [] } });
      await kube.reaches(ref('User', space.name, 'prod.renamed'), 'Failed', 'InUse');
      assert.deepEqual(await Promise.all([keys, account].map(mayRead)), [false, false]);
      await admin('user', 'enable', 's', keys.accesskey);
      assert.match(await admin('user', 'svcacct', 'ls', 's', keys.accesskey), new RegExp(account.accesskey));
    });

    test('a connection key that was given more is repaired, and running apps keep their secret', async () => {
      const space = await world.space(server);
      const bucket = space.item('Bucket', 'data', { connectionSecret: { name: 's3' } });
      await kube.ready(await kube.apply(space.store(), bucket));
      const values = valuesOf(await kube.get(ref('Secret', space.name, 's3')));
      const app = clientFrom(values);
      await admin('policy', 'attach', 's', 'readwrite', '--user', values.AWS_ACCESS_KEY_ID);
      await kube.event(space.name, 'DriftRepaired', /grants/);
      assert.equal(await app.status('GET', '/shared/object'), 403);
      await app.write(`/${values.BUCKET_NAME}/object`, 'still ours');
      assert.deepEqual(valuesOf(await kube.get(ref('Secret', space.name, 's3'))), values);
    });

    test(
      'versioning that was suspended by hand comes back with the exclusions that it had',
      { skip: title === 'RustFS' && 'it never shows exclusions' },
      async () => {
        const [space, name] = [await world.space(server), unique('logs')];
        await server.s3.write(`/${name}`);
        await server.mc('version', 'enable', `s/${name}`, '--excluded-prefixes', 'tmp/');
        await kube.ready(await kube.apply(space.tenant({ buckets: [{ name, versioning: true, adopt: true }] })));
        await server.mc('version', 'suspend', `s/${name}`);
        await eventually(async () => assert.match(await server.s3.read(`/${name}?versioning`), /(?=.*Enabled).*tmp\//));
      },
    );

    test('a store goes on under a new address, and proves ownership anew on another server', async () => {
      const [other, proxy, name] = [await start(), await behindProxy(server), unique('logs')];
      await other.s3.write(`/${name}`);
      await other.s3.write(`/${name}/theirs`, 'text');
      const space = await world.space(server);
      const lifecycle = { rules: [{ expiration: { days: 7 } }] };
      const [store, bucket] = [space.store(), space.item('Bucket', name, { naming: 'Exact', lifecycle })];
      await kube.ready(await kube.apply(store, bucket));
      const moveTo = ({ external, keys }) => kube.apply(secret(space.name, 'root', keys), space.store(external));
      const looksAgain = () => eventually(() => proxy.lines(/lifecycle/).length > 1);

      await moveTo(proxy);
      await looksAgain();
      await moveTo(other);
      assert.match((await kube.reaches(bucket, 'Failed', 'AlreadyExists')).message, /another server/);
      for (const setting of ['lifecycle', 'tagging'])
        assert.equal(await other.s3.status('GET', `/${name}?${setting}`), 404);

      await moveTo(proxy);
      await kube.ready(bucket);
      assert.deepEqual(proxy.writes(), []);
    });
  });
}
