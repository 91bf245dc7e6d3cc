// What tells two buckets, each on its server, from any others that have had their name.
import type { Backend, FoundBucket } from '../../backends/contract/backend.ts';
import type { ListedObject } from '../../backends/contract/objects.ts';
import { digestOf } from '../../schemas/values/digest.ts';
import { addressId } from '../../engine/store/server-session.ts';
import type { MigrationState } from './folder.ts';
import { type BucketPair } from '../bucket-pair.ts';
import { describes } from '../../objects/versions.ts';
import { STAMP_HEADER } from '../../objects/headers.ts';

/** If none of this many objects at the destination is a copy, the bucket is someone else's. */
const SAMPLE = 100;

export interface Place {
  /** How the stamp of every copy starts. */
  stamp: string;
  /** A digest of both buckets' ids and the source's server id. */
  place: string;
  /** The destination's bucket. */
  copy: FoundBucket | undefined;
}

/** A stored format. Where a bucket has no id of its own, its name is its id. */
export async function placeOf(bucket: string, from: Backend, to: Backend): Promise<Place> {
  const [serverId, original, copy] = await Promise.all([
    from.serverId ? from.serverId() : addressId(from.endpoint),
    from.buckets.findByName(bucket),
    to.buckets.findByName(bucket),
  ]);
  const stamp = digestOf([serverId, original?.id ?? bucket]);
  return { stamp, place: digestOf([stamp, copy?.id ?? bucket]), copy };
}

/** Whether the runs that `state` tells of went from `to` to `from`. */
export async function isWayBack({ buckets }: MigrationState, from: Backend, to: Backend): Promise<boolean> {
  for (const [name, { place }] of Object.entries(buckets)) {
    if (place === (await placeOf(name, from, to)).place) return false;
    if (place === (await placeOf(name, to, from)).place) return true;
  }
  return false;
}

async function hasOriginal({ source, sourceCan }: BucketPair, copy: ListedObject): Promise<boolean> {
  const { key, etag, modifiedAt } = copy;
  if (!sourceCan.supports.includes('versioning')) {
    const found = await source.probe({ key });
    return typeof found !== 'string' && describes(found, copy);
  }
  for await (const version of source.listVersions(key)) {
    if (version.key !== key) break;
    if (version.etag === etag && Math.abs(version.modifiedAt - modifiedAt) < 1000) return true;
  }
  return false;
}

/** A copy has our stamp, or the ETag and the date of its original. */
export async function holdsOtherData(pair: BucketPair): Promise<boolean> {
  const { destination, stamp } = pair;
  let seen = 0;
  for await (const object of destination?.list() ?? []) {
    const headers = await destination?.headers({ key: object.key });
    if (headers?.[STAMP_HEADER]?.startsWith(stamp) || (await hasOriginal(pair, object))) return false;
    if (++seen >= SAMPLE) break;
  }
  return seen > 0;
}
