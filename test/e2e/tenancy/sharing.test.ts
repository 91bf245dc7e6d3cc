import assert from 'node:assert/strict';
import { after, before, describe, test } from 'node:test';
import { ref } from '../../support/programs/kube.ts';
import { allow, namespace, newKeys, resource, secret, unique, valuesOf } from '../../support/manifests.ts';
import { eventually, tenantry } from '../../support/processes.ts';
import { behindProxy } from '../../support/programs/proxy.ts';
import { clientFrom, s3Client } from '../../support/s3.ts';
import { startGarage, startMinio, startRustfs } from '../../support/programs/servers.ts';
import { without } from '../../support/tools.ts';
import { QUICK, startWorld } from '../../support/world.ts';

let world, kube, minio;
before(async () => {
  [world, minio] = await Promise.all([startWorld({ env: QUICK }), startMinio({ scansOften: true })]);
  kube = world.kube;
});
after(() => world.stop());

async function share(server, sharing) {
  const [space, team] = [await world.space(server), unique('team')];
  const store = space.store({ sharing: { namespaces: [team], ...sharing } });
  await kube.ready(await kube.apply(namespace(team), store));
  const storeRef = { name: 'prod', namespace: space.name };
  const item = (kind, name, spec) => resource(kind, team, name, { name, storeRef, ...spec });
  const reasonsOf = (items) =>
    Promise.all(
      items.map((one) =>
        eventually(async () => {
          const { status, metadata } = await kube.get(one);
          return status.phase !== 'Pending' && status.observedGeneration === metadata.generation && status.reason;
        }),
      ),
    );
  const outcomeOf = async (one) => (await reasonsOf([await kube.apply(one)]))[0];
  return { space, team, store, item, reasonsOf, outcomeOf };
}

const countOf = (reasons) => reasons.filter((reason) => reason === 'Reconciled').length;

test('limits hold for what comes at once and across a restart, and a lower one takes nothing away', async () => {
  const { store, item, reasonsOf, outcomeOf } = await share(minio, { limits: { buckets: 3, accessKeys: 2 } });
  const many = (kind, from, spec) => Array.from({ length: 6 }, (_, index) => item(kind, `item-${from + index}`, spec));
  const [buckets, keys] = [many('Bucket', 0), many('AccessKey', 0, { grants: [] })];
  await Promise.all([...buckets, ...keys].map((one) => kube.apply(one)));
  const reasons = await reasonsOf(buckets);
  assert.deepEqual([countOf(reasons), countOf(await reasonsOf(keys))], [3, 2]);

  await world.worker.stop();
  const later = many('Bucket', 6);
  await kube.apply(...later);
  await kube.patch(store, { spec: { sharing: { limits: { buckets: 1 } } } });
  await world.useWorker();
  assert.deepEqual([await reasonsOf(later), await reasonsOf(buckets)], [Array(6).fill('OverLimit'), reasons]);
  const admitted = buckets[reasons.indexOf('Reconciled')];
  const edited = { ...admitted.spec, versioning: true, deletionPolicy: 'Delete' };
  assert.equal(await outcomeOf({ ...admitted, spec: edited }), 'Reconciled');

  await kube.patch(store, { spec: { sharing: { limits: { buckets: 3 } } } });
  await kube.delete(admitted);
  const others = [...buckets.filter((one) => one !== admitted), ...later];
  await eventually(async () => assert.equal(countOf(await reasonsOf(others)), 3));
});

test('quotas add up, defaults fill in, and retention is bounded', async () => {
  const limits = { totalQuota: '3Gi', maxRetentionDays: 30, allowCompliance: false };
  const { store, item, outcomeOf } = await share(minio, {
    limits,
    defaults: { quota: { size: '1Gi' }, encryption: { type: 'SSE-S3' } },
  });
  const [first, second] = [(spec) => item('Bucket', 'first', spec), (spec) => item('Bucket', 'second', spec)];
  const quotaOf = async (bucket) =>
    JSON.parse(await minio.mc('quota', 'info', '--json', `s/${(await kube.get(bucket)).status.bucketName}`)).quota;
  assert.deepEqual(
    [await outcomeOf(first()), await outcomeOf(second({ quota: { size: '2Gi' } }))],
    ['Reconciled', 'Reconciled'],
  );
  assert.match(await minio.s3.read(`/${(await kube.get(first())).status.bucketName}?encryption`), /AES256/);
  const { message } = await kube.reaches(await kube.apply(first({ quota: { size: '900Ti' } })), 'Failed', 'OverLimit');
  assert.match(message, /^spec.quota: .*totalQuota to 3Gi, and namespace \S+ has 2Gi besides/);
  assert.equal(await quotaOf(first()), 2 ** 30);

  await kube.patch(store, { spec: { sharing: { defaults: null, limits: { totalQuota: '1Ti' } } } });
  assert.equal(await outcomeOf(item('Bucket', 'unbounded')), 'OverLimit');
  const locked = (objectLockConfiguration) =>
    item('Bucket', 'locked', { quota: { size: '1Gi' }, objectLock: true, objectLockConfiguration });
  for (const retention of [
    { mode: 'Governance', years: 100 },
    { mode: 'Compliance', days: 1 },
  ])
    assert.equal(await outcomeOf(locked(retention)), 'OverLimit');
  assert.equal(await outcomeOf(locked({ mode: 'Governance', days: 30 })), 'Reconciled');
});

