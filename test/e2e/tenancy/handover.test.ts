import assert from 'node:assert/strict';
import { after, before, describe, test } from 'node:test';
import { ref } from '../../support/programs/kube.ts';
import { namespace, newKeys, resource, secret, unique, valuesOf } from '../../support/manifests.ts';
import { eventually, tenantry } from '../../support/processes.ts';
import { behindProxy, s3Error } from '../../support/programs/proxy.ts';
import { clientFrom, keepReading } from '../../support/s3.ts';
import { backendFor, startGarage, startMinio } from '../../support/programs/servers.ts';
import { ONLY_EVENTS, startWorld } from '../../support/world.ts';
import { asPlainS3 } from '../../support/programs/plain-servers.ts';
import { asRestored, forceDelete } from '../../support/restores.ts';

const FIRST = { ...ONLY_EVENTS, RETRY: '300ms', CLUSTER_ID: 'first' };
let world, kube;
before(async () => {
  world = await startWorld({ controllers: true, env: FIRST });
  kube = world.kube;
});
after(() => world.stop());

const command = (...args) => tenantry(args, { env: { KUBECONFIG: world.cluster.kubeconfig } });
const secretIn = async (space, name) => valuesOf(await kube.get(ref('Secret', space, name)));

async function handOver(...args) {
  const { code, stdout, stderr } = await command('handover', ...args, '--yes');
  assert.equal(code, 0, stdout + stderr);
  return stdout;
}

