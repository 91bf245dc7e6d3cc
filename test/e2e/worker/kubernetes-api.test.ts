import assert from 'node:assert/strict';
import { after, before, test } from 'node:test';
import { ref } from '../../support/programs/kube.ts';
import { namespace, newKeys, resource, secret, unique, valuesOf } from '../../support/manifests.ts';
import { CLI, Daemon, eventually, tenantry } from '../../support/processes.ts';
import { behindProxy, startProxy } from '../../support/programs/proxy.ts';
import { backendFor, startMinio } from '../../support/programs/servers.ts';
import { ONLY_EVENTS, QUICK, startWorld } from '../../support/world.ts';
import { clientFrom } from '../../support/s3.ts';
import { setTimeout as sleep } from 'node:timers/promises';

let world, kube, minio, api, throughProxy;
before(async () => {
  [world, minio] = await Promise.all([
    startWorld({ env: null, values: { watchNamespaces: ['one', 'two'] } }),
    startMinio(),
  ]);
  kube = world.kube;
  api = await startProxy(world.cluster.url, world.cluster.ca.issue('127.0.0.1'));
  throughProxy = {
    ...ONLY_EVENTS,
    WATCH_NAMESPACES: 'one,two',
    KUBECONFIG: await world.cluster.kubeconfigOf('tenantry-system', 'tenantry-worker', api.url),
  };
});
after(() => world.stop());

const refusal = (code) => (response) =>
  response.writeHead(code).end(JSON.stringify({ kind: 'Status', code, reason: 'Test', message: 'injected' }));

async function setUp(settings = throughProxy) {
  api.heal();
  await world.useWorker(settings);
  const space = await world.space(minio, 'one');
  await kube.ready(await kube.apply(space.store()));
  return space;
}

for (const [code, phase] of [
  [408, 'Pending'],
  [429, 'Pending'],
  [500, 'Pending'],
  [503, 'Pending'],
  [400, 'Failed'],
  [403, 'Failed'],
  [404, 'Failed'],
]) {
  test(`${code} on reading a Secret is ${phase}, and the Secret then wakes the item`, async () => {
    const [space, name] = [await setUp(), `user-${code}`];
    api.fail(new RegExp(`^GET .*/secrets/${name}`), refusal(code));
    const user = await kube.apply(space.item('User', name, {}));
    await kube.reaches(
      user,
      phase,
      { 404: 'SecretNotFound' }[code] ?? (phase === 'Failed' ? 'KubernetesRefused' : 'KubernetesUnavailable'),
    );
    api.heal();
    await kube.apply(secret('one', name, newKeys()));
    await kube.ready(user);
  });
}

test('Secrets are never listed or watched with their data, and other namespaces are not touched', async () => {
  await setUp();
  const asked = api.requests.filter(({ url }) => /\/(secrets|configmaps)\?/.test(url));
  assert.ok(asked.length >= 8);
  assert.deepEqual(
    asked.filter(({ headers }) => !headers.accept.includes('as=PartialObjectMetadata')),
    [],
  );
  assert.deepEqual(
    api.lines().filter((line) => !/\/namespaces(\?|\/(one|two)(\/|$))/.test(line)),
    [],
  );
});

test('a conflict on our own write is read again, not failed', async () => {
  const space = await setUp();
  const bucket = space.item('Bucket', unique('raced'), {});
  let races = 0;
  api.intercept = async ({ line }) =>
    void (
      /^PATCH .*raced.*status/.test(line) &&
      races++ < 2 &&
      (await kube.patch(bucket, { metadata: { labels: { race: `n${races}` } } }))
    );
  await kube.ready(await kube.apply(bucket));
  assert.ok(races > 2);
  assert.deepEqual(
    (await kube.list('Event', 'one')).filter(
      ({ type, involvedObject }) => type === 'Warning' && involvedObject.name === bucket.metadata.name,
    ),
    [],
  );
});

