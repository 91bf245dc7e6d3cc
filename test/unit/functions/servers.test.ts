import assert from 'node:assert/strict';
import { test } from 'node:test';
import { compose } from '../../../functions/index.ts';
import { newCa } from '../../support/certificates.ts';
import { MARKER, newKeys, resource, secret } from '../../support/manifests.ts';

const NOW = new Date(0);
const pool = (name, servers = 4, volumesPerServer = 2, more = {}) => ({
  name,
  servers,
  persistence: { volumesPerServer },
  ...more,
});
const stored = (object, uid = 'uid') => ({ ...object, metadata: { ...object.metadata, uid, resourceVersion: '1' } });

function run(spec, { related = [], children = [], ...options } = {}) {
  const result = compose(
    {
      tenant: resource('Tenant', 'ns', 'prod', { credsSecret: { name: 'root' }, pools: [pool('a')], ...spec }),
      children,
      related,
    },
    NOW,
    options,
  );
  const of = (kind) => result.children.filter((child) => child.kind === kind);
  const pod = of('StatefulSet')[0]?.spec.template.spec;
  const env = Object.fromEntries(
    pod?.containers[0].env.map(({ name, value, valueFrom }) => [name, value ?? valueFrom.secretKeyRef]) ?? [],
  );
  return { ...result, of, pod, env };
}

test("names, selectors, claims and volumes are the operator's", () => {
  const { children, of, env } = run(
    {
      credsSecret: { name: 'root' },
      pools: [pool('a'), { ...pool('b', 2), persistence: { volumesPerServer: 4, path: '/mnt/' } }],
    },
    { clusterDomain: 'k8s.example' },
  );
  assert.deepEqual(
    children.map(({ kind, metadata }) => `${kind} ${metadata.name}`),
    [
      ...['ServiceAccount prod-sa', 'Service prod-io', 'Service prod-console', 'Service prod-hl'],
      ...[
        'StatefulSet prod-a',
        'StatefulSet prod-b',
        'PodDisruptionBudget prod-a',
        'PodDisruptionBudget prod-b',
        'ObjectStore prod',
      ],
    ],
  );
  const { selector, serviceName, volumeClaimTemplates } = of('StatefulSet')[0].spec;
  assert.deepEqual(
    [selector.matchLabels, serviceName, volumeClaimTemplates.map(({ metadata }) => metadata.name)],
    [{ 'rustfs.tenant': 'prod', 'rustfs.pool': 'a' }, 'prod-hl', ['vol-0', 'vol-1']],
  );
  assert.equal(
    env.RUSTFS_VOLUMES,
    'http://prod-a-{0...3}.prod-hl.ns.svc.k8s.example:9000/data/rustfs{0...1} http://prod-b-{0...1}.prod-hl.ns.svc.k8s.example:9000/mnt/rustfs{0...3}',
  );
  assert.equal(of('ObjectStore')[0].spec.endpoint, 'http://prod-io.ns.svc.k8s.example:9000');
  assert.equal(run({ pools: [pool('a', 1, 1)] }).env.RUSTFS_VOLUMES, '/data/rustfs0');
});

test('servers listen on IPv6 only when it is asked for', () => {
  const address = (network) => run({ network }).env.RUSTFS_ADDRESS;
  assert.deepEqual(
    [undefined, { ipFamilies: ['IPv4'] }, { ipFamilies: ['IPv6'] }, { ipFamilyPolicy: 'PreferDualStack' }].map(address),
    ['0.0.0.0:9000', '0.0.0.0:9000', '[::]:9000', '[::]:9000'],
  );
});

test('ids and hostUsers follow the Tenant, then the platform', () => {
  const seen = (spec, openshift) =>
    (({ hostUsers, securityContext: { runAsUser, fsGroup, runAsNonRoot } }) => [
      hostUsers,
      runAsUser,
      fsGroup,
      runAsNonRoot,
    ])(run(spec, { openshift }).pod);
  assert.deepEqual(seen({}), [undefined, 10001, 10001, true]);
  assert.deepEqual(seen({}, true), [false, undefined, undefined, true]);
  assert.deepEqual(seen({ hostUsers: true, securityContext: { runAsUser: 7 } }, true), [true, 7, undefined, true]);
  assert.deepEqual(seen({ securityContext: { runAsUser: 7 }, pools: [pool('a', 4, 2, { securityContext: {} })] }), [
    undefined,
    undefined,
    undefined,
    true,
  ]);
});

