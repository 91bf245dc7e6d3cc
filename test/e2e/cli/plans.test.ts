// plan --from and --cluster, against what a real worker then does to a real MinIO.
import assert from 'node:assert/strict';
import { after, before, test } from 'node:test';
import { dump } from 'js-yaml';
import { renderChart } from '../../support/chart.ts';
import { ref } from '../../support/programs/kube.ts';
import { allow, asStream, MARKER, namespace, newKeys, resource, secret, unique } from '../../support/manifests.ts';
import { eventually, tempDir, tempFile, tenantry } from '../../support/processes.ts';
import { behindProxy } from '../../support/programs/proxy.ts';
import { seededRandom } from '../../support/random.ts';
import { startMinio } from '../../support/programs/servers.ts';
import { ONLY_EVENTS, startWorld } from '../../support/world.ts';

let world, kube, minio, env;
before(async () => {
  [world, minio] = await Promise.all([startWorld({ env: { ...ONLY_EVENTS, CLUSTER_ID: 'prod' } }), startMinio()]);
  kube = world.kube;
  const role = renderChart({}).find(({ metadata }) => metadata.name === 'tenantry-planner');
  const subjects = [{ kind: 'ServiceAccount', name: 'planner', namespace: 'default' }];
  const roleRef = { apiGroup: 'rbac.authorization.k8s.io', kind: 'ClusterRole', name: role.metadata.name };
  await kube.apply(...['planner', 'nobody'].map((name) => ref('ServiceAccount', 'default', name)));
  await kube.apply({
    apiVersion: role.apiVersion,
    kind: 'ClusterRoleBinding',
    metadata: { name: 'planner' },
    subjects,
    roleRef,
  });
  env = { KUBECONFIG: await world.cluster.kubeconfigOf('default', 'planner') };
});
after(() => world.stop());

const fileOf = (...objects) => tempFile('manifests.yaml', asStream(objects));
const plan = (...args) => tenantry(['plan', ...args], { env });

test('a change that only removes things is shown with its risks, either way, and nothing is written', async () => {
  const watched = await behindProxy(minio);
  const [space, team, app] = [await world.space(watched), unique('team'), newKeys('app')];
  const secrets = [secret(space.name, 'root', minio.keys), secret(space.name, 'app', app)];
  const vault = { name: 'vault', objectLock: true };
  const old = space.tenant({
    sharing: { namespaces: [team] },
    users: [{ name: 'app', policies: ['readonly'] }],
    buckets: [
      { ...vault, encryption: { type: 'SSE-S3' }, objectLockConfiguration: { mode: 'Governance', days: 1 } },
      { name: 'scratch', deletionPolicy: 'Delete' },
      { name: 'site', anonymous: 'Download' },
    ],
  });
  const next = space.tenant({ users: [{ name: 'app', policies: ['consoleAdmin'] }], buckets: [vault] });
  const theirs = resource('Bucket', team, 'data', {
    name: 'data',
    storeRef: { name: 'prod', namespace: space.name },
    connectionSecret: { name: 's3' },
  });
  await kube.ready(await kube.apply(namespace(team), ...secrets, old));
  await kube.ready(await kube.apply(theirs));
  assert.match((await plan(fileOf(old), '--cluster')).stdout, /^No changes/);

  watched.clear();
  const from = await plan(fileOf(next, ...secrets), '--from', fileOf(old));
  const live = await plan(fileOf(next), '--cluster');
  const withTeam = await plan(fileOf(next, theirs, ...secrets), '--from', fileOf(old), '--from', fileOf(theirs));
  for (const { code, stdout, stderr } of [from, live]) {
    assert.equal(code, 2, stdout + stderr);
    assert.doesNotMatch(stdout, new RegExp(MARKER));
    for (const risk of [
      'new objects are no longer encrypted',
      'new objects are no longer locked',
      'bucket scratch is deleted from the server',
      'the access that anonymous gave to bucket site ends',
      'policy consoleAdmin gives admin rights',
      `the keys and public access of namespace ${team} are revoked`,
    ])
      assert.ok(stdout.includes(`! RISK: ${risk}`), `${risk} is not in:\n${stdout}`);
  }
  assert.match(from.stdout, /\nNot seen: resources that are in neither revision.*\n$/);
  for (const { stdout } of [live, withTeam])
    assert.match(stdout, new RegExp(`Bucket ${team}/data\n[^]*RISK: it revokes key tnt.k.`));
  assert.deepEqual([watched.writes(), world.cluster.writes().filter((line) => line.startsWith('planner '))], [[], []]);
  assert.match(
    (await plan(fileOf(next, ...secrets), '--cluster-id', 'prod')).stdout,
    /HeldByAnother: .*plan with --cluster or --from/,
  );
});

