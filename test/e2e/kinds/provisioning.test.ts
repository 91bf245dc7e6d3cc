import assert from 'node:assert/strict';
import { after, before, test } from 'node:test';
import { ref } from '../../support/programs/kube.ts';
import { allow, configMap, newKeys, newSecret, secret, unique } from '../../support/manifests.ts';
import { eventually } from '../../support/processes.ts';
import { behindProxy } from '../../support/programs/proxy.ts';
import { s3Client } from '../../support/s3.ts';
import { backendFor, startMinio } from '../../support/programs/servers.ts';
import { ONLY_EVENTS, QUICK, startWorld } from '../../support/world.ts';

let world, kube, minio, proxy, byHand;
before(async () => {
  [world, minio] = await Promise.all([startWorld(), startMinio()]);
  [kube, byHand] = [world.kube, backendFor(minio)];
  await minio.s3.write('/data');
  await minio.s3.write('/data/object', 'text');
});
after(() => world.stop());

async function setUp(settings = ONLY_EVENTS) {
  await world.useWorker(settings);
  proxy = await behindProxy(minio);
  return world.space(proxy);
}
const reads = (keys) => s3Client(minio.endpoint, keys).status('GET', '/data/object');
const exact = (space, name, spec) => space.item('Bucket', name, { naming: 'Exact', ...spec });

test('a policy follows its ConfigMap, and a document that does not parse changes nothing', async () => {
  const [space, keys, name] = [await setUp(), newKeys(), unique('policy')];
  const document = (text) => configMap(space.name, 'policies', { 'app.json': text });
  const tenant = space.tenant({
    policies: [{ name, document: { configMapKeyRef: { name: 'policies', key: 'app.json' } } }],
    users: [{ name: 'app', policies: [name] }],
  });
  await kube.apply(
    document(JSON.stringify(allow(['s3:PutObject']))),
    secret(space.name, 'app', { CONSOLE_ACCESS_KEY: keys.accesskey, CONSOLE_SECRET_KEY: keys.secretkey }),
    tenant,
  );
  await kube.ready(tenant);
  assert.equal(await reads(keys), 403);
  await kube.apply(document(`\uFEFF${JSON.stringify(allow(['s3:GetObject']), null, 2).replaceAll('\n', '\r\n')}`));
  await eventually(async () => (await reads(keys)) === 200);
  await kube.apply(document('{\n  "Version": "2012-10-17",\n  "Statement": [,]\n}'));
  assert.match(
    (await kube.reaches(tenant, 'Failed', 'InvalidDocument')).message,
    /ConfigMap policies, key app.json, is not valid JSON at line 3, column 17/,
  );
  assert.equal(await reads(keys), 200);
});

test("a user's secret key is rotated, its access key replaced, and its policy list exact", async () => {
  const space = await setUp();
  const first = newKeys();
  const [second, third] = [{ ...first, secretkey: newSecret() }, newKeys()];
  const user = space.item('User', 'app', { policies: ['readonly', 'diagnostics'] });
  await kube.ready(await kube.apply(space.store(), secret(space.name, 'app', first), user));
  for (const [old, next] of [
    [first, second],
    [second, third],
  ]) {
    await kube.apply(secret(space.name, 'app', next));
    await eventually(async () => assert.deepEqual([await reads(old), await reads(next)], [403, 200]));
  }
  await eventually(async () => assert.deepEqual((await kube.ready(user)).accessKeyIds, [third.accesskey]));
  const attached = async (policies) =>
    (await kube.ready(await kube.patch(user, { spec: { policies } }))) &&
    (await byHand.identities.readUser(third.accesskey)).policies;
  assert.deepEqual(await attached(['writeonly']), ['writeonly']);
  assert.deepEqual(await attached(null), []);
});

