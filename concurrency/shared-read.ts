/**
 * One read, shared by many callers. A caller that asks for fresh data gets a read
 * that starts after it asked, so sharing never makes an answer older than it allows.
 */
export class SharedRead<T> {
  readonly #read: () => Promise<T>;
  readonly #keepMs: number;
  #latest: { startedAt: number; result: Promise<T> } | undefined;
  #running: Promise<unknown> = Promise.resolve();
  #queued: Promise<T> | undefined;

  /** The result leaves memory `keepMs` after its read ended. */
  constructor(read: () => Promise<T>, keepMs: number) {
    this.#read = read;
    this.#keepMs = keepMs;
  }

  recent(): Promise<T> {
    const latest = this.#latest;
    return latest && performance.now() - latest.startedAt < this.#keepMs ? latest.result : this.fresh();
  }

  fresh(): Promise<T> {
    return (this.#queued ??= this.#running.then(() => this.#start()));
  }

  forget(): void {
    this.#latest = undefined;
  }

  #start(): Promise<T> {
    const attempt = { startedAt: performance.now(), result: this.#read() };
    const drop = (): void => {
      if (this.#latest === attempt) this.#latest = undefined;
    };
    this.#queued = undefined;
    this.#latest = attempt;
    this.#running = attempt.result.then(() => void setTimeout(drop, this.#keepMs).unref(), drop);
    return attempt.result;
  }
}
