import pLimit from 'p-limit';

const FULL_SCAN_EVERY_MS = 600_000;
/** A listing is reused for this many times as long as it took, so listing costs at most 5% of the time. */
const LISTING_REUSE = 20;
const PARALLEL_READS = 8;

/** Which bucket bears which mark. S3 cannot search by tag, so each bucket's tags are read once, not once for each Bucket. */
export class MarkIndex {
  readonly #listNames: () => Promise<string[]>;
  readonly #readMark: (name: string) => Promise<string | undefined>;
  #marks = new Map<string, string | undefined>();
  #bearers = new Map<string, string>();
  #builtAt = performance.now();
  #goodUntil = 0;
  #scanning: Promise<void> | undefined;

  constructor(listNames: () => Promise<string[]>, readMark: (name: string) => Promise<string | undefined>) {
    this.#listNames = listNames;
    this.#readMark = readMark;
  }

  /** The bucket that bore the mark when last seen. The caller must check that it still does. */
  async bearerOf(mark: string): Promise<string | undefined> {
    if (!this.#bearers.has(mark) && performance.now() >= this.#goodUntil) await (this.#scanning ?? this.#catchUp());
    return this.#bearers.get(mark);
  }

  note(name: string, mark: string | undefined): void {
    const before = this.#marks.get(name);
    if (before && before !== mark && this.#bearers.get(before) === name) this.#bearers.delete(before);
    this.#marks.set(name, mark);
    if (mark && !this.#bearers.has(mark)) this.#bearers.set(mark, name);
  }

  noteAbsent(name: string): void {
    this.note(name, undefined);
    this.#marks.delete(name);
  }

  forget(): void {
    this.#marks = new Map();
    this.#bearers = new Map();
    this.#builtAt = performance.now();
    this.#goodUntil = 0;
  }

  #catchUp(): Promise<void> {
    return (this.#scanning = this.#readNewBuckets().finally(() => (this.#scanning = undefined)));
  }

  async #readNewBuckets(): Promise<void> {
    const startedAt = performance.now();
    const known = startedAt - this.#builtAt < FULL_SCAN_EVERY_MS;
    const names = await this.#listNames();
    const listingMs = performance.now() - startedAt;
    const unread = known ? names.filter((name) => !this.#marks.has(name)) : names;
    const limit = pLimit({ concurrency: PARALLEL_READS, rejectOnClear: true });
    try {
      await limit.map(unread, async (name) => {
        const before = this.#marks.get(name);
        const mark = await this.#readMark(name);
        // A mark that we wrote meanwhile is newer than this read.
        if (this.#marks.get(name) === before) this.note(name, mark);
      });
    } finally {
      limit.clearQueue();
    }
    if (!known) this.#builtAt = startedAt;
    this.#goodUntil = performance.now() + listingMs * LISTING_REUSE;
  }
}
