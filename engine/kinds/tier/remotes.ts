// The tiers whose remote is one of our own stores. That store then has the only copy of every object that has moved.
import { nameOf, descriptorOf, type Item } from '../../../schemas/items/all.ts';
import type { ObjectStore } from '../../../schemas/object-store.ts';
import { keyOf, namespaceOf } from '../../../schemas/resource.ts';
import { CUT_OFF_TIER_ANNOTATION, folderOf, targetOf, type Tier, type TierTarget } from '../../../schemas/tier.ts';
import type { KeyStatus } from '../../../schemas/keys.ts';
import type { UserStatus } from '../../../schemas/user.ts';
import type { ItemIndex } from '../../item-index.ts';
import { storeKeyOf } from '../../../schemas/kinds.ts';

export interface TierInUse {
  /** Its name, and its resource's. */
  title: string;
  bucket: string;
  /** Empty, or with a slash at the end. */
  folder: string;
  /** Whether the tier's server uses that key of the item's, and no person has said that it may end all the same. */
  needsKey(accessKey: string, item: Item | undefined): boolean;
}

/** A Service has several names, which differ only in how much of the cluster's domain they spell out. */
function hostOf(endpoint: string | undefined): string | undefined {
  const url = URL.parse(endpoint ?? '');
  return url ? `${url.hostname.replace(/\.svc(\..*)?$|\.$/, '')}:${url.port || url.protocol}` : undefined;
}

function isAtAddressOf({ endpoint }: TierTarget, { spec }: ObjectStore): boolean {
  const host = hostOf(endpoint);
  return host !== undefined && [spec.endpoint, spec.publicEndpoint].map(hostOf).includes(host);
}

function writesSecretOf(item: Item, tier: Tier): boolean {
  const { connectionSecret = descriptorOf(item).writesSecret?.(item) }: KeyStatus = item.status ?? {};
  const name = tier.spec.credsSecret?.name;
  return name !== undefined && connectionSecret === name && namespaceOf(item) === namespaceOf(tier);
}

function hasKeyOf(item: Item, tier: Tier): boolean {
  const { keys = [], accessKeyIds = [] }: KeyStatus & UserStatus = item.status ?? {};
  const all = [...accessKeyIds, ...keys.map(({ accessKeyId }) => accessKeyId)];
  return all.includes(tier.status?.accessKeyId ?? '') || writesSecretOf(item, tier);
}

/** The tier's server may know the store by another address. Then the bucket and the key show that it is this one. */
function leadsTo(tier: Tier, target: TierTarget, store: ObjectStore, index: ItemIndex): boolean {
  if (isAtAddressOf(target, store)) return true;
  const onStore = (kind: 'Bucket' | 'AccessKey' | 'User'): Item[] => index.onStore(kind, keyOf(store));
  const isHere = (item: Item): boolean => storeKeyOf(item) === keyOf(store);
  if (!index.claiming('Bucket', target.bucket).some(isHere)) return false;
  return (['Bucket', 'AccessKey', 'User'] as const).some((kind) => onStore(kind).some((item) => hasKeyOf(item, tier)));
}

function isCutOff(tier: Tier, holders: (Item | ObjectStore | undefined)[]): boolean {
  const named = holders.flatMap((holder) => holder?.metadata.annotations?.[CUT_OFF_TIER_ANNOTATION]?.split(',') ?? []);
  return named.some((name) => name.trim() === nameOf(tier));
}

function inUse(tier: Tier, target: TierTarget, store: ObjectStore): TierInUse {
  const { accessKeyId, target: registered } = tier.status ?? {};
  return {
    title: `tier ${nameOf(tier)} (Tier ${keyOf(tier)})`,
    bucket: target.bucket,
    folder: folderOf(target),
    needsKey(accessKey, item) {
      if (!registered || isCutOff(tier, [item, store])) return false;
      // A status from before version 0.3 does not say which of the Secret's keys the server has.
      return accessKeyId === undefined ? item !== undefined && writesSecretOf(item, tier) : accessKeyId === accessKey;
    },
  };
}

/** `keys`: generated keys that are known to be on the store's server, though no item has them. */
export async function tiersLeadingTo(
  store: ObjectStore,
  index: ItemIndex,
  isWanted: (tier: TierInUse) => boolean,
  keys: string[] = [],
): Promise<TierInUse[]> {
  return ((await index.inAllShards('Tier')) as Tier[]).flatMap((tier) => {
    const target = tier.status?.target ?? targetOf(tier.spec);
    const use = inUse(tier, target, store);
    // First, because finding where a tier leads can take a look at every item of the store.
    if (!isWanted(use)) return [];
    return keys.includes(tier.status?.accessKeyId ?? '') || leadsTo(tier, target, store, index) ? use : [];
  });
}
