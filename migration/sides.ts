import type { Backend } from '../backends/contract/backend.ts';
import type { Inputs } from '../engine/loop/inputs.ts';
import { readRootKeys } from '../engine/store/store-inputs.ts';
import { asFailure, titleOfMissing } from '../failures/failure.ts';
import { inputsOf } from '../schemas/kinds/definitions.ts';
import type { ObjectStore } from '../schemas/kinds/object-store/object-store.ts';
import type { KubeObject } from '../schemas/resource.ts';
import type { Tenant } from '../schemas/tenant/tenant.ts';
import { inputIn, inputsFrom } from '../offline/forecast/present.ts';
import { revisionOf, storesIn, tenantsIn } from '../offline/forecast/revision.ts';
import { readManifests } from '../offline/manifests/manifests.ts';
import { reachStore } from '../offline/servers.ts';
import { UserError } from '../failures/user-error.ts';
import { without } from '../backends/contract/capabilities.ts';
import { keysCondition } from '../engine/keys/isolation.ts';
import type { MigrationState } from './state/folder.ts';

/** One of the two servers. */
export interface Side {
  store: ObjectStore;
  /** Set if the file declares the store as a Tenant. */
  tenant?: Tenant;
  /** The store's root Secret, and the Secret of its CA. */
  secrets: KubeObject[];
  /** Whatever else the file has in its namespace. */
  inputs: Inputs;
  backend: Backend;
}

export async function openSide(
  flag: '--from' | '--to',
  path: string,
  namespace: string,
  requestTimeout: number,
): Promise<Side> {
  const objects = revisionOf(await readManifests([path], namespace), {});
  const [store, another] = storesIn(objects);
  if (!store || another || tenantsIn(objects).some(({ spec }) => spec.pools))
    throw new UserError(
      `${flag}: the file must hold one ObjectStore, or one Tenant with external, and its root Secret`,
    );
  const inputs = inputsFrom((...which) => Promise.resolve(inputIn(objects, ...which)))(store.metadata.namespace);
  try {
    await readRootKeys(store.spec, inputs);
    const backend = await reachStore(store.spec, inputs, { requestTimeout }, flag === '--from');
    await backend.check();
    const secrets = inputsOf(store).flatMap(
      ({ kind, name }) => inputIn(objects, store.metadata.namespace, kind, name) ?? [],
    );
    return { store, tenant: tenantsIn(objects)[0], secrets, inputs, backend };
  } catch (error) {
    const failure = asFailure(error);
    const { missing } = failure.details;
    const told = missing
      ? failure.with({}, `${titleOfMissing(missing)} is not in the file: add it, in the same namespace`)
      : failure;
    throw new UserError(`${flag}: ${told.toVerdict(inputs.secrets).message}`);
  }
}

export async function isOneServer({ backend: source }: Side, { backend: destination }: Side): Promise<boolean> {
  if (source.endpoint === destination.endpoint) return true;
  const id = await source.serverId?.();
  if (id === undefined || id !== (await destination.serverId?.())) return false;
  if (!source.capabilities.hasRandomBucketIds) return true;
  const [name] = await source.buckets.list();
  const bucket = name === undefined ? undefined : await source.buckets.findByName(name);
  return bucket !== undefined && (await destination.buckets.findById(bucket.id)) !== undefined;
}

/** What a plain S3 destination lacks shows only by trying it. */
export const NOT_TRIED =
  'What the destination does not implement, for keys too, shows only in a real run, which tries that in a bucket of its own, and stops at any loss. Later dry runs know it.';

/** The destination, without the features that it turns out to lack. The trial runs once, and is kept in `state`. */
export async function withoutLacks(to: Side, state: MigrationState, mayWrite: boolean): Promise<Side> {
  const { backend } = to;
  const { endpoint } = backend;
  if (state.lacks?.endpoint !== endpoint || !backend.findLacks || (mayWrite && state.lacks.backslashes === undefined)) {
    state.lacks = mayWrite && backend.findLacks ? { ...(await backend.findLacks()), endpoint } : undefined;
    state.keyTrial = mayWrite ? await keysCondition(backend, []) : undefined;
  }
  return state.lacks
    ? { ...to, backend: { ...backend, capabilities: without(backend.capabilities, state.lacks) } }
    : to;
}