test('a setting that allow opens is undone when it closes again', async () => {
  const { store, item, outcomeOf } = await share(minio, { allow: ['policy'] });
  const { bucketName } = await kube.ready(await kube.apply(item('Bucket', 'data')));
  const withPolicy = (Effect) =>
    item('Bucket', 'data', {
      policy: {
        inline: { Statement: { ...allow(['s3:GetObject'], `${bucketName}/*`).Statement[0], Effect, Principal: '*' } },
      },
    });
  assert.deepEqual(
    [await outcomeOf(withPolicy('Allow')), await outcomeOf(withPolicy('Deny'))],
    ['NotShared', 'Reconciled'],
  );
  assert.equal(await minio.s3.status('GET', `/${bucketName}?policy`), 200);
  await kube.patch(store, { spec: { sharing: { allow: null } } });
  await kube.reaches(withPolicy('Deny'), 'Failed', 'NotShared');
  assert.equal(await minio.s3.status('GET', `/${bucketName}?policy`), 404);
});

for (const [title, start, skip] of [
  ['MinIO', () => minio],
  ['Garage', startGarage],
  ['RustFS', () => startRustfs({ scansOften: true }), without('RUSTFS_BIN')],
]) {
  describe(title, { skip }, () => {
    let server;
    before(async () => (server = await start()));

    test('usage is in the metrics and in status --usage, and reading it writes no status', async () => {
      const { space, team, item } = await share(server);
      const bucket = item('Bucket', 'data', { connectionSecret: { name: 's3' } });
      const { bucketName } = await kube.ready(await kube.apply(bucket));
      const app = clientFrom(valuesOf(await kube.get(ref('Secret', team, 's3'))));
      for (const name of ['a', 'b']) await app.write(`/${bucketName}/${name}`, 'x'.repeat(1024));
      const status = await kube.ready(await kube.patch(bucket, { spec: { quota: { size: '1Mi' } } }));
      const metric = (name) => world.counter(new RegExp(`^tenantry_${name}\\{namespace="${team}",store="prod"`));
      const names = ['bucket_bytes', 'bucket_objects', 'namespace_bytes', 'bucket_quota_bytes'];
      await eventually(
        async () => assert.deepEqual(await Promise.all(names.map(metric)), [2048, 2, 2048, 2 ** 20]),
        150_000,
        500,
      );
      const { stdout, stderr } = await tenantry(['status', '--usage', '-n', space.name], {
        env: { KUBECONFIG: world.cluster.kubeconfig },
      });
      assert.match(
        stdout,
        new RegExp(`namespace ${team} +2 KiB +2\\n +${bucketName} +2 KiB +2 +1 MiB \\(0%\\)`),
        stderr,
      );
      assert.deepEqual((await kube.get(bucket)).status, status);
    });

    if (title === 'Garage') return;
    test('a group gives its members rights, what is disabled by hand stays so, and an undeclared group is reported', async () => {
      const [proxy, ana, name] = [await behindProxy(server), newKeys(), unique('analysts')];
      const space = await world.space(proxy);
      await server.s3.write(`/${name}`);
      await server.s3.write(`/${name}/object`, 'text');
      const reads = (isAllowed) =>
        eventually(async () =>
          assert.equal((await s3Client(server.endpoint, ana).status('GET', `/${name}/object`)) === 200, isAllowed),
        );
      const group = { name, policies: [name], members: ['ana'], deletionPolicy: 'Delete' };
      const tenantWith = (user, groups = [group]) =>
        space.tenant({
          policies: [{ name, document: { inline: allow(['s3:GetObject']) } }],
          users: [{ name: 'ana', ...user }],
          groups,
        });
      const user = ref('User', space.name, 'prod.ana');
      await kube.ready(await kube.apply(secret(space.name, 'ana', ana), tenantWith()));
      await reads(true);

      await server.mc('admin', 'user', 'disable', 's', ana.accesskey);
      await kube.reaches(user, 'Ready', 'Disabled');
      await world.assertQuiet(space.name, proxy, /user-info/);
      await reads(false);
      for (const [spec, isAllowed] of [
        [tenantWith({ disabled: false }), true],
        [tenantWith({}, [{ ...group, disabled: true }]), false],
        [tenantWith(), true],
        [tenantWith({}, []), false],
      ]) {
        await kube.ready(await kube.apply(spec));
        await reads(isAllowed);
      }
      assert.doesNotMatch(await server.mc('admin', 'group', 'ls', 's'), new RegExp(name));

      await server.mc('admin', 'group', 'add', 's', 'by-hand', ana.accesskey);
      await server.mc('admin', 'policy', 'attach', 's', 'readwrite', '--group', 'by-hand');
      assert.match((await kube.reaches(user, 'Ready', 'UndeclaredGroup')).message, /by-hand \(readwrite\)/);
      await kube.event(space.name, 'UndeclaredGroup');
    });
  });
}
