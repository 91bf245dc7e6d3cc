import assert from 'node:assert/strict';
import { after, before, test } from 'node:test';
import { renderChart } from '../../support/chart.ts';
import { ref } from '../../support/programs/kube.ts';
import { namespace, resource, secret } from '../../support/manifests.ts';
import { eventually, tenantry } from '../../support/processes.ts';
import { startMinio } from '../../support/programs/servers.ts';
import { QUICK, startWorld } from '../../support/world.ts';

let world, kube, minio, space, asTeam;
before(async () => {
  [world, minio] = await Promise.all([startWorld(), startMinio()]);
  kube = world.kube;
  space = await world.space(minio, 'storage');
  await kube.apply(namespace('team'), namespace('other'), ref('ServiceAccount', 'team', 'dev'));
  const role = ['--clusterrole=tenantry-buckets-edit', '--serviceaccount=team:dev'];
  await world.cluster.kubectl(['create', 'rolebinding', 'dev', '-n', 'team', ...role]);
  const env = { KUBECONFIG: await world.cluster.kubeconfigOf('team', 'dev') };
  asTeam = (...args) => tenantry([...args, '-n', 'team'], { env });
});
after(() => world.stop());

const storeRef = { name: 'prod', namespace: 'storage' };
const limits = { buckets: 2, totalQuota: '10Gi', allowCompliance: false };
const sharing = { namespaces: ['team'], limits, defaults: { quota: { size: '1Gi' } } };
const bucket = (name, spec, where = 'team') => resource('Bucket', where, name, { name, storeRef, ...spec });
const offerIn = (where) => ref('StoreOffer', where, 'storage.prod');
const offered = (check, where = 'team') => eventually(async () => check((await kube.get(offerIn(where))).status));

test('a team with no right to the store learns its features, tiers and limits, and nothing of where it is', async () => {
  assert.match((await asTeam('stores')).stdout, /^No store is shared with namespace team/);
  const remote = await startMinio();
  await remote.mc('mb', 's/cold');
  await kube.apply(secret('storage', 'cold', remote.keys));
  const s3 = { endpoint: remote.endpoint, bucket: 'cold', prefix: 'prod/' };
  const tier = (name, credentials) => ({
    name,
    type: 's3',
    s3: { ...s3, prefix: `${name}/` },
    credsSecret: { name: credentials },
  });
  await kube.apply(
    space.tenant({
      sharing,
      tiers: [{ ...tier('COLD', 'cold'), proof: { disabled: true } }, tier('BROKEN', 'missing')],
    }),
  );
  await offered(({ tiers, phase }) => assert.deepEqual([tiers, phase], [['COLD'], 'Ready']));

  const { stdout } = await asTeam('stores', '-o', 'json');
  const [{ features, ...rest }, ...others] = JSON.parse(stdout).stores;
  const used = { buckets: 0, accessKeys: 0, totalQuota: '0' };
  const { defaults } = sharing;
  assert.deepEqual(
    [rest, others],
    [{ storeRef, backend: 'minio', phase: 'Ready', tiers: ['COLD'], eventTargets: [], limits, defaults, used }, []],
  );
  const asked = [
    'keys',
    'versioning',
    'CORS rules',
    'replication',
    'anonymous access',
    'bucket policies',
    'short-lived keys',
  ];
  assert.deepEqual(
    asked.filter((one) => features.includes(one)),
    ['keys', 'versioning'],
  );
  assert.deepEqual(await kube.list('StoreOffer', 'other'), []);
});

