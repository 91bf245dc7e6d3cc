import { createHash } from 'node:crypto';
import type { ObjectStore } from '../../schemas/kinds/object-store/object-store.ts';
import { pinnedShard } from '../../schemas/kinds/object-store/shards.ts';

export interface ShardPosition {
  index: number;
  count: number;
}

/** Shard 0 has the Lease of a worker without shards, which is shard 0 of 1. */
export const leaseNameOf = (index: number): string => (index === 0 ? 'tenantry' : `tenantry-${index}`);

/** The shard that scores highest for the store, so that a new shard takes stores from the others and moves no more. */
export function defaultShard(storeKey: string, count: number): number {
  const scores = Array.from({ length: count }, (_, index) =>
    createHash('sha256').update(`${index} ${storeKey}`).digest().readUInt32BE(),
  );
  return scores.indexOf(Math.max(...scores));
}

/** A pin to a shard that does not exist is ignored, so that lowering the number of shards leaves no store behind. */
export function chosenShard(store: ObjectStore | undefined, count: number): number | undefined {
  const pinned = store && pinnedShard(store);
  return pinned !== undefined && pinned < count ? pinned : undefined;
}

/** The one shard that may write to the store's server. Undefined for a store that no worker has seen. */
export function holderOf({ status }: ObjectStore): number | undefined {
  return status?.shard ?? (status?.phase ? 0 : undefined);
}
