import { setTimeout as sleep } from 'node:timers/promises';
import type { Usage } from '../../engine/kinds/bucket/usage.ts';
import type { ObjectStore } from '../../schemas/object-store.ts';

interface Meter {
  usage: Usage;
  asking: Promise<void>;
  goodUntil: number;
}

/** A scrape goes on without a server that is slower than this, and the next one has its answer. */
const LONGEST_WAIT_MS = 2000;
/** An answer is reused for at least this many times as long as it took. */
const REUSE = 10;

/** Asks servers about their usage when metrics are scraped, and at no other time. */
export class UsageMeters {
  readonly #ask: (store: ObjectStore) => Promise<Usage>;
  readonly #reuseMs: number;
  #meters = new Map<string | undefined, Meter>();

  constructor(ask: (store: ObjectStore) => Promise<Usage>, reuseMs: number) {
    this.#ask = ask;
    this.#reuseMs = reuseMs;
  }

  async read(stores: ObjectStore[]): Promise<[ObjectStore, Usage][]> {
    const meters = stores.map((store): [ObjectStore, Meter] => [store, this.#meterOf(store)]);
    this.#meters = new Map(meters.map(([store, meter]) => [store.metadata.uid, meter]));
    const answers = Promise.all(meters.map(([, { asking }]) => asking));
    await Promise.race([answers, sleep(LONGEST_WAIT_MS, undefined, { ref: false })]);
    return meters.map(([store, { usage }]) => [store, usage]);
  }

  #meterOf(store: ObjectStore): Meter {
    const meter = this.#meters.get(store.metadata.uid) ?? { usage: {}, asking: Promise.resolve(), goodUntil: 0 };
    const askedAt = performance.now();
    if (askedAt < meter.goodUntil) return meter;
    meter.goodUntil = Infinity;
    // A failure only leaves a gap: the store's own status reports what is wrong.
    meter.asking = this.#ask(store)
      .catch((): Usage => ({}))
      .then((usage) => {
        const now = performance.now();
        Object.assign(meter, { usage, goodUntil: now + Math.max(this.#reuseMs, (now - askedAt) * REUSE) });
      });
    return meter;
  }
}
