// The tiers whose remote is one of our own stores. That store then has the only copy of every object that has moved.
import { nameOf, descriptorOf, type Item } from '../../../schemas/kinds/items.ts';
import {
  CUT_OFF_TIER_ANNOTATION,
  MOST_TIER_USES,
  type ObjectStore,
  type TierUse,
} from '../../../schemas/kinds/object-store/object-store.ts';
import { keyOf, namespaceOf, objectKey } from '../../../schemas/resource.ts';
import { folderOf, registeredTarget, type Tier, type TierTarget } from '../../../schemas/kinds/tier/tier.ts';
import type { KeyStatus } from '../../../schemas/keys/keys.ts';
import type { UserStatus } from '../../../schemas/kinds/user/user.ts';
import { INDEX_TERMS } from '../../relations/index-terms.ts';
import type { ItemIndex } from '../../relations/item-index.ts';
import { defined } from '../../../schemas/values/json.ts';
import { storeKeyOf } from '../../../schemas/kinds/definitions.ts';

export interface TierInUse {
  /** The tier's name and its resource's, for messages. */
  title: string;
  bucket: string;
  /** Empty, or with a slash at the end. */
  folder: string;
  /** The key that its server uses, if that is known. */
  accessKeyId: string | undefined;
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

function useBy(tier: Tier): TierUse {
  const target = registeredTarget(tier);
  return defined({
    name: nameOf(tier),
    namespace: namespaceOf(tier),
    resource: tier.metadata.name,
    bucket: target.bucket,
    folder: folderOf(target),
    accessKeyId: tier.status?.accessKeyId,
    secret: tier.spec.credsSecret?.name,
  });
}

function writesSecretOf(item: Item, { secret, namespace }: TierUse): boolean {
  const { connectionSecret = descriptorOf(item).writesSecret?.(item) }: KeyStatus = item.status ?? {};
  return secret !== undefined && connectionSecret === secret && namespaceOf(item) === namespace;
}

function hasKeyOf(item: Item, use: TierUse): boolean {
  const { keys = [], accessKeyIds = [] }: KeyStatus & UserStatus = item.status ?? {};
  const all = [...accessKeyIds, ...keys.map(({ accessKeyId }) => accessKeyId)];
  return all.includes(use.accessKeyId ?? '') || writesSecretOf(item, use);
}

/** The tier's server may know the store by another address. Then the bucket and the key show that it is this one. */
function leadsTo(tier: Tier, store: ObjectStore, index: ItemIndex): boolean {
  if (isAtAddressOf(registeredTarget(tier), store)) return true;
  const use = useBy(tier);
  const onStore = (kind: 'Bucket' | 'AccessKey' | 'User'): Item[] => index.onStore(kind, keyOf(store));
  const isHere = (item: Item): boolean => storeKeyOf(item) === keyOf(store);
  if (!index.claiming('Bucket', use.bucket).some(isHere)) return false;
  return (['Bucket', 'AccessKey', 'User'] as const).some((kind) => onStore(kind).some((item) => hasKeyOf(item, use)));
}

function isCutOff({ name }: TierUse, holders: (Item | ObjectStore | undefined)[]): boolean {
  const named = holders.flatMap((holder) => holder?.metadata.annotations?.[CUT_OFF_TIER_ANNOTATION]?.split(',') ?? []);
  return named.some((one) => one.trim() === name);
}

/** `tier`: missing once it is gone. */
function inUse(use: TierUse, store: ObjectStore, tier?: Tier): TierInUse {
  const { name, bucket, folder, accessKeyId } = use;
  const resource = `Tier ${objectKey(use.namespace, use.resource)}`;
  const whose = tier
    ? resource
    : `retained from ${resource}, or applied apart from this store; once it has no objects, name it in this store's annotation ${CUT_OFF_TIER_ANNOTATION}`;
  return {
    title: `tier ${name} (${whose})`,
    bucket,
    folder,
    accessKeyId,
    needsKey(accessKey, item) {
      if ((tier && !tier.status?.target) || isCutOff(use, [item, store])) return false;
      // A status from before version 0.3 does not say which of the Secret's keys the server has.
      return accessKeyId === undefined ? item !== undefined && writesSecretOf(item, use) : accessKeyId === accessKey;
    },
  };
}

/** A Tier that is back after a loss does not know which key its server has, until it has sent one. */
function speaksFor(use: TierUse, { name, bucket, folder, accessKeyId }: TierUse): boolean {
  const knowsAsMuch = use.accessKeyId !== undefined || accessKeyId === undefined;
  return use.name === name && use.bucket === bucket && use.folder === folder && knowsAsMuch;
}

/** The tiers in the store's status that have no Tier any more. Their servers still read from the store. */
function retainedOn(store: ObjectStore, tiers: Tier[]): TierUse[] {
  const registered = (store.status?.tiers ? tiers.filter(({ status }) => status?.target) : []).map(useBy);
  const isLive = (remembered: TierUse): boolean => registered.some((use) => speaksFor(use, remembered));
  return store.status?.tiers?.filter((use) => !isLive(use) && !isCutOff(use, [store])) ?? [];
}

export interface TiersToRemember {
  /** For the store's status, which tells of a retained tier once its Tier is gone. */
  lasting: TierUse[] | undefined;
  /** Also the tiers that would be deleted with their Tier, since a cluster that is lost deletes none. */
  all: TierUse[];
}

export async function tiersToRemember(store: ObjectStore, index: ItemIndex): Promise<TiersToRemember> {
  const tiers = await index.inAllShards('Tier');
  const declared = tiers.filter((tier) => tier.status?.target && leadsTo(tier, store, index));
  const retained = retainedOn(store, tiers);
  const order = ({ namespace, resource }: TierUse): string => objectKey(namespace, resource);
  const lasting = [...declared.filter(({ spec }) => spec.deletionPolicy !== 'Delete').map(useBy), ...retained].sort(
    (one, other) => order(one).localeCompare(order(other)),
  );
  return {
    lasting: lasting.length > 0 ? lasting.slice(0, MOST_TIER_USES) : undefined,
    all: [...declared.map(useBy), ...retained],
  };
}

interface Search {
  /** Only the tiers whose remote bucket has one of these names. Those are found without a look at the others. */
  buckets?: string[];
  isWanted?(tier: TierInUse): boolean;
  /** Generated keys that are known to be on the store's server, though no item has them. */
  keys?: string[];
}

async function tiersWithRemote(buckets: string[] | undefined, index: ItemIndex): Promise<Tier[]> {
  const terms = buckets ? [...new Set(buckets)].map(INDEX_TERMS.remoteBucket) : [undefined];
  const found = await Promise.all(terms.map((term) => index.inAllShards('Tier', term)));
  return found.flat();
}

export async function tiersLeadingTo(store: ObjectStore, index: ItemIndex, search: Search): Promise<TierInUse[]> {
  const { buckets, keys = [] } = search;
  const isWanted = (use: TierInUse): boolean =>
    (buckets?.includes(use.bucket) ?? true) && (search.isWanted?.(use) ?? true);
  const tiers = await tiersWithRemote(buckets, index);
  const declared = tiers.flatMap((tier) => {
    const use = inUse(useBy(tier), store, tier);
    // First, because finding where a tier leads can take a look at every item of the store.
    if (!isWanted(use)) return [];
    return keys.includes(tier.status?.accessKeyId ?? '') || leadsTo(tier, store, index) ? use : [];
  });
  const retained = retainedOn(store, tiers).map((use) => inUse(use, store));
  return [...declared, ...retained.filter(isWanted)];
}
