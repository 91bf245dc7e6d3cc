import assert from 'node:assert/strict';
import { after, before, test } from 'node:test';
import { ref } from '../../support/programs/kube.ts';
import { namespace, newKeys, resource, secret } from '../../support/manifests.ts';
import { tenantry } from '../../support/processes.ts';
import { startMinio } from '../../support/programs/servers.ts';
import { QUICK, startWorld } from '../../support/world.ts';

let world, kube, minio, space;
before(async () => {
  [world, minio] = await Promise.all([startWorld({ env: QUICK }), startMinio()]);
  kube = world.kube;
  space = await world.space(minio, 'storage');
});
after(() => world.stop());

const status = (...args) => tenantry(['status', ...args], { env: { KUBECONFIG: world.cluster.kubeconfig } });
const teamBucket = (name, spec) =>
  resource('Bucket', 'team', name, { name, storeRef: { name: 'prod', namespace: 'storage' }, ...spec });
const tenantWith = (spec) =>
  space.tenant({ sharing: { namespaces: ['team'] }, buckets: [{ name: 'logs' }, { name: 'more' }], ...spec });
const count = (text, part) => text.split(part).length - 1;

test("a team's failed Bucket shows beside a Ready Tenant, and fails --check", async () => {
  assert.equal((await status('-A', '--check')).code, 1);
  await kube.ready(await kube.apply(namespace('team'), tenantWith()));
  await kube.reaches(await kube.apply(teamBucket('open', { anonymous: 'Public' })), 'Failed');
  for (const scope of [['-A'], ['-n', 'storage'], ['-n', 'team']]) {
    const { code, stdout } = await status(...scope, '--check');
    assert.deepEqual([code, count(stdout, 'team/open  Failed  NotShared')], [1, 1], stdout);
  }
  const { ready, resources } = JSON.parse((await status('-A', '-o', 'json')).stdout);
  assert.deepEqual(
    [ready, resources.length, resources.filter(({ fix }) => fix).map(({ name }) => name)],
    [false, 5, ['open']],
  );

  const waiting = status('-A', '--check', '--watch', '-o', 'json');
  await kube.apply(teamBucket('open'));
  const { code, stdout } = await waiting;
  assert.deepEqual([code, JSON.parse(stdout.trim().split('\n').at(-1)).ready], [0, true]);
});

test('a team that may list only its own kinds sees those, and is told of the rest', async () => {
  const apiVersion = 'rbac.authorization.k8s.io/v1';
  const roleRef = { apiGroup: 'rbac.authorization.k8s.io', kind: 'ClusterRole', name: 'tenantry-buckets-view' };
  const binding = { apiVersion, kind: 'RoleBinding', metadata: { name: 'dev', namespace: 'team' }, roleRef };
  await kube.apply(ref('ServiceAccount', 'team', 'dev'), {
    ...binding,
    subjects: [{ kind: 'ServiceAccount', name: 'dev' }],
  });
  const env = { KUBECONFIG: await world.cluster.kubeconfigOf('team', 'dev') };
  assert.match(
    (await tenantry(['status', '-n', 'team'], { env })).stdout,
    /team\/open {2}Ready\n\nNot seen.*Tenant, ObjectStore/,
  );
  assert.match((await tenantry(['status', '-n', 'storage'], { env })).stderr, /cannot list resource/);
});

test('one cause is shown once, with what it holds up', async () => {
  const notifications = [{ target: 'hook', events: ['s3:ObjectCreated:*'] }];
  const eventTargets = [{ name: 'hook', webhook: { endpoint: minio.endpoint }, credsSecret: { name: 'missing' } }];
  await kube.apply(tenantWith({ eventTargets, buckets: [{ name: 'logs', notifications }, { name: 'more' }] }));
  await kube.reaches(ref('EventTarget', 'storage', 'prod.hook'), 'Failed');
  await kube.reaches(ref('Bucket', 'storage', 'prod.logs'), 'Pending', 'WaitingForTarget');
  assert.match(
    (await status('-n', 'storage')).stdout,
    /hook {2}Failed {2}SecretNotFound\n.*\n.*fix: .*\n.*holds up buckets: logs\n/,
  );

  await kube.ready(await kube.apply(tenantWith()));
  await kube.apply(secret('storage', 'root', newKeys()));
  for (const object of [...(await kube.list('Bucket')), tenantWith()])
    await kube.reaches(object, 'Failed', 'InvalidCredentials');
  const { stdout } = await status('-A');
  assert.deepEqual([count(stdout, 'does not accept the root key'), count(stdout, 'fix: ')], [1, 1], stdout);
  assert.match(stdout, /holds up buckets: logs, more, team\/open\n/);
});
