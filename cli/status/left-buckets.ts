// The buckets that a store's own namespace has retained. No status lists those, so they are what the server has left over.
import pLimit from 'p-limit';
import { isOurBucket } from '../../audit/checks/declared.ts';
import type { Backend, FoundBucket } from '../../backends/contract/backend.ts';
import { stemOfMark } from '../../engine/kinds/bucket/naming.ts';
import type { BucketUsage } from '../../engine/kinds/bucket/usage.ts';
import type { Bucket } from '../../schemas/kinds/bucket/bucket.ts';
import { storeKeyOf } from '../../schemas/kinds/definitions.ts';
import { MOST_RETAINED_SHOWN, type ObjectStore } from '../../schemas/kinds/object-store/object-store.ts';
import { keyOf, namespaceOf } from '../../schemas/resource.ts';

const AT_ONCE = 8;

export interface SeenInCluster {
  stores: ObjectStore[];
  buckets: Bucket[];
  /** They are those of every namespace. */
  isWhole: boolean;
}

export interface LeftBuckets {
  buckets: BucketUsage[];
  /** The server has more that may be the namespace's. */
  mayLackOwn: boolean;
}

const clusterOf = (mark: string): string => mark.slice(stemOfMark(mark).length);

/** Those that no Bucket has, and that no other namespace has retained. */
async function leftOver(backend: Backend, stores: ObjectStore[], buckets: Bucket[]): Promise<FoundBucket[]> {
  const keys = new Set(stores.map(keyOf));
  const taken = new Set([
    ...buckets.filter((one) => keys.has(storeKeyOf(one))).map(({ status }) => status?.bucketName),
    ...stores.flatMap(({ status }) => status?.retainedBuckets ?? []).map(({ bucket }) => bucket),
  ]);
  const isTaken = (name: string): boolean => taken.has(name) || isOurBucket(name);
  const names = (await backend.buckets.list()).filter((name) => !isTaken(name));
  const found = await pLimit(AT_ONCE).map(names, (name) => backend.buckets.findByName(name));
  // On Garage a bucket can have several names.
  const byId = new Map(found.flatMap((one) => (one && !one.names.some(isTaken) ? [[one.id, one] as const] : [])));
  return [...byId.values()];
}

export async function leftBucketsOf(store: ObjectStore, backend: Backend, seen: SeenInCluster): Promise<LeftBuckets> {
  const [namespace, serverId] = [namespaceOf(store), store.status?.serverId];
  const isOnServer = (other: ObjectStore): boolean =>
    keyOf(other) === keyOf(store) || (serverId !== undefined && other.status?.serverId === serverId);
  const stores = seen.stores.filter(isOnServer);
  const ids = new Set(seen.buckets.flatMap(({ status }) => (status?.ownerMark ? clusterOf(status.ownerMark) : [])));
  // A cluster with an id marks its buckets. Without one, nothing tells a retained bucket from one that was made by hand.
  const mayBeOurs = ({ marks }: FoundBucket): boolean => ids.size === 0 || marks.some((one) => ids.has(clusterOf(one)));
  const left = (await leftOver(backend, stores, seen.buckets)).filter(mayBeOurs);

  const hasAllTeamsListed = ({ status }: ObjectStore): boolean =>
    status?.phase === 'Ready' && (status.retainedBuckets?.length ?? 0) < MOST_RETAINED_SHOWN;
  const isAlone = seen.isWhole && stores.every((one) => namespaceOf(one) === namespace && hasAllTeamsListed(one));
  const own = isAlone ? left.filter(({ marks }) => ids.size > 0 || marks.length === 0) : [];
  const sizes = own.length > 0 ? await backend.bucketSizes?.(own.map(({ id }) => id)) : undefined;
  return {
    buckets: own.map(({ id, names }) => ({
      namespace,
      bucket: names[0] ?? id,
      place: `${serverId} ${id}`,
      size: sizes?.get(id),
      quota: undefined,
      isRetained: true,
    })),
    mayLackOwn: own.length < left.length,
  };
}
