import type { Item } from '../../schemas/kinds/items.ts';

/** Times each deletion from this process's first failed try, so that time without a worker does not count. */
export class GraceClock {
  readonly #firstTries = new Map<string | undefined, number>();
  readonly #graceMs: number;
  readonly #now: () => number;

  constructor(graceMs: number, now: () => number = () => performance.now()) {
    this.#graceMs = graceMs;
    this.#now = now;
  }

  hasRunOut({ metadata: { uid } }: Item): boolean {
    const firstTry = this.#firstTries.get(uid) ?? this.#now();
    this.#firstTries.set(uid, firstTry);
    return this.#now() - firstTry > this.#graceMs;
  }

  forget({ metadata: { uid } }: Item): void {
    this.#firstTries.delete(uid);
  }
}
