import { pMapIterable } from 'p-map';
import { Losses } from '../losses.ts';
import { compareKey, findingIfUnchanged, type Finding, type Work } from './compare.ts';
import type { Entry } from './journal.ts';
import { rowsOf } from './listing.ts';
import { STAMP_HEADER, type BucketPair } from './pairs.ts';
import { Spool } from './spool.ts';

/** So many objects at the destination, and none of them ours, make it someone else's bucket. */
const SAMPLE = 100;
const MOST_NAMED = 20;
/** How many keys may be done while an earlier one, such as a large object, is still read. */
const READ_AHEAD = 1000;

/** A count, and the first few in words. */
export class Tally {
  count = 0;
  readonly #named: string[] = [];

  add(words: string): void {
    if (++this.count <= MOST_NAMED) this.#named.push(words);
  }

  lines(): string[] {
    return [...this.#named, ...(this.count > MOST_NAMED ? [`and ${this.count - MOST_NAMED} more`] : [])];
  }
}

/** One comparison of a whole bucket. */
export class Census {
  readonly work = new Spool<Work>();
  /** The journal, as it must be before that work begins. */
  readonly entries = new Spool<Entry>();
  readonly losses = new Losses();
  readonly toSend = { objects: 0, bytes: 0 };
  readonly differing = new Tally();
  readonly conflicts = new Tally();
  readonly changedThere = { written: new Tally(), deleted: new Tally() };
  /** At the source. Each version counts, where they move. */
  objects = 0;
  matching = 0;
  read = 0;
  sendsHistory = false;
  /** Something is to be removed, tagged or locked. */
  hasOtherWork = false;

  /** Writes nothing, to either server or to the journal. */
  static async of(pair: BucketPair): Promise<Census> {
    const census = new Census();
    const pace = { concurrency: pair.parallelism, backpressure: READ_AHEAD };
    for await (const finding of pMapIterable(
      rowsOf(pair),
      (row) => findingIfUnchanged(pair, row) ?? compareKey(pair, row),
      pace,
    ))
      census.#add(pair.name, finding);
    return census;
  }

  #add(bucket: string, { entry, work, losses, flaw, conflict, changedThere, ...counts }: Finding): void {
    const { key, toSend, toRemove, toAmend } = work;
    if (entry) this.entries.add(entry);
    for (const [loss, what, count] of losses) this.losses.add(loss, `bucket ${bucket}: ${what}`, count);
    this.objects += counts.versions;
    this.matching += counts.matching;
    this.read += counts.read;
    if (conflict) this.conflicts.add(`${key} ${conflict}`);
    if (changedThere) this.changedThere[changedThere].add(key);

    const lacks = [
      toSend.length > 0 && 'is missing or out of date',
      toRemove.length > 0 && 'has a version that the source lacks',
      toAmend.length > 0 && 'lacks its tags or locks',
    ].find(Boolean);
    if (flaw ?? lacks) this.differing.add(`${key} ${flaw ?? lacks}`);
    if (lacks) this.work.add(work);
    this.toSend.objects += toSend.length;
    for (const { size } of toSend) this.toSend.bytes += size;
    this.hasOtherWork ||= toRemove.length + toAmend.length > 0;
    this.sendsHistory ||= work.hasHistory && toSend.length > 0;
  }
}

export async function holdsOtherData({ destination, stamp }: BucketPair): Promise<boolean> {
  let seen = 0;
  for await (const { key } of destination?.list() ?? []) {
    if ((await destination?.headers({ key }))?.[STAMP_HEADER]?.startsWith(stamp)) return false;
    if (++seen >= SAMPLE) break;
  }
  return seen > 0;
}