test('what it has used is what its limits count, and not what others have', async () => {
  await kube.apply(space.tenant({ sharing: { ...sharing, namespaces: ['team', 'other'], allowAnonymous: true } }));
  await offered(({ features }) => features.includes('anonymous access'), 'other');
  for (const one of [
    bucket('one'),
    bucket('two', { quota: { size: '4Gi' }, deletionPolicy: 'Delete' }),
    bucket('theirs', {}, 'other'),
  ])
    await kube.ready(await kube.apply(one));
  await kube.reaches(await kube.apply(bucket('three')), 'Failed', 'OverLimit');
  await offered(({ used }) => assert.deepEqual(used, { buckets: 2, accessKeys: 0, totalQuota: '5Gi' }));
  for (const command of [['stores'], ['status', '--usage']]) {
    const { code, stdout } = await asTeam(...command);
    assert.equal(code, 0);
    assert.match(stdout, /buckets +2 of 2\n +access keys +0, with no limit\n +total quota +5Gi of 10Gi/);
  }
  for (const name of ['three', 'two']) await kube.delete(bucket(name));
  await offered(({ used }) => used.totalQuota === '1Gi');
});

test("a fix that is the platform team's says so, to a team alone", async () => {
  const lifecycle = { rules: [{ transitions: [{ days: 1, storageClass: 'NOWHERE' }] }] };
  const [ours, theirs] = [bucket('own', { lifecycle }, 'storage'), bucket('one', { lifecycle })];
  await kube.apply(ours, theirs);
  assert.match((await kube.reaches(theirs, 'Pending', 'WaitingForTier')).message, /only the platform team can declare/);
  assert.doesNotMatch((await kube.reaches(ours, 'Pending', 'WaitingForTier')).message, /platform team/);
  assert.match(
    (await asTeam('status')).stdout,
    /fix: Use a tier that tenantry stores lists: only the platform team can declare or mend one/,
  );
  const exact = await kube.apply(bucket('exact', { naming: 'Exact' }));
  assert.doesNotMatch((await kube.reaches(exact, 'Failed', 'NotShared')).message, /platform team/);
  for (const one of [ours, exact]) await kube.delete(one);
  await kube.ready(await kube.apply(bucket('one')));
});

test('an offer that is changed or deleted comes back, and is not written at rest', async () => {
  await kube.patch(offerIn('team'), { status: { limits: { buckets: 99 } } });
  await offered((status) => status.limits.buckets === 2);
  await kube.delete(offerIn('team'));
  await offered((status) => status.used.buckets === 1);
  await world.useWorker(QUICK);
  await world.assertQuiet('team');
  await world.useWorker();
});

test('offers follow labels, and go with the sharing, even while the worker is away', async () => {
  await kube.apply(space.tenant({ sharing: { namespaceSelector: { matchLabels: { storage: 'yes' } } } }));
  await kube.gone(offerIn('team'));
  await kube.apply(namespace('late', { storage: 'yes' }), namespace('team', { storage: 'yes' }));
  for (const where of ['late', 'team']) await offered(({ phase }) => phase === 'Ready', where);
  await kube.apply(namespace('team'));
  await kube.gone(offerIn('team'));

  await world.worker.stop();
  const { status } = await kube.get(offerIn('late'));
  const restored = {
    ...ref('StoreOffer', 'late', 'storage.gone'),
    status: { ...status, storeRef: { ...storeRef, name: 'gone' } },
  };
  await kube.apply(restored, namespace('late'));
  await world.useWorker();
  await kube.gone(restored);
  await kube.gone(offerIn('late'));
});

test('the worker goes on without their CRD or the right to them, and offers come with those', async () => {
  const chart = renderChart({});
  const role = chart.find(({ kind, metadata }) => kind === 'ClusterRole' && metadata.name === 'tenantry-worker');
  await world.worker.stop();
  await world.cluster.kubectl(['delete', 'crd', 'storeoffers.tenantry.dev']);
  await kube.apply({ ...role, rules: role.rules.filter(({ resources }) => !resources.includes('storeoffers')) });
  await world.useWorker({ RESYNC: '1h', RETRY: '300ms' });
  await kube.apply(space.tenant({ sharing }));
  await kube.ready(await kube.apply(bucket('still')));

  await kube.apply(role);
  await kube.installCrds(chart.filter(({ metadata }) => metadata.name === 'storeoffers.tenantry.dev'));
  await offered(({ used }) => used.buckets === 2);
});
