// Where one Tenant has a tier and another has its remote bucket, no edit to the second makes moved objects unreadable.
import assert from 'node:assert/strict';
import { after, before, describe, test } from 'node:test';
import { ref } from '../../support/programs/kube.ts';
import { newKeys, resource, secret, unique, valuesOf } from '../../support/manifests.ts';
import { eventually, tenantry } from '../../support/processes.ts';
import { clientFrom, s3Client } from '../../support/s3.ts';
import { byName, startMinio, startRustfs } from '../../support/programs/servers.ts';
import { without } from '../../support/tools.ts';
import { QUICK, startWorld } from '../../support/world.ts';

const TEXT = 'the only copy '.repeat(10);
const SETTINGS = { ...QUICK, RESYNC: '3s' };

let world, kube;
before(async () => {
  world = await startWorld({ env: SETTINGS });
  kube = world.kube;
});
after(() => world.stop());

// The tier reaches the remote by another name than its store does.
for (const [title, type, start, addressOf, skip] of [
  ['MinIO', 'minio', startMinio, (endpoint) => endpoint.replace('127.0.0.1', 'localhost')],
  ['RustFS', 'rustfs', startRustfs, byName, without('RUSTFS_BIN')],
]) {
  describe(title, { skip }, () => {
    const name = unique('cold');
    let hot, cold, space, bucket, tenant;
    const remote = (more) =>
      resource('Tenant', space.name, 'remote', {
        external: cold.external,
        credsSecret: { name: 'remote-root' },
        buckets: [{ name, connectionSecret: { name: 'cold' }, ...more }],
      });
    const planOf = async (tenant) => {
      const options = { input: JSON.stringify(tenant), env: { KUBECONFIG: world.cluster.kubeconfig } };
      return (await tenantry(['plan', '--cluster', '-'], options)).stdout;
    };
    const keyNow = async () => clientFrom(valuesOf(await kube.get(ref('Secret', space.name, 'cold'))));
    const works = async (key) => (await key.status('GET', `/${name}?list-type=2`)) === 200;

    before(async () => {
      [hot, cold] = await Promise.all([start({ scansOften: true }), start()]);
      space = await world.space(hot);
      bucket = ref('Bucket', space.name, `remote.${name}`);
      const target = { endpoint: addressOf(cold.endpoint), bucket: name, prefix: 'hot/' };
      const rules = [{ id: 'move', transitions: [{ days: 0, storageClass: 'COLD' }] }];
      tenant = space.tenant({
        tiers: [{ name: 'COLD', type, [type]: target, credsSecret: { name: 'cold' } }],
        buckets: [{ name: 'logs', encryption: { type: 'SSE-S3' }, lifecycle: { rules } }],
      });
      await kube.ready(await kube.apply(secret(space.name, 'remote-root', cold.keys), remote(), tenant));
      await hot.s3.write('/logs/object', TEXT);
      await eventually(async () => (await hot.s3.storageClass('/logs/object')) === 'COLD');
    });

    test("an expiry that reaches the tier's prefix is refused, and one beside it is applied", async () => {
      const expiry = (id, prefix) => ({ id, filter: { prefix }, expiration: { days: 1 } });
      const expiring = remote({ lifecycle: { rules: [expiry('reaching', 'ho'), expiry('beside', 'other/')] } });
      assert.match(await planOf(expiring), /rule reaching would take the only copies that tier COLD/);
      await kube.apply(expiring);
      await kube.reaches(bucket, 'Failed', 'InUse');
      assert.deepEqual((await cold.s3.read(`/${name}?lifecycle`)).match(/<ID>\w+/g), ['<ID>beside']);
      await kube.ready(await kube.apply(remote()));
    });

    test('such an expiry that was set by hand fails the Bucket and the audit', async () => {
      const rule = '<ID>hand</ID><Status>Enabled</Status><Filter></Filter><Expiration><Days>1</Days></Expiration>';
      await cold.s3.write(
        `/${name}?lifecycle`,
        `<LifecycleConfiguration><Rule>${rule}</Rule></LifecycleConfiguration>`,
      );
      assert.match((await kube.reaches(bucket, 'Failed', 'InUse')).message, /rule hand .* tier COLD/);
      const audit = await tenantry(['audit', '--cluster'], { env: { KUBECONFIG: world.cluster.kubeconfig } });
      assert.match(audit.stdout, new RegExp(`tier-remote\\n +Bucket ${name}.*rule hand .* tier COLD`));
      await cold.s3.must('DELETE', `/${name}?lifecycle`);
      await kube.ready(bucket);
    });

    test('with its Secret deleted, the old key works until the tier has the new one', async () => {
      const old = await keyNow();
      await kube.delete(ref('Secret', space.name, 'cold'));
      const reads = new Set();
      await eventually(async () => {
        const [status, stillWorks] = [await hot.s3.status('GET', '/logs/object'), await works(old)];
        // RustFS itself refuses reads for the moment in which it swaps the key.
        if (type === 'minio' || !stillWorks) reads.add(status);
        return !stillWorks;
      }, 400_000);
      assert.deepEqual([...reads], [200]);
      await kube.ready(bucket);
      assert.equal(await hot.s3.read('/logs/object'), TEXT);
    });

    test('a tier that was removed with Retain still reads there, so the expiry stays refused', async () => {
      const store = ref('ObjectStore', space.name, 'remote');
      await kube.apply(remote({ lifecycle: { rules: [{ id: 'all', expiration: { days: 1 } }] } }));
      await kube.reaches(bucket, 'Failed', 'InUse');
      await eventually(async () => (await kube.get(store)).status.tiers?.length === 1);
      await kube.apply(space.tenant({ buckets: [{ name: 'logs', encryption: { type: 'SSE-S3' } }] }));
      await eventually(async () => assert.match((await kube.get(bucket)).status.message, /retained from Tier/));
      assert.equal(await cold.s3.status('GET', `/${name}?lifecycle`), 404);
      assert.match(
        await planOf(remote({ connectionSecret: undefined })),
        /retained from Tier.* reads its objects with key/,
      );
      await kube.apply(remote({ connectionSecret: undefined }));
      await eventually(async () => assert.match((await kube.get(bucket)).status.message, /reads its objects with key/));
      assert.equal(await hot.s3.read('/logs/object'), TEXT);
      await kube.ready(await kube.apply(remote(), tenant));
    });

    test('a store that has lost its status learns of a retained tier from its server', async () => {
      const store = ref('ObjectStore', space.name, 'remote');
      await kube.ready(await kube.apply(space.tenant({ buckets: [{ name: 'logs', encryption: { type: 'SSE-S3' } }] })));
      await kube.gone(ref('Tier', space.name, `${tenant.metadata.name}.cold`));
      await world.worker.stop();
      await kube.patch(store, { status: { tiers: null, serverId: null } }, '/status');
      await world.useWorker(SETTINGS);
      await eventually(async () => (await kube.get(store)).status.tiers?.[0].name === 'COLD');
      await kube.ready(await kube.apply(tenant));
    });

    test('the key outlasts its connectionSecret, until a person insists', async () => {
      const [key, keyless] = [await keyNow(), remote({ connectionSecret: undefined })];
      assert.match(await planOf(keyless), /tier COLD .* reads its objects with key/);
      await kube.apply(keyless);
      assert.match((await kube.reaches(bucket, 'Failed', 'InUse')).message, /tier COLD .*cut-off-tier/);
      assert.deepEqual([await works(key), await hot.s3.read('/logs/object')], [true, TEXT]);
      await kube.patch(keyless, { metadata: { annotations: { 'tenantry.dev/cut-off-tier': 'COLD' } } });
      await kube.ready(bucket);
      assert.equal(await works(key), false);
    });

    test('the group and the policy that give a tier its rights keep them', async () => {
      const [keys, other] = [newKeys(), await world.space(hot)];
      const target = { endpoint: addressOf(cold.endpoint), bucket: 'grouped' };
      const allowing = (path) => ({
        Version: '2012-10-17',
        Statement: [{ Effect: 'Allow', Action: ['s3:*'], Resource: ['arn:aws:s3:::grouped', `arn:aws:s3:::${path}`] }],
      });
      const remoteWith = (groups, path = 'grouped/*') =>
        resource('Tenant', other.name, 'remote', {
          external: cold.external,
          credsSecret: { name: 'remote-root' },
          buckets: [{ name: 'grouped' }],
          users: [{ name: 'mover' }],
          policies: [{ name: 'move', document: { inline: allowing(path) } }],
          groups,
        });
      const secrets = [secret(other.name, 'remote-root', cold.keys), secret(other.name, 'mover', keys)];
      await kube.ready(
        await kube.apply(...secrets, remoteWith([{ name: 'movers', members: ['mover'], policies: ['move'] }])),
      );
      const tiers = [{ name: 'WARM', type, [type]: target, credsSecret: { name: 'mover' }, proof: { disabled: true } }];
      await kube.ready(await kube.apply(other.tenant({ tiers })));
      await kube.apply(remoteWith([], 'grouped/other/*'));
      assert.match((await kube.reaches(ref('Policy', other.name, 'remote.move'), 'Failed', 'InUse')).message, /WARM/);
      assert.match((await kube.reaches(ref('Group', other.name, 'remote.movers'), 'Failed', 'InUse')).message, /WARM/);
      assert.equal(await s3Client(cold.endpoint, keys).status('GET', '/grouped/missing'), 404);
    });
  });
}
