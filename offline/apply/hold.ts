import { randomUUID } from 'node:crypto';
import { hostname } from 'node:os';
import { setTimeout as sleep } from 'node:timers/promises';
import { liveHold, snapshotOf, type Hold, type RecordFile, type Snapshot } from '../../engine/record/record.ts';
import { asFailure, permanent, transient, type Failure } from '../../failures/failure.ts';
import { BEATS_PER_TAKEOVER } from '../../engine/store/cluster-guard.ts';

/** Without compare-and-swap, the least time for which a rival's write is waited for. */
const RIVAL_WRITE_MS = 400;
const LONGEST_POLL_MS = 1000;

function whoRuns(): string {
  const { GITHUB_SERVER_URL, GITHUB_REPOSITORY, GITHUB_RUN_ID, CI_JOB_URL, BUILD_URL } = process.env;
  const onGitHub = GITHUB_RUN_ID && `${GITHUB_SERVER_URL}/${GITHUB_REPOSITORY}/actions/runs/${GITHUB_RUN_ID}`;
  const since = `${new Date().toISOString().slice(0, 19)}Z`;
  return `${onGitHub ?? CI_JOB_URL ?? BUILD_URL ?? `process ${process.pid} on ${hostname()}`}, since ${since}`;
}

/** Resolves to the record once no run holds it, or its holder has been silent for long enough. */
export async function whenFree(read: () => Promise<Snapshot>, waitsFor: (hold: Hold) => void): Promise<Snapshot> {
  let seen: { text: string | undefined; run: string; at: number } | undefined;
  for (;;) {
    const snapshot = await read();
    const [hold, text] = [liveHold(snapshot), snapshot.stored?.text];
    if (!hold) return snapshot;
    if (hold.run !== seen?.run) waitsFor(hold);
    if (!seen || seen.text !== text) seen = { text, run: hold.run, at: performance.now() };
    if (performance.now() - seen.at >= hold.takeoverMs) return snapshot;
    await sleep(Math.min(hold.takeoverMs / BEATS_PER_TAKEOVER, LONGEST_POLL_MS));
  }
}

/** One run's right to write to a store. It is part of the record, so a run that has lost it cannot save either. */
export class StoreHold {
  /** Another run has written the record since this one read it. */
  isLost = false;
  readonly #file: RecordFile;
  readonly #comparesAndSwaps: boolean;
  readonly #hold: Hold;
  #snapshot: Snapshot;
  #holdsUntil = -Infinity;

  constructor(file: RecordFile, snapshot: Snapshot, takeoverMs: number, comparesAndSwaps = false) {
    this.#file = file;
    this.#snapshot = snapshot;
    this.#comparesAndSwaps = comparesAndSwaps;
    this.#hold = { run: randomUUID(), by: whoRuns(), beat: 0, takeoverMs };
  }

  /** Whether the record names this run. */
  get isTaken(): boolean {
    return !this.isLost && this.#isOurs(this.#snapshot);
  }

  /** Whether a write that starts now ends before anyone could take over. */
  get isFresh(): boolean {
    return this.isTaken && performance.now() < this.#holdsUntil;
  }

  /** Takes or renews the hold, and writes the rest of the record with it. */
  async keep(textWith: (hold: Hold) => string): Promise<void> {
    const [startedAt, isNew] = [performance.now(), !this.isTaken];
    this.#hold.beat++;
    const text = textWith(this.#hold);
    const failure = await this.#write(text);
    // Without compare-and-swap, two runs can both find the store free. The later write wins, and both wait to see whose
    // that was.
    if (isNew && !this.#comparesAndSwaps) await this.waitForRivals(startedAt);
    if (this.#snapshot.stored?.text !== text) await this.#readBack();
    if (this.#snapshot.stored?.text !== text) throw failure ?? transient('Progressing', 'the record does not show yet');
    // Half the time that a rival waits: this run stops well before another starts.
    this.#holdsUntil = startedAt + this.#hold.takeoverMs / 2;
  }

  /** `text`: the record without a hold. Undefined removes the record. */
  async release(text: string | undefined): Promise<void> {
    const failure = text === undefined ? void (await this.#file.remove()) : await this.#write(text);
    if (failure) await this.#readBack(text);
    if (failure && this.#snapshot.stored?.text !== text) throw failure;
    this.#snapshot = snapshotOf(undefined);
  }

  waitForRivals(startedAt: number): Promise<void> {
    return sleep(Math.max(RIVAL_WRITE_MS, performance.now() - startedAt));
  }

  lose(): Failure {
    this.isLost = true;
    return permanent('HeldByAnother', 'another run has taken the store over, so this one stopped: run it again');
  }

  #isOurs({ hold }: Snapshot): boolean {
    return hold?.run === this.#hold.run;
  }

  /** Resolves to the failure, if there is one. The record may have been written all the same. */
  async #write(text: string): Promise<Failure | undefined> {
    if (this.isLost) throw this.lose();
    if (!this.#comparesAndSwaps) await this.#readBack();
    try {
      const stored = await this.#file.write(text, this.#snapshot.stored);
      if (stored && this.#comparesAndSwaps) this.#snapshot = snapshotOf(stored);
      return undefined;
    } catch (error) {
      return asFailure(error);
    }
  }

  /** Throws if the record has become another run's. */
  async #readBack(released?: string): Promise<void> {
    const now = await this.#file.read();
    const isAsKnown = now.stored?.text === this.#snapshot.stored?.text;
    const isReleased = released !== undefined && now.stored?.text === released;
    if (!isAsKnown && !isReleased && !this.#isOurs(now)) throw this.lose();
    this.#snapshot = now;
  }
}
