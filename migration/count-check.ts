// Whether the source has more than this run has listed: by its own count, and by listing it once more.
import type { Backend } from '../backends/contract/backend.ts';
import { comesToHold } from '../concurrency/comes-to-hold.ts';
import { verdictOn, WHY_UNSEEN, type CountVerdict, type Hidden } from '../objects/counts.ts';
import { checkedHistories, listedHistories } from '../objects/histories.ts';
import type { BucketMove } from './bucket-move.ts';
import type { BucketPair } from './bucket-pair.ts';
import { isAccepted } from './losses.ts';

const hasUnlisted = ({ unlisted }: CountVerdict, { acceptLoss }: BucketPair): boolean =>
  unlisted > 0 && !isAccepted('unlisted', acceptLoss);

const awaitsScanner = ({ unseen }: CountVerdict, { acceptLoss }: BucketPair): boolean =>
  unseen === 'notCountedYet' && !isAccepted('uncounted', acceptLoss);

/** Only a server that hides objects says when all parts of its count are new. Another's may still fall. */
const mayChange = ({ isOld }: CountVerdict, { sourceCan }: BucketPair): boolean =>
  isOld || !sourceCan.hidesNestedObjects;

const isWorthWaiting = (count: CountVerdict, pair: BucketPair): boolean =>
  (hasUnlisted(count, pair) || awaitsScanner(count, pair)) && mayChange(count, pair);

function addUncounted({ pair, comparison }: BucketMove, why: keyof typeof WHY_UNSEEN): void {
  comparison.losses.add('uncounted', `bucket ${pair.name}: ${WHY_UNSEEN[why]}`);
}

async function hiddenOn(from: Backend): Promise<Hidden> {
  if (!from.capabilities.hidesNestedObjects) return 'none';
  return (await from.countsHiddenObjects?.()) ? 'counted' : 'neverCounted';
}

async function countOf(
  { pair, firstComparison: first, comparison: last }: BucketMove,
  from: Backend,
): Promise<CountVerdict> {
  const names = Math.max(...[first, last].map(({ names }) => names.listed + names.hidden));
  const listed = { names, left: first.names.left, startedAt: first.startedAt, newestAt: last.newestAt };
  return verdictOn(await from.objectCount?.(pair.name), listed, await hiddenOn(from));
}

/** Asks again for up to `withinMs`, while a newer count could end a doubt. */
async function settledCountOf(move: BucketMove, from: Backend, withinMs: number): Promise<CountVerdict> {
  let count = await countOf(move, from);
  if (withinMs <= 0 || !isWorthWaiting(count, move.pair)) return count;
  const why =
    count.unseen === 'notCountedYet' ? ". It takes 17 rounds of MinIO's scanner, by default a minute or more each" : '';
  console.log(`${move.pair.name}: waiting up to ${Math.ceil(withinMs / 1000)} s for the source's count${why}`);
  await comesToHold(async () => !isWorthWaiting((count = await countOf(move, from)), move.pair), withinMs);
  return count;
}

/** Whether objects were written after the last listing, or with `orDeleted` deleted. */
export async function hasChangedSinceListed({ pair, comparison }: BucketMove, orDeleted: boolean): Promise<boolean> {
  const { name, source, sourceCan } = pair;
  // Only a generic server is known to leave keys out of one of its lists and not the other.
  const historiesOf = sourceCan.isGeneric ? checkedHistories : listedHistories;
  let listed = 0;
  for await (const { versions } of historiesOf({ name, objects: source, can: sourceCan, isBrief: true })) {
    if ((versions.at(-1)?.modifiedAt ?? 0) > comparison.newestAt) return true;
    if (versions.length > 0) listed++;
  }
  return orDeleted ? listed !== comparison.names.listed : listed > comparison.names.listed;
}

/** Before the first write of a final run: no wait would help if the source never counts what it hides. */
export async function foreseeCounts(moves: BucketMove[], from: Backend): Promise<void> {
  if ((await hiddenOn(from)) !== 'neverCounted') return;
  // Only an object that is listed can hide another.
  for (const move of moves) if (move.comparison.newestAt > 0) addUncounted(move, 'neverCounted');
}

/** Only a final run waits for a new count. Any other run takes an old count for a doubt, and not for a loss. */
export async function checkCount(move: BucketMove, from: Backend, waitUntil: number): Promise<void> {
  const { name, final, acceptLoss } = move.pair;
  const count = (move.count = await settledCountOf(move, from, final && move.isProved ? waitUntil - Date.now() : 0));
  const isHigher = count.unlisted > 0 && !count.isOld;
  // Other buckets may have been copied for hours since this one was listed.
  if (isHigher || final) move.wasWrittenLate = await hasChangedSinceListed(move, isHigher);
  // A dry run has not waited, so it cannot know that a new count would come too late.
  const hasWaited = final && waitUntil > 0;
  if (move.isStillWritten) count.isOld = true;
  else if (hasWaited || !count.isOld)
    move.comparison.losses.add('unlisted', `bucket ${name}: ${count.words}`, count.unlisted);
  if (hasWaited && count.unseen && !isAccepted('uncounted', acceptLoss)) addUncounted(move, count.unseen);
}
