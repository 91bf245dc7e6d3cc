import type { Backend } from '../backends/backend.ts';
import type { Feature } from '../backends/capabilities.ts';
import { nameOf, type Item } from '../schemas/items/all.ts';
import { defined } from '../schemas/json.ts';
import type { ObjectStore } from '../schemas/object-store.ts';
import { formatBytes } from '../schemas/quantity.ts';
import { keyOf } from '../schemas/resource.ts';
import type { StoreOfferStatus } from '../schemas/store-offer.ts';
import { heldByAll } from './allotment.ts';
import { stateOf } from './order.ts';

/** The features that a team does not get merely because the backend has them. */
function conditionsIn({ spec, status }: ObjectStore, backend: Backend): Partial<Record<Feature, boolean>> {
  const { allow = [], allowAnonymous = false, eventTargets = [] } = spec.sharing ?? {};
  const givesKeys = backend.keyring !== undefined;
  return {
    'service accounts': false,
    aliases: false,
    replication: false,
    'short-lived keys': givesKeys && status?.sts !== undefined,
    'grants by prefix': givesKeys,
    "limits on a key's locks": givesKeys,
    'anonymous access': allowAnonymous,
    'bucket policies': allow.includes('policy'),
    websites: allowAnonymous && allow.includes('website'),
    notifications: allow.includes('notifications') && eventTargets.length > 0,
  };
}

/** What every namespace that a store is shared with may know of it. Without a backend, no feature is known. */
export function termsOffered(
  store: ObjectStore,
  backend: Backend | undefined,
  tiers: Item[],
): Omit<StoreOfferStatus, 'used'> {
  const { metadata, spec, status } = store;
  const { limits, defaults, eventTargets = [] } = spec.sharing ?? {};
  const conditions = backend && conditionsIn(store, backend);
  const features = backend?.capabilities.supports.filter((feature) => conditions?.[feature] ?? true) ?? [];
  return defined({
    storeRef: { name: metadata.name, namespace: metadata.namespace },
    backend: spec.backend,
    phase: status?.phase ?? 'Pending',
    features: backend?.keyring ? ['keys', ...features] : features,
    tiers: tiers
      .filter((tier) => stateOf(tier) === 'Ready')
      .map(nameOf)
      .sort(),
    eventTargets: features.includes('notifications') ? eventTargets : [],
    limits,
    defaults,
  });
}

/** Counted as admission counts it. `items`: all of one namespace. */
export function usedOf(store: ObjectStore, items: Item[]): StoreOfferStatus['used'] {
  const held = (name: string): number => heldByAll(items, name, keyOf(store));
  const quota = held('totalQuota');
  return {
    buckets: held('buckets'),
    accessKeys: held('accessKeys'),
    totalQuota: quota === 0 ? '0' : formatBytes(quota),
  };
}