test('pod settings are passed on', () => {
  const scheduling = { nodeSelector: { a: 'b' }, tolerations: [{ key: 'k' }], priorityClassName: 'pool' };
  const spec = {
    image: 'mine:1',
    imagePullSecret: { name: 'pull' },
    scheduler: 'other',
    serviceAccountName: 'own',
    priorityClassName: 'tenant',
    pools: [pool('a', 4, 2, scheduling)],
  };
  const encryption = {
    enabled: true,
    backend: 'vault',
    vault: { endpoint: 'https://vault' },
    kmsSecret: { name: 'vault' },
  };
  const { pod, env, of } = run({
    ...spec,
    encryption,
    rpcSecret: { name: 'rpc', key: 'k' },
    logging: { mode: 'persistent' },
    env: [{ name: 'RUSTFS_CONSOLE_ENABLE', value: 'false' }],
  });
  assert.deepEqual({ ...pod, ...scheduling }, pod);
  assert.deepEqual(
    [pod.containers[0].image, pod.imagePullSecrets, pod.schedulerName, pod.serviceAccountName, of('ServiceAccount')],
    ['mine:1', [{ name: 'pull' }], 'other', 'own', []],
  );
  assert.deepEqual(
    [env.RUSTFS_RPC_SECRET, env.RUSTFS_KMS_VAULT_TOKEN, env.RUSTFS_CONSOLE_ENABLE, env.RUSTFS_OBS_LOG_DIRECTORY],
    [{ name: 'rpc', key: 'k' }, { name: 'vault', key: 'vault-token' }, 'false', '/logs'],
  );
  assert.equal(of('StatefulSet')[0].spec.volumeClaimTemplates.at(-1).metadata.name, 'logs');
});

test('several certificates are mounted by host, and must cover their names', () => {
  const ca = newCa();
  const certificates = [
    { name: 'in', default: true, certManager: { secretName: 'in' } },
    { name: 'out', hosts: ['s3.example.com'], certManager: { secretName: 'out' } },
  ];
  const withNames = (...names) => {
    const related = [
      secret('ns', 'in', ca.issue(...names).files),
      secret('ns', 'out', ca.issue('*.example.com').files),
      secret('ns', 'root', newKeys()),
    ].map((object) => stored(object));
    return run(
      { credsSecret: { name: 'root' }, tls: { mode: 'external', enableInternodeHttps: true, certificates } },
      { related },
    );
  };
  const { pod, env, of, status } = withNames('*.prod-hl.ns.svc.cluster.local', 'prod-hl.ns.svc.cluster.local');
  assert.deepEqual(
    pod.volumes[0].projected.sources.flatMap(({ secret: { name, items } }) =>
      items.map(({ path }) => `${name}:${path}`),
    ),
    [
      ...[
        'in:rustfs_cert.pem',
        'in:rustfs_key.pem',
        'out:s3.example.com/rustfs_cert.pem',
        'out:s3.example.com/rustfs_key.pem',
        'in:ca.crt',
      ],
    ],
  );
  assert.deepEqual([status.reason, env.RUSTFS_VOLUMES.slice(0, 6)], ['ServersNotReady', 'https:']);
  assert.deepEqual(
    [of('ObjectStore')[0].spec.endpoint, of('ObjectStore')[0].spec.caSecret],
    ['https://prod-hl.ns.svc.cluster.local:9000', { name: 'in', key: 'ca.crt' }],
  );
  assert.match(withNames('prod-io.ns.svc').status.message, /does not cover prod-a-0.prod-hl/);
});