test('a user waits for a declared policy, and fails by name for one that is nowhere', async () => {
  const [space, keys, name] = [await setUp(), newKeys(), unique('late')];
  const user = space.item('User', 'app', { policies: [name] });
  await kube.apply(space.store(), secret(space.name, 'app', keys), user);
  assert.match((await kube.reaches(user, 'Failed', 'PolicyNotFound')).message, new RegExp(name));
  const policy = space.item('Policy', name, { document: { inline: JSON.stringify(allow(['s3:GetObject'])) } });
  await kube.apply({ ...policy, metadata: { ...policy.metadata, annotations: { 'tenantry.dev/paused': 'true' } } });
  await kube.reaches(policy, 'Pending', 'Paused');
  await kube.reaches(user, 'Pending', 'WaitingForPolicy');
  assert.deepEqual(proxy.writes(), []);
  await kube.apply(policy);
  await kube.ready(user);
  assert.equal(await reads(keys), 200);
});

test("what is someone else's is left alone until adopt: true; root and built-in policies for ever", async () => {
  const [space, theirs, name] = [await setUp(), newKeys(), unique('theirs')];
  await byHand.identities.writeUser({ accessKey: theirs.accesskey, secretKey: theirs.secretkey });
  await byHand.identities.writePolicy(name, allow(['s3:PutObject']));
  await byHand.buckets.create({ name });
  const secrets = {
    app: { ...theirs, secretkey: newSecret() },
    boss: { ...minio.keys, secretkey: newSecret() },
    odd: { accesskey: 'a b/ü', secretkey: newSecret() },
  };
  await kube.apply(space.store(), ...Object.entries(secrets).map(([user, keys]) => secret(space.name, user, keys)));
  const document = { inline: allow(['s3:GetObject']) };
  const taken = [
    space.item('User', 'app', {}),
    space.item('Policy', name, { document }),
    exact(space, name, { versioning: true }),
  ];
  for (const item of taken)
    assert.match((await kube.reaches(await kube.apply(item), 'Failed', 'AlreadyExists')).message, /adopt: true/);
  for (const item of [
    space.item('User', 'boss', { adopt: true }),
    space.item('Policy', 'readonly', { document, adopt: true }),
  ]) {
    await kube.reaches(await kube.apply(item), 'Failed', 'Protected');
  }
  assert.match(
    (await kube.reaches(await kube.apply(space.item('User', 'odd', {})), 'Failed', 'InvalidSecret')).message,
    /accesskey must be/,
  );
  assert.deepEqual(proxy.writes(), []);
  for (const item of taken) await kube.ready(await kube.patch(item, { spec: { adopt: true } }));
  assert.deepEqual(await byHand.settings.versioning.read(name), {});
});

test('of two resources with one name the older keeps it, and the younger cannot delete it', async () => {
  const [space, name] = [await setUp(), unique('twin')];
  const twin = (resourceName, action) =>
    space.item('Policy', resourceName, {
      name,
      document: { inline: allow([action]) },
      adopt: true,
      deletionPolicy: 'Delete',
    });
  const [older, younger, youngest] = [
    twin('z-older', 's3:GetObject'),
    twin('a-younger', 's3:PutObject'),
    twin('b-youngest', 's3:ListBucket'),
  ];
  await kube.ready(await kube.apply(space.store(), older));
  for (const item of [younger, youngest])
    assert.match((await kube.reaches(await kube.apply(item), 'Failed', 'NameConflict')).message, /z-older/);
  await kube.delete(youngest);
  await kube.gone(youngest);
  assert.match(JSON.stringify(await byHand.identities.readPolicy(name)), /GetObject/);
  await kube.delete(older);
  await kube.ready(younger);
});

