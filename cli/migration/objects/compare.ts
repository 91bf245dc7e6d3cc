import type { Loss } from '../losses.ts';
import { compareAttributes, type Amendment, wasRetagged } from './attributes.ts';
import { KeyHistory } from './history.ts';
import type { Copy, Entry } from './journal.ts';
import type { Row } from './listing.ts';
import {
  identityOf,
  movesHistory,
  STAMP_HEADER,
  stampOfVersion,
  type BucketPair,
  type Version,
  mayBeStampOf,
} from './pairs.ts';
import { inspectOriginals } from './originals.ts';

/** What is to be done to one key at the destination, in this order. */
export interface Work {
  key: string;
  hasHistory: boolean;
  toRemove: Version[];
  toAmend: Amendment[];
  toSend: Version[];
  /** rclone would not make a true copy of it. */
  isDirect: boolean;
}

/** What the source, the destination and the journal say of one key. */
export interface Finding {
  entry?: Entry;
  work: Work;
  /** Objects and markers at the source that are to move. */
  versions: number;
  matching: number;
  /** Of those, the ones whose bytes were read. */
  read: number;
  losses: [Loss, what: string, count: number][];
  /** What is wrong with a copy. */
  flaw?: string;
  /** Only the destination has changed. */
  changedThere?: 'written' | 'deleted';
  /** How both have. */
  conflict?: string;
}

/** Resolves to what is wrong with it, if that is a reason to send it again. */
async function prove(
  history: KeyHistory,
  original: Version,
  copy: Copy,
  finding: Finding,
): Promise<string | undefined> {
  const { pair, inspector } = history;
  if (!(await inspector.haveSameBytes(original, copy.is))) return 'has other bytes';
  const lost = copy.provedIn ? [] : await inspector.lostHeaders(original, copy.is);
  if (lost.length > 0 && !(await wasSentDirectly(history, original, copy))) {
    finding.work.isDirect = true;
    return `lacks its ${lost.join(', ')}`;
  }
  for (const header of lost) finding.losses.push(['metadata', `the ${header} of objects`, 1]);
  if (lost.length > 0 && !pair.acceptLoss.includes('metadata')) return undefined;
  copy.isDue ||= copy.provedIn === undefined;
  copy.provedIn = pair.run;
  return undefined;
}

async function wasSentDirectly({ pair, key, inspector }: KeyHistory, original: Version, copy: Copy): Promise<boolean> {
  return (await inspector.headersOf('destination', copy.is))?.[STAMP_HEADER] === stampOfVersion(pair, key, original);
}

/** A bad copy is overwritten. In a history it is taken out with those after it, which no lock protects yet. */
async function discard(history: KeyHistory, original: Version, copy: Copy): Promise<void> {
  if (history.hasHistory && copy.provedIn) return;
  const later = history.copies.slice(history.copies.indexOf(copy));
  const isRemovable = history.hasHistory && history.foreign.length === 0;
  if (isRemovable && (await wasSentDirectly(history, original, copy))) history.remove(later.map(({ is }) => is));
  else copy.of = undefined;
}

async function proveCopies(history: KeyHistory, finding: Finding): Promise<void> {
  const { readAll, run } = history.pair;
  for (const copy of history.copies) {
    const original = history.originalOf(copy);
    if (!original || !history.isThere(copy)) continue;
    const isToProve = !copy.provedIn || (readAll && copy.provedIn !== run);
    if (original.isMarker) copy.provedIn ??= run;
    const flaw = !original.isMarker && isToProve ? await prove(history, original, copy, finding) : undefined;
    if (flaw) await discard(history, original, copy);
    else finding.matching++;
    finding.flaw ??= flaw;
  }
  finding.read = history.inspector.read.size;
}

/** Locks change with no sign in a list, so those of a bucket that has them are looked at each time. */
async function planAmendments(history: KeyHistory, finding: Finding): Promise<void> {
  for (const copy of history.copies) {
    const original = history.originalOf(copy);
    if (!original || original.isMarker || !history.isThere(copy)) continue;
    // This one may yet be taken out, and those after it with it.
    if (!copy.provedIn) return;
    const { hasObjectLock, readAll, readTags } = history.pair;
    if (!(copy.isDue || hasObjectLock || readAll || readTags)) continue;
    const { amendment, clashes } = await compareAttributes(history, original, copy);
    if (amendment) finding.work.toAmend.push(amendment);
    if (clashes.length > 0) finding.conflict = `had its ${clashes.join(' and ')} changed on both sides`;
  }
}

/** For copies whose originals have left the source. */
function planDeletions(history: KeyHistory, finding: Finding): void {
  const { pair, hasHistory, unsent, copies, originals } = history;
  const isLast = (copy: Copy): boolean => copy === copies.at(-1) && unsent.length === 0;
  const left = copies.filter(
    (copy) => history.isThere(copy) && !history.originalOf(copy) && ((hasHistory && copy.of) || isLast(copy)),
  );
  if (left.length === 0) return;
  if (pair.followDeletions) return history.remove(left.map(({ is }) => is));
  // Taking a marker away loses nothing, and shows what the source shows.
  const isUndeleted = (copy: Copy): boolean =>
    copy.is.isMarker === true && isLast(copy) && originals.length > 0 && !originals.at(-1)?.isMarker;
  history.remove(left.filter(isUndeleted).map(({ is }) => is));
  finding.losses.push(['deletions', 'deleted objects', left.filter(({ is }) => !is.isMarker).length]);
}

