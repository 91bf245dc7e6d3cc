import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { after, before, test } from 'node:test';
import { load, loadAll } from 'js-yaml';
import { BAD_SPECS } from '../support/samples/bad-specs.ts';
import { renderChart } from '../support/chart.ts';
import { openCrd } from '../support/programs/hosts.ts';
import { namespace, resource } from '../support/manifests.ts';
import { eventually, mustRun, tenantry } from '../support/processes.ts';
import { ROOT, tool } from '../support/tools.ts';
import { startWorld } from '../support/world.ts';
import Fastify from 'fastify';
import { Registry } from 'prom-client';
import { addRoutes } from '../../sts/routes.ts';

const EVERYTHING = {
  clusterId: 'prod',
  watchNamespaces: ['default'],
  openshift: { enabled: true },
  network: { ipFamilyPolicy: 'RequireDualStack', ipFamilies: ['IPv6', 'IPv4'] },
  certManager: { enabled: true },
  image: { pullSecrets: [{ name: 'pull' }] },
  worker: {
    shards: 2,
    bindAddress: '::',
    env: { RESYNC_RATE: 50 },
    tolerations: [{ key: 'storage', operator: 'Exists' }],
  },
  sts: { enabled: true, keysNamespace: 'default', tls: { secretName: 'sts-tls' }, from: [{ podSelector: {} }] },
  hooks: { tls: { secretName: 'hooks-tls' } },
  networkPolicy: { extraFrom: [{ podSelector: {} }] },
  metrics: {
    serviceMonitor: { enabled: true },
    prometheusRule: { enabled: true },
    dashboard: { enabled: true },
    labels: { release: 'prometheus' },
  },
};
const OTHERS_KINDS = {
  'metacontroller.k8s.io/v1alpha1': ['CompositeController'],
  'apiextensions.crossplane.io/v1': ['Composition'],
  'apiextensions.crossplane.io/v2': ['CompositeResourceDefinition'],
  'pkg.crossplane.io/v1': ['Function'],
  'pkg.crossplane.io/v1beta1': ['DeploymentRuntimeConfig'],
  'monitoring.coreos.com/v1': ['ServiceMonitor', 'PrometheusRule'],
};

let world, kube;
before(async () => {
  world = await startWorld({ host: 'builtin', controllers: true, env: null });
  kube = world.kube;
  await kube.installCrds(
    Object.entries(OTHERS_KINDS).flatMap(([api, kinds]) =>
      kinds.map((kind) => openCrd(api, kind, api.startsWith('monitoring') ? 'Namespaced' : 'Cluster')),
    ),
  );
  await kube.apply(
    namespace('crossplane-system'),
    namespace('tenantry-system', { 'pod-security.kubernetes.io/warn': 'restricted' }),
  );
});
after(() => world.stop());

test('sts is off by default, and when on may read no Secret but the backing ones', async () => {
  assert.ok(!JSON.stringify(renderChart().filter(({ kind }) => kind !== 'CustomResourceDefinition')).includes('-sts'));
  const objects = renderChart({ sts: { enabled: true } }).filter(({ metadata }) => /-sts/.test(metadata.name));
  await kube.apply(...objects.filter(({ kind }) => /Namespace|Role|ServiceAccount/.test(kind)));
  const can = async (...what) =>
    (
      await world.cluster.kubectl([
        'auth',
        'can-i',
        ...what,
        '--as',
        'system:serviceaccount:tenantry-system:tenantry-sts',
      ])
    ).stdout.trim();
  await eventually(async () => assert.equal(await can('list', 'secrets', '-n', 'tenantry-sts-keys'), 'yes'));
  for (const what of [
    'get secrets -n tenantry-system',
    'list secrets -n default',
    'create secrets -n tenantry-sts-keys',
    'patch accesskeys',
  ])
    assert.equal(await can(...what.split(' ')), 'no', what);
});

for (const host of ['builtin', 'metacontroller', 'crossplane']) {
  test(`the API server accepts helm's and kustomize's output for ${host}`, async () => {
    const kustomized = loadAll(await mustRun(tool('kustomize'), ['build', join(ROOT, 'deploy/kustomize', host)]));
    for (const objects of [renderChart({ host }), renderChart({ host, ...EVERYTHING }), kustomized]) {
      const tenantKind = objects
        .filter(({ metadata }) => metadata.name === 'tenants.tenantry.dev')
        .map(({ kind }) => kind);
      assert.deepEqual(tenantKind, [
        host === 'crossplane' ? 'CompositeResourceDefinition' : 'CustomResourceDefinition',
      ]);
      for (const object of objects) await kube.dryRun(object);
    }
  });
}

test('defaults leave hostUsers, ids, IP families and the cluster id out; values put them in', () => {
  assert.doesNotMatch(
    JSON.stringify(renderChart({ host: 'metacontroller', crds: { install: false } })),
    /hostUsers|runAsUser|fsGroup|ipFamil|CLUSTER_ID/,
  );
  const objects = renderChart({ host: 'metacontroller', ...EVERYTHING });
  const of = (kind) => objects.filter((object) => object.kind === kind);
  assert.deepEqual(
    of('Deployment').map(({ spec }) => spec.template.spec.hostUsers),
    [false, false, false, false],
  );
  assert.deepEqual(
    of('Service').map(({ spec }) => spec.ipFamilies[0]),
    ['IPv6', 'IPv6', 'IPv6', 'IPv6'],
  );
  assert.match(
    of('CompositeController')[0].spec.hooks.sync.webhook.url,
    /^https:\/\/tenantry-hooks.tenantry-system.svc:8080/,
  );
  assert.deepEqual(
    [...of('RoleBinding'), ...of('ClusterRoleBinding')]
      .flatMap(({ subjects }) => subjects)
      .filter(({ name }) => !['tenantry-worker', 'tenantry-sts'].includes(name)),
    [],
  );
  for (const values of [{ clusterId: 'Prod' }, { host: 'other' }, { clusterID: 'prod' }, { sts: { session: '24h' } }])
    assert.throws(() => renderChart(values), /schema/);
  assert.throws(() => renderChart({ sts: { enabled: true, keysNamespace: 'tenantry-system' } }), /holds nothing else/);
});

