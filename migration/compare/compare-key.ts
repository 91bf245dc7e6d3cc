import { digestOfTags, lockHeadersOf, planAmendments, wasRetagged } from './attributes.ts';
import { caseOf, CASES, type AtDestination, type AtSource, type Case, type CaseName } from './cases.ts';
import { doubtAboutMissing, isStampedStray, planDeletions, withHiddenCopies } from './deletions.ts';
import type { Amendment, Finding, KeyWork, LossCount, PlannedWrite } from './finding.ts';
import { hidesNothing, KeyHistory } from './key-history.ts';
import { hasOldProof, type Copy, type JournalEntry } from '../state/journal.ts';
import type { KeyRow } from './rows.ts';
import { asUnreadable, lossesOfUnsent, lostTags } from './originals.ts';
import { followsDeletions, movesHistory, movesLocks, movesTags, type BucketPair } from '../bucket-pair.ts';
import { place } from './placing.ts';
import { proveCopies } from './proving.ts';
import { recognise } from './recognise.ts';
import { byIdentity, identityOf, withoutDetails, type Version } from '../../objects/versions.ts';

/** A server takes a request up to 15 minutes after it was signed, and a proxy may hold it back until then. */
const LATEST_ARRIVAL_MS = 20 * 60_000;
const EMPTY_ETAG = 'd41d8cd98f00b204e9800998ecf8427e';

function nothingAbout({ key, originals, entry }: KeyRow): Finding {
  return { key, entry, versions: originals.length, matching: 0, read: 0, deleted: 0, losses: [] };
}

/** Whether both sides list just the proved copies and their originals. Nearly all keys of a later run need no more. */
function isUnchanged(pair: BucketPair, { originals, present, entry, outcome, isInDoubt, isNested }: KeyRow): boolean {
  if (movesLocks(pair) || pair.readAll || isInDoubt || isNested || outcome) return false;
  if (!entry || entry.sent || entry.unanswered || entry.removing) return false;
  if (pair.cutsOver && entry.copies.some(({ has }) => has?.tags)) return false;
  const isSame = (a: Version | undefined, b: Version | undefined): boolean =>
    !!a && !!b && identityOf(a) === identityOf(b);
  const hasSameTags = ({ isMarker, tags }: Version, { has }: Copy): boolean =>
    isMarker || !pair.sourceCan.supports.includes('object tags') || (!!tags && digestOfTags(tags) === has?.tags);
  const isKept = (copy: Copy, index: number): boolean =>
    copy.provedIn !== undefined &&
    !hasOldProof(copy) &&
    isSame(copy.of, originals[index]) &&
    isSame(copy.is, present[index]) &&
    hasSameTags(originals[index] as Version, copy);
  const { length } = entry.copies;
  const allCount = (length === 1 && !present[0]?.isMarker) || (length > 0 && pair.isVersioned && movesHistory(pair));
  return allCount && originals.length === length && present.length === length && entry.copies.every(isKept);
}

function isRefusedName({ pair, key, originals, isBareFolder }: KeyHistory, { isNested }: KeyRow): boolean {
  const { destinationCan } = pair;
  const hasBytes = isBareFolder && originals.some(({ size, etag }) => size > 0 && etag !== EMPTY_ETAG);
  return (
    originals.length > 0 &&
    (hasBytes || (isNested && destinationCan.hidesNestedObjects) || !destinationCan.takesObjectName(key))
  );
}

async function caseIn(history: KeyHistory): Promise<CaseName> {
  const { pair, hasHistory, unsent, foreign } = history;
  const last = history.copies.at(-1);
  let source: AtSource = 'unchanged';
  if (unsent.length > 0) source = 'written';
  else if (last && !history.originalOf(last)) source = 'deleted';

  const wouldGo = source === 'written' ? !hasHistory : source === 'deleted' && followsDeletions(pair);
  let destination: AtDestination = 'unchanged';
  if (foreign.length > 0) destination = 'written';
  else if (last && !history.isThere(last)) destination = 'deleted';
  else if (last && wouldGo && (await wasRetagged(history, last))) destination = 'written';
  return caseOf(source, destination, last !== undefined);
}

/** The versions that have no copy, and can have none without coming after a newer one. */
function passedOver(history: KeyHistory, wanted: Version[], toSend: PlannedWrite[]): LossCount {
  const lacking = new Set(wanted);
  for (const { version } of toSend) lacking.delete(version);
  const { originals } = history;
  const count = originals.filter((version, index) => lacking.has(version) && !hidesNothing(originals, index)).length;
  return ['versions', 'objects older than one that was copied', count];
}

/** What was sent and has not shown is remembered for as long as it could still arrive. */
function unansweredIn(history: KeyHistory, { entry }: KeyRow): JournalEntry['unanswered'] {
  const arrived = byIdentity(history.copies.flatMap(({ of }) => of ?? []));
  const missing = (entry?.sent?.versions ?? []).filter((version) => !arrived.has(identityOf(version)));
  const earlier = entry?.unanswered && entry.unanswered.until > Date.now() ? entry.unanswered : undefined;
  if (missing.length === 0) return earlier;
  const versions = byIdentity([...(earlier?.versions ?? []), ...missing]);
  return { until: Date.now() + LATEST_ARRIVAL_MS, versions: [...versions.values()] };
}

