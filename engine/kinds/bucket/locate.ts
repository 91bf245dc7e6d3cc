import type { BucketStatus } from '../../../schemas/bucket.ts';
import type { BucketApi, FoundBucket } from '../../../backends/backend.ts';
import { permanent, type Failure } from '../../../failures/failure.ts';
import type { DesiredBucket } from './desired.ts';
import { isSuffixed } from './naming.ts';

export interface Location {
  /** The name that the bucket has, or should get. */
  name: string;
  bucket: FoundBucket | undefined;
  /** Why this Bucket can have neither that bucket nor a new one. */
  conflict?: Failure;
}

function foreignMark(
  { mark, markStem }: DesiredBucket,
  status: BucketStatus,
  { name, bucket }: Location,
): Failure | undefined {
  // A worker that has lost its cluster id still knows the mark that it wrote.
  const foreign = bucket?.marks.find((found) => found !== (mark ?? status.ownerMark));
  if (foreign === undefined) return undefined;
  const fix = foreign.startsWith(markStem)
    ? `It is this Bucket's, in cluster ${foreign.slice(markStem.length)}: use that cluster id`
    : 'Choose another name: adopt does not apply to marked buckets';
  return permanent('OwnedByAnother', `bucket ${name} bears the mark ${foreign}. ${fix}`);
}

async function search(desired: DesiredBucket, status: BucketStatus, buckets: BucketApi): Promise<Location> {
  const name = status.bucketName ?? desired.name;
  const known = status.bucketId === undefined ? undefined : await buckets.findById(status.bucketId);
  if (known) return { name, bucket: known };
  const named = await buckets.findByName(name);
  const marked =
    desired.mark && !named?.marks.includes(desired.mark) ? await buckets.findByMark(desired.mark) : undefined;
  if (!marked) return { name, bucket: named };

  const firstName =
    marked.names.find((alias) => alias === name) ?? marked.names.find(isSuffixed) ?? marked.names[0] ?? name;
  if (!desired.exact || firstName === name) return { name: firstName, bucket: marked };
  const message = `a Bucket of this name already owns bucket ${firstName}: set spec.name to that, or give this resource another name`;
  return { name, bucket: undefined, conflict: permanent('NameConflict', message) };
}

/** Finds the bucket that a Bucket stands for: by recorded id, else by owner mark, else by name. */
export async function locate(desired: DesiredBucket, status: BucketStatus, buckets: BucketApi): Promise<Location> {
  const location = await search(desired, status, buckets);
  const { name, bucket } = location;
  const nameIsTaken = bucket && !bucket.names.includes(name) && (await buckets.findByName(name));
  const taken = nameIsTaken
    ? permanent('NameConflict', `the alias ${name} now points at another bucket: remove it from that one`)
    : undefined;
  return { ...location, conflict: location.conflict ?? foreignMark(desired, status, location) ?? taken };
}

/** Whether the status or the mark says that the bucket is ours. */
export function isOurs({ mark }: DesiredBucket, status: BucketStatus, bucket: FoundBucket): boolean {
  return (
    (mark !== undefined && bucket.marks.includes(mark)) ||
    (status.owned === true && (status.bucketId ?? bucket.id) === bucket.id)
  );
}
