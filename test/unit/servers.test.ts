import assert from 'node:assert/strict';
import { test } from 'node:test';
import { compose } from '../../functions/index.ts';
import { newCa } from '../support/certificates.ts';
import { MARKER, newKeys, resource, secret } from '../support/manifests.ts';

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
    { tenant: resource('Tenant', 'ns', 'prod', { pools: [pool('a')], ...spec }), children, related },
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
        'PodDisruptionBudget prod-a',
        'StatefulSet prod-b',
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
  const base = { pools: claim('1Ti'), encryption: { enabled: true, local: { allowInsecureDevDefaults: true } } };
  const { children } = run(base);
  assert.equal(run({ ...base, pools: claim('1024Gi') }, { children }).status.reason, 'ServersNotReady');
  const cases = [
    [{ pools: claim('2Ti') }, /cannot change a StatefulSet's claims/],
    [{ podManagementPolicy: 'OrderedReady' }, /^spec.podManagementPolicy/],
    [{ encryption: undefined }, /^spec.encryption: objects may be encrypted/],
    [{ encryption: undefined, pools: [...claim('1Ti'), pool('b')] }, /cannot add a pool to one server with one volume/],
    [
      {
        encryption: undefined,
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
