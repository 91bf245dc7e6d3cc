import assert from 'node:assert/strict';
import { existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { after, before, test } from 'node:test';
import { loadAll } from 'js-yaml';
import { Agent } from 'undici';
import { newCa } from '../support/certificates.ts';
import { openCrd } from '../support/hosts.ts';
import { ref } from '../support/kube.ts';
import { namespace, newKeys, newSecret, resource, secret, unique, valuesOf } from '../support/manifests.ts';
import { Daemon, eventually, tempDir, tenantry } from '../support/processes.ts';
import { s3Client } from '../support/s3.ts';
import { RUSTFS_QUIET } from '../support/servers.ts';
import { ROOT, without } from '../support/tools.ts';
import { conditionOf, QUICK, startWorld } from '../support/world.ts';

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
  return { name, tenant: resource('Tenant', name, 'prod', spec), setOf, playKubelet };
}

test('pools go Pending, then Ready, then quiet; they grow, and refuse to shrink', async () => {
  const { name, tenant, setOf, playKubelet } = await setUp({
    pools: [pool('a')],
    network: { ipFamilyPolicy: 'RequireDualStack', ipFamilies: ['IPv6', 'IPv4'] },
  });
  await kube.reaches(await kube.apply(tenant), 'Pending', 'ServersNotReady');
  await playKubelet('a', 3);
  await eventually(async () =>
    assert.deepEqual((await kube.get(tenant)).status.pools, [{ name: 'a', servers: 4, readyServers: 3 }]),
  );
  await playKubelet('a', 4);
  assert.equal(conditionOf(await kube.ready(tenant), 'Provisionable').reason, 'NoRootCredentials');
  assert.deepEqual(
    (await kube.list('Service', name)).map(({ spec }) => spec.ipFamilies.join()),
    Array(3).fill('IPv6,IPv4'),
  );
  if (world.host === 'builtin') await world.assertQuiet(name);

  await kube.reaches(
    await kube.patch(tenant, { spec: { pools: [pool('a'), pool('b')] } }),
    'Pending',
    'ServersNotReady',
  );
  await eventually(async () => (await setOf('a')).metadata.generation === 2);
  for (const poolName of ['a', 'b']) await playKubelet(poolName, 4);
  await kube.ready(tenant);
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
  const { name, tenant, playKubelet, setOf } = await setUp({
    pools: [pool('a', 2)],
    tls: { mode: 'certManager', enableInternodeHttps: true, certManager },
  });
  await kube.reaches(await kube.apply(tenant), 'Failed', 'CertManagerMissing');
  await kube.installCrds([openCrd('cert-manager.io/v1', 'Certificate')]);
  await kube.reaches(tenant, 'Pending', 'CertificatePending');
  const { dnsNames } = (await kube.get(ref('Certificate', name, 'prod-server-tls'))).spec;
  await kube.apply(secret(name, 'tls', newCa().issue(...dnsNames).files));
  await eventually(async () => (await setOf('a')).metadata.generation === 2);
  await playKubelet('a', 2);
  await kube.ready(tenant);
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
    for (const flags of [[], ['--openshift']]) {
      const children = JSON.parse((await tenantry(['render', '-o', 'json', ...flags, ...files])).stdout);
      assert.equal(children.filter(({ metadata }) => metadata.name.endsWith('-hl')).length, 16);
      for (const child of children) await kube.dryRun({ ...child, metadata: { ...child.metadata, namespace: name } });
    }
    for (const document of files
      .flatMap((file) => loadAll(readFileSync(file, 'utf8')))
      .filter((found) => found?.kind === 'Tenant')) {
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
