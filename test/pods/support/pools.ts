import { readFileSync } from 'node:fs';
import { renderChart } from '../../support/chart.ts';
import { startCrossplane, startMetacontroller } from '../../support/programs/hosts.ts';
import { eventually, startTenantry, tempFile } from '../../support/processes.ts';
import { SYSTEM } from './cluster.ts';
import { installGatewayApi } from './traefik.ts';
import { SERVER_LABEL } from '../../../schemas/tenant/server-labels.ts';

export const NEEDS_OWN_NODE = Boolean(process.env.PODS_KUBECONFIG) && 'needs to reach pods and Services directly';

/** The host that TENANTRY_HOST names, and a worker under the chart's own account. They run beside the node. */
export async function startHost(cluster) {
  const { kube, kubectl } = cluster;
  const [host, hookVersion = 'v2'] = (process.env.TENANTRY_HOST ?? 'builtin').split('-');
  const gatewayApi = { enabled: Boolean(process.env.GATEWAY_API_CRDS) };
  if (gatewayApi.enabled) await installGatewayApi(cluster);
  const chart = renderChart({ host, metacontroller: { hookVersion }, gatewayApi });
  const kubeconfigOf = async (namespace, account) => {
    const token = (await kubectl(['create', 'token', '-n', namespace, account, '--duration=2h'])).trim();
    const config = JSON.parse(readFileSync(cluster.kubeconfig, 'utf8'));
    return tempFile('kubeconfig', JSON.stringify({ ...config, users: [{ ...config.users[0], user: { token } }] }));
  };
  await kube.installCrds(chart.filter(({ kind }) => kind === 'CustomResourceDefinition'));
  await cluster.namespace(undefined, SYSTEM);
  await kube.apply(...chart.filter(({ kind }) => /Role|ServiceAccount/.test(kind)));
  await { metacontroller: startMetacontroller, crossplane: startCrossplane }[host]?.({ kube, kubeconfigOf }, chart);
  const KUBECONFIG = await kubeconfigOf(SYSTEM, 'tenantry-worker');
  return startTenantry(['worker'], { KUBECONFIG, DRIVER: host === 'builtin' });
}

const isReady = ({ metadata, status }) =>
  !metadata.deletionTimestamp && status.conditions?.some(({ type, status }) => type === 'Ready' && status === 'True');

/**
 * Makes a change, and waits until the Tenant is Ready with every pod replaced.
 * Resolves to whether old and new servers ever ran side by side, and the fewest that were ready.
 */
export async function watchRestart({ kube }, tenant, change, timeoutMs) {
  const { namespace, name } = tenant.metadata;
  const pods = async () =>
    (await kube.list('Pod', namespace)).filter(({ metadata }) => metadata.labels[SERVER_LABEL] === name);
  const before = new Set((await pods()).map(({ metadata }) => metadata.uid));
  const seen = { sideBySide: false, fewestReady: Infinity };
  await change();
  await eventually(
    async () => {
      const servers = (await pods()).filter(({ spec }) => !spec.containers[0].command);
      const old = servers.filter(({ metadata }) => before.has(metadata.uid));
      seen.sideBySide ||= old.length > 0 && old.length < servers.length;
      seen.fewestReady = Math.min(seen.fewestReady, servers.filter(isReady).length);
      await kube.ready(tenant, 0);
      return old.length === 0 && servers.length > 0 && servers.every(isReady);
    },
    timeoutMs,
    500,
  );
  return seen;
}

export async function claimsIn({ kube }, namespace) {
  return (await kube.list('PersistentVolumeClaim', namespace)).map(({ metadata, status }) => ({
    name: metadata.name,
    size: status.capacity?.storage,
    isGoing: metadata.deletionTimestamp !== undefined,
  }));
}
