// The proof of one key's copies.
import { digestOfTags } from './attributes.ts';
import type { LossCount } from './finding.ts';
import type { KeyHistory } from './key-history.ts';
import type { Copy } from '../state/journal.ts';
import { isStampOfRun, movesTags } from '../bucket-pair.ts';
import type { Receipt } from '../../objects/transfer.ts';
import { hasId, type Version } from '../../objects/versions.ts';
import { STAMP_HEADER } from '../../objects/headers.ts';

export interface Proof {
  matching: number;
  losses: LossCount[];
  flaw?: string;
}

/** A folder that nobody gave a type has one of these. */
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
  // On the way back, it may be the original.
  if (pair.isWayBack && !receipt) return;
  if (!hasHistory && (copy.provedIn || !hasId(copy.is))) return void (copy.of = undefined);
  // Where a version cannot be put under another, those after it go too.
  const going = pair.destinationCan.keepsVersionIds ? [copy] : copies.slice(copies.indexOf(copy));
  if (history.foreign.length === 0 && !going.some(({ provedIn }) => provedIn))
    history.remove(going.map(({ is }) => is));
}

/** Resolves to what is wrong with it, if that is a reason to send it again. */
async function prove(
  history: KeyHistory,
  original: Version,
  copy: Copy,
  proof: Proof,
  receipt?: Receipt,
): Promise<string | undefined> {
  const { pair, inspector } = history;
  const isShown = receipt?.hasSameBytes && !pair.readAll;
  if (!isShown && !(await inspector.haveSameBytes(original, copy.is, pair.readAll))) return 'has other bytes';
  if (copy.provedIn) return void (copy.provedIn = pair.run);
  const lost = await lostBy(history, original, copy, receipt);
  if (lost.length > 0 && !receipt) {
    const stamp = (await inspector.headersOf('destination', copy.is))[STAMP_HEADER];
    if (isStampOfRun(pair, stamp)) return `lacks its ${lost.join(', ')}`;
  }
  for (const header of lost) proof.losses.push(['metadata', `the ${header} of objects`, 1]);
  if (lost.length > 0 && !pair.acceptLoss.includes('metadata')) return undefined;
  const mayHaveTags = movesTags(pair) && (receipt?.hasTags ?? true) && !history.isBareFolder;
  const tags = mayHaveTags ? digestOfTags(await inspector.tagsOf('destination', copy.is)) : undefined;
  copy.has = tags ? { tags } : undefined;
  copy.provedIn = pair.run;
  return undefined;
}

/** Notes in each copy that it was proved. */
export async function proveCopies(history: KeyHistory, receipts: Map<Version, Receipt>): Promise<Proof> {
  const { readAll, run } = history.pair;
  const proof: Proof = { matching: 0, losses: [] };
  for (const copy of history.copies) {
    const [original, receipt] = [history.originalOf(copy), receipts.get(copy.is)];
    if (!original || !history.isThere(copy)) continue;
    if (original.isMarker) copy.provedIn ??= run;
    const isToProve = !original.isMarker && (!copy.provedIn || (readAll && copy.provedIn !== run));
    const flaw = isToProve ? await prove(history, original, copy, proof, receipt) : undefined;
    if (flaw) discard(history, copy, receipt);
    else proof.matching++;
    proof.flaw ??= flaw;
  }
  return proof;
}
