// What a list leaves out counts as deleted only once the server itself has said so.
import type { Finding, LossCount } from './finding.ts';
import { KeyHistory } from './key-history.ts';
import type { KeyRow } from './rows.ts';
import type { Copy } from '../state/journal.ts';
import { followsDeletions, isStampOfRun, stampOfKey, type BucketPair } from '../bucket-pair.ts';
import { stillHas, type Version } from '../../objects/versions.ts';
import { STAMP_HEADER } from '../../objects/headers.ts';
import { locksOf } from './attributes.ts';

type Deletions = Pick<Finding, 'deleted' | 'losses' | 'flaw' | 'isHidden'>;

/** `unknown`: there is no version to ask the source about. */
async function originalIs(
  { pair, key, hasHistory }: KeyHistory,
  { of, is }: Copy,
): Promise<'there' | 'gone' | 'unknown'> {
  if (!hasHistory) return typeof (await pair.source.probe({ key })) === 'string' ? 'gone' : 'there';
  const original = of ?? (pair.sourceCan.keepsVersionIds && pair.destinationCan.keepsVersionIds ? is : undefined);
  if (!original) return 'unknown';
  return (await stillHas(pair.source, key, original)) ? 'there' : 'gone';
}

/** Only a hold that a run copied is lifted. Resolves to how many copies another lock keeps. */
async function planRemovals(history: KeyHistory, gone: Copy[]): Promise<number> {
  const going: Version[] = [];
  for (const { is, has } of gone) {
    // Without history, the deletion is a marker, which no lock prevents.
    const { retention, hold } = history.hasHistory && !is.isMarker ? await locksOf(history, 'destination', is) : {};
    if (retention || (hold && !has?.hold)) continue;
    if (hold) history.toRelease.push(is);
    going.push(is);
  }
  history.remove(going);
  return gone.length - going.length;
}

/** For copies whose originals the source no longer lists. `isNested`: MinIO would hide this name. */
export async function planDeletions(history: KeyHistory, isNested = false): Promise<Deletions> {
  const { pair, key, hasHistory } = history;
  const isReplaced = !hasHistory && history.originals.length > 0;
  const left = isReplaced ? [] : history.copies.filter((copy) => history.isThere(copy) && !history.originalOf(copy));
  const found: Record<'there' | 'gone' | 'unknown', Copy[]> = { there: [], gone: [], unknown: [] };
  for (const copy of left) found[await originalIs(history, copy)].push(copy);

  if (found.there.length > 0 && isNested && pair.sourceCan.hidesNestedObjects)
    return { deleted: 0, isHidden: true, losses: [['unlisted', `${key}, whose changes cannot be seen`, 1]] };
  if (found.there.length > 0) return { deleted: 0, losses: [], flaw: 'is at the source, which does not list it' };
  const locked = followsDeletions(pair) ? await planRemovals(history, found.gone) : 0;
  const staying = [...found.unknown, ...(followsDeletions(pair) ? [] : found.gone)];
  const losses: LossCount[] = [['deletions', 'copies that a lock keeps, of deleted objects', locked]];
  if (pair.final) losses.push(['deletions', 'deleted objects', staying.length]);
  return { deleted: found.gone.length - locked, losses };
}

/** Asks the destination itself, whatever its list says. */
const isAtDestination = ({ inspector, key, hasHistory }: KeyHistory, { is }: Copy): Promise<boolean> =>
  stillHas(inspector.on('destination'), key, hasHistory ? is : { ...is, id: undefined });

/** The row, with the copies of a deleted a/b that the destination hides beside an object a. They are to be deleted too. */
export async function withHiddenCopies(pair: BucketPair, row: KeyRow): Promise<KeyRow> {
  const { originals, present, entry, isNestedThere } = row;
  if (!isNestedThere || !pair.destinationCan.hidesNestedObjects || originals.length + present.length > 0) return row;
  const history = new KeyHistory(pair, row);
  const hidden: Version[] = [];
  for (const copy of entry?.copies ?? []) if (await isAtDestination(history, copy)) hidden.push(copy.is);
  return { ...row, present: hidden };
}

/** Resolves to what is wrong, if the destination has a copy that its list lacks. */
export async function doubtAboutMissing(history: KeyHistory): Promise<string | undefined> {
  for (const copy of history.missing)
    if (await isAtDestination(history, copy)) return 'is at the destination, which does not list it';
  return undefined;
}

/** Whether the destination has a stamped object that the source lacks. Without a journal, nobody can tell why. */
export async function isStampedStray({ pair, key, originals, foreign, inspector }: KeyHistory): Promise<boolean> {
  const top = foreign.at(-1);
  if (pair.journal.exists || originals.length > 0 || !top || top.isMarker) return false;
  const stamp = (await inspector.headersOf('destination', top))[STAMP_HEADER] ?? '';
  return isStampOfRun(pair, stamp) || stamp.startsWith(stampOfKey(pair, key));
}