for (const [title, start] of [
  ['MinIO', startMinio],
  ['Garage', startGarage],
]) {
  describe(title, () => {
    let server;
    before(async () => (server = await behindProxy(await start())));
    const markWrite = title === 'MinIO' ? /^PUT .*tagging/ : /RemoveBucketAlias/;

    test("a renamed Tenant keeps its buckets, its keys and its teams' Buckets, though the handover is cut off once", async () => {
      await world.useWorker(FIRST);
      const [space, team, name] = [await world.space(server), unique('team'), unique('logs')];
      const old = space.tenant({
        sharing: { namespaces: [team] },
        users: title === 'MinIO' ? [{ name: 'app', policies: ['readonly'], deletionPolicy: 'Delete' }] : [],
        buckets: [
          { name, connectionSecret: { name: 'logs' }, sharedWith: [{ namespace: team, access: 'Read' }] },
          { name: `${name}-empty`, deletionPolicy: 'Delete' },
        ],
        accessKeys: [{ name: 'backup', grants: [{ bucket: name, access: 'Read' }] }],
      });
      const renamed = { ...old, metadata: { ...old.metadata, name: 'main' } };
      const storeRef = { name: 'prod', namespace: space.name };
      const theirs = resource('Bucket', team, 'data', { name: 'data', storeRef, connectionSecret: { name: 's3' } });
      const grants = [{ bucketRef: { name: `prod.${name}`, namespace: space.name }, access: 'Read' }];
      const theirKey = resource('AccessKey', team, 'reader', { storeRef, grants });
      await kube.ready(await kube.apply(namespace(team), secret(space.name, 'app', newKeys()), old));
      const { bucketName } = await kube.ready(await kube.apply(theirs));
      await kube.ready(await kube.apply(theirKey));
      const places = [
        [space.name, 'logs'],
        [space.name, 'backup'],
        [team, 'reader'],
        [team, 's3'],
      ];
      const secrets = () => Promise.all(places.map((place) => secretIn(...place)));
      const before = await secrets();
      await Promise.all([
        clientFrom(before[0]).write(`/${name}/object`, 'text'),
        clientFrom(before[3]).write(`/${bucketName}/object`, 'text'),
      ]);
      const stop = keepReading(before.map((values) => () => clientFrom(values).read(`/${values.BUCKET_NAME}/object`)));

      await kube.reaches(await kube.apply(renamed), 'Failed');
      server.clear();
      const args = ['tenant', 'prod', 'main', '-n', space.name];
      const shown = await command('handover', ...args);
      assert.deepEqual([shown.code, server.writes()], [2, []], shown.stderr);
      assert.match(
        shown.stdout,
        new RegExp(`main.${name} takes bucket ${name}\n[^]*Bucket ${team}/data gets storeRef`),
      );

      server.fail(markWrite, s3Error(500, 'InternalError'));
      assert.match((await command('handover', ...args, '--yes')).stderr, /run this again/);
      assert.match(
        (await command('status', '-n', space.name)).stdout,
        /fix: Finish what paused it: tenantry handover tenant/,
      );
      server.heal();
      await handOver(...args);
      await kube.ready(renamed);
      await kube.delete(old);
      await kube.gone(old);
      for (const item of [theirs, theirKey]) await kube.ready(item);
      assert.equal((await kube.get(theirs)).spec.storeRef.name, 'main');
      assert.equal(await handOver(...args), 'Nothing to hand over.\n');
      assert.deepEqual([await stop(), await secrets()], [[], before]);
      assert.deepEqual(server.lines(/^DELETE (?!\/tnt\.h\.)|Delete|CreateBucket|CreateKey/), []);
    });

    test('a Bucket moves to another namespace with its key, and never into a bucket that has objects', async () => {
      const [space, from, to] = [await world.space(server), unique('from'), unique('to')];
      const spec = {
        name: 'data',
        storeRef: { name: 'prod', namespace: space.name },
        connectionSecret: { name: 's3' },
        deletionPolicy: 'Delete',
      };
      const [old, next] = [from, to].map((where) => resource('Bucket', where, 'data', spec));
      await kube.apply(namespace(from), namespace(to), space.store({ sharing: { namespaces: [from, to] } }), old, next);
      const [{ bucketName }, own] = [await kube.ready(old), await kube.ready(next)];
      const [key, ownKey] = [await secretIn(from, 's3'), clientFrom(await secretIn(to, 's3'))];
      await clientFrom(key).write(`/${bucketName}/object`, 'text');
      await ownKey.write(`/${own.bucketName}/new`, 'text');
      const args = ['bucket', `${from}/data`, `${to}/data`];
      await eventually(async () => assert.match((await command('handover', ...args)).stderr, /already keeps objects/));
      await ownKey.must('DELETE', `/${own.bucketName}/new`);
      await eventually(async () => (await command('handover', ...args)).code === 2);
      const mistyped = await command('handover', 'bucket', `${from}/dta`, `${to}/data`);
      assert.deepEqual([mistyped.code, /no bucket on this server belongs/.test(mistyped.stderr)], [1, true]);

      await handOver(...args);
      await kube.delete(old);
      await kube.gone(old);
      assert.equal((await kube.ready(next)).bucketName, bucketName);
      assert.deepEqual(await secretIn(to, 's3'), key);
      assert.equal(await clientFrom(key).read(`/${bucketName}/object`), 'text');
      assert.equal(await ownKey.status('GET', `/${own.bucketName}`), 403);
    });

    test('keys that were handed over outlast a restore, and a new Tenant with the old name', async () => {
      await world.useWorker({ ...FIRST, RESYNC: '2s' });
      const [space, bucket] = [await world.space(server), unique('logs')];
      const accessKeys = [{ name: 'backup', grants: [{ bucket, access: 'ReadWrite' }] }];
      const old = space.tenant({ buckets: [{ name: bucket }], accessKeys });
      const renamed = { ...old, metadata: { ...old.metadata, name: 'main' } };
      await kube.ready(await kube.apply(old));
      await kube.reaches(await kube.apply(renamed), 'Failed');
      await handOver('tenant', 'prod', 'main', '-n', space.name);
      await kube.delete(old);
      await kube.gone(old);
      await kube.ready(renamed);
      const [key, namesake] = ['main.backup', 'prod.backup'].map((name) => ref('AccessKey', space.name, name));
      const itsSecret = await kube.get(ref('Secret', space.name, 'backup'));
      const { records } = backendFor(server);
      await eventually(async () => (await records.list('tnt.h.first', `ledger/${space.name}/main/`)).length > 0);
      const has = (item, reason) => eventually(async () => assert.equal((await kube.get(item)).status.reason, reason));
      async function restore(...items) {
        await world.worker.stop();
        for (const object of [itsSecret, ...items]) await forceDelete(kube, object);
        await kube.apply(asRestored(itsSecret));
        await world.useWorker(FIRST);
        await has(key, 'Reconciled');
      }

      await restore(key);
      await kube.apply(space.tenant({ accessKeys: [{ ...accessKeys[0], secret: { name: 'other' } }] }));
      await has(namesake, 'NameConflict');
      await restore(key, namesake);
      await has(namesake, 'NameConflict');
      assert.deepEqual(await secretIn(space.name, 'backup'), valuesOf(itsSecret));
      await clientFrom(valuesOf(itsSecret)).write(`/${bucket}/object`, 'text');
    });

    test('a Tenant that is already gone, and then a new cluster id', async () => {
      const [space, name] = [await world.space(server), unique('logs')];
      const old = space.tenant({ buckets: [{ name, connectionSecret: { name: 's3' } }] });
      const renamed = { ...old, metadata: { ...old.metadata, name: 'main' } };
      await kube.ready(await kube.apply(old));
      await clientFrom(await secretIn(space.name, 's3')).write(`/${name}/object`, 'text');
      await kube.delete(old);
      await kube.gone(old);
      await kube.reaches(await kube.apply(renamed), 'Failed', 'OwnedByAnother');
      await handOver('tenant', 'prod', 'main', '-n', space.name);
      await kube.ready(renamed);
      const key = await secretIn(space.name, 's3');

      await world.useWorker({ ...FIRST, CLUSTER_ID: 'second', RESYNC: '2s' });
      await kube.reaches(renamed, 'Failed', 'OwnedByAnother');
      await handOver('cluster', 'first', 'second', '--store', `${space.name}/main`);
      assert.match((await kube.ready(ref('Bucket', space.name, `main.${name}`))).ownerMark, /\.second$/);
      assert.deepEqual(await secretIn(space.name, 's3'), key);
      assert.equal(await clientFrom(key).read(`/${name}/object`), 'text');
    });
  });
}

