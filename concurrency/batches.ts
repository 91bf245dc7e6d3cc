import pLimit, { type LimitFunction } from 'p-limit';

/**
 * The step is taken after this long in any case: a task that counts as running may be blocked by a lock that a waiting task
 * holds.
 */
const LONGEST_QUIET_MS = 1000;

/**
 * Runs a limited number of tasks at once. A task can wait for a costly step that serves all who wait, and gives up its
 * place meanwhile. The step is taken once no task is running, so a thousand tasks need it once.
 */
export class Batches {
  readonly #step: () => Promise<void>;
  readonly #starting: LimitFunction;
  /**
   * Resumed tasks have places of their own, since those of `#starting` may all be taken by tasks that wait for a resumed
   * task's lock.
   */
  readonly #resuming: LimitFunction;
  #waiting: ((step: Promise<void>) => void)[] = [];
  #running = 0;
  #timer: NodeJS.Timeout | undefined;

  constructor(parallelism: number, step: () => Promise<void>) {
    this.#step = step;
    this.#starting = pLimit(parallelism);
    this.#resuming = pLimit(parallelism);
  }

  async run<T>(task: (waitForStep: () => Promise<void>) => Promise<T>): Promise<T> {
    let leave: (() => void) | undefined = await this.#enter(this.#starting);
    const waitForStep = async (): Promise<void> => {
      const step = new Promise<void>((resolve) => this.#waiting.push(resolve));
      this.#timer = this.#timer?.refresh() ?? setTimeout(() => this.#takeStep(), LONGEST_QUIET_MS);
      leave?.();
      leave = undefined;
      try {
        await step;
      } finally {
        leave = await this.#enter(this.#resuming);
      }
    };
    try {
      return await task(waitForStep);
    } finally {
      leave?.();
    }
  }

  /** Resolves to a function that gives the place up. */
  #enter(limit: LimitFunction): Promise<() => void> {
    this.#running++;
    return new Promise((enter) => {
      void limit(() => new Promise<void>((leave) => enter(leave))).then(() => {
        // A task that ends may be about to start others.
        if (--this.#running === 0) setImmediate(() => this.#running === 0 && this.#takeStep());
      });
    });
  }

  #takeStep(): void {
    clearTimeout(this.#timer);
    this.#timer = undefined;
    const waiting = this.#waiting.splice(0);
    if (waiting.length === 0) return;
    const step = this.#step();
    for (const resolve of waiting) resolve(step);
  }
}
