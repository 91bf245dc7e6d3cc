import { setTimeout as sleep } from 'node:timers/promises';
import { parseBytes } from '../schemas/values/quantity.ts';

/** Keeps the bytes that pass within a rate, such as 50M a second. */
export class Pace {
  readonly #bytesPerMs: number;
  /** The time at which the bytes so far come within the rate. */
  #freeAt = 0;

  constructor(rate: string | undefined) {
    this.#bytesPerMs = rate ? parseBytes(`${rate.toUpperCase()}i`) / 1000 || Infinity : Infinity;
  }

  async pass(bytes: number): Promise<void> {
    this.#freeAt = Math.max(this.#freeAt, performance.now()) + bytes / this.#bytesPerMs;
    if (this.#freeAt > performance.now() + 1) await sleep(this.#freeAt - performance.now());
  }
}