test('what happened during a disconnect is seen, even when the watch has expired', async () => {
  const space = await setUp();
  const expired = (response) =>
    response.end(`${JSON.stringify({ type: 'ERROR', object: { kind: 'Status', code: 410, reason: 'Expired' } })}\n`);
  for (const onReturn of [undefined, expired]) {
    const [old, added] = [space.item('Bucket', unique('old'), {}), space.item('Bucket', unique('new'), {})];
    await kube.ready(await kube.apply(old));
    api.fail(/./, (response) => response.destroy());
    api.disconnect();
    await kube.delete(old);
    await kube.apply(added);
    api.clear();
    api.intercept = ({ line }) =>
      line.includes('one/buckets?watch') && api.lines(/one\/buckets\?watch/).length === 1 && onReturn;
    await kube.ready(added);
    assert.equal(api.lines(/one\/buckets\?limit/).length, onReturn ? 1 : 0);
    await eventually(
      async () => (await world.counter(/^tenantry_items\{kind="Bucket"/)) === (await kube.list('Bucket', 'one')).length,
    );
  }
});

test('a watch that gets 429 waits as long as it is asked to, and does not list again', async () => {
  await setUp();
  const times = [];
  const busy = (response) => response.writeHead(429, { 'retry-after': '2' }).end();
  api.intercept = ({ line }) => line.includes('one/buckets?watch') && times.push(performance.now()) === 1 && busy;
  api.clear();
  api.disconnect();
  await eventually(() => times.length > 1);
  assert.deepEqual([times[1] - times[0] >= 1990, api.lines(/one\/buckets\?limit/)], [true, []]);
});

test('SIGTERM lets the running reconcile finish, and exits 0', async () => {
  await setUp();
  const proxy = await behindProxy(minio);
  const [space, name] = [await world.space(proxy, 'two'), unique('last')];
  proxy.intercept = ({ line }) => void (line === `PUT /${name}` && world.worker.child.kill('SIGTERM'));
  const bucket = await kube.apply(space.store(), space.item('Bucket', name, { naming: 'Exact', versioning: true }));
  assert.equal((await world.worker.exited)[0], 0);
  assert.equal((await kube.get(bucket)).status.phase, 'Ready');
  for (const line of world.worker.output.trim().split('\n')) assert.ok(JSON.parse(line).level, line);
});

test('one worker leads; a standby takes over from a killed one, and a cut-off one stops', async () => {
  const space = await setUp();
  await world.worker.stop();
  const elect = {
    ...QUICK,
    WATCH_NAMESPACES: 'one,two',
    LEADER_ELECT: 'true',
    LEASE_NAMESPACE: 'tenantry-system',
    LEASE_DURATION: '9s',
  };
  const leads = async (worker) => /^tenantry_leader 1/m.test(await worker.metrics());
  const first = await world.startWorker(elect);
  await eventually(() => leads(first));
  const second = await world.startWorker({ ...elect, KUBECONFIG: throughProxy.KUBECONFIG });
  await kube.ready(await kube.apply(space.item('Bucket', unique('first'), {})));
  assert.doesNotMatch(await second.metrics(), /^tenantry_(leader 1|reconciles_total\{)/m);

  await first.stop();
  const { bucketName } = await kube.ready(await kube.apply(space.item('Bucket', unique('second'), {})));
  assert.ok(await backendFor(minio).buckets.findByName(bucketName));
  const third = await world.startWorker(elect);
  api.fail(/leases/, refusal(503));
  assert.equal((await second.exited)[0], 1);
  await eventually(() => leads(third));
  assert.equal(await third.stop('SIGTERM'), 0);
  assert.equal((await kube.get(ref('Lease', 'tenantry-system', 'tenantry'))).spec.holderIdentity, undefined);
});

test('tenantry status shows the tree with each fix, and follows changes', async () => {
  await setUp();
  const space = await world.space(minio, 'one');
  const tenant = {
    ...space.tenant({ users: [{ name: 'late' }], buckets: [{ name: unique('fine') }] }),
    metadata: { name: 'shown', namespace: 'one' },
  };
  await kube.reaches(await kube.apply(tenant), 'Failed', 'SecretNotFound');
  const env = { KUBECONFIG: world.cluster.kubeconfig };
  const { stdout } = await tenantry(['status', 'shown', '-n', 'one', '--context', 'test'], { env });
  assert.match(
    stdout,
    /^Tenant one\/shown {2}Failed {2}SecretNotFound\n[^]*├─ users\n│ {2}└─ late {2}Failed[^]*fix: Create it: kubectl create secret generic late -n one[^]*└─ fine-\w+ {2}Ready\n$/,
  );
  await kube.apply(namespace('empty'));
  assert.deepEqual(await tenantry(['status', 'shown', '-n', 'empty'], { env }), {
    code: 1,
    stdout: '',
    stderr: 'no Tenant named shown in namespace empty: check -n and --context\n',
  });
  assert.match((await tenantry(['status', '--context', 'nope'], { env })).stderr, /no context "nope"/);

  const watcher = await new Daemon(process.execPath, [CLI, 'status', '-A', '--watch'], env, ({ output }) =>
    output.includes('late'),
  ).start();
  await kube.apply(secret('one', 'late', newKeys()));
  await eventually(() => watcher.output.includes('Tenant one/shown  Ready'));
  assert.equal(await watcher.stop('SIGINT'), 0);
});

test('an item that is created while the worker is still starting gets a status', async () => {
  const space = await setUp();
  await world.worker.stop();
  const bucket = space.item('Bucket', unique('early'));
  api.clear();
  // The volumes are listed last, when the items' caches are full already.
  api.failOnce(/^GET .*persistentvolumeclaims/, async (response) => {
    await eventually(() => api.lines(/one\/buckets\?.*watch=true/).length > 0);
    await kube.apply(bucket);
    await sleep(1000);
    refusal(503)(response);
  });
  await world.useWorker(throughProxy);
  await kube.ready(bucket);
});

async function keyOnSharedBucket() {
  const [space, name] = [await setUp(), unique('shared')];
  await kube.apply(space.store({ sharing: { namespaces: ['two'] } }));
  const storeRef = { name: 'prod', namespace: 'one' };
  const sharedWith = [{ namespace: 'one', access: 'Read' }];
  const { bucketName } = await kube.ready(
    await kube.apply(resource('Bucket', 'two', name, { name, storeRef, sharedWith })),
  );
  const key = space.item('AccessKey', name, { grants: [{ bucketRef: { name, namespace: 'two' }, access: 'Read' }] });
  await kube.ready(await kube.apply(key));
  const app = clientFrom(valuesOf(await kube.get(ref('Secret', 'one', name))));
  await world.worker.stop();
  return { key, lists: () => app.status('GET', `/${bucketName}?list-type=2`) };
}

test('lists of Buckets that come back empty take no grant away', async () => {
  const { key, lists } = await keyOnSharedBucket();
  const { resourceVersion } = (await kube.request('GET', '/api/v1/namespaces')).metadata;
  const empty = (response) => response.writeHead(200).end(JSON.stringify({ metadata: { resourceVersion }, items: [] }));
  api.fail(/^GET .*\/buckets\?(?!.*watch=true)/, empty);
  await world.useWorker(throughProxy);
  await kube.ready(await kube.patch(key, { spec: { rotation: { overlap: '2h' } } }));
  assert.equal(await lists(), 200);
  api.heal();
});

test('a grant stays while its Bucket is in a namespace that is not watched, and ends with the sharing', async () => {
  const { key, lists } = await keyOnSharedBucket();
  await world.useWorker({ ...throughProxy, WATCH_NAMESPACES: 'one' });
  assert.match((await kube.reaches(key, 'Pending', 'WaitingForBucket')).message, /does not watch namespace two/);
  assert.equal(await lists(), 200);
  await kube.patch(ref('ObjectStore', 'one', 'prod'), { spec: { sharing: { namespaces: [] } } });
  await eventually(async () => assert.equal(await lists(), 403));
});
