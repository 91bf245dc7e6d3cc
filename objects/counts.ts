// The lists of a bucket, held against the server's own count of its objects.
import type { Backend } from '../backends/contract/backend.ts';
import type { ObjectCount } from '../backends/contract/objects.ts';
import { comesToHold } from '../concurrency/comes-to-hold.ts';
import { counted } from '../schemas/values/counted.ts';

export interface Listed {
  /** The names that were listed, or are known to be hidden. */
  names: number;
  /** The names that are known to have been deleted, which an older count may still have. */
  left: number;
  /** When the listing began. */
  startedAt: number;
  /** The date of the latest write that it shows. */
  newestAt: number;
}

export interface CountVerdict {
  /** How many objects the lists lack. */
  unlisted: number;
  /** The count is from before the listing, so deletions may explain them. */
  isOld: boolean;
  /** What the count says, unless it is new and agrees. */
  words?: string;
  /** It agrees, and is newer than every write that the lists show. Only a hidden write could be newer still. */
  isRecent?: boolean;
}

const ageOf = (at: number): string => counted(Math.max(1, Math.round((Date.now() - at) / 60_000)), 'minute');

export function verdictOn(count: ObjectCount | undefined, listed: Listed, hidesObjects: boolean): CountVerdict {
  // Only an object that is listed can hide another.
  const mayHide = hidesObjects && listed.newestAt > 0;
  if (!count)
    return mayHide
      ? {
          unlisted: 1,
          isOld: true,
          words: 'any object a/b beside an object a, since the source has yet to count this bucket',
        }
      : { unlisted: 0, isOld: true };
  const { objects, countedAt = Date.now() } = count;
  const isOld = countedAt < listed.startedAt;
  const unlisted = Math.max(0, objects - listed.names - (isOld ? listed.left : 0));
  const when = isOld ? `${ageOf(countedAt)} ago` : 'just now';
  if (unlisted > 0)
    return { unlisted, isOld, words: `the source counted ${objects} ${when}, and lists ${listed.names} objects` };
  const words = `the source's own count is from ${when}, so an object a/b that it has hidden under an object a since then would not show`;
  if (!mayHide || !isOld) return { unlisted, isOld };
  return { unlisted, isOld, words, isRecent: countedAt >= listed.newestAt };
}

/** Waits up to `withinMs` for a count that agrees with the lists, and is not older than what they show. */
export async function checkCount(
  backend: Backend,
  bucket: string,
  listed: Listed,
  withinMs: number,
): Promise<CountVerdict> {
  let verdict: CountVerdict = { unlisted: 0, isOld: false };
  await comesToHold(async () => {
    const count = await backend.objectCount?.(bucket);
    verdict = verdictOn(count, listed, backend.capabilities.hidesNestedObjects);
    return verdict.words === undefined || verdict.isRecent === true;
  }, withinMs);
  return verdict;
}
