import assert from 'node:assert/strict';
import { existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { after, before, test } from 'node:test';
import { loadAll } from 'js-yaml';
import { Agent } from 'undici';
import { newCa } from '../../support/certificates.ts';
import { startFakeRustfs } from '../../support/fakes/rustfs.ts';
import { openCrd } from '../../support/programs/hosts.ts';
import { ref } from '../../support/programs/kube.ts';
import {
  asStream,
  namespace,
  newKeys,
  newSecret,
  resource,
  secret,
  unique,
  valuesOf,
} from '../../support/manifests.ts';
import { Daemon, eventually, tempDir, tenantry } from '../../support/processes.ts';
import { s3Client } from '../../support/s3.ts';
import { RUSTFS_QUIET } from '../../support/programs/servers.ts';
import { ROOT, without } from '../../support/tools.ts';
import { conditionOf, QUICK, startWorld } from '../../support/world.ts';

// Servers listen on port 9000. RustFS binds only an address that an interface has; without it, nothing is to answer.
const SERVICE_ADDRESS = process.env.RUSTFS_BIN ? '127.0.0.1' : '127.77.0.1';
const OPERATOR_EXAMPLES = join(ROOT, '../shared/rustfs-operator-tenants');

let world, kube;
before(async () => {
  world = await startWorld({
    env: { ...QUICK, SERVICE_ADDRESS },
    nodeArgs: ['--import', join(ROOT, 'test/support/cluster-dns.js')],
  });
  kube = world.kube;
});
after(() => world.stop());

const pool = (name, servers = 4, volumesPerServer = 2) => ({
  name,
  servers,
  persistence: { volumesPerServer },
  resources: { requests: { cpu: '1000m' } },
});

async function setUp(spec) {
  const name = unique('pools');
  await kube.apply(namespace(name, { 'pod-security.kubernetes.io/warn': 'restricted' }));
  const setOf = (poolName) =>
    eventually(async () => (await kube.get(ref('StatefulSet', name, `prod-${poolName}`))) ?? false);
  const playKubelet = async (poolName, readyReplicas) => {
    const {
      metadata,
      spec: { replicas },
    } = await setOf(poolName);
    await kube.patch(
      await setOf(poolName),
      { status: { observedGeneration: metadata.generation, replicas, updatedReplicas: replicas, readyReplicas } },
      '/status',
    );
  };
  /** Plays the controller until the Tenant is Ready. */
  const settle = (tenant, ...poolNames) =>
    eventually(async () => {
      for (const poolName of poolNames) await playKubelet(poolName, (await setOf(poolName)).spec.replicas);
      return kube.ready(tenant, 0);
    });
  await kube.apply(secret(name, 'rpc', { value: newSecret() }));
  const tenant = resource('Tenant', name, 'prod', { rpcSecret: { name: 'rpc', key: 'value' }, ...spec });
  return { name, tenant, setOf, playKubelet, settle };
}

test('a Tenant with no Secrets gets them once, and they outlive it', async () => {
  const { name, tenant, setOf, settle } = await setUp({ rpcSecret: undefined, pools: [pool('a')] });
  const generated = async () =>
    (await kube.list('Secret', name)).filter(({ metadata }) => /generated/.test(metadata.name));
  await kube.apply(tenant);
  assert.equal(conditionOf(await settle(tenant, 'a'), 'SecretsGenerated').reason, 'BackUpSecrets');
  const first = await generated();
  assert.deepEqual(
    first.map(({ metadata }) => metadata.ownerReferences),
    [undefined, undefined],
  );
  const values = first.flatMap((found) => Object.values(valuesOf(found)));
  assert.equal(new Set(values.filter((value) => value.length >= 20)).size, 3);
  const told = JSON.stringify([
    await kube.get(tenant),
    await setOf('a'),
    await kube.list('Event', name),
    world.worker.output,
  ]);
  assert.ok(values.every((value) => !told.includes(value)));

  await kube.delete(tenant);
  await kube.gone(tenant);
  await kube.apply(tenant);
  await settle(tenant, 'a');
  assert.deepEqual(await generated(), first);
});

test('no key is generated for a claim that a pool would take, even one without labels', async () => {
  const { name, tenant } = await setUp({ rpcSecret: undefined, pools: [pool('a')] });
  const spec = { accessModes: ['ReadWriteOnce'], resources: { requests: { storage: '1Gi' } } };
  await kube.apply({ ...ref('PersistentVolumeClaim', name, 'vol-1-prod-a-3'), spec });
  const { message } = await kube.reaches(await kube.apply(tenant), 'Failed', 'VolumesExist');
  assert.match(message, /vol-1-prod-a-3 exists: restore that Secret, or set spec.credsSecret/);
  assert.deepEqual([(await kube.list('Secret', name)).length, await kube.list('StatefulSet', name)], [1, []]);
});

test('pools go Pending, then Ready, then quiet; they grow, and refuse to shrink', async () => {
  const { name, tenant, setOf, playKubelet, settle } = await setUp({
    pools: [pool('a')],
    network: { ipFamilyPolicy: 'RequireDualStack', ipFamilies: ['IPv6', 'IPv4'] },
  });
  await kube.reaches(await kube.apply(tenant), 'Pending', 'ServersNotReady');
  await playKubelet('a', 3);
  await eventually(async () =>
    assert.deepEqual((await kube.get(tenant)).status.pools, [
      { name: 'a', servers: 4, readyServers: 3, spareServers: 1, image: 'rustfs/rustfs:1.0.1' },
    ]),
  );
  await playKubelet('a', 4);
  assert.match(conditionOf(await kube.ready(tenant), 'SecretsGenerated').message, /Secret prod-generated-root:/);
  assert.deepEqual(
    (await kube.list('Service', name)).map(({ spec }) => spec.ipFamilies.join()),
    Array(3).fill('IPv6,IPv4'),
  );
  if (world.host === 'builtin') await world.assertQuiet(name);

  await kube.reaches(await kube.patch(tenant, { spec: { pools: [pool('a'), pool('b')] } }), 'Pending', 'PoolJoining');
  const { metadata, spec } = (await setOf('b')).spec.template;
  assert.equal((await setOf('a')).metadata.generation, 1);
  const pods = [0, 1, 2, 3].map((index) => ({
    ...ref('Pod', name),
    metadata: { ...metadata, namespace: name, name: `prod-b-${index}` },
  }));
  const [{ name: container, image, securityContext }] = spec.containers;
  for (const pod of pods) {
    await kube.apply({ ...pod, spec: { ...spec, containers: [{ name: container, image, securityContext }] } });
    const state = { name: container, image, imageID: '', ready: false, restartCount: 0, state: { running: {} } };
    await kube.patch(pod, { status: { containerStatuses: [state] } }, '/status');
  }
  await kube.reaches(tenant, 'Pending', 'RestartingTogether');
  for (const poolName of ['a', 'b']) await eventually(async () => (await setOf(poolName)).spec.replicas === 0);
  for (const pod of pods) await kube.delete(pod);
  await settle(tenant, 'a', 'b');
  const versions = async () =>
    (await kube.list('StatefulSet', name)).map(
      ({ metadata }) => `${metadata.uid} ${metadata.generation} ${metadata.deletionTimestamp}`,
    );
  const before = await versions();
  const refusals = [
    [[pool('a')], /pool b cannot be removed/],
    [[pool('b'), pool('a')], /cannot be reordered/],
    [[pool('a'), pool('b', 8)], /spec.pools\[1\]: servers/],
  ];
  for (const [pools, message] of refusals)
    assert.match(
      (await kube.reaches(await kube.patch(tenant, { spec: { pools } }), 'Failed', 'PoolChangeRefused')).message,
      message,
    );
  await kube.ready(await kube.patch(tenant, { spec: { pools: [pool('a'), pool('b')] } }));
  assert.deepEqual(await versions(), before);
});

test("pods roll for a new root key or certificate, and not for a Secret's labels or its absence", async () => {
  const ca = newCa();
  const { name, tenant, setOf } = await setUp({
    credsSecret: { name: 'root' },
    pools: [pool('a', 1, 1)],
    tls: { mode: 'external', secretName: 'tls' },
  });
  const certificate = () => secret(name, 'tls', ca.issue(`prod-io.${name}.svc`).files);
  const root = await kube.apply(certificate(), secret(name, 'root', newKeys()));
  await kube.apply(tenant);
  const rolled = (generation) =>
    eventually(async () => assert.equal((await setOf('a')).metadata.generation, generation));
  await rolled(1);
  await kube.patch(root, { metadata: { labels: { team: 'storage' } } });
  await kube.apply(certificate());
  await rolled(2);
  await kube.apply(secret(name, 'root', newKeys()));
  await rolled(3);
  await kube.delete(root);
  await kube.reaches(tenant, 'Failed', 'SecretNotFound');
  await rolled(3);
});

test('a managed certificate needs cert-manager, and is Pending until it is issued', async (t) => {
  if (world.host !== 'builtin') return t.skip('the other hosts are told of cert-manager when they are installed');
  const certManager = { manageCertificate: true, secretName: 'tls', issuerRef: { name: 'ca' } };
  const { name, tenant, settle } = await setUp({
    pools: [pool('a', 2)],
    tls: { mode: 'certManager', enableInternodeHttps: true, certManager },
  });
  await kube.reaches(await kube.apply(tenant), 'Failed', 'CertManagerMissing');
  await kube.installCrds([openCrd('cert-manager.io/v1', 'Certificate')]);
  await kube.reaches(tenant, 'Pending', 'CertificatePending');
  const { dnsNames } = (await kube.get(ref('Certificate', name, 'prod-server-tls'))).spec;
  await kube.apply(secret(name, 'tls', newCa().issue(...dnsNames).files));
  await settle(tenant, 'a');
});

test('claims bear no label to prune by, and those of an earlier release are protected with no change to their pods', async () => {
  const INSTANCE = 'app.kubernetes.io/instance';
  const { name, tenant, setOf, settle } = await setUp({ pools: [pool('a', 1, 1)], logging: { mode: 'persistent' } });
  await settle(await kube.apply(tenant), 'a');
  const { metadata, spec } = await setOf('a');
  assert.deepEqual(
    spec.volumeClaimTemplates.map((template) => template.metadata.labels[INSTANCE]),
    [undefined, undefined],
  );

  await world.worker.stop();
  await kube.delete(await setOf('a'));
  for (const template of spec.volumeClaimTemplates) template.metadata.labels[INSTANCE] = 'prod';
  const { uid: _uid, resourceVersion: _version, managedFields: _fields, ...rest } = metadata;
  const earlier = await kube.apply({ ...ref('StatefulSet'), metadata: rest, spec });
  const [template] = spec.volumeClaimTemplates;
  const claim = (claimName, labels, annotations) => ({
    ...ref('PersistentVolumeClaim'),
    metadata: { namespace: name, name: claimName, labels: { ...template.metadata.labels, ...labels }, annotations },
    spec: template.spec,
  });
  const OPTIONS = 'argocd.argoproj.io/sync-options';
  const operators = { 'app.kubernetes.io/managed-by': 'rustfs-operator' };
  const foreign = claim('vol-0-other-a-0', { ...operators, 'rustfs.tenant': 'other' });
  const [inUse, left] = [
    claim('vol-0-prod-a-0', operators),
    claim('vol-0-gone-a-0', { 'rustfs.tenant': 'gone' }, { [OPTIONS]: 'Prune=confirm' }),
  ];
  await kube.apply(foreign, inUse, left);
  await world.useWorker(world.settings);

  const optionsOf = async (one) => (await kube.get(one)).metadata.annotations?.[OPTIONS];
  await eventually(async () =>
    assert.deepEqual(await Promise.all([inUse, left].map(optionsOf)), [
      'Prune=false,Delete=false',
      'Prune=confirm,Delete=false',
    ]),
  );
  await settle(
    await kube.apply({ ...tenant, spec: { ...tenant.spec, publicEndpoint: 'https://s3.example.com' } }),
    'a',
  );
  assert.deepEqual(
    [(await setOf('a')).metadata.generation, await optionsOf(foreign)],
    [earlier.metadata.generation, undefined],
  );
  assert.equal((await kube.get(inUse)).metadata.labels[INSTANCE], 'prod');
  await kube.delete(tenant);
});

test('claims grow with the size, a refusal is told, and they never shrink', async () => {
  const sized = (storage) => ({
    pools: [
      {
        ...pool('a'),
        servers: 1,
        persistence: { volumesPerServer: 2, volumeClaimTemplate: { resources: { requests: { storage } } } },
      },
    ],
  });
  const { name, tenant, setOf, settle } = await setUp(sized('1Gi'));
  const storageClass = {
    apiVersion: 'storage.k8s.io/v1',
    kind: 'StorageClass',
    metadata: { name },
    provisioner: 'example.com/none',
  };
  const classes = '/apis/storage.k8s.io/v1/storageclasses';
  await kube.request('POST', classes, storageClass);
  await settle(await kube.apply(tenant), 'a');
  const claims = (await setOf('a')).spec.volumeClaimTemplates.map(({ metadata, spec }) => ({
    ...ref('PersistentVolumeClaim'),
    metadata: { ...metadata, namespace: name, name: `${metadata.name}-prod-a-0` },
    spec: { ...spec, storageClassName: name },
  }));
  const provide = (claim, storage) =>
    kube.patch(claim, { status: { phase: 'Bound', capacity: { storage } } }, '/status');
  for (const claim of claims) await provide(await kube.apply(claim), '1Gi');

  const refused = await kube.reaches(await kube.patch(tenant, { spec: sized('2Gi') }), 'Failed', 'VolumeNotGrown');
  assert.match(refused.message, /vol-\d-prod-a-0 cannot grow to 2Gi: .*must support resize/);
  await kube.ready(await kube.patch(tenant, { spec: sized('1Gi') }));
  await kube.request('PATCH', `${classes}/${name}`, { allowVolumeExpansion: true }, 'application/merge-patch+json');
  await kube.patch(tenant, { spec: sized('3Gi') });
  for (const claim of claims)
    await eventually(async () => (await kube.get(claim)).spec.resources.requests.storage === '3Gi');
  await provide(claims[0], '3Gi');
  await eventually(async () =>
    assert.match((await kube.get(tenant)).status.message, /1 of 2 volumes have their new size/),
  );
  await provide(claims[1], '3Gi');
  await kube.ready(tenant);
  assert.match(
    (await kube.reaches(await kube.patch(tenant, { spec: sized('2Gi') }), 'Failed')).message,
    /cannot shrink: use 3Gi/,
  );
  assert.equal((await setOf('a')).metadata.generation, 1);
  assert.equal((await kube.get(claims[0])).metadata.ownerReferences, undefined);
});

test('a store empties a pool when asked, tells its progress, and remembers the end while it cannot ask', async () => {
  const server = await startFakeRustfs();
  const [first, second] = (server.admin.pools = [{ cmdline: 'http://a-{0...3}/d' }, { cmdline: 'http://b/d' }]);
  const space = await world.space(server);
  const asking = (action) =>
    space.store({ servers: { decommission: [{ volumes: first.cmdline, requestId: '1', action }] } });
  const tells = (expected) =>
    eventually(async () => {
      const [{ phase, progress }] = (await kube.get(space.store())).status.decommission;
      assert.equal(`${phase} ${progress?.objectsMigrated}`, expected);
    });
  await kube.apply(asking('Start'));
  await tells('Running 0');
  await kube.apply(asking('Cancel'));
  await tells('Canceled undefined');
  assert.deepEqual([first.decommissionInfo, second.decommissionInfo], [null, undefined]);
  await kube.apply(asking('Start'));
  await tells('Running 0');
  Object.assign(first.decommissionInfo, { complete: true, objectsDecommissioned: 7 });
  await tells('Complete 7');
  await kube.apply(secret(space.name, 'root', newKeys()));
  await kube.reaches(space.store(), 'Failed', 'InvalidCredentials');
  await tells('Complete 7');
});

test('S3 and the console get an Ingress or an HTTPRoute, which go when they leave the spec', async () => {
  const s3 = { hosts: ['s3.example.com', '*.s3.example.com'], ingress: { className: 'edge', tlsSecretName: 'edge' } };
  const { name, tenant, settle } = await setUp({ pools: [pool('a')], expose: { s3 } });
  const ingresses = async () =>
    (await kube.request('GET', `/apis/networking.k8s.io/v1/namespaces/${name}/ingresses`)).items;
  await settle(await kube.apply(tenant), 'a');
  const [{ spec }] = await eventually(async () => (await ingresses()).length === 1 && ingresses());
  assert.deepEqual(
    [spec.ingressClassName, spec.tls, spec.rules.map(({ host, http }) => [host, http.paths[0].backend.service])],
    [
      'edge',
      [{ hosts: s3.hosts, secretName: 'edge' }],
      s3.hosts.map((host) => [host, { name: 'prod-io', port: { number: 9000 } }]),
    ],
  );
  await kube.patch(tenant, { spec: { expose: { s3: null } } });
  await eventually(async () => (await ingresses()).length === 0);
  // The other hosts are told of the Gateway API when they are installed.
  if (world.host !== 'builtin') return;

  const web = { hosts: ['console.example.com'], httpRoute: { parentRefs: [{ name: 'edge' }] } };
  await kube.reaches(await kube.patch(tenant, { spec: { expose: { console: web } } }), 'Failed', 'GatewayApiMissing');
  await kube.installCrds([openCrd('gateway.networking.k8s.io/v1', 'HTTPRoute')]);
  await kube.ready(tenant);
  const route = await kube.get({
    ...ref('HTTPRoute', name, 'prod-console'),
    apiVersion: 'gateway.networking.k8s.io/v1',
  });
  const [{ name: service, port }] = route.spec.rules[0].backendRefs;
  assert.deepEqual(
    [route.spec.hostnames, route.spec.parentRefs[0].name, service, port],
    [web.hosts, 'edge', 'prod-console', 9001],
  );
});

test("the operator's newer spellings pass the API server, and become items and pod settings", async () => {
  const { name, setOf } = await setUp();
  const [{ spec }] = loadAll(readFileSync(join(ROOT, 'test/fixtures/operator-tenant.yaml'), 'utf8'));
  await kube.apply(
    secret(name, 'root', newKeys()),
    secret(name, 'login-ca', { 'bundle.pem': newCa().pem }),
    resource('Tenant', name, 'prod', spec),
  );
  const specOf = (kind, item) =>
    eventually(async () => (await kube.get(ref(kind, name, `prod.${item}`)))?.spec ?? false);
  const { type, s3, adopt } = await specOf('Tier', 'vault');
  const block = { endpoint: 'https://archive.example.com', bucket: 'reels', prefix: 'films/', region: 'eu-2' };
  assert.deepEqual([type, s3, adopt], ['s3', block, true]);
  const near = await specOf('Tier', 'near');
  assert.deepEqual([near.type, near.minio.bucket, near.adopt], ['minio', 'near', undefined]);
  const [masters, drafts] = [await specOf('Bucket', 'masters'), await specOf('Bucket', 'drafts')];
  const [{ transitions, noncurrentVersionTransitions }] = masters.lifecycle.rules;
  assert.deepEqual(
    [masters.objectLockConfiguration, transitions, noncurrentVersionTransitions],
    [
      { mode: 'Governance', days: 3 },
      [{ days: 10, storageClass: 'VAULT' }],
      [{ noncurrentDays: 2, storageClass: 'NEAR' }],
    ],
  );
  assert.deepEqual([drafts.objectLockConfiguration, drafts.lifecycle], [undefined, { rules: [] }]);

  const { containers, volumes } = (await setOf('main')).spec.template.spec;
  const [{ readinessProbe, env, volumeMounts }] = containers;
  assert.deepEqual(
    [readinessProbe.httpGet.path, readinessProbe.initialDelaySeconds, readinessProbe.periodSeconds],
    ['/health/ready', 7, 2],
  );
  const [ca, extra] = volumeMounts.slice(-2);
  assert.deepEqual(
    volumes.map((volume) => volume.name),
    [ca.name, 'extra'],
  );
  assert.deepEqual([volumes[0].secret.items, extra.mountPath], [[{ key: 'bundle.pem', path: 'ca.crt' }], '/etc/extra']);
  assert.equal(env.find((variable) => variable.name === 'RUSTFS_EXTRA_CA_CERT').value, `${ca.mountPath}/ca.crt`);
});

test(
  "the API server accepts every child of the RustFS operator's examples, as restricted",
  { skip: !existsSync(OPERATOR_EXAMPLES) && `${OPERATOR_EXAMPLES} is absent` },
  async () => {
    await kube.installCrds([openCrd('cert-manager.io/v1', 'Certificate')]);
    const { name } = await setUp();
    const files = readdirSync(OPERATOR_EXAMPLES)
      .filter((file) => file.endsWith('.yaml'))
      .map((file) => join(OPERATOR_EXAMPLES, file));
    const tenants = files
      .flatMap((file) => loadAll(readFileSync(file, 'utf8')))
      .filter((found) => found?.kind === 'Tenant');
    for (const file of files) {
      const { code, stderr } = await tenantry(['validate', file]);
      assert.equal(code, 0, stderr);
    }
    for (const flags of [[], ['--openshift']]) {
      const children = JSON.parse(
        (await tenantry(['render', '-o', 'json', ...flags, '-'], { input: asStream(tenants) })).stdout,
      );
      assert.equal(children.filter(({ metadata }) => metadata.name.endsWith('-hl')).length, 16);
      for (const child of children) {
        // One example leaves runAsNonRoot to the platform.
        const namespace = flags.length === 0 && child.spec?.template?.spec.hostUsers === false ? 'default' : name;
        await kube.dryRun({ ...child, metadata: { ...child.metadata, namespace } });
      }
    }
    for (const document of tenants) {
      await kube.dryRun({
        ...document,
        apiVersion: 'tenantry.dev/v1alpha1',
        metadata: { ...document.metadata, namespace: name },
      });
    }
  },
);

test(
  "RustFS starts with a pod's environment, with TLS and the local KMS, and is provisioned",
  { skip: without('RUSTFS_BIN') },
  async () => {
    const [ca, keys, root] = [newCa(), newKeys('root'), tempDir()];
    const { name, tenant, setOf, playKubelet } = await setUp({
      credsSecret: { name: 'root' },
      mountPath: join(root, 'data'),
      pools: [pool('a', 1, 1)],
      tls: { mode: 'external', secretName: 'tls', mountPath: join(root, 'tls') },
      encryption: { enabled: true, local: { masterKeySecretRef: { name: 'kms', key: 'master' } } },
      buckets: [{ name: 'data', encryption: { type: 'SSE-S3' } }],
    });
    const certificate = ca.issue(`prod-io.${name}.svc.cluster.local`, SERVICE_ADDRESS).files;
    await kube.apply(
      secret(name, 'root', { ...keys, secretkey: `${keys.secretkey}\n` }),
      secret(name, 'kms', { master: newSecret() }),
      secret(name, 'tls', certificate),
      tenant,
    );

    const {
      containers: [container],
      volumes,
    } = (await setOf('a')).spec.template.spec;
    const valueOf = async ({ name: secretName, key }) => valuesOf(await kube.get(ref('Secret', name, secretName)))[key];
    const env = {};
    for (const variable of container.env)
      env[variable.name] = variable.valueFrom
        ? await valueOf(variable.valueFrom.secretKeyRef)
        : (variable.value ?? '').replace('0.0.0.0', SERVICE_ADDRESS);
    for (const { mountPath } of container.volumeMounts) mkdirSync(mountPath, { recursive: true });
    for (const { secret: source } of volumes[0].projected.sources) {
      for (const { key, path } of source.items) {
        mkdirSync(dirname(join(root, 'tls', path)), { recursive: true });
        writeFileSync(join(root, 'tls', path), await valueOf({ name: source.name, key }));
      }
    }
    const [endpoint, agent] = [`https://${SERVICE_ADDRESS}:9000`, new Agent({ connect: { ca: ca.pem } })];
    const probes = () =>
      Promise.all(
        [container.livenessProbe, container.readinessProbe].map(({ httpGet }) =>
          s3Client(endpoint, undefined, undefined, agent).read(httpGet.path),
        ),
      );
    // It refuses to keep keys under its temporary folder.
    await new Daemon(process.env.RUSTFS_BIN, [], { ...RUSTFS_QUIET, TMPDIR: tempDir(), ...env }, probes).start();
    await playKubelet('a', 1);
    await kube.ready(tenant);

    const s3 = s3Client(endpoint, keys, undefined, agent);
    await s3.write('/data/object', 'plain text');
    const { text, headers } = await s3.send('GET', '/data/object');
    assert.deepEqual([text, headers['x-amz-server-side-encryption']], ['plain text', 'AES256']);
  },
);
