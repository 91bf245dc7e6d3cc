// How one version is to be written back, or why it stays on the tier. Pure.
import { matches } from '../../access/evaluate.ts';
import { etagIn, type Headers, type Locks } from '../../backends/contract/objects.ts';
import type { RewriteRules } from '../../backends/contract/tiers.ts';
import { checksumsIn } from '../../objects/headers.ts';
import { partCountIn } from '../../objects/parts.ts';
import { hasId } from '../../objects/versions.ts';
import { ENCRYPTION, isBeingRestored, RESTORE, type TierBucket } from '../moved.ts';
import { isEmptyAndEncrypted } from '../read-faults.ts';

/**
 * `copy`: the server copies the version onto itself. `parts`: it copies each part into a new upload. `relay`: this
 * command reads the bytes and writes them back.
 */
export type Way = 'copy' | 'parts' | 'relay';

/** Each completes "N versions stay, because". */
export const STAYS = {
  locked: 'they are locked',
  defaultRetention: "their bucket's default retention would lock them anew: take it off for the drain",
  suspended: 'their bucket has versioning suspended: turn it on for the drain',
  excluded: 'their keys are now excluded from versioning: take the exclusion off for the drain',
  restoring: 'they are being restored: let that finish',
  needsKey: "they are encrypted with a customer's key (SSE-C): that key's holder must copy them",
  replicating: 'they have not been replicated yet, and a rewrite would end that: let replication catch up',
  sameInstant: 'each shares its millisecond with an older and a newer version, so its place could not be kept',
  needsRelay:
    "the server's own copy would drop their checksum, or hold up their readers: --relay passes their bytes through this command",
  writers:
    "the server could undo an app's write or delete that came during the copy: stop the writers, and pass --writers-stopped",
  versionWriters:
    'the server could undo a change to that very version during the copy. Apps may go on writing and deleting keys: stop those that delete versions by id or change tags, and pass --writers-stopped',
  overLimit: 'they are past --max-bytes: run the drain again',
};

export type Stay = keyof typeof STAYS;

export interface BucketFacts {
  versioning: TierBucket['versioning'];
  exclusions?: TierBucket['exclusions'];
  hasObjectLock: boolean;
  hasDefaultRetention: boolean;
  /** As the header names it. It applies to each rewrite of an object that is not encrypted. */
  defaultEncryption?: string;
  /** A lifecycle rule deletes objects by their age. */
  expires: boolean;
}

export interface VersionFacts {
  key: string;
  id?: string;
  headers: Headers;
  locks?: Locks;
  /** In microseconds. Undefined if no date is sure to keep the version's place among its key's others. */
  date?: number;
}

export interface Case extends VersionFacts {
  bucket: BucketFacts;
  rules: RewriteRules;
  allowed: { relay?: boolean; writersStopped?: boolean };
  now: number;
}

const sizeIn = (headers: Headers): number => Number(headers['content-length']);

export const encryptionAfter = ({ headers, bucket }: Pick<Case, 'headers' | 'bucket'>): string | undefined =>
  headers[ENCRYPTION] ?? bucket.defaultEncryption;

export const keepsEtag = (one: Case): boolean => !one.rules.randomEtagsUnder.includes(encryptionAfter(one) ?? '');

/**
 * A copy that keeps the mark of a restore is deleted by MinIO when the restore ends, and cannot be read on either server
 * if it moves to another tier before. A copy that replaces the metadata drops that mark and keeps Expires, but no checksum.
 */
export const mustReplaceMetadata = ({ headers, rules }: Case): boolean =>
  RESTORE in headers || (rules.copyDropsExpires && 'expires' in headers);

export function wayOf(one: Case): Way {
  const { headers, rules } = one;
  const hasChecksum = Object.keys(checksumsIn(headers)).length > 0;
  if (isEmptyAndEncrypted(headers) && !rules.readsEmptyEncrypted) return 'relay';
  if (partCountIn(etagIn(headers)) > 0) return hasChecksum ? 'relay' : 'parts';
  const dropsChecksum = mustReplaceMetadata(one) || (rules.copyDropsEncryptedChecksums && encryptionAfter(one));
  return sizeIn(headers) > rules.mostCopyBytes || (hasChecksum && dropsChecksum) ? 'relay' : 'copy';
}

/** Whether no write of an app's can be undone by the rewrite. */
export function isSafeBesideWriters(one: Case): boolean {
  // An app that writes the same bytes again just before the copy gets the old date, and so an early expiry, and
  // the old metadata if the copy replaces that.
  return (
    one.rules.locksCopies && wayOf(one) === 'copy' && (hasId(one) || !(one.bucket.expires || mustReplaceMetadata(one)))
  );
}

export const retainedUntil = ({ locks }: VersionFacts): number => Date.parse(locks?.retention?.until ?? '') || 0;

/** MinIO takes `*` and `?` in an excluded prefix. */
function isExcluded({ key, bucket: { exclusions = {} } }: Case): boolean {
  const { prefixes = [], folders = false } = exclusions;
  return (folders && key.endsWith('/')) || prefixes.some((prefix) => matches(`${prefix}*`, key));
}

const waitsForWriters = (one: Case): boolean => !one.allowed.writersStopped && !isSafeBesideWriters(one);

/** The first that holds is the reason. Those that a flag overcomes are last, so that the flag is then enough. */
const REASONS: [Stay, (one: Case) => boolean][] = [
  ['locked', (one) => one.locks?.isHeld === true || retainedUntil(one) > one.now],
  ['defaultRetention', ({ bucket }) => bucket.hasDefaultRetention],
  ['suspended', ({ bucket }) => bucket.versioning === 'suspended'],
  ['excluded', (one) => hasId(one) && isExcluded(one)],
  ['restoring', ({ headers }) => isBeingRestored(headers)],
  ['replicating', ({ headers }) => /PENDING|FAILED/.test(headers['x-amz-replication-status'] ?? '')],
  ['sameInstant', ({ date }) => date === undefined],
  ['needsRelay', (one) => wayOf(one) === 'relay' && sizeIn(one.headers) > 0 && !one.allowed.relay],
  ['versionWriters', (one) => waitsForWriters(one) && hasId(one)],
  ['writers', waitsForWriters],
];

export const whyStays = (one: Case): Stay | undefined => REASONS.find(([, holds]) => holds(one))?.[0];

/**
 * Lists give a date to the millisecond, and servers order a key's versions by a finer one. So a version is dated at
 * whichever end of its millisecond keeps it in its place. `dates` are those of its key's versions, oldest first.
 */
export function dateInPlace(dates: number[], index: number): number | undefined {
  const ms = dates[index] ?? 0;
  if (dates[index + 1] !== ms) return ms * 1000 + 999;
  return dates[index - 1] === ms ? undefined : ms * 1000;
}
