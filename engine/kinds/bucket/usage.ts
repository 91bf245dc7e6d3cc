import type { Backend, Size } from '../../../backends/contract/backend.ts';
import type { TierSize } from '../../../backends/contract/tiers.ts';
import { quotaBytesOf, type Bucket, type BucketStatus } from '../../../schemas/kinds/bucket/bucket.ts';
import type { ObjectStore } from '../../../schemas/kinds/object-store/object-store.ts';
import { namespaceOf } from '../../../schemas/resource.ts';
import { retainedOf, withDefaults } from '../../tenancy/allotment.ts';
import type { Backlog } from '../../../backends/contract/replication.ts';

/** What a server tells of how much it holds. A part is missing where it does not tell, or has not counted yet. */
export interface Usage {
  /** By the bucket's id. */
  buckets?: Map<string, Size>;
  tiers?: TierSize[];
  failedTransitions?: number;
  /** By the bucket's name, for those that replicate. */
  backlogs?: Map<string, Backlog>;
}

export interface BucketUsage {
  namespace: string;
  bucket: string;
  /** The same for one bucket of one server, through whichever store. */
  place: string;
  size: Size | undefined;
  quota: number | undefined;
  /** Its Bucket is gone. */
  isRetained?: boolean;
}

const DAY_MS = 86_400_000;
/** A size that has changed by less than this share of itself is written only once a day. */
const NOTABLE_CHANGE = 0.01;

/** The names of the buckets that replicate. */
export const replicating = (items: Bucket[]): string[] =>
  items.flatMap(({ status }) =>
    status?.bucketName && status.managed?.includes('replication') ? status.bucketName : [],
  );

/** One call for each bucket that replicates. */
export async function readBacklogs(backend: Backend, items: Bucket[]): Promise<Map<string, Backlog>> {
  const backlogs = new Map<string, Backlog>();
  for (const bucketName of replicating(items)) {
    const backlog = await backend.replicationBacklog?.(bucketName).catch(() => undefined);
    if (backlog) backlogs.set(bucketName, backlog);
  }
  return backlogs;
}

export async function readUsage(
  backend: Backend,
  store: ObjectStore,
  items: Bucket[],
  hasTiers: boolean,
): Promise<Usage> {
  const ids = [
    ...items.flatMap(({ status }) => status?.bucketId ?? []),
    ...retainedOf(store, items).map(({ bucketId }) => bucketId),
  ];
  const buckets = ids.length > 0 ? await backend.bucketSizes?.(ids) : undefined;
  if (!hasTiers) return { buckets };
  // Not every version has these calls.
  const tiers = await backend.tiers?.sizes().catch(() => undefined);
  return { buckets, tiers, failedTransitions: await backend.failedTransitions?.().catch(() => undefined) };
}

function quotaOf({ spec, status }: Bucket): number | undefined {
  // A quota past the limit is in the spec, and not on the server.
  const quota = status?.allotted ? status.allotted.totalQuota : quotaBytesOf(spec);
  return quota && quota > 0 ? quota : undefined;
}

/** For each of a store's Buckets that has a bucket, and for each bucket that a team has left there. */
export function bucketUsage(items: Bucket[], store: ObjectStore, { buckets }: Usage): BucketUsage[] {
  const retained = retainedOf(store, items).map(({ namespace, bucket, bucketId, quota }) => ({
    namespace,
    bucket,
    place: `${store.status?.serverId} ${bucketId}`,
    size: buckets?.get(bucketId),
    quota,
    isRetained: true,
  }));
  const declared = items.flatMap((item) => {
    const { bucketId, bucketName, serverId } = item.status ?? {};
    if (!bucketId || !bucketName || (serverId && serverId !== store.status?.serverId)) return [];
    return {
      namespace: namespaceOf(item),
      bucket: bucketName,
      place: `${store.status?.serverId} ${bucketId}`,
      size: buckets?.get(bucketId),
      quota: quotaOf(withDefaults(item, store)),
    };
  });
  return [...declared, ...retained];
}

/** As the worker last wrote them down. */
export function usageInStatuses(items: Bucket[]): BucketUsage[] {
  return items.flatMap((item) => {
    const { bucketId, bucketName: bucket, serverId, usage: size } = item.status ?? {};
    if (!bucketId || !bucket) return [];
    return { namespace: namespaceOf(item), bucket, place: `${serverId} ${bucketId}`, size, quota: quotaOf(item) };
  });
}

/** What a Bucket's status is to show. It stays as it is unless the difference is worth a write. */
export function usageToShow(shown: BucketStatus['usage'], size: Size, readAt: Date): BucketStatus['usage'] {
  const share = shown && readAt.getTime() - Date.parse(shown.readAt) < DAY_MS ? NOTABLE_CHANGE : 0;
  const differs = (unit: keyof Size): boolean => !shown || Math.abs(size[unit] - shown[unit]) > share * shown[unit];
  if (!differs('bytes') && !differs('objects')) return shown;
  return { bytes: size.bytes, objects: size.objects, readAt: `${readAt.toISOString().slice(0, 19)}Z` };
}
