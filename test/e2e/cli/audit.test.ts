// What a cluster's worker and `audit --cluster` tell of a server, and the resync of a large store.
import assert from 'node:assert/strict';
import { after, before, test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { namespace, newKeys, resource, secret, unique } from '../../support/manifests.ts';
import { eventually, tenantry } from '../../support/processes.ts';
import { behindProxy, s3Error } from '../../support/programs/proxy.ts';
import { backendFor, startMinio } from '../../support/programs/servers.ts';
import { QUICK, startWorld } from '../../support/world.ts';

let world, kube;
before(async () => (kube = (world = await startWorld({ env: { ...QUICK, CLUSTER_ID: 'prod' } })).kube));
after(() => world.stop());

async function audit(...flags) {
  const { stdout, stderr } = await tenantry(['audit', '--cluster', '-o', 'json', ...flags], {
    env: { KUBECONFIG: world.cluster.kubeconfig },
  });
  assert.equal(stderr, '');
  return JSON.parse(stdout);
}

test("teams' resources count as declared, and what Orphan leaves is told of in metrics and the audit", async () => {
  const minio = await startMinio();
  const [space, team, ana, ben] = [await world.space(minio), unique('team'), newKeys('ana'), newKeys('ben')];
  const ofTeam = (kind, name, spec) =>
    resource(kind, team, name, { name, storeRef: { name: 'prod', namespace: space.name }, ...spec });
  const sharing = { namespaces: [team] };
  const users = [{ name: 'ana' }, { name: 'ben' }];
  const tenant = space.tenant({ sharing, users, buckets: [{ name: 'site', anonymous: 'Download' }] });
  await kube.ready(
    await kube.apply(namespace(team), secret(space.name, 'ana', ana), secret(space.name, 'ben', ben), tenant),
  );
  const key = ofTeam('AccessKey', 'key', { grants: [{ bucketRef: { name: 'data' }, access: 'Read' }] });
  await kube.ready(await kube.apply(ofTeam('Bucket', 'data', { connectionSecret: { name: 'data' } }), key));
  const labels = async () => (await audit()).findings.map(({ check, kind, name }) => `${check} ${kind} ${name}`);
  assert.deepEqual(await labels(), ['public-read Bucket site']);

  const series = (name, more) => new RegExp(`^tenantry_${name}\\{namespace="${space.name}",store="prod",${more}\\}`);
  await eventually(async () => assert.equal(await world.counter(series('public_buckets', 'declared="true"')), 1));
  await eventually(
    async () =>
      (await world.counter(
        new RegExp(`^tenantry_key_age_seconds\\{namespace="${team}",store="prod",kind="AccessKey",name="key"`),
      )) > 0,
  );
  assert.match(
    (await world.cluster.kubectl(['get', 'accesskeys', '-n', team])).stdout,
    /KEY AGE.*\n.*tnt\.a\.\S+ +\d+[sm]/,
  );

  const deletionPolicy = 'Orphan';
  const orphans = {
    users: [{ name: 'ana', deletionPolicy }, { name: 'ben' }],
    buckets: [{ name: 'site', anonymous: 'Download', deletionPolicy }],
  };
  await kube.ready(await kube.apply(space.tenant({ sharing, ...orphans })));
  // Ben's entry is only renamed.
  await kube.apply(space.tenant({ sharing, users: [{ name: 'benjamin', credsSecret: { name: 'ben' } }] }));
  await eventually(async () =>
    assert.deepEqual(await labels(), [
      'public-read Bucket site',
      'retained Bucket site',
      `undeclared User ${ana.accesskey}`,
    ]),
  );
  for (const [name, more] of [
    ['public_buckets', 'declared="false"'],
    ['undeclared_items', 'kind="Bucket"'],
    ['undeclared_items', 'kind="User"'],
  ])
    await eventually(async () => assert.equal(await world.counter(series(name, more)), 1));
  assert.equal(await world.counter(series('undeclared_items', 'kind="AccessKey"')), 0);
  assert.equal((await backendFor(minio).identities.readUser(ben.accesskey)).enabled, true);

  const { bucketName } = (await kube.get(ofTeam('Bucket', 'data'))).status;
  const { access } = await audit('--bucket', bucketName);
  assert.deepEqual(
    access.map(({ declaredBy }) => declaredBy),
    [undefined, `AccessKey ${team}/key`, `Bucket ${team}/data`],
  );
});

test('a resync reads a large store at once, and writes only after a fresh read', async () => {
  await world.useWorker({ ...QUICK, RESYNC: '3s', CLUSTER_ID: 'prod' });
  const minio = await startMinio();
  const proxy = await behindProxy(minio);
  const space = await world.space(proxy);
  const tenantWith = (size) =>
    space.tenant({
      buckets: Array.from({ length: 30 }, (_, index) => ({
        name: `data-${index}`,
        anonymous: 'Private',
        quota: { size: index === 0 ? size : '1Gi' },
      })),
    });
  await kube.ready(await kube.apply(tenantWith('1Gi')));
  const resyncs = async (count) => {
    proxy.clear();
    await eventually(() => proxy.lines(/export-bucket/).length >= count);
  };
  await resyncs(2);
  await resyncs(2);
  assert.deepEqual(proxy.lines(/data-/), []);

  // Back within one resync, while the export still shows what it is put back to.
  for (const size of ['2Gi', '1Gi']) await kube.ready(await kube.apply(tenantWith(size)));
  await eventually(async () => assert.match(await minio.mc('quota', 'info', 's/data-0'), /1\.0 GiB/), 2000);

  await resyncs(2);
  await minio.mc('anonymous', 'set', 'download', 's/data-7');
  await kube.event(space.name, 'DriftRepaired', /policy|anonymous/);
  const lines = proxy.lines(/data-7.*policy/);
  assert.deepEqual(
    lines.slice(0, 2).map((line) => line.split(' ')[0]),
    ['GET', 'DELETE'],
  );

  await minio.mc('rb', 's/data-9');
  await kube.event(space.name, 'BucketVanished');
  proxy.fail(/export-bucket/, s3Error(403, 'AccessDenied'));
  await sleep(3000);
  await minio.mc('quota', 'clear', 's/data-3');
  await eventually(async () => assert.match(await minio.mc('quota', 'info', 's/data-3'), /1\.0 GiB/));
});
