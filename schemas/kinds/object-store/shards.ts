import type { Problem } from '../../validation/builders.ts';
import { GROUP, type KubeObject } from '../../resource.ts';

/** On a Tenant or an ObjectStore: the shard that is to have the store. */
export const SHARD_ANNOTATION = `${GROUP}/shard`;
/** The chart lets a worker use this many Leases. */
export const MOST_SHARDS = 16;

const SHARD_NUMBER = /^\d{1,2}$/;

export function pinnedShard({ metadata }: KubeObject): number | undefined {
  const text = metadata.annotations?.[SHARD_ANNOTATION] ?? '';
  return SHARD_NUMBER.test(text) && Number(text) < MOST_SHARDS ? Number(text) : undefined;
}

export function checkShard(store: KubeObject): Problem[] {
  if (store.metadata.annotations?.[SHARD_ANNOTATION] === undefined || pinnedShard(store) !== undefined) return [];
  const message = `write the number of a shard, from "0" to "${MOST_SHARDS - 1}", or remove it`;
  return [{ path: ['metadata', 'annotations', SHARD_ANNOTATION], message }];
}