/** The kinds of request that a change stands for. */
function requestFor(kind, { action, field, after }) {
  const [name] = field.split(/[.[ ]/);
  const isRemoval = action === 'delete' && !/[.[]/.test(field);
  if (['resource', 'deletionPolicy'].includes(name)) return [];
  if (kind === 'Policy') return [isRemoval ? 'remove-canned-policy' : 'add-canned-policy'];
  if (name === 'bucket') return [isRemoval ? 'DELETE bucket' : 'PUT bucket'];
  if (name === 'anonymous') return [after === 'Private' ? 'DELETE policy' : 'PUT policy'];
  const subresource = { owner: 'tagging', quota: 'set-bucket-quota' }[name] ?? name;
  return [
    name === 'quota'
      ? subresource
      : `${action === 'delete' && name !== 'versioning' ? 'DELETE' : 'PUT'} ${subresource}`,
  ];
}

function requestIn(line) {
  const [method, url] = line.split(' ');
  const { pathname, searchParams } = new URL(url, 'http://s3');
  if (pathname.startsWith('/minio/'))
    return `${searchParams.get('bucket') ?? searchParams.get('name')} ${pathname.split('/').at(-1)}`;
  return `${pathname.slice(1)} ${method} ${[...searchParams.keys()][0] ?? 'bucket'}`;
}

test('a Namespace in the files keeps the labels that others gave it', async () => {
  const [space, team] = [await world.space(minio), unique('team')];
  const tenant = space.tenant({ sharing: { namespaceSelector: { matchLabels: { [team]: 'yes' } } } });
  await kube.ready(
    await kube.apply(namespace(team, { [team]: 'yes' }), secret(space.name, 'root', minio.keys), tenant),
  );
  const storeRef = { name: 'prod', namespace: space.name };
  await kube.ready(await kube.apply(resource('Bucket', team, 'data', { name: 'data', storeRef })));
  assert.doesNotMatch((await plan(fileOf(tenant, namespace(team)), '--cluster')).stdout, /NotShared|not shared/);
  const relabelled = await plan(fileOf(tenant, namespace(team, { [team]: 'no' })), '--cluster');
  assert.match(relabelled.stdout, /NotShared|not shared/);
});

test('an encrypted Secret that only a resource in the cluster uses is not skipped in silence', async () => {
  const space = await world.space(minio);
  const user = space.item('User', 'app', { policies: ['readonly'] });
  await kube.ready(await kube.apply(secret(space.name, 'app', newKeys('app')), space.store(), user));
  const encrypted = ['app', 'other'].map((name) => ({
    ...ref('Secret', space.name, name),
    stringData: { secretkey: 'ENC[AES256_GCM,data:AAAA,type:str]' },
  }));
  const { stderr } = await plan(fileOf(space.store(), ...encrypted), '--cluster');
  assert.deepEqual(stderr.match(/\S+ is encrypted in the files/g), [`${space.name}/app is encrypted in the files`]);
});

test('for a chain of random specs, the planned writes are those that reach MinIO', async () => {
  const { chance, pick } = seededRandom(7);
  const watched = await behindProxy(minio);
  const space = await world.space(watched);
  const root = secret(space.name, 'root', minio.keys);
  const choices = {
    anonymous: ['Download', 'Public'],
    versioning: [true],
    encryption: [{ type: 'SSE-S3' }],
    quota: [{ size: '1Gi' }, { size: '2Gi' }],
    lifecycle: [7, 30].map((days) => ({ rules: [{ id: 'old', expiration: { days } }] })),
    deletionPolicy: ['Delete'],
  };
  const settings = () =>
    Object.fromEntries(
      Object.entries(choices).flatMap(([field, values]) => (chance(0.5) ? [[field, pick(values)]] : [])),
    );
  const random = () =>
    space.tenant({
      buckets: ['one', 'two', 'three', 'four'].filter(() => chance(0.7)).map((name) => ({ name, ...settings() })),
      policies: chance(0.7)
        ? [
            {
              name: 'rights',
              deletionPolicy: 'Delete',
              document: { inline: allow([pick(['s3:GetObject', 's3:PutObject'])]) },
            },
          ]
        : [],
    });
  let old = random();
  await kube.ready(await kube.apply(old));
  for (let round = 0; round < 4; round++) {
    const next = random();
    const plans = await Promise.all([
      plan(fileOf(next, root), '--from', fileOf(old), '-o', 'json'),
      plan(fileOf(next), '--cluster', '-o', 'json'),
    ]);
    watched.clear();
    await kube.ready(await kube.apply(next));
    await eventually(async () => (await kube.list('Bucket', space.name)).length === next.spec.buckets.length);
    const written = watched.writes().map(requestIn).sort();
    assert.notDeepEqual(written, []);
    for (const { stdout } of plans) {
      const planned = JSON.parse(stdout).items.flatMap(({ kind, name, changes }) =>
        changes.flatMap((one) => requestFor(kind, one)).map((request) => `${name} ${request}`),
      );
      assert.deepEqual([...new Set(planned)].sort(), written, stdout);
    }
    old = next;
  }
});

test('a removed Tenant, a Suffixed Bucket and an old revision that no longer validates', async () => {
  const space = await world.space(minio);
  const root = secret(space.name, 'root', minio.keys);
  const old = space.tenant({
    buckets: [
      { name: 'doomed', deletionPolicy: 'Delete' },
      { name: 'full', deletionPolicy: 'Delete' },
    ],
  });
  await kube.ready(await kube.apply(old));
  await minio.s3.write('/full/object', 'text');
  const added = await plan(fileOf(space.item('Bucket', 'fresh', { connectionSecret: { name: 's3' } })), '--cluster');
  assert.match(added.stdout, /\+ bucket: "fresh-<suffix>"[^]*\+ Secret s3/);

  const dated = structuredClone(old);
  Object.assign(dated.spec.buckets[0], { retiredField: 1, versioningExclusions: {} });
  const { code, stdout, stderr } = await plan(tempDir(), '--from', tempFile('old.yaml', dump([dated, root])));
  assert.match(stderr, /overlooked.*retiredField: unknown field[^]*overlooked.*versioningExclusions/);
  assert.match(
    stdout,
    /Bucket doomed\n {2}- resource\n {2}- bucket doomed\n[^]*i LeftBehind: left bucket full on the server/,
  );
  assert.equal(code, 2);
  dated.spec.buckets[0].deletionPolicy = 'Purge';
  assert.equal((await plan(tempDir(), '--from', fileOf(dated, root))).code, 1);
});

test('with no cluster, too few rights or no server, it fails and names what is missing', async () => {
  const space = await world.space(minio);
  const file = fileOf(space.tenant({ buckets: [{ name: 'any' }] }));
  const nobody = { KUBECONFIG: await world.cluster.kubeconfigOf('default', 'nobody') };
  for (const [{ code, stdout, stderr }, why] of [
    [await tenantry(['plan', file, '--cluster']), /no cluster is configured/],
    [await tenantry(['plan', file, '--cluster'], { env: nobody }), /cannot list resource "\w+"/],
    [
      await plan(file, '--cluster', '--endpoint', `${minio.endpoint.replace('http', 'https')}`),
      /Unreachable|cannot reach/,
    ],
    [await plan(file, '--from', file), /Secret root does not exist/],
  ]) {
    assert.equal(code, 1);
    assert.match(stderr, why);
    assert.doesNotMatch(stdout, /No changes/);
  }
});

test('for pools, it says which servers restart, and how', async () => {
  const pool = (name) => ({ name, servers: 4, persistence: { volumesPerServer: 1 } });
  const tenant = (spec) =>
    resource('Tenant', 'pooled', 'prod', { credsSecret: { name: 'root' }, pools: [pool('a')], ...spec });
  const root = secret('pooled', 'root', newKeys());
  await kube.apply(namespace('pooled'), root, tenant());
  await eventually(async () => (await kube.get(ref('StatefulSet', 'pooled', 'prod-a'))) !== undefined);
  for (const way of [['--cluster'], ['--from', fileOf(tenant(), root)]]) {
    const outcome = async (...objects) => (await plan(fileOf(...objects), ...way)).stdout;
    assert.match(await outcome(tenant(), root), /^No changes/);
    assert.match(
      await outcome(tenant({ image: 'rustfs/rustfs:1.0.2' }), root),
      /servers that restart one at a time: \["prod-a-\{0..3\}"\]\n\n/,
    );
    assert.match(
      await outcome(tenant(), secret('pooled', 'root', newKeys())),
      /restart together: .*\n {2}! RISK: .* an outage/,
    );
    assert.match(await outcome(tenant({ pools: [pool('a'), pool('b')] }), root), /restart together/);
    assert.match(await outcome(tenant({ pools: [pool('b')] }), root), /x PoolChangeRefused/);
  }
});
