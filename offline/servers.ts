import { readFileSync } from 'node:fs';
import type { Backend } from '../backends/contract/backend.ts';
import type { Inputs } from '../engine/loop/inputs.ts';
import { connectStore, readCa, readRootKeys } from '../engine/store/store-inputs.ts';
import { asFailure, permanent, type Failure } from '../failures/failure.ts';
import { clustersAmong } from '../engine/store/cluster-guard.ts';
import type { ObjectStoreSpec } from '../schemas/kinds/object-store/object-store.ts';
import { UserError } from '../failures/user-error.ts';
import { isClusterId } from '../schemas/values/cluster-id.ts';
import { keysCondition } from '../engine/keys/isolation.ts';

/** The flags that say how to reach a server from here, where that differs from its store's spec. */
export interface ConnectOptions {
  endpoint?: string;
  adminEndpoint?: string;
  caFile?: string;
  requestTimeout: number;
  /** The name to expect on the certificate, or false for that of the address. By default, the store's own host. */
  serverName?: string | false;
}

export function readCaFile(file: string | undefined, flag = '--ca-file'): string | undefined {
  try {
    return file && readFileSync(file, 'utf8');
  } catch (error) {
    throw new UserError(`${flag}: ${(error as Error).message}`);
  }
}

/** Through a port-forward, an IAM API on the S3 port comes along, and there is no host for each bucket. */
function reachedAt({ endpoint, iamEndpoint }: ObjectStoreSpec, other: string | undefined): Partial<ObjectStoreSpec> {
  if (other === undefined) return {};
  const sharesPort = iamEndpoint !== undefined && new URL(iamEndpoint).origin === new URL(endpoint).origin;
  return { endpoint: other, hostStyle: false, ...(sharesPort && { iamEndpoint: other }) };
}

/** How every command gets the backend of a store. It makes no call to the server. */
export async function reachStore(
  spec: ObjectStoreSpec,
  inputs: Inputs,
  options: ConnectOptions,
  readOnly: boolean,
): Promise<Backend> {
  const { protocol, hostname, origin } = new URL(spec.endpoint);
  // Through a port-forward the certificate still has the server's own name.
  const {
    endpoint,
    adminEndpoint = spec.adminEndpoint,
    serverName = endpoint && protocol === 'https:' && hostname,
  } = options;
  const backend = connectStore(
    { ...spec, ...reachedAt(spec, endpoint), adminEndpoint },
    {
      inputs: () => inputs,
      timeoutMs: options.requestTimeout,
      ca: readCaFile(options.caFile) ?? (await readCa(spec, inputs)),
      serverName: serverName || undefined,
      readOnly,
    },
  );
  // Generated Secrets name the server's own address, and not a port-forward.
  return { ...backend, endpoint: origin };
}

export function withPortForwardAdvice(error: unknown): Failure {
  const failure = asFailure(error);
  if (failure.reason !== 'Unreachable') return failure;
  return failure.with({}, `${failure.message}: from outside the cluster, port-forward to it and pass --endpoint`);
}

/** `reachStore`, which also checks that the root key is there and that the server takes it. */
export const openStore: typeof reachStore = async (spec, inputs, options, readOnly) => {
  await readRootKeys(spec, inputs);
  const backend = await reachStore(spec, inputs, options, readOnly);
  await backend.check();
  return backend;
};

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