test('changes that Kubernetes or RustFS cannot make are refused, and keep every child', () => {
  const claim = (storage) => [
    pool('a', 1, 1, {
      persistence: { volumesPerServer: 1, volumeClaimTemplate: { resources: { requests: { storage } } } },
    }),
  ];
  const base = {
    credsSecret: undefined,
    env: ['RUSTFS_ACCESS_KEY', 'RUSTFS_SECRET_KEY'].map((name) => ({ name, value: 'its own' })),
    pools: claim('1Ti'),
    encryption: { enabled: true, local: { allowInsecureDevDefaults: true } },
  };
  const { children } = run(base);
  assert.equal(run({ ...base, pools: claim('1024Gi') }, { children }).status.reason, 'ServersNotReady');
  const cases = [
    [{ pools: claim('500Gi') }, /^spec.pools\[0\].persistence: volumes cannot shrink: use 1Ti or more/],
    [{ logging: { mode: 'persistent' } }, /cannot change a StatefulSet's claims/],
    [{ podManagementPolicy: 'OrderedReady' }, /^spec.podManagementPolicy/],
    [{ encryption: undefined }, /^spec.encryption: objects may be encrypted/],
    [
      { encryption: undefined, credsSecret: { name: 'root' }, pools: [...claim('1Ti'), pool('b')] },
      /one server with one volume cannot have a second pool/,
    ],
    [
      {
        encryption: undefined,
        env: undefined,
        pools: undefined,
        external: { backend: 'minio', endpoint: 'http://a' },
        credsSecret: { name: 'root' },
      },
      /pool a cannot be removed/,
    ],
  ];
  for (const [change, message] of cases) {
    const result = run({ ...base, ...change }, { children });
    assert.match(result.status.message, message);
    assert.deepEqual(new Set(result.children), new Set(children));
  }
});

test('Vault cannot be turned off under servers that have it', () => {
  const related = [stored(secret('ns', 'root', newKeys())), stored(secret('ns', 'vault', { 'vault-token': 't' }))];
  const vault = { endpoint: 'https://vault.example.com' };
  const encryption = { enabled: true, backend: 'vault', vault, kmsSecret: { name: 'vault' } };
  const { children } = run({ encryption }, { related });
  assert.match(
    run({}, { related, children }).status.message,
    /^spec.encryption: objects may be encrypted with keys in Vault/,
  );
});

test('100 syncs give the same bytes, with no secret in them', () => {
  const related = [stored(secret('ns', 'root', newKeys()))];
  const tenant = resource('Tenant', 'ns', 'prod', {
    credsSecret: { name: 'root' },
    pools: [pool('a'), pool('b')],
    buckets: [{ name: 'data' }],
  });
  const sync = ({ children, status }, second) =>
    compose({ tenant: { ...tenant, status }, children: children.toReversed(), related }, new Date(second * 1000));
  let result = sync(sync({ children: [] }, 0), 1);
  const first = JSON.stringify(result);
  for (let second = 2; second <= 100; second++) assert.equal(JSON.stringify((result = sync(result, second))), first);
  assert.match(first, /restart-digest/);
  assert.ok(!first.includes(MARKER) && !first.includes(related[0].data.secretkey));
});

test('with both security contexts empty, the user is left to the platform, as the operator does', () => {
  const { hostUsers, securityContext } = run({ securityContext: {}, containerSecurityContext: {} }).pod;
  assert.deepEqual([hostUsers, Object.keys(securityContext)], [false, ['fsGroupChangePolicy', 'seccompProfile']]);
});

test('the disruption budget is what every erasure set can spare, and at least one', () => {
  const spare = (servers, volumes, env = {}) => {
    const variables = Object.entries(env).map(([name, value]) => ({ name, value }));
    const { of, status } = run({ pools: [pool('a', servers, volumes)], env: variables });
    return [status.pools[0].spareServers, of('PodDisruptionBudget')[0].spec.maxUnavailable].join();
  };
  const shapes = [
    [1, 4],
    [2, 2],
    [3, 4],
    [4, 1],
    [4, 4],
    [8, 1],
    [8, 2],
    [16, 4],
    [32, 1],
  ];
  assert.equal(shapes.map((shape) => spare(...shape)).join(' '), '0,1 0,1 1,1 1,1 1,1 3,3 2,2 4,4 4,4');
  assert.equal(spare(16, 1, { RUSTFS_STORAGE_CLASS_STANDARD: 'EC:2' }), '2,2');
  assert.equal(spare(16, 1, { RUSTFS_ERASURE_SET_DRIVE_COUNT: '4' }), '1,1');
  assert.deepEqual(run({ disablePodDisruptionBudget: true }).of('PodDisruptionBudget'), []);
});

test('a new Tenant gets RustFS 1.0.1', () => {
  const { pod, status } = run({});
  assert.deepEqual(
    [pod.containers[0].image, status.conditions.find(({ type }) => type === 'ImageCurrent').status],
    ['rustfs/rustfs:1.0.1', 'True'],
  );
});

test('the pods read the root key under the names that its Secret uses', () => {
  const keysOf = (values, names) => {
    const related = [stored(secret('ns', 'root', values))];
    const { env, status } = run({ credsSecret: { name: 'root', ...names } }, { related });
    return [env.RUSTFS_ACCESS_KEY?.key, env.RUSTFS_SECRET_KEY?.key, status.reason].join();
  };
  const chartStyle = { rootUser: 'admin', rootPassword: 'one' };
  assert.equal(keysOf(chartStyle), 'rootUser,rootPassword,ServersNotReady');
  assert.equal(
    keysOf({ id: 'admin', key: 'one' }, { accessKeyKey: 'id', secretKeyKey: 'key' }),
    'id,key,ServersNotReady',
  );
  assert.equal(keysOf({ ...chartStyle, ...newKeys() }), ',,InvalidSecret');
});

test('no image is started on old volumes without a root key', () => {
  const oldVolume = { kind: 'PersistentVolumeClaim', metadata: { name: 'old', labels: { 'rustfs.tenant': 'prod' } } };
  const keyless = (image) => run({ credsSecret: undefined, image }, { related: [oldVolume] }).status.reason;
  for (const image of [undefined, 'rustfs/rustfs:1.0.0-alpha.90', 'example.com/storage:own'])
    assert.equal(keyless(image), 'NoRootCredentials', image);
});

test('what an image may well start with is not refused', () => {
  const reasonOf = (spec) => run(spec, { related: [stored(secret('ns', 'root', newKeys()))] }).status.reason;
  for (const spec of [
    { pools: [pool('a'), pool('b', 3)], image: 'rustfs/rustfs:1.0.0-beta.10' },
    { podManagementPolicy: 'OrderedReady', readinessProbe: { tcpSocket: { port: 9000 } } },
    { env: [{ name: 'RUSTFS_STORAGE_CLASS_STANDARD', value: 'EC:$(PARITY)' }] },
  ])
    assert.equal(reasonOf(spec), 'ServersNotReady', JSON.stringify(spec));
});
