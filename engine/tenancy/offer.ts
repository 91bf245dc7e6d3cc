import type { Backend } from '../../backends/contract/backend.ts';
import type { Feature } from '../../backends/contract/capabilities.ts';
import { nameOf, type Item } from '../../schemas/kinds/items.ts';
import { defined } from '../../schemas/values/json.ts';
import { hasWithdrawnKeys, type ObjectStore } from '../../schemas/kinds/object-store/object-store.ts';
import { formatBytes } from '../../schemas/values/quantity.ts';
import { keyOf } from '../../schemas/resource.ts';
import type { StoreOfferStatus } from '../../schemas/kinds/store-offer/store-offer.ts';
import { heldByAll, retainedOf } from './allotment.ts';
import { failedTrialOf } from '../keys/isolation.ts';
import { RECONCILERS } from '../kinds/reconcilers.ts';
import { stateOf } from '../relations/order.ts';

/** The backend's features that a team is not refused, and can make use of. */
function featuresOffered(store: ObjectStore, backend: Backend): string[] {
  const { sharing = {}, acceptRisks = [] } = store.spec;
  const trial = failedTrialOf(store);
  const isAccepted = trial?.reason === 'PartlyIsolated' && acceptRisks.includes('CrossBucketCopy');
  const givesKeys = backend.keyring !== undefined && !hasWithdrawnKeys(store) && (!trial || isAccepted);
  const withheld = Object.values(RECONCILERS).flatMap(({ forTeams }) =>
    forTeams === 'closed' ? [] : (forTeams.withheld?.(sharing) ?? []),
  );
  const isUsable: Partial<Record<Feature, boolean>> = {
    'service accounts': false,
    'short-lived keys': givesKeys && store.status?.sts !== undefined,
    'grants by prefix': givesKeys && !trial,
    "limits on a key's locks": givesKeys && !trial,
    notifications: (sharing.eventTargets ?? []).length > 0,
  };
  const features = backend.capabilities.supports.filter((one) => !withheld.includes(one) && isUsable[one] !== false);
  return givesKeys ? ['keys', ...features] : features;
}

/** What every namespace that a store is shared with may know of it. Without a backend, no feature is known. */
export function termsOffered(
  store: ObjectStore,
  backend: Backend | undefined,
  tiers: Item[],
): Omit<StoreOfferStatus, 'used'> {
  const { metadata, spec, status } = store;
  const { limits, defaults, eventTargets = [] } = spec.sharing ?? {};
  const features = backend ? featuresOffered(store, backend) : [];
  return defined({
    storeRef: { name: metadata.name, namespace: metadata.namespace },
    backend: spec.backend,
    phase: status?.phase ?? 'Pending',
    features,
    tiers: tiers
      .filter((tier) => stateOf(tier) === 'Ready')
      .map(nameOf)
      .sort(),
    eventTargets: features.includes('notifications') ? eventTargets : [],
    limits,
    defaults,
  });
}

/** Counted as admission counts it. `items`: all of that namespace. */
export function usedOf(store: ObjectStore, namespace: string, items: Item[]): StoreOfferStatus['used'] {
  const held = (name: string): number => heldByAll(items, name, keyOf(store));
  const retained = retainedOf(store, items).filter((one) => one.namespace === namespace);
  const quota = retained.reduce((sum, one) => sum + (one.quota ?? 0), held('totalQuota'));
  return {
    buckets: held('buckets') + retained.length,
    accessKeys: held('accessKeys'),
    totalQuota: quota === 0 ? '0' : formatBytes(quota),
    ...(retained.length > 0 && { retainedBuckets: retained.map(({ bucket }) => bucket) }),
  };
}
