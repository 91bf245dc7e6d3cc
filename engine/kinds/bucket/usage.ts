import type { Backend, Size } from '../../../backends/contract/backend.ts';
import type { TierSize } from '../../../backends/contract/tiers.ts';
import { quotaBytesOf, type Bucket } from '../../../schemas/kinds/bucket/bucket.ts';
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
  size: Size | undefined;
  quota: number | undefined;
  /** Its Bucket is gone. */
  isRetained?: boolean;
}

/** One call for each bucket that replicates. */
export async function readBacklogs(backend: Backend, items: Bucket[]): Promise<Map<string, Backlog>> {
  const backlogs = new Map<string, Backlog>();
  for (const { status: { bucketName, managed } = {} } of items) {
    if (!bucketName || !managed?.includes('replication')) continue;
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

/** For each of a store's Buckets that has a bucket, and for each bucket that a team has left there. */
export function bucketUsage(items: Bucket[], store: ObjectStore, { buckets }: Usage): BucketUsage[] {
  const retained = retainedOf(store, items).map(({ namespace, bucket, bucketId, quota }) => ({
    namespace,
    bucket,
    size: buckets?.get(bucketId),
    quota,
    isRetained: true,
  }));
  const declared = items.flatMap((item) => {
    const { spec, status: { bucketId, bucketName, serverId, allotted } = {} } = withDefaults(item, store);
    if (!bucketId || !bucketName || (serverId && serverId !== store.status?.serverId)) return [];
    // A quota past the limit is in the spec, and not on the server.
    const quota = allotted ? allotted.totalQuota : quotaBytesOf(spec);
    return {
      namespace: namespaceOf(item),
      bucket: bucketName,
      size: buckets?.get(bucketId),
      quota: quota && quota > 0 ? quota : undefined,
    };
  });
  return [...declared, ...retained];
}
