// The lists of a bucket, held against the server's own count of its objects.
import type { ObjectCount } from '../backends/contract/objects.ts';
import { counted } from '../schemas/values/counted.ts';

export interface Listed {
  /** The names that were listed, or are known to be hidden. */
  names: number;
  /** The names that are known to have been deleted, which an older count may still have. */
  left: number;
  /** When the listing began. */
  startedAt: number;
  /** The date of the latest write that the listing shows. */
  newestAt: number;
}

/** Whether a server has objects that it does not list, and whether its counts come to include those. */
export type Hidden = 'none' | 'counted' | 'neverCounted';

export interface CountVerdict {
  /** How many more objects the server counts than it lists. */
  unlisted: number;
  /** Some of the count is from before the listing, so deletions may explain the unlisted objects. */
  isOld: boolean;
  /** Why a hidden object would not show in this count. */
  unseen?: 'notCountedYet' | 'neverCounted';
  /** The two numbers, for a message. */
  words: string;
}

export const WHY_UNSEEN: Record<NonNullable<CountVerdict['unseen']>, string> = {
  notCountedYet: 'the source has not counted all of it since this run began, so a hidden object might not show',
  neverCounted: 'the source counts hidden objects only on a single drive, and tells only a key with admin:ServerInfo',
};

const ageOf = (at: number): string => counted(Math.max(1, Math.round((Date.now() - at) / 60_000)), 'minute');

export function verdictOn(count: ObjectCount | undefined, listed: Listed, hidden: Hidden): CountVerdict {
  const hidesObjects = hidden !== 'none';
  // Only an object that is listed can hide another.
  const mayHide = hidesObjects && listed.newestAt > 0;
  const why = hidden === 'neverCounted' ? hidden : 'notCountedYet';
  if (!count) return { unlisted: 0, isOld: true, unseen: mayHide ? why : undefined, words: 'the source has no count' };
  const { objects, countedAt = Date.now(), hiddenCountedAt = -Infinity } = count;
  const isOld = (hidesObjects ? hiddenCountedAt : countedAt) < listed.startedAt;
  const when = countedAt < listed.startedAt ? `${ageOf(countedAt)} ago` : 'just now';
  return {
    unlisted: Math.max(0, objects - listed.names - (isOld ? listed.left : 0)),
    isOld,
    unseen: mayHide && isOld ? why : undefined,
    words: `the source counted ${objects} ${when}, and lists ${listed.names} objects`,
  };
}
