import { pMapIterable } from 'p-map';
import { Losses } from '../losses.ts';
import { compareKey } from './compare-key.ts';
import type { Finding, KeyWork, Outcome } from './finding.ts';
import type { JournalEntry } from '../state/journal.ts';
import { rowsOf, type KeyRow } from './rows.ts';
import type { BucketPair } from '../bucket-pair.ts';
import { Spool } from '../../objects/spool.ts';

const MOST_NAMED = 20;
/** How many keys may be done while an earlier one, such as a large object, is still read. */
export const READ_AHEAD = 2000;

/** Counts keys, and keeps the words about the first few. */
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

function whatIsLacking({ toSend, toRemove }: KeyWork): string {
  if (toSend.length > 0) return 'is missing or out of date';
  return toRemove.length > 0 ? 'has a version that the source lacks' : 'lacks its tags or locks';
}

/** One comparison of a whole bucket. */
export class Comparison {
  readonly startedAt = Date.now();
  readonly work = new Spool<KeyWork>();
  /** The journal, as it must be saved before `work` begins. */
  readonly entries = new Spool<JournalEntry>();
  readonly losses = new Losses();
  readonly toSend = { objects: 0, bytes: 0 };
  readonly differing = new Tally();
  readonly conflicts = new Tally();
  /** Keys with a copy whose retention the source has shortened or removed. */
  readonly stillLocked = new Tally();
  readonly changedThere = { written: new Tally(), deleted: new Tally() };
  /** How many names the source lists, is known to hide, and has deleted. A name with only a marker counts too. */
  readonly names = { listed: 0, hidden: 0, left: 0 };
  /** The objects at the source. Where history moves, each version counts. */
  objects = 0;
  /** The date of the source's latest write. */
  newestAt = 0;
  matching = 0;
  read = 0;
  /** Copies whose originals the source has deleted. */
  deleted = 0;
  /** Keys that could not be compared, or whose copy is wrong. */
  flaws = 0;
  /** Keys that differ for another reason than a write at the source. */
  failures = 0;
  sendsHistory = false;
  /** Something is to be removed, tagged or locked. */
  hasOtherWork = false;
  /** The destination has what no run put there. */
  isInUse = false;

  /** Writes nothing, to either server or to the journal. */
  static async of(pair: BucketPair, lastRound = new Spool<Outcome>()): Promise<Comparison> {
    const comparison = new Comparison();
    const compare = async (row: KeyRow): Promise<[KeyRow, Finding]> => [row, await compareKey(pair, row)];
    const pace = { concurrency: pair.parallelism, backpressure: Math.max(pair.parallelism, READ_AHEAD / 4) };
    for await (const [row, finding] of pMapIterable(rowsOf(pair, lastRound), compare, pace)) {
      comparison.#count(row, finding);
      comparison.#add(pair.name, finding, row.outcome?.error);
    }
    return comparison;
  }

  #count({ originals }: KeyRow, finding: Finding): void {
    if (originals.length > 0) this.names.listed++;
    else if (finding.isHidden) this.names.hidden++;
    else if (finding.deleted > 0) this.names.left++;
    this.newestAt = Math.max(this.newestAt, originals.at(-1)?.modifiedAt ?? 0);
    this.objects += finding.versions;
    this.matching += finding.matching;
    this.read += finding.read;
    if (finding.staysLocked) this.stillLocked.add(finding.key);
    this.deleted += finding.deleted;
    this.isInUse ||= finding.is === 'onlyAtDestination' || Boolean(finding.changedThere ?? finding.conflict);
  }

  #add(bucket: string, { key, entry, work, losses, flaw, conflict, changedThere }: Finding, error?: string): void {
    if (entry) this.entries.add(entry);
    for (const [loss, what, count] of losses) this.losses.add(loss, `bucket ${bucket}: ${what}`, count);
    if (conflict) this.conflicts.add(`${key} ${conflict}`);
    if (changedThere) this.changedThere[changedThere].add(key);
    if (flaw) this.flaws++;
    if (flaw ?? (work && error)) this.failures++;
    const difference = flaw ?? (work && [whatIsLacking(work), error].filter(Boolean).join(': '));
    if (difference) this.differing.add(`${key} ${difference}`);
    if (!work) return;
    this.work.add(work);
    this.toSend.objects += work.toSend.length;
    for (const { version } of work.toSend) this.toSend.bytes += version.size;
    this.hasOtherWork ||= work.toRemove.length + work.toAmend.length > 0;
    this.sendsHistory ||= work.hasHistory && work.toSend.length > 0;
  }
}
