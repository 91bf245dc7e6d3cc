// The proof of one key's copies.
import { digestOfTags } from './attributes.ts';
import type { LossCount } from './finding.ts';
import type { KeyHistory } from './key-history.ts';
import { hasOldProof, type Copy } from '../state/journal.ts';
import { isStampOfRun, movesTags, type BucketPair } from '../bucket-pair.ts';
import type { Receipt } from '../../objects/transfer.ts';
import { hasId, type Version } from '../../objects/versions.ts';
import { STAMP_HEADER } from '../../objects/headers.ts';
import { uuidOf } from './placing.ts';

export interface Proof {
  matching: number;
  losses: LossCount[];
  flaw?: string;
}

/** The content types that servers give to a folder for which nobody set a type. */
const NO_TYPE = /octet-stream|directory/;

async function lostBy(history: KeyHistory, original: Version, copy: Copy, receipt?: Receipt): Promise<string[]> {
  const lost = receipt?.lost ?? (await history.inspector.lostHeaders(original, copy.is));
  if (!history.isBareFolder || !lost.includes('content-type')) return lost;
  const type = (await history.inspector.headersOf('source', original))['content-type'] ?? '';
  return NO_TYPE.test(type) ? lost.filter((name) => name !== 'content-type') : lost;
}

/** A bad copy is overwritten, or taken out and sent again. No lock protects it yet. */
function discard(history: KeyHistory, copy: Copy, receipt: Receipt | undefined): void {
  const { pair, hasHistory, copies } = history;
  // On the way back, what seems a bad copy may be the original.
  if (pair.isWayBack && !receipt) return;
  if (!hasHistory && (copy.provedIn || !hasId(copy.is))) return void (copy.of = undefined);
  // Where a version cannot be put under another, those after it go too.
  const going = pair.destinationCan.keepsVersionIds ? [copy] : copies.slice(copies.indexOf(copy));
  if (history.foreign.length === 0 && !going.some(({ provedIn }) => provedIn))
    history.remove(going.map(({ is }) => is));
}

/** Earlier releases gave each copy a new id, also on a server that can keep the original's. */
function hasLostId({ pair, hasHistory }: KeyHistory, original: Version, copy: Copy): boolean {
  const couldKeep = hasHistory && pair.destinationCan.keepsVersionIds === true && uuidOf(original) === original.id;
  return couldKeep && !pair.isWayBack && copy.is.id !== original.id;
}

/** Counts what the copy lacks as a loss, and tells whether the copy may count as proved all the same. */
function noteLost({ pair }: KeyHistory, lost: string[], proof: Proof): boolean {
  for (const what of lost) proof.losses.push(['metadata', `the ${what} of objects`, 1]);
  return lost.length === 0 || pair.acceptLoss.includes('metadata');
}

/** Resolves to what is wrong with the copy, if that is a reason to send it again. */
async function prove(
  history: KeyHistory,
  original: Version,
  copy: Copy,
  proof: Proof,
  receipt?: Receipt,
): Promise<string | undefined> {
  const { pair, inspector } = history;
  const areBytesProved = !pair.readAll && (receipt?.hasSameBytes === true || copy.provedIn !== undefined);
  if (!areBytesProved && !(await inspector.haveSameBytes(original, copy.is, pair.readAll))) return 'has other bytes';
  if (copy.provedIn && (!hasOldProof(copy) || pair.isWayBack)) return void (copy.provedIn = pair.run);

  const lost = await lostBy(history, original, copy, receipt);
  if (lost.length > 0 && !receipt && !copy.provedIn) {
    const stamp = (await inspector.headersOf('destination', copy.is))[STAMP_HEADER];
    if (isStampOfRun(pair, stamp)) return `lacks its ${lost.join(', ')}`;
  }
  if (!noteLost(history, hasLostId(history, original, copy) ? [...lost, 'version id'] : lost, proof)) return undefined;
  if (!copy.provedIn) copy.has = await attributesOfNew(history, copy, receipt);
  copy.provedIn = pair.run;
  return undefined;
}

/** A new copy has the tags that it was sent with. Its locks go on after the proof. */
async function attributesOfNew(history: KeyHistory, copy: Copy, receipt?: Receipt): Promise<Copy['has']> {
  const mayHaveTags = movesTags(history.pair) && (receipt?.hasTags ?? true) && !history.isBareFolder;
  const tags = mayHaveTags ? digestOfTags(await history.inspector.tagsOf('destination', copy.is)) : undefined;
  return tags ? { tags } : undefined;
}

function isToProve({ readAll, run, isWayBack }: BucketPair, copy: Copy): boolean {
  // On the way back, the journal's copy is the original, which lacks nothing.
  return !copy.provedIn || (readAll === true && copy.provedIn !== run) || (hasOldProof(copy) && !isWayBack);
}

/** Notes in each copy that it was proved. */
export async function proveCopies(history: KeyHistory, receipts: Map<Version, Receipt>): Promise<Proof> {
  const proof: Proof = { matching: 0, losses: [] };
  for (const copy of history.copies) {
    const [original, receipt] = [history.originalOf(copy), receipts.get(copy.is)];
    if (!original || !history.isThere(copy)) continue;
    if (original.isMarker) copy.provedIn = history.pair.run;
    const flaw = isToProve(history.pair, copy) ? await prove(history, original, copy, proof, receipt) : undefined;
    if (flaw) discard(history, copy, receipt);
    else proof.matching++;
    proof.flaw ??= flaw;
  }
  return proof;
}
