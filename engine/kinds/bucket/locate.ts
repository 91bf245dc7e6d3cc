import type { BucketStatus } from '../../../schemas/kinds/bucket/bucket.ts';
import { NAME_TAKEN, type BucketApi, type FoundBucket } from '../../../backends/contract/backend.ts';
import { asFailure, permanent, type Failure, transient } from '../../../failures/failure.ts';
import type { BucketIdentity } from './desired.ts';
import { isSuffixed, IN_TRANSIT } from './naming.ts';

export interface Location {
  /** The name that the bucket has, or should get. */
  name: string;
  bucket: FoundBucket | undefined;
  /** The status or the mark proves that the bucket is ours. */
  isOurs?: boolean;
  /** Why this Bucket can have neither that bucket nor a new one. */
  conflict?: Failure;
}

const LONGEST_NAME = 63;
/** How long after we meant to create a bucket our request can still have arrived, with clocks a little apart. */
const CREATE_WINDOW_MS = 60_000;

function foreignMark(
  { mark, markStem }: BucketIdentity,
  status: BucketStatus,
  { name, bucket }: Location,
): Failure | undefined {
  // A worker that has lost its cluster id still knows the mark that it wrote.
  const foreign = bucket?.marks.find((found) => found !== (mark ?? status.ownerMark));
  if (foreign === undefined) return undefined;
  if (foreign === markStem + IN_TRANSIT)
    return transient(
      'WaitingForMark',
      `bucket ${name} is being copied here: it goes on when tenantry migrate --final has proved it`,
    );
  const fix = foreign.startsWith(markStem)
    ? `It is this Bucket's, in cluster ${foreign.slice(markStem.length)}: use that cluster id, or run tenantry handover cluster`
    : 'Choose another name, or run tenantry handover: adopt does not apply to marked buckets';
  return permanent('OwnedByAnother', `bucket ${name} bears the mark ${foreign}. ${fix}`);
}

async function search(desired: BucketIdentity, status: BucketStatus, buckets: BucketApi): Promise<Location> {
  const name = status.bucketName ?? desired.name;
  const known = status.bucketId === undefined ? undefined : await buckets.findById(status.bucketId);
  if (known) return { name, bucket: known };
  // Only a spec that is refused can make a name this long.
  const named = name.length > LONGEST_NAME ? undefined : await buckets.findByName(name);
  const couldBeOurs = (other: string): boolean =>
    isSuffixed(other) && other.slice(0, other.lastIndexOf('-')) === desired.stem;
  const byMark = async (mark: string): Promise<FoundBucket | undefined> =>
    named?.marks.includes(mark) ? named : buckets.findByMark(mark, couldBeOurs);
  if (!desired.mark || named?.marks.includes(desired.mark)) return { name, bucket: named };
  // In this order, so that a mark that changes meanwhile is found as one or the other.
  const marked = (await byMark(desired.markStem + IN_TRANSIT)) ?? (await byMark(desired.mark));
  if (!marked) return { name, bucket: named };

  const firstName =
    marked.names.find((alias) => alias === name) ?? marked.names.find(isSuffixed) ?? marked.names[0] ?? name;
  if (!desired.exact || firstName === name) return { name: firstName, bucket: marked };
  const message = `a Bucket of this name already owns bucket ${firstName}: set spec.name to that, or give this resource another name`;
  return { name, bucket: undefined, conflict: permanent('NameConflict', message) };
}

/** Intent alone proves nothing. A create whose outcome was lost made a bucket at that moment, which is still empty. */
async function isOurCreation(
  { createSentAt }: BucketStatus,
  bucket: FoundBucket,
  buckets: BucketApi,
): Promise<boolean> {
  const createdAt = await buckets.emptySince(bucket);
  return (
    createdAt !== undefined && (!createSentAt || createdAt.getTime() < Date.parse(createSentAt) + CREATE_WINDOW_MS)
  );
}

async function isProved(
  { mark, trustsIntent }: BucketIdentity,
  status: BucketStatus,
  bucket: FoundBucket,
  buckets: BucketApi,
): Promise<boolean> {
  if (mark !== undefined && bucket.marks.includes(mark)) return true;
  if (!status.owned) return false;
  if (status.bucketId !== undefined) return status.bucketId === bucket.id;
  return trustsIntent === true || isOurCreation(status, bucket, buckets);
}

/** Finds the bucket that a Bucket stands for: by recorded id, else by owner mark, else by name. */
export async function locate(desired: BucketIdentity, status: BucketStatus, buckets: BucketApi): Promise<Location> {
  const location = await search(desired, status, buckets).catch((error: unknown): Location => {
    if (asFailure(error).details.code !== NAME_TAKEN) throw error;
    return { name: status.bucketName ?? desired.name, bucket: undefined, conflict: asFailure(error) };
  });
  const { name, bucket } = location;
  const conflict = location.conflict ?? foreignMark(desired, status, location);
  if (conflict || !bucket) return { ...location, conflict };
  const nameIsTaken = !bucket.names.includes(name) && (await buckets.findByName(name));
  const taken = nameIsTaken
    ? permanent('NameConflict', `the alias ${name} now points at another bucket: take the alias off that bucket`)
    : undefined;
  const isOurs = await isProved(desired, status, bucket, buckets);
  const exists = `bucket ${name} already exists on the server, and only a new bucket can have an exact name here`;
  return { ...location, isOurs, conflict: desired.mustBeNew && !isOurs ? permanent('AlreadyExists', exists) : taken };
}