test('settings are applied, repaired and undone, and what was never declared is left alone', async () => {
  const [space, name] = [await setUp(QUICK), unique('all')];
  const declared = {
    anonymous: 'Download',
    versioning: true,
    encryption: { type: 'SSE-S3' },
    quota: { size: '1Gi' },
    tags: { team: 'web' },
  };
  const bucket = exact(space, name, declared);
  const state = async () => ({
    ...Object.fromEntries(
      await Promise.all(
        ['versioning', 'encryption', 'quota', 'tags'].map(async (setting) => [
          setting,
          await byHand.settings[setting].read(name),
        ]),
      ),
    ),
    anonymous: await s3Client(minio.endpoint).status('GET', `/${name}?list-type=2`),
  });
  await kube.ready(await kube.apply(space.store(), bucket));
  await byHand.settings.lifecycle.write(name, [{ id: 'by-hand', status: 'Enabled', expiration: { days: 9 } }]);
  for (const setting of ['policy', 'versioning', 'encryption', 'quota'])
    await byHand.settings[setting].write(name, undefined);
  await byHand.settings.tags.write(name, { team: 'other', cost: '7' });
  await eventually(async () =>
    assert.deepEqual(await state(), {
      ...declared,
      versioning: {},
      anonymous: 200,
      quota: 2 ** 30,
      tags: { team: 'web', cost: '7' },
    }),
  );

  await kube.ready(
    await kube.patch(bucket, { spec: Object.fromEntries(Object.keys(declared).map((field) => [field, null])) }),
  );
  assert.deepEqual(await state(), {
    anonymous: 403,
    versioning: undefined,
    encryption: undefined,
    quota: undefined,
    tags: { cost: '7' },
  });
  assert.equal((await byHand.settings.lifecycle.read(name))[0].id, 'by-hand');
  assert.equal((await kube.get(bucket)).status.managed, undefined);
});

test('a bucket is made private even while its lifecycle document is broken', async () => {
  const [space, name] = [await setUp(), unique('open')];
  const bucket = exact(space, name, { anonymous: 'Public' });
  await kube.ready(await kube.apply(space.store(), bucket));
  await kube.patch(bucket, {
    spec: { anonymous: 'Private', lifecycle: { configMapKeyRef: { name: 'missing', key: 'doc' } } },
  });
  await kube.reaches(bucket, 'Failed', 'ConfigMapNotFound');
  assert.equal(await byHand.settings.policy.read(name), undefined);
});

test('object lock and region are fixed at creation; default retention is not', async () => {
  const space = await setUp();
  const locked = exact(space, unique('locked'), {
    objectLock: true,
    objectLockConfiguration: { mode: 'Governance', days: 1 },
  });
  const plain = exact(space, unique('plain'), { region: 'us-east-1' });
  await kube.apply(space.store(), locked, plain);
  await Promise.all([kube.ready(locked), kube.ready(plain)]);
  assert.deepEqual(await byHand.settings.retention.read(locked.spec.name), { mode: 'Governance', days: 1 });
  const refused = async (bucket, spec) =>
    (await kube.reaches(await kube.patch(bucket, { spec }), 'Failed', 'Immutable')).message;
  assert.match(await refused(locked, { objectLock: null, objectLockConfiguration: null }), /cannot be turned off/);
  assert.equal(await byHand.settings.retention.read(locked.spec.name), undefined);
  assert.match(await refused(plain, { objectLock: true }), /spec.objectLock: .*cannot be turned on/);
  assert.match(await refused(plain, { objectLock: null, region: 'eu-1' }), /spec.region: .*cannot move/);
});

test('at rest nothing is written, however the policies are spelt, nor after a restart', async () => {
  const [space, name] = [await setUp(QUICK), unique('quiet')];
  const Resource = `arn:aws:s3:::${name}/*`;
  const Condition = { IpAddress: { 'aws:SourceIp': '10.0.0.0/8' }, Bool: { 'aws:SecureTransport': true } };
  const spellings = [
    { Statement: { Effect: 'Allow', Action: 's3:GetObject', Resource: '*' } },
    {
      Version: '2012-10-17',
      Id: 'x',
      Statement: [
        { Sid: 'b', Effect: 'Deny', Action: ['s3:PutObject', 's3:GetObject', 's3:PutObject'], Resource, Condition },
        ...allow(['s3:*']).Statement,
      ],
    },
  ];
  const withPrincipal = (Principal, suffix) => ({
    name: name + suffix,
    policy: {
      inline: {
        Statement: [
          {
            Effect: 'Allow',
            Principal,
            Action: 's3:GetObject',
            Resource: `arn:aws:s3:::${name}${suffix}/*`,
            Condition,
          },
        ],
      },
    },
  });
  const tenant = space.tenant({
    policies: spellings.map((inline, index) => ({ name: `${name}+&é${index}`, document: { inline } })),
    users: [{ name: 'app', policies: [`${name}+&é1`, 'readonly', `${name}+&é0`] }],
    buckets: [
      withPrincipal('*', 'a'),
      withPrincipal({ AWS: '*' }, 'b'),
      { name, anonymous: 'Upload', lifecycle: { rules: [{ prefix: '', expiration: { date: '2040-01-01' } }] } },
    ],
  });
  await kube.ready(await kube.apply(secret(space.name, 'app', newKeys()), tenant));
  await world.assertQuiet(space.name, proxy, new RegExp(`${name}\\?lifecycle`));
  const before = world.cluster.writes(space.name).filter((line) => line.startsWith('tenantry')).length;
  await world.useWorker({ ...QUICK });
  await world.assertQuiet(space.name, proxy, new RegExp(`${name}\\?lifecycle`));
  assert.equal(world.cluster.writes(space.name).filter((line) => line.startsWith('tenantry')).length, before);
});

