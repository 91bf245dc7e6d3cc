import { readFileSync } from 'node:fs';
import type { Backend } from '../backends/contract/backend.ts';
import type { Inputs } from '../engine/loop/inputs.ts';
import { connectStore, readCa } from '../engine/store/store-inputs.ts';
import { asFailure, permanent, type Failure } from '../failures/failure.ts';
import { clustersAmong } from '../engine/store/cluster-guard.ts';
import type { ObjectStoreSpec } from '../schemas/kinds/object-store/object-store.ts';
import { UserError } from '../failures/user-error.ts';
import { isClusterId } from '../engine/kinds/bucket/naming.ts';
import { keysCondition } from '../engine/keys/isolation.ts';

/** How to get to a server from here, where that is not how its store does. */
export interface Route {
  endpoint?: string;
  adminEndpoint?: string;
  caFile?: string;
  requestTimeout: number;
}

export function readCaFile(file: string | undefined, flag = '--ca-file'): string | undefined {
  try {
    return file && readFileSync(file, 'utf8');
  } catch (error) {
    throw new UserError(`${flag}: ${(error as Error).message}`);
  }
}

/** Through a port-forward, an IAM API on the S3 port comes along, and there is no host for each bucket. */
export function reachedAt(
  { endpoint, iamEndpoint }: ObjectStoreSpec,
  other: string | undefined,
): Partial<ObjectStoreSpec> {
  if (other === undefined) return {};
  const sharesPort = iamEndpoint !== undefined && new URL(iamEndpoint).origin === new URL(endpoint).origin;
  return { endpoint: other, hostStyle: false, ...(sharesPort && { iamEndpoint: other }) };
}

export async function reachStore(
  spec: ObjectStoreSpec,
  inputs: Inputs,
  route: Route,
  readOnly: boolean,
): Promise<Backend> {
  const { adminEndpoint = spec.adminEndpoint } = route;
  const { protocol, hostname, origin } = new URL(spec.endpoint);
  const backend = connectStore(
    { ...spec, ...reachedAt(spec, route.endpoint), adminEndpoint },
    {
      inputs: () => inputs,
      timeoutMs: route.requestTimeout,
      ca: readCaFile(route.caFile) ?? (await readCa(spec, inputs)),
      // Through a port-forward the certificate still has the server's own name.
      serverName: route.endpoint && protocol === 'https:' ? hostname : undefined,
      readOnly,
    },
  );
  return { ...backend, endpoint: origin };
}

export function withRouteAdvice(error: unknown): Failure {
  const failure = asFailure(error);
  if (failure.reason !== 'Unreachable') return failure;
  return failure.with({}, `${failure.message}: from outside the cluster, port-forward to it and pass --endpoint`);
}

/** The id of the one cluster that keeps a heartbeat on the server, if any does. */
export async function clusterIdOn({ buckets }: Backend): Promise<string | undefined> {
  const names = await buckets.list().catch((error: unknown) => {
    const failure = asFailure(error);
    throw failure.reason === 'LimitExceeded'
      ? permanent('LimitExceeded', 'the server has too many buckets to list: pass --cluster-id')
      : failure;
  });
  const ids = clustersAmong(names).filter(isClusterId);
  if (ids.length < 2) return ids[0];
  throw permanent(
    'ClusterIdConflict',
    `the clusters ${ids.join(', ')} have used this server: say which with --cluster-id`,
  );
}

/** Says how keys get past their policy, if a trial in this run has found that. */
export async function warnOfIsolation(storeKey: string, backend: Backend): Promise<void> {
  const found = backend.keyTrial?.hasRun() ? await keysCondition(backend, []) : undefined;
  if (found?.reason === 'PartlyIsolated') console.error(`Warning: ObjectStore ${storeKey}: ${found.message}`);
}
