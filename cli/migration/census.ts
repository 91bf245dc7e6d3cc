import type { Headers, ListedObject } from '../../backends/objects.ts';
import { asFailure } from '../../failures/failure.ts';
import type { BucketEntry } from '../../schemas/bucket.ts';
import { printable } from '../output/terminal.ts';
import { UserError } from '../user-error.ts';
import { canBeCopied } from './copy.ts';
import type { Losses } from './losses.ts';
import { isOurs, objectPairsIn, type BucketPair } from './pairs.ts';
import { Spool } from './spool.ts';
import { forEach } from '../../concurrency/for-each.ts';

/** So many objects at the destination, and none of them ours, make it someone else's bucket. */
const SAMPLE = 100;

export interface Census {
  /** What is missing at the destination, or is an earlier copy that is out of date. */
  toCopy: Spool;
  objects: number;
}

const isOutdated = (original: ListedObject, copy: ListedObject): boolean =>
  original.size !== copy.size || (original.etag !== copy.etag && original.modifiedAt > copy.modifiedAt);

export async function holdsOtherData(pair: BucketPair): Promise<boolean> {
  let seen = 0;
  for await (const { key } of pair.destination?.list() ?? []) {
    if (await isOurs(pair, key)) return false;
    if (++seen >= SAMPLE) break;
  }
  return seen > 0;
}

function noteLosses(headers: Headers, { name, encryption }: BucketEntry, losses: Losses): void {
  const isLocked = Date.parse(headers['x-amz-object-lock-retain-until-date'] ?? '') > Date.now();
  if (isLocked) losses.add('locks', `bucket ${name}: locked objects`);
  if (headers['x-amz-object-lock-legal-hold'] === 'ON') losses.add('locks', `bucket ${name}: held objects`);
  if (Number(headers['x-amz-tagging-count']) > 0) losses.add('tags', `bucket ${name}: tagged objects`);
  if (headers['x-amz-server-side-encryption'] && !encryption)
    losses.add('encryption', `bucket ${name}: encrypted objects`);
}

function unreadable(bucket: string, key: string, error: unknown): unknown {
  const { httpStatus } = asFailure(error).details;
  const cause = {
    400: 'it may be encrypted with a key of the client (SSE-C)',
    403: 'give the source key the right to read it',
  }[httpStatus ?? 0];
  return cause ? new UserError(printable(`bucket ${bucket}: the object ${key} cannot be read: ${cause}`)) : error;
}

/** Finds what is to be copied, tries whether each can be read, and notes what of it will not arrive. Writes nothing. */
export async function takeCensus(
  pair: BucketPair,
  entry: BucketEntry,
  hasVersions: boolean,
  losses: Losses,
  parallelism: number,
): Promise<Census> {
  const { name, source } = pair;
  const census = { toCopy: new Spool(), objects: 0 };
  if (hasVersions) losses.add('versions', `bucket ${name}: old versions of objects`, await source.countOldVersions());
  await forEach(objectPairsIn(pair), parallelism, async ([original, copy]) => {
    if (!original)
      return losses.add('deletions', `bucket ${name}: deleted objects`, Number(await isOurs(pair, copy.key)));
    census.objects++;
    const isInPlace = copy && !(isOutdated(original, copy) && (await isOurs(pair, copy.key)));
    if (isInPlace && !original.wouldBeHidden) return;
    if (!canBeCopied(pair, original)) return losses.add('names', `bucket ${name}: ${original.key}`);
    const headers = await source.headers(original.key).catch((error: unknown) => {
      // One that was deleted since it was listed needs no copy.
      if (asFailure(error).details.httpStatus !== 404) throw unreadable(name, original.key, error);
    });
    if (!headers) return;
    noteLosses(headers, entry, losses);
    census.toCopy.add(original);
  });
  return census;
}