test('an invalid edit keeps every child, and one changed item calls storage for that item only', async () => {
  const space = await setUp();
  const buckets = [unique('a'), unique('b'), unique('c')].map((name) => ({ name, deletionPolicy: 'Delete' }));
  const tenant = space.tenant({ buckets });
  await kube.ready(await kube.apply(tenant));
  const uids = async () =>
    (await kube.list('Bucket', space.name)).map(({ metadata }) => `${metadata.uid} ${metadata.deletionTimestamp}`);
  const before = await uids();
  await kube.apply(space.tenant({ buckets: [buckets[0], buckets[0]] }));
  assert.match((await kube.reaches(tenant, 'Failed', 'InvalidSpec')).message, /^spec.buckets\[1\].name: duplicate/);
  proxy.clear();
  await kube.ready(await kube.apply(space.tenant({ buckets: buckets.with(1, { ...buckets[1], versioning: true }) })));
  assert.deepEqual(await uids(), before);
  assert.deepEqual(
    proxy.lines().filter((line) => !line.includes(buckets[1].name) && !line.endsWith('/info')),
    [],
  );

  await kube.apply(space.tenant({ buckets: buckets.slice(1) }));
  await kube.gone(ref('Bucket', space.name, `prod.${buckets[0].name}`));
  assert.equal(await byHand.buckets.findByName(buckets[0].name), undefined);
});

test('a paused Tenant changes nothing, and kubectl wait is never true for an older generation', async () => {
  const [space, name] = [await setUp(), unique('paused')];
  const tenant = space.tenant({
    buckets: [{ name }],
    policies: [{ name, document: { inline: allow(['s3:GetObject']) } }],
    users: [{ name: 'app' }],
  });
  await kube.ready(await kube.apply(secret(space.name, 'app', newKeys()), tenant));
  const wait = (timeout, ...what) =>
    world.cluster.kubectl(['wait', '-n', space.name, '--for=condition=Ready', `--timeout=${timeout}`, ...what]);
  const all = await wait('30s', 'tenantry', '--all');
  assert.equal(all.stdout.match(/condition met/g)?.length, 5, all.stderr);

  await world.worker.stop();
  await kube.patch(tenant, { spec: { buckets: [{ name, versioning: true }] } });
  assert.equal((await wait('1s', 'tenant/prod')).code, 1);
  await kube.patch(tenant, { metadata: { annotations: { 'tenantry.dev/paused': 'true' } } });
  const store = ref('ObjectStore', space.name, 'prod');
  if (world.host !== 'builtin')
    await eventually(async () => (await kube.get(store)).metadata.annotations['tenantry.dev/paused'] === 'true');
  await world.useWorker();
  await kube.reaches(tenant, 'Pending', 'Paused');
  await kube.reaches(store, 'Pending', 'Paused');
  assert.equal(await byHand.settings.versioning.read(name), undefined);
  await kube.patch(tenant, { metadata: { annotations: { 'tenantry.dev/paused': null } } });
  await kube.ready(tenant);
  assert.deepEqual(await byHand.settings.versioning.read(name), {});
});