test('each shard is a Deployment, and the first keeps the name and selector of the one worker', () => {
  const deployments = (values) => renderChart(values).filter(({ kind }) => kind === 'Deployment');
  const shardOf = ({ spec }) =>
    spec.template.spec.containers[0].env.filter(({ name }) => name.startsWith('SHARD')).map(({ value }) => value);
  const [[alone], three] = [deployments({}), deployments({ worker: { shards: 3 } })];
  assert.deepEqual([alone, ...three].map(shardOf), [[], ['3', '0'], ['3', '1'], ['3', '2']]);
  assert.deepEqual([three[0].metadata, three[0].spec.selector], [alone.metadata, alone.spec.selector]);
  assert.equal(new Set(three.map(({ spec }) => JSON.stringify(spec.selector))).size, 3);
});

test('every variable that the chart sets is a flag, and every metric in an alert exists', async () => {
  const objects = renderChart({ host: 'metacontroller', ...EVERYTHING });
  for (const {
    args: [command, ...flags],
    env,
  } of objects.filter(({ kind }) => kind === 'Deployment').map(({ spec }) => spec.template.spec.containers[0])) {
    const help = (await tenantry([command, '--help'])).stdout;
    assert.deepEqual(
      [...flags, ...env.map(({ name }) => name)].filter((name) => !new RegExp(`\\s${name}\\b`).test(help)),
      [],
    );
  }
  const registry = new Registry();
  addRoutes(Fastify(), { registry });
  const metrics = (await (await world.useWorker({})).metrics()) + (await registry.metrics());
  const dashboard = JSON.parse(
    objects.find(({ metadata }) => metadata.labels?.grafana_dashboard).data['tenantry.json'],
  );
  const used = JSON.stringify([dashboard, objects.find(({ kind }) => kind === 'PrometheusRule')]).match(
    /tenantry_\w+/g,
  );
  assert.deepEqual(
    used.filter((name) => !metrics.includes(`# TYPE ${name} `)),
    [],
  );
  await world.worker.stop();
});

test('the edit role gets Buckets and AccessKeys, and no other kind', async () => {
  const roleRef = { apiGroup: 'rbac.authorization.k8s.io', kind: 'ClusterRole', name: 'edit' };
  await kube.apply({
    apiVersion: 'rbac.authorization.k8s.io/v1',
    kind: 'RoleBinding',
    metadata: { name: 'team', namespace: 'default' },
    roleRef,
    subjects: [{ kind: 'User', name: 'team' }],
  });
  const can = async (...what) =>
    (await world.cluster.kubectl(['auth', 'can-i', '--as=team', '-n', 'default', ...what])).code === 0;
  await eventually(() => can('create', 'buckets.tenantry.dev'));
  for (const kind of ['tenants', 'objectstores', 'tiers', 'policies', 'users'])
    assert.equal(await can('create', `${kind}.tenantry.dev`), false, kind);
  assert.equal(await can('create', 'accesskeys.tenantry.dev'), true);
  assert.equal(await can('patch', 'buckets.tenantry.dev', '--subresource=status'), false);
});

test('admission refuses the mistakes that the CRDs can express, and changes to what is immutable', async () => {
  for (const { object, message, atAdmission } of BAD_SPECS)
    assert.equal(
      await kube.dryRun(object).then(
        () => false,
        () => true,
      ),
      atAdmission,
      message.source,
    );
  const bucket = await kube.apply(
    resource('Bucket', 'default', 'fixed', { name: 'fixed', storeRef: { name: 'prod' } }),
  );
  assert.deepEqual(bucket.status, { observedGeneration: -1 }, 'Flux would take a resource with no status for healthy');
  await kube.patch(bucket, { status: { owned: true } }, '/status');
  for (const spec of [{ name: 'other' }, { naming: 'Exact' }])
    await assert.rejects(kube.patch(bucket, { spec }), /is immutable/);
  await kube.patch(bucket, { spec: { naming: 'Suffixed', storeRef: { namespace: 'other' } } });
});

test("Argo CD's health check follows the phase of the newest generation", async () => {
  const { data } = load(readFileSync(join(ROOT, 'deploy/argocd/health.yaml'), 'utf8'));
  const script = load(data['resource.customizations'])['tenantry.dev/*']['health.lua'];
  const health = (status) =>
    mustRun(tool('lua'), ['-'], {
      input: `obj = { metadata = { generation = 2 }, status = ${status} }\nio.write((function() ${script} end)().status)`,
    });
  const cases = {
    nil: 'Progressing',
    '{ observedGeneration = 1, phase = "Ready" }': 'Progressing',
    '{ observedGeneration = 2, phase = "Ready" }': 'Healthy',
    '{ observedGeneration = 2, phase = "Pending" }': 'Progressing',
    '{ observedGeneration = 2, phase = "Failed" }': 'Degraded',
    '{ observedGeneration = 2, reason = "Paused" }': 'Suspended',
  };
  for (const [status, expected] of Object.entries(cases)) assert.equal(await health(status), expected, status);
});