/** Without a journal, a stamp cannot tell whether the source has deleted it or an app has made it. */
async function isStampedStray({ pair, key, originals, foreign, inspector }: KeyHistory): Promise<boolean> {
  const top = foreign.at(-1);
  if (pair.journal.exists || originals.length > 0 || !top || top.isMarker) return false;
  return mayBeStampOf(pair, key, (await inspector.headersOf('destination', top))?.[STAMP_HEADER]);
}

/** Each version on either side is one end of a proved copy, as with nearly all keys of a later run. */
function isAsItWas(pair: BucketPair, { originals, present, entry, wouldBeHidden }: Row): boolean {
  if (pair.hasObjectLock || pair.readAll || pair.readTags || wouldBeHidden || !entry || entry.sent || entry.removing)
    return false;
  const { copies } = entry;
  const isSame = (a: Version | undefined, b: Version | undefined): boolean =>
    !!a && !!b && identityOf(a) === identityOf(b);
  const isKept = ({ of, is, provedIn, isDue }: Copy, index: number): boolean =>
    provedIn !== undefined && !isDue && !is.isMarker && isSame(of, originals[index]) && isSame(is, present[index]);
  const allCount = copies.length === 1 || (copies.length > 1 && pair.isVersioned && movesHistory(pair));
  return allCount && originals.length === copies.length && present.length === copies.length && copies.every(isKept);
}

/** Nothing is to be done for it, which `compareKey` would take far longer to find. */
export function findingIfUnchanged(pair: BucketPair, row: Row): Finding | undefined {
  if (!isAsItWas(pair, row)) return undefined;
  const { key, entry, originals } = row;
  const work = { key, hasHistory: false, toRemove: [], toAmend: [], toSend: [], isDirect: false };
  return { entry, work, versions: originals.length, matching: originals.length, read: 0, losses: [] };
}

/** What changed only at the source follows. What changed at the destination stays. Writes nothing. */
export async function compareKey(pair: BucketPair, row: Row): Promise<Finding> {
  const history = new KeyHistory(pair, row);
  const { key, hasHistory, originals, toRemove } = history;
  const work: Work = { key, hasHistory, toRemove, toAmend: [], toSend: [], isDirect: hasHistory };
  const finding: Finding = { work, versions: originals.length, matching: 0, read: 0, losses: [] };
  if (!hasHistory)
    finding.losses.push(['versions', 'old versions of objects', row.originals.length - originals.length]);
  if (originals.length > 0 && (row.wouldBeHidden || !pair.destinationCan.takesObjectName(key)))
    return { ...finding, entry: row.entry, losses: [...finding.losses, ['names', key, 1]] };

  const lastBefore = history.copies.at(-1);
  await history.findNewCopies(row.entry?.sent);
  await proveCopies(history, finding);
  await planAmendments(history, finding);
  finding.losses.push(['versions', 'objects older than one that was copied', history.passedOver]);

  if (await isStampedStray(history)) finding.losses.push(['deletions', `${key}, which the source lacks`, 1]);

  const [last, hasNews] = [history.copies.at(-1), history.unsent.length > 0];
  const isDeleted = last !== undefined && !history.isThere(last);
  const hasLostLast = last !== undefined && last === lastBefore && !history.originalOf(last);
  const isDueToGo = (hasNews && !hasHistory) || (hasLostLast && pair.followDeletions);
  const wouldLoseTags = last && isDueToGo && !isDeleted && !last.isDue && !last.is.isMarker;
  const isWritten = history.foreign.length > 0 || Boolean(wouldLoseTags && (await wasRetagged(history, last)));
  if (isWritten && (hasNews || hasLostLast)) finding.conflict = 'was changed on both sides';
  else if (isDeleted && hasNews) finding.conflict = 'was deleted at the destination, and changed at the source';
  else if (last && (isWritten || (isDeleted && !hasLostLast))) finding.changedThere = isWritten ? 'written' : 'deleted';
  else if (history.copies.some((copy) => !history.isThere(copy) && history.originalOf(copy)))
    finding.changedThere = 'deleted';

  if (!finding.conflict) planDeletions(history, finding);
  if (!isWritten && !isDeleted) await inspectOriginals(history, finding);
  const isWorthKeeping = (copy: Copy): boolean =>
    finding.conflict !== undefined || history.isThere(copy) || history.originalOf(copy) !== undefined;
  // So that deleting what an app wrote lets the source's object be copied.
  const copies = isWritten && hasNews && !hasHistory ? [] : history.copies.filter(isWorthKeeping);
  const sent = work.toSend.length > 0 ? { run: pair.run, versions: work.toSend } : undefined;
  const removing = toRemove.length > 0 ? toRemove : undefined;
  return { ...finding, entry: copies.length > 0 || (sent ?? removing) ? { key, copies, sent, removing } : undefined };
}
