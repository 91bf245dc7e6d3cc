import { handlesOf, referencesOf } from '../../engine/relations/order.ts';
import { idOf, isPaused, keyOf, namespaceOf, TENANT_LABEL, type KubeObject } from '../../schemas/resource.ts';
import type { Claim } from '../../schemas/claims/claim.ts';
import type { Item } from '../../schemas/kinds/items.ts';
import { storeKeyOf } from '../../schemas/kinds/definitions.ts';
import type { ObjectStore } from '../../schemas/kinds/object-store/object-store.ts';
import type { Tenant } from '../../schemas/tenant/tenant.ts';
import type { Resources } from '../../kube/live.ts';
import { asList } from '../../schemas/values/json.ts';
import { stateOf, type ResourceState } from './state.ts';
import { AWAITED_KINDS } from '../../schemas/reasons/reasons.ts';
import { getOrAdd } from '../../schemas/values/maps.ts';

/** A store with all that is on it. Any part may be missing, or out of sight. */
export interface Family {
  key: string;
  tenant?: Tenant;
  store?: ObjectStore;
  items: Item[];
}

export interface Overview {
  families: Family[];
  claims: Claim[];
  /** By kind and key. */
  states: Map<string, ResourceState>;
}

export interface Scope {
  /** Undefined for all. */
  namespace: string | undefined;
  /** Of a Tenant or store. */
  name: string | undefined;
}

function familiesIn({ tenants, stores, items }: Resources, { namespace, name }: Scope): Family[] {
  const families = new Map<string, Family>();
  const familyAt = (key: string): Family => getOrAdd(families, key, () => ({ key, items: [] }));
  const isHere = (object: KubeObject): boolean => !namespace || namespaceOf(object) === namespace;
  for (const tenant of tenants.filter(isHere)) familyAt(keyOf(tenant)).tenant = tenant;
  for (const store of stores.filter(isHere)) familyAt(keyOf(store)).store = store;
  for (const item of items)
    if (isHere(item) || storeKeyOf(item).startsWith(`${namespace}/`)) familyAt(storeKeyOf(item)).items.push(item);
  return [...families.values()]
    .filter(({ key }) => !name || key.endsWith(`/${name}`))
    .sort((a, b) => (a.key < b.key ? -1 : 1));
}

function tellsOfStore({ status: { reason, cause } = {} }: Item): boolean {
  const isByItsTerms = cause?.fixBy === 'PlatformTeam' && (reason === 'NotShared' || reason === 'OverLimit');
  return reason === 'WaitingForStore' || cause?.isOfStore === true || isByItsTerms;
}

/** Gives each item that only waits for something else, or repeats its store, that cause. */
function traceCauses({ store, items }: Family, states: Map<string, ResourceState>): void {
  const stateFor = (object: KubeObject): ResourceState => states.get(idOf(object)) as ResourceState;
  const troubled = items.filter((item) => stateFor(item).phase !== 'Ready');
  const byHandle = new Map(troubled.flatMap((item) => handlesOf(item).map((handle) => [handle, item] as const)));
  for (const item of troubled) {
    const state = stateFor(item);
    const repeatsStore =
      store && stateFor(store).phase !== 'Ready' && ['WaitingForStore', stateFor(store).reason].includes(state.reason);
    const used = referencesOf(item).map((handle) => byHandle.get(handle));
    const cause = repeatsStore ? store : used.find((other) => other && other.kind === AWAITED_KINDS[state.reason]);
    if (cause) state.heldUpBy = idOf(cause);
  }
  // Without the store in sight, the first item that tells of it stands for it.
  const firsts = new Map<string, Item>();
  for (const item of store ? [] : troubled.filter(tellsOfStore)) {
    const first = firsts.get(stateFor(item).message ?? '');
    if (first) stateFor(item).heldUpBy = idOf(first);
    else firsts.set(stateFor(item).message ?? '', item);
  }
}

/** A Tenant's message sums up its children, unless the trouble is its own, or its servers'. */
function traceTenant({ tenant, store, items }: Family, states: Map<string, ResourceState>): void {
  const state = tenant && states.get(idOf(tenant));
  if (!state || state.phase === 'Ready') return;
  const children = [...asList(store), ...items.filter(({ metadata }) => metadata.labels?.[TENANT_LABEL])];
  const cause = children.find((child) => states.get(idOf(child))?.reason === state.reason);
  const storeState = store && states.get(idOf(store));
  if (cause && !isPaused(tenant)) state.heldUpBy = states.get(idOf(cause))?.heldUpBy ?? idOf(cause);
  else if (storeState && ['Paused', 'Unreachable', 'ServerUnavailable'].includes(storeState.reason))
    storeState.heldUpBy = idOf(tenant);
}

export function overviewOf(resources: Resources, scope: Scope): Overview {
  const families = familiesIn(resources, scope);
  const objects = families.flatMap(({ tenant, store, items }) => [...asList(tenant), ...asList(store), ...items]);
  const states = new Map(objects.map((object) => [idOf(object), stateOf(object)]));
  for (const family of families) {
    traceCauses(family, states);
    traceTenant(family, states);
  }
  // A claim is shown with the Tenant that its Bucket is on. One that only repeats its Bucket is held up by that.
  const bucketOf = (claim: Claim): ResourceState | undefined => states.get(`Bucket ${keyOf(claim)}`);
  const claims = (resources.claims ?? []).filter((claim) => !scope.name || bucketOf(claim));
  for (const claim of claims) {
    const phase = claim.status?.phase === 'Bound' ? 'Ready' : claim.status?.phase;
    // NooBaa's CRD keeps only the phase.
    const assumed = { observedGeneration: claim.metadata.generation, reason: phase === 'Ready' ? 'Reconciled' : '' };
    const state = stateOf({ ...claim, status: { ...assumed, ...claim.status, phase } });
    if (state.phase !== 'Ready' && state.reason === bucketOf(claim)?.reason) state.heldUpBy = `Bucket ${keyOf(claim)}`;
    states.set(idOf(claim), state);
  }
  return { families, claims, states };
}

export const isAllReady = ({ states }: Overview): boolean =>
  states.size > 0 && [...states.values()].every(({ phase }) => phase === 'Ready');