test('a Bucket is handed over on a store that gives no keys', async () => {
  const [space, from, to] = [await world.space(asPlainS3(await startMinio())), unique('from'), unique('to')];
  const spec = { name: 'data', storeRef: { name: 'prod', namespace: space.name } };
  const [old, next] = [from, to].map((where) => resource('Bucket', where, 'data', spec));
  await kube.apply(namespace(from), namespace(to), space.store({ sharing: { namespaces: [from, to] } }), old, next);
  const [{ bucketName }] = [await kube.ready(old), await kube.ready(next)];
  await handOver('bucket', `${from}/data`, `${to}/data`);
  assert.equal((await kube.ready(next)).bucketName, bucketName);
});

test('a store is not handed to one on another server, or to one that does not let its teams in', async () => {
  const [first, second] = await Promise.all([startMinio(), startMinio()]);
  const [space, team] = [await world.space(first), unique('team')];
  const sharing = { namespaces: [team] };
  const other = (spec) => ({ ...space.store(spec), metadata: { namespace: space.name, name: 'other' } });
  await kube.apply(namespace(team), space.store({ sharing }), secret(space.name, 'second', second.keys));
  const bucket = resource('Bucket', team, 'data', { name: 'data', storeRef: { name: 'prod', namespace: space.name } });
  await kube.ready(await kube.apply(bucket));
  for (const [spec, why] of [
    [{ ...second.external, credsSecret: { name: 'second' }, sharing }, /another server/],
    [{}, /is not shared with namespace/],
  ]) {
    await kube.apply(other(spec));
    assert.match((await command('handover', 'store', 'prod', 'other', '-n', space.name, '--yes')).stderr, why);
  }
  await kube.apply(other({ sharing }));
  await handOver('store', 'prod', 'other', '-n', space.name);
  await kube.delete(space.store());
  await kube.ready(bucket);
});
