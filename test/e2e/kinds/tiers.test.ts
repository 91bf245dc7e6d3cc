import assert from 'node:assert/strict';
import { after, before, test } from 'node:test';
import { toYaml } from '../../../text/yaml.ts';
import { canonicalRules, lifecycleXml } from '../../../s3-documents/lifecycle.ts';
import { ref } from '../../support/programs/kube.ts';
import { configMap, newKeys, newSecret, secret, unique } from '../../support/manifests.ts';
import { eventually, tempFile, tenantry } from '../../support/processes.ts';
import { behindProxy, s3Error, startProxy } from '../../support/programs/proxy.ts';
import { backendFor, byName, startMinio, startRustfs } from '../../support/programs/servers.ts';
import { without } from '../../support/tools.ts';
import { conditionOf, ONLY_EVENTS, QUICK, startWorld } from '../../support/world.ts';

let world, kube, hot, cold, proxy;
before(async () => {
  [world, hot, cold] = await Promise.all([startWorld(), startMinio(), startMinio()]);
  kube = world.kube;
  await cold.s3.write('/cold');
});
after(() => world.stop());

async function remoteUser() {
  const keys = newKeys();
  const { identities } = backendFor(cold);
  await identities.writeUser({ accessKey: keys.accesskey, secretKey: keys.secretkey });
  await identities.attachPolicies(keys.accesskey, ['readwrite']);
  return { keys, remove: () => identities.removeUser(keys.accesskey) };
}

async function setUp(settings = ONLY_EVENTS) {
  await world.useWorker(settings);
  proxy = await behindProxy(hot);
  const [space, user, name, bucket] = [
    await world.space(proxy),
    await remoteUser(),
    unique('cold').toUpperCase(),
    unique('logs'),
  ];
  const key = secret(space.name, 'cold', user.keys);
  await kube.apply(key);
  const tier = {
    name,
    type: 's3',
    s3: { endpoint: cold.endpoint, bucket: 'cold', prefix: `${name}/`, region: 'us-east-1' },
    credsSecret: { name: 'cold' },
  };
  const archive = {
    name: bucket,
    encryption: { type: 'SSE-S3' },
    lifecycle: { rules: [{ id: 'archive', transitions: [{ days: 0, storageClass: name }] }] },
  };
  const moveAnObject = async () => {
    await hot.s3.write(`/${bucket}/object`, 'the only copy');
    await eventually(async () => (await hot.s3.storageClass(`/${bucket}/object`)) === name);
    return async () => assert.equal(await hot.s3.read(`/${bucket}/object`), 'the only copy');
  };
  proxy.clear();
  return {
    space,
    user,
    key,
    tier,
    archive,
    moveAnObject,
    child: ref('Tier', space.name, `prod.${name.toLowerCase()}`),
  };
}

const registered = async (name) => (await backendFor(hot).tiers.list(true)).find((tier) => tier.name === name);
const tierIn = (status) => status.provisioning.tiers[0];

test('a Tenant moves objects to its tier, rotates the key, and survives a wrong one', async () => {
  const { space, user, key, tier, archive, moveAnObject, child } = await setUp();
  const tenant = space.tenant({ tiers: [tier], buckets: [archive] });
  await kube.apply(tenant);
  const { conditions } = tierIn(await kube.ready(tenant));
  assert.deepEqual(
    conditions.map(({ type, status }) => `${type}=${status}`),
    ['Ready=True', 'Registered=True', 'CredentialsInSync=True', 'Transitioning=True'],
  );
  assert.deepEqual(
    proxy
      .writes()
      .filter((line) => /tier|lifecycle/.test(line) && !line.includes('tnt.proof'))
      .map((line) => /tier|lifecycle/.exec(line)[0]),
    ['tier', 'lifecycle'],
  );
  const assertReadable = await moveAnObject();

  const next = await remoteUser();
  const rotated = await kube.apply(
    secret(space.name, 'cold', { accesskey: `${next.keys.accesskey}\n`, secretkey: `${next.keys.secretkey}\r\n` }),
  );
  await eventually(
    async () => (await kube.get(child)).status.observedSecretResourceVersion === rotated.metadata.resourceVersion,
  );
  await user.remove();
  await assertReadable();

  await kube.apply(secret(space.name, 'cold', { ...next.keys, secretkey: newSecret() }));
  const failed = tierIn(await kube.reaches(tenant, 'Failed', 'RemoteRejected'));
  assert.equal(conditionOf(failed, 'CredentialsInSync').status, 'False');
  assert.equal(conditionOf(failed, 'Registered').status, 'True');
  assert.match(failed.lastError, /refuses the key/);
  await assertReadable();

  await kube.delete(key);
  await kube.reaches(tenant, 'Failed', 'SecretNotFound');
  const recreated = await kube.apply(secret(space.name, 'cold', next.keys));
  await kube.ready(tenant);
  assert.equal((await kube.get(child)).status.observedSecretUid, recreated.metadata.uid);
  assert.deepEqual(proxy.lines(/^DELETE (?!\/tnt\.proof)/), []);
});

