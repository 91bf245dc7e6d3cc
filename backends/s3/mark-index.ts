import { setImmediate as nextTurn } from 'node:timers/promises';
import pMap from 'p-map';
import { asFailure } from '../../failures/failure.ts';
import { unless } from '../../failures/overlook.ts';

/**
 * How long a bucket's mark is trusted. Each resync reads the marks of declared buckets, so this matters mostly for the
 * undeclared ones.
 */
const MARK_REUSE_MS = 600_000;
/** A listing is reused for this many times as long as it took, so listing costs at most 5% of the time. */
const LISTING_REUSE = 20;
const PARALLEL_READS = 8;
const MARKS_IN_A_TURN = 200;
/** After this long, a bucket that cannot be read is broken, and not just unlucky. */
const PASSING_FAULT_MS = 60_000;

export type ReadMark = (name: string) => Promise<string | undefined>;

/** Gives a quicker way to read that many marks, if there is one. */
type ReadMany = (count: number) => Promise<ReadMark | undefined>;

interface ExportedMarks {
  startedAt: number;
  names(): Iterable<string>;
  readMark: ReadMark;
}

/** Which bucket bears which mark. S3 cannot search by tag, so each bucket's tags are read once, not once for each Bucket. */
export class MarkIndex {
  readonly #listNames: () => Promise<string[]>;
  readonly #readMark: ReadMark;
  readonly #readMany: ReadMany;
  #marks = new Map<string, { mark: string | undefined; readAt: number }>();
  #bearers = new Map<string, string>();
  /** For each bucket whose mark could not be read, until when that may be a passing fault. */
  readonly #unreadable = new Map<string, number>();
  #goodUntil = 0;
  #forgottenAt = 0;
  #scanning: Promise<void> | undefined;
  #learning: Promise<unknown> | undefined;

  constructor(listNames: () => Promise<string[]>, readMark: ReadMark, readMany: ReadMany) {
    this.#listNames = listNames;
    this.#readMark = readMark;
    this.#readMany = readMany;
  }

  /** The bucket that bore the mark when last seen. The caller must check that it still does. */
  async bearerOf(mark: string, couldBearIt: (name: string) => boolean): Promise<string | undefined> {
    if (!this.#bearers.has(mark) && performance.now() >= this.#goodUntil) await (this.#scanning ?? this.#catchUp());
    for (const [name, passingUntil] of [...this.#unreadable]) {
      if (this.#bearers.has(mark)) break;
      if (couldBearIt(name) || performance.now() < passingUntil) await this.#read(name);
    }
    return this.#bearers.get(mark);
  }

  /**
   * Reads marks from an export, ahead of the first search. Another worker may still be making and marking buckets, so
   * the first search still lists all buckets, and reads each that had no mark in the export.
   */
  learn(take: () => Promise<ExportedMarks | undefined>): Promise<void> {
    const learning = take().then(async (exported) => {
      if (!exported) return;
      let count = 0;
      for (const name of exported.names()) {
        if (++count % MARKS_IN_A_TURN === 0) await nextTurn();
        const mark = await exported.readMark(name);
        if (mark) this.confirm(name, mark, exported.startedAt);
      }
    });
    this.#learning = learning.catch(() => undefined);
    return learning;
  }

  note(name: string, mark: string | undefined): void {
    this.#unreadable.delete(name);
    const before = this.#marks.get(name)?.mark;
    if (before && before !== mark && this.#bearers.get(before) === name) this.#bearers.delete(before);
    this.#marks.set(name, { mark, readAt: Math.floor(performance.now()) });
    if (mark && !this.#bearers.has(mark)) this.#bearers.set(mark, name);
  }

  /** Like `note`, for a mark from an export. That may be older than what is noted, and so never replaces it. */
  confirm(name: string, mark: string | undefined, readAt: number): void {
    if (readAt < this.#forgottenAt) return;
    const isNew = !this.#marks.has(name);
    if (isNew) this.note(name, mark);
    const noted = this.#marks.get(name);
    if (noted && noted.mark === mark && (isNew || noted.readAt < readAt)) noted.readAt = Math.floor(readAt);
  }

  noteAbsent(name: string): void {
    this.note(name, undefined);
    this.#marks.delete(name);
  }

  forget(): void {
    this.#marks = new Map();
    this.#bearers = new Map();
    this.#unreadable.clear();
    this.#goodUntil = 0;
    this.#forgottenAt = performance.now();
  }

  async #read(name: string, readMark: ReadMark = this.#readMark): Promise<void> {
    const before = this.#marks.get(name)?.mark;
    try {
      const mark = await readMark(name);
      // A mark that we wrote meanwhile is newer than this read.
      if (this.#marks.get(name)?.mark === before) this.note(name, mark);
    } catch (error) {
      const { reason, details } = asFailure(error);
      // No reply at all says nothing of this bucket: the server is down, and the search stops.
      if (details.httpStatus === undefined) throw error;
      if (reason === 'AccessDenied' || reason === 'WrongRegion') this.#unreadable.set(name, 0);
      else if (!this.#unreadable.has(name)) this.#unreadable.set(name, performance.now() + PASSING_FAULT_MS);
      throw error;
    }
  }

  #catchUp(): Promise<void> {
    return (this.#scanning = this.#readNewBuckets().finally(() => (this.#scanning = undefined)));
  }

  async #readNewBuckets(): Promise<void> {
    await this.#learning;
    const startedAt = performance.now();
    const names = await this.#listNames();
    const listingMs = performance.now() - startedAt;
    const isOld = (name: string): boolean => startedAt - (this.#marks.get(name)?.readAt ?? -Infinity) > MARK_REUSE_MS;
    const listed = new Set(this.#unreadable.size > 0 ? names : []);
    for (const name of this.#unreadable.keys()) if (!listed.has(name)) this.#unreadable.delete(name);
    const old = names.filter(isOld);
    const readMark = await this.#readMany(old.length);
    await pMap(
      old.entries(),
      async ([index, name]) => {
        // An export answers at once, and would leave other work no turn.
        if (readMark && index % MARKS_IN_A_TURN < PARALLEL_READS) await nextTurn();
        // What was noted meanwhile is newer than an export.
        if (isOld(name))
          await this.#read(name, readMark).catch(unless(({ details }) => details.httpStatus !== undefined));
      },
      { concurrency: PARALLEL_READS },
    );
    this.#goodUntil = performance.now() + listingMs * LISTING_REUSE;
  }
}