function entryOf(
  history: KeyHistory,
  row: KeyRow,
  is: CaseName,
  work: KeyWork,
  copiesBefore: Copy[],
): JournalEntry | undefined {
  const { pair, key, hasHistory } = history;
  const isWorthKeeping = (copy: Copy): boolean => is !== 'goneFromBoth' || copy !== copiesBefore.at(-1);
  // After a conflict the old copy is forgotten, so that deleting the app's object lets the source's be copied.
  const isForgotten = is === 'changedOnBoth' && !hasHistory && history.unsent.length > 0;
  const copies = (isForgotten ? [] : copiesBefore.filter(isWorthKeeping)).map(({ of, is, provedIn, has }) => ({
    of: of && withoutDetails(of),
    is: withoutDetails(is),
    provedIn,
    has,
  }));
  const sent =
    work.toSend.length > 0
      ? { run: pair.run, versions: work.toSend.map(({ version }) => withoutDetails(version)) }
      : undefined;
  const [unanswered, removing] = [unansweredIn(history, row), work.toRemove.length > 0 ? work.toRemove : undefined];
  if (copies.length === 0 && !sent && !unanswered && !removing) return undefined;
  return { key, copies, sent, unanswered, removing, isBack: pair.isWayBack || undefined };
}

/** Adds the tags and locks that go with the upload, and drops the listed headers, which need not be saved. */
async function withAttributes(history: KeyHistory, write: PlannedWrite): Promise<PlannedWrite> {
  const { version } = write;
  const hasTags = movesTags(history.pair) && !version.isMarker;
  const tags = hasTags ? await history.inspector.tagsOf('source', version) : undefined;
  return { ...write, version: { ...withoutDetails(version), tags }, locks: await lockHeadersOf(history, version) };
}

/** The versions to send, and what will not arrive of them or of the key's other versions. */
async function planWrites(history: KeyHistory, is: CaseName): Promise<{ toSend: PlannedWrite[]; losses: LossCount[] }> {
  // Newer versions go only onto an unchanged destination. Gaps in the older history are filled in any case.
  const heldBack = new Set(is === 'newAtSource' ? [] : history.unsent);
  const wanted = history.uncopied.filter((version) => !heldBack.has(version));
  const writes = place(history, wanted);
  const versions = writes.map(({ version }) => version);
  const losses = [
    passedOver(history, wanted, writes),
    ...(await lostTags(history)),
    ...(await lossesOfUnsent(history, versions)),
  ];
  const toSend: PlannedWrite[] = [];
  for (const write of writes) toSend.push(await withAttributes(history, write));
  return { toSend, losses };
}

function workOf(history: KeyHistory, toAmend: Amendment[], toSend: PlannedWrite[]): KeyWork {
  const { key, hasHistory, toRelease, toRemove, top } = history;
  return {
    key,
    hasHistory,
    toRelease: toRelease.map(withoutDetails),
    toRemove: toRemove.map(withoutDetails),
    toAmend,
    toSend,
    top: top && withoutDetails(top),
  };
}

/** For a copy that was sent, and that MinIO does not list. No repeat would help. */
function whyNotListed(pair: BucketPair, { isNestedThere, outcome }: KeyRow, { toSend }: KeyWork): string | undefined {
  if (!isNestedThere || !pair.destinationCan.hidesNestedObjects || !outcome?.error || toSend.length === 0)
    return undefined;
  return 'is hidden at the destination by an object with the name of its folder: if the source has deleted that, pass --follow-deletions';
}

async function compare(pair: BucketPair, listed: KeyRow): Promise<Finding> {
  const row = await withHiddenCopies(pair, listed);
  const history = new KeyHistory(pair, row);
  const { key, hasHistory, originals } = history;
  const leftBehind = hasHistory ? 0 : row.originals.length - originals.length;
  const losses: LossCount[] = [['versions', 'old versions of objects', leftBehind]];
  const base = { ...nothingAbout(row), versions: originals.length, losses };
  if (isRefusedName(history, row)) return { ...base, losses: [...losses, ['names', key, 1]] };

  const receipts = await recognise(history, row);
  const missing = await doubtAboutMissing(history);
  if (missing) return { ...base, flaw: missing };
  const recognised = history.copies;
  const proof = await proveCopies(history, receipts);
  const attributes = await planAmendments(history);
  const is = await caseIn(history);
  const { follows, stays, conflict }: Case = CASES[is];
  const deletions = follows ? await planDeletions(history, row.isNested) : { deleted: 0, losses: [] };
  const writes = await planWrites(history, is);
  if (await isStampedStray(history)) losses.push(['deletions', `${key}, which the source lacks`, 1]);

  const work = workOf(history, attributes.toAmend, writes.toSend);
  const lacksOlder = !conflict && history.missing.length > 0;
  return {
    ...base,
    ...deletions,
    is,
    losses: losses.concat(proof.losses, attributes.losses, deletions.losses, writes.losses),
    entry: entryOf(history, row, is, work, recognised),
    work: work.toRemove.length + work.toAmend.length + work.toSend.length > 0 ? work : undefined,
    matching: proof.matching,
    read: history.inspector.read.size,
    flaw: proof.flaw ?? deletions.flaw ?? whyNotListed(pair, row, work),
    changedThere: stays ?? (lacksOlder ? 'deleted' : undefined) ?? (attributes.wasWeakened ? 'written' : undefined),
    conflict: conflict ?? attributes.conflict,
    staysLocked: attributes.staysLocked,
  };
}

/** What changed only at the source follows. What changed at the destination stays. Writes nothing. */
export function compareKey(pair: BucketPair, row: KeyRow): Finding | Promise<Finding> {
  if (isUnchanged(pair, row)) return { ...nothingAbout(row), is: 'inStep', matching: row.originals.length };
  if (row.isInDoubt)
    return { ...nothingAbout(row), flaw: "is not in a server's list of versions as the server gives it" };
  // Nothing is concluded from a key that could not be seen whole.
  return compare(pair, row).catch((error: unknown) => {
    const refusal = asUnreadable(pair.name, row.key, error);
    if (refusal) throw refusal;
    return { ...nothingAbout(row), flaw: `could not be compared: ${(error as Error).message}` };
  });
}