test('a tier deleted on the server comes back over its own objects, and then all is quiet', async () => {
  const { space, tier, archive, moveAnObject } = await setUp(QUICK);
  const tenant = space.tenant({ tiers: [tier], buckets: [archive] });
  await kube.apply(tenant);
  await kube.ready(tenant);
  const assertReadable = await moveAnObject();
  // It is drift even if the new proof cannot end in the same reconcile.
  proxy.fail(/^PUT \/tnt\.proof/, s3Error(503, 'ServiceUnavailable'));
  await hot.s3.must('DELETE', `/minio/admin/v3/tier/${tier.name}?force=true`);
  await kube.event(space.name, 'DriftRepaired', /created tier/);
  proxy.heal();
  await assertReadable();
  await kube.ready(tenant);
  await world.assertQuiet(space.name, proxy, new RegExp(`GET .*tier/${tier.name}`));
  assert.ok((await world.counter(/^tenantry_drift_repairs_total\{kind="Tier"/)) >= 1);
  assert.equal(await world.counter(new RegExp(`^tenantry_tier_healthy.*${tier.name}`)), 1);
});

test('a remote that passes the probe and takes no object fails the tier, until it is mended and asked again', async () => {
  const { space, tier, child } = await setUp();
  const remote = await startProxy(cold.endpoint);
  remote.fail(/^PUT (?!.*probe)/, s3Error(400, 'InvalidArgument'));
  const s3 = { ...tier.s3, endpoint: remote.url };
  const tenant = await kube.apply(space.tenant({ tiers: [{ ...tier, s3, proof: { timeoutSeconds: 4 } }] }));
  const failed = tierIn(await kube.reaches(tenant, 'Failed', 'NotTransitioning'));
  assert.equal(conditionOf(failed, 'Transitioning').status, 'False');

  remote.heal();
  await kube.patch(child, { metadata: { annotations: { 'tenantry.dev/prove': '1' } } });
  await kube.ready(tenant);
  assert.deepEqual(await hot.s3.keysIn('tnt.proof'), []);
  await eventually(async () => !(await cold.s3.keysIn('cold')).some((key) => key.startsWith(s3.prefix)));
});

test('a remote with data is refused until adopt: true, and the rule waits meanwhile', async () => {
  const { space, tier, archive } = await setUp();
  await cold.s3.write(`/cold/${tier.name}/old`, 'data');
  const tenant = space.tenant({ tiers: [tier], buckets: [archive] });
  await kube.apply(tenant);
  await eventually(async () =>
    assert.match(
      (await kube.reaches(tenant, 'Pending', 'WaitingForTier')).message,
      /^Pending: bucket .*waiting for tier.*Failed: tier .*adopt: true/,
    ),
  );
  assert.match(await hot.s3.read(`/${archive.name}?encryption`), /AES256/);
  await kube.apply(space.tenant({ tiers: [{ ...tier, adopt: true }], buckets: [archive] }));
  await kube.ready(tenant);
});

test('a crash after the intent was recorded does not turn into force', async () => {
  const { space, tier } = await setUp();
  await cold.s3.write(`/cold/${tier.name}/old`, 'data');
  const item = space.item('Tier', 'cold', tier);
  proxy.fail(/^PUT .*tier/, (response) => world.worker.stop().then(() => response.destroy()));
  await kube.apply(space.store(), item);
  await world.worker.exited;
  assert.equal((await kube.get(item)).status.owned, true);
  proxy.heal();
  await world.useWorker();
  await kube.reaches(item, 'Failed', 'RemoteNotEmpty');
});

test('a changed target, in the spec or on the server, is reported and left alone', async () => {
  const { space, tier } = await setUp(QUICK);
  const item = space.item('Tier', 'cold', tier);
  await kube.apply(space.store(), item);
  await kube.ready(item);
  proxy.clear();
  await kube.patch(item, { spec: { s3: { prefix: 'elsewhere/' } } });
  assert.match((await kube.reaches(item, 'Failed', 'TargetChanged')).message, /prefix ".*", not "elsewhere\/"/);
  await kube.apply(item);
  await kube.ready(item);

  await world.worker.stop();
  const [{ tiers }, before] = [backendFor(hot), await registered(tier.name)];
  await tiers.remove(tier.name);
  await tiers.add(
    { ...before, prefix: 'by-hand/' },
    { accessKey: cold.keys.accesskey, secretKey: cold.keys.secretkey },
    false,
  );
  await world.useWorker(QUICK);
  assert.equal(conditionOf(await kube.reaches(item, 'Failed', 'TargetChanged'), 'Registered').status, 'False');
  assert.deepEqual(proxy.writes(), []);
});

test('overlapping prefixes, a taken name and a type that MinIO lacks are each refused', async () => {
  const { space, tier } = await setUp();
  const first = space.item('Tier', 'first', tier);
  await kube.apply(space.store(), first);
  await kube.ready(first);
  const cases = {
    PrefixOverlap: { ...tier, name: 'INNER', s3: { ...tier.s3, prefix: `${tier.s3.prefix}inner` } },
    NameConflict: { ...tier, s3: { ...tier.s3, prefix: 'other' } },
    Unsupported: { ...tier, name: 'R2', type: 'r2', s3: undefined, r2: { endpoint: cold.endpoint, bucket: 'cold' } },
  };
  for (const [reason, spec] of Object.entries(cases))
    await kube.reaches(await kube.apply(space.item('Tier', reason.toLowerCase(), spec)), 'Failed', reason);
  assert.equal(proxy.lines(/^PUT .*admin/).length, 1);
});

test('Retain sends no delete; Delete waits for the rule to go, and never removes a used tier', async () => {
  const { space, tier, archive, moveAnObject } = await setUp();
  const retained = space.item('Tier', 'retained', { ...tier, name: 'KEPT', s3: { ...tier.s3, prefix: 'kept' } });
  const [item, bucket] = [
    space.item('Tier', 'cold', { ...tier, deletionPolicy: 'Delete' }),
    space.item('Bucket', 'logs', { ...archive, naming: 'Exact' }),
  ];
  await kube.apply(space.store(), retained, item, bucket);
  await Promise.all([kube.ready(retained), kube.ready(bucket)]);
  assert.equal((await kube.get(retained)).metadata.finalizers, undefined);
  await kube.delete(retained);
  await kube.delete(item);
  assert.match((await kube.reaches(item, 'Failed', 'InUse')).message, new RegExp(`rule of bucket ${archive.name}`));
  assert.deepEqual(proxy.lines(/^DELETE (?!\/tnt\.proof)/), []);
  await kube.patch(bucket, { spec: { lifecycle: null } });
  await kube.gone(item);
  assert.deepEqual([await registered(tier.name), (await registered('KEPT')).name], [undefined, 'KEPT']);

  await kube.apply(item, bucket);
  await kube.ready(bucket);
  const assertReadable = await moveAnObject();
  await kube.ready(await kube.patch(bucket, { spec: { lifecycle: null } }));
  await kube.delete(item);
  await kube.reaches(item, 'Failed', 'InUse');
  await kube.patch(item, { spec: { deletionPolicy: 'Retain' } });
  await kube.gone(item);
  await assertReadable();
  assert.deepEqual(proxy.lines(/^DELETE.*force/), []);
});

test('an add that reports an error but happened is Ready', async () => {
  const { space, tier } = await setUp();
  proxy.fail(/^PUT .*tier/, (response, forward) =>
    forward().then(() => s3Error(500, 'TierAddFailed', 'it may have worked')(response)),
  );
  await kube.ready(await kube.apply(space.store(), space.item('Tier', 'cold', tier)));
});

test('lifecycle comes from a ConfigMap as XML or JSON; an unreadable edit changes nothing', async () => {
  const { space, archive } = await setUp();
  const bucket = space.item('Bucket', 'logs', {
    name: archive.name,
    naming: 'Exact',
    lifecycle: { configMapKeyRef: { name: 'rules', key: 'doc' } },
  });
  const rules = (doc) => configMap(space.name, 'rules', { doc });
  const expiresAfter = (days) =>
    eventually(async () => assert.match(await hot.s3.read(`/${archive.name}?lifecycle`), new RegExp(`<Days>${days}<`)));
  await kube.apply(space.store(), bucket);
  await kube.reaches(bucket, 'Failed', 'ConfigMapNotFound');
  await kube.apply(
    rules(
      '<?xml version="1.0"?>\r\n<LifecycleConfiguration>\r\n <Rule><Status>Enabled</Status><Filter/><Expiration><Days>5</Days></Expiration></Rule>\r\n</LifecycleConfiguration>\r\n',
    ),
  );
  await expiresAfter(5);
  await kube.apply(rules('{"Rules": [{"ID": "a", "Status": "Enabled", "Expiration": {"Days": 6}}]}'));
  await expiresAfter(6);
  await kube.apply(rules('{"Rules": [{"ID": "a", "Expiration": {"Dayz": 1}}]}'));
  assert.match(
    (await kube.reaches(bucket, 'Failed', 'InvalidDocument')).message,
    /ConfigMap rules, key doc.*did you mean "days"/,
  );
  await expiresAfter(6);
  await kube.apply(rules('{"Rules": [{"ID": "a", "AbortIncompleteMultipartUpload": {"DaysAfterInitiation": 1}}]}'));
  assert.match(
    (await kube.reaches(bucket, 'Failed', 'Unsupported')).message,
    /MinIO does not support abortIncompleteMultipartUpload/,
  );
  // This edit can be read, and no longer asks for the expiry.
  assert.equal(await hot.s3.status('GET', `/${archive.name}?lifecycle`), 404);
});

test(
  'on RustFS, a rule that moves empty objects is corrected, and a locked object that stays is told of',
  { skip: without('RUSTFS_BIN') },
  async () => {
    await world.useWorker(QUICK);
    const [source, remote] = await Promise.all([startRustfs(), startRustfs()]);
    await remote.s3.write('/cold');
    const space = await world.space(source);
    const rules = [{ id: 'archive', transitions: [{ days: 0, storageClass: 'COLD' }], expiration: { days: 365 } }];
    const rustfs = { endpoint: byName(remote.endpoint), bucket: 'cold', prefix: 'prod/' };
    const tenant = space.tenant({
      tiers: [{ name: 'COLD', type: 'rustfs', rustfs, credsSecret: { name: 'cold' } }],
      buckets: [{ name: 'data', objectLock: true, encryption: { type: 'SSE-S3' }, lifecycle: { rules } }],
    });
    await kube.ready(await kube.apply(secret(space.name, 'cold', remote.keys), tenant));

    await world.worker.stop();
    await source.s3.write('/data?lifecycle', lifecycleXml(canonicalRules(rules)));
    const env = { KUBECONFIG: world.cluster.kubeconfig };
    const plan = async () =>
      (await tenantry(['plan', '--cluster', tempFile('tenant.yaml', toYaml(tenant))], { env })).stdout;
    assert.match(await plan(), /lifecycle\[archive\].movesEmptyObjects[^]*up to 64 bytes no longer move/);
    await world.useWorker(QUICK);
    await eventually(async () => assert.match(await source.s3.read('/data?lifecycle'), /tnt.moves.archive/));
    assert.match(await plan(), /^No changes/);
    assert.ok(!(await kube.list('Event', space.name)).some(({ reason }) => reason === 'DriftRepaired'));

    await source.s3.must('PUT', '/data/held', 'text '.repeat(100), { 'x-amz-object-lock-legal-hold': 'ON' });
    await eventually(
      async () => conditionOf(tierIn((await kube.get(tenant)).status), 'Transitioning').status === 'False',
    );
    assert.match((await kube.ready(ref('Tier', space.name, 'prod.cold'))).message, /Bucket data has object lock/);
    assert.equal(await world.counter(/^tenantry_tier_transitions_failing.*cause="ObjectLock"/), 1);
    await kube.delete(tenant);
  },
);
