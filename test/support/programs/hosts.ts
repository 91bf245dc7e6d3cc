import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { loadAll } from 'js-yaml';
import { newCa } from '../certificates.ts';
import { namespace } from '../manifests.ts';
import { freePort } from '../ports.ts';
import { answers, Daemon, eventually, startTenantry, tempDir } from '../processes.ts';
import { without } from '../tools.ts';

/** Each host, and why it cannot run here. */
export const HOSTS = {
  builtin: false,
  'metacontroller-v1': without('METACONTROLLER_BIN'),
  'metacontroller-v2': without('METACONTROLLER_BIN'),
  crossplane: without('CROSSPLANE_BIN') || without('CROSSPLANE_CRDS'),
};

/** A CRD that takes any content, for a kind whose own controller does not need its schema. */
export function openCrd(apiVersion, kind, scope = 'Namespaced') {
  const [group, version] = apiVersion.split('/');
  const plural = `${kind.toLowerCase().replace(/y$/, 'ie')}s`;
  const schema = { openAPIV3Schema: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true } };
  return {
    apiVersion: 'apiextensions.k8s.io/v1',
    kind: 'CustomResourceDefinition',
    metadata: { name: `${plural}.${group}`, annotations: { 'api-approved.kubernetes.io': 'unapproved, for tests' } },
    spec: {
      group,
      scope,
      names: { kind, plural },
      versions: [{ name: version, served: true, storage: true, subresources: { status: {} }, schema }],
    },
  };
}

/** The host runs under an account of its own, so that its writes can be counted. */
async function accountFor(cluster, name) {
  const subjects = [{ kind: 'ServiceAccount', name, namespace: 'default' }];
  const roleRef = { apiGroup: 'rbac.authorization.k8s.io', kind: 'ClusterRole', name: 'cluster-admin' };
  await cluster.kube.apply(
    { apiVersion: 'v1', kind: 'ServiceAccount', metadata: { name, namespace: 'default' } },
    { apiVersion: 'rbac.authorization.k8s.io/v1', kind: 'ClusterRoleBinding', metadata: { name }, roleRef, subjects },
  );
  return cluster.kubeconfigOf('default', name);
}

export async function startMetacontroller(cluster, chart) {
  const api = 'metacontroller.k8s.io/v1alpha1';
  await cluster.kube.installCrds([
    openCrd(api, 'CompositeController', 'Cluster'),
    openCrd(api, 'DecoratorController', 'Cluster'),
    openCrd(api, 'ControllerRevision'),
  ]);
  const hooks = await startTenantry(['serve']);
  const controller = chart.find(({ kind }) => kind === 'CompositeController');
  await cluster.kube.apply(JSON.parse(JSON.stringify(controller).replace(/http:\/\/[^/]+/g, hooks.url)));
  const health = `127.0.0.1:${await freePort()}`;
  const args = [
    '--metrics-address=0',
    `--health-probe-bind-address=${health}`,
    '--client-go-qps=200',
    '--client-go-burst=400',
    '--discovery-interval=2s',
  ];
  const env = { KUBECONFIG: await accountFor(cluster, 'metacontroller') };
  return [
    hooks,
    await new Daemon(process.env.METACONTROLLER_BIN, args, env, answers(`http://${health}/healthz`)).start(),
  ];
}

/** Crossplane's own listeners take a port and no address: run this inside a network namespace. */
export async function startCrossplane(cluster, chart) {
  const { kube } = cluster;
  const folder = process.env.CROSSPLANE_CRDS;
  const crds = readdirSync(folder)
    .filter((file) => file.endsWith('.yaml'))
    .flatMap((file) => loadAll(readFileSync(join(folder, file), 'utf8')));
  await kube.installCrds(crds.filter(Boolean));
  await kube.apply(namespace('crossplane-system'));
  const ca = newCa();
  const fn = await startTenantry(['function'], { TLS_SERVER_CERTS_DIR: ca.issue('127.0.0.1').dir });

  // There is no registry to pull a package from, so this stands in for what the package manager would make.
  const metadata = {
    name: 'function-tenantry',
    labels: { 'pkg.crossplane.io/package': 'function-tenantry' },
    annotations: { 'crossplane.io/paused': 'true' },
  };
  const revision = {
    apiVersion: 'pkg.crossplane.io/v1',
    kind: 'FunctionRevision',
    metadata,
    spec: { desiredState: 'Active', image: 'registry.invalid/function:v1', revision: 1 },
  };
  await kube.apply(revision);
  await kube.patch(
    revision,
    { status: { endpoint: `127.0.0.1:${fn.port}`, capabilities: ['composition'] } },
    '/status',
  );
  for (const object of chart.filter(({ apiVersion }) => apiVersion.startsWith('pkg.crossplane.io')))
    await kube.dryRun(object);
  await kube.apply(...chart.filter(({ apiVersion }) => apiVersion.startsWith('apiextensions.crossplane.io')));

  const health = await freePort();
  const env = {
    ...{
      KUBECONFIG: await accountFor(cluster, 'crossplane'),
      TLS_CLIENT_CERTS_DIR: ca.issue('crossplane').dir,
      XPKG_CACHE_DIR: tempDir(),
    },
    ...{ ENABLE_WEBHOOKS: 'false', METRICS_PORT: await freePort(), HEALTH_PROBE_PORT: health },
  };
  // Every status change of a child counts toward its circuit breaker, which then holds up edits too.
  const args = ['core', 'start', '--circuit-breaker-burst=100000'];
  const crossplane = await new Daemon(
    process.env.CROSSPLANE_BIN,
    args,
    env,
    answers(`http://127.0.0.1:${health}/healthz`),
  ).start();
  await eventually(() => kube.list('Tenant'));
  return [fn, crossplane];
}
