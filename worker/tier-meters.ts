import { setTimeout as sleep } from 'node:timers/promises';
import type { Backend, TierSize } from '../backends/backend.ts';
import type { ObjectStore } from '../schemas/object-store.ts';

/** What a server tells of its tiers. Either is missing where it does not tell. */
export interface TierReading {
  store: ObjectStore;
  sizes?: TierSize[];
  failedTransitions?: number;
}

const REUSE_MS = 30_000;
/** A scrape goes on without a server that is slower than this, and the next one has its answer. */
const LONGEST_WAIT_MS = 2000;

/** Asks servers about their tiers when metrics are scraped, and at no other time. */
export class TierMeters {
  readonly #backendOf: (store: ObjectStore) => Promise<Backend>;
  #meters = new Map<string | undefined, { askedAt: number; asking: Promise<void>; reading: TierReading }>();

  constructor(backendOf: (store: ObjectStore) => Promise<Backend>) {
    this.#backendOf = backendOf;
  }

  async read(stores: ObjectStore[]): Promise<TierReading[]> {
    const earlier = this.#meters;
    this.#meters = new Map();
    for (const store of stores) {
      const meter = earlier.get(store.metadata.uid);
      const reading = meter?.reading ?? { store };
      const isRecent = meter && performance.now() - meter.askedAt < REUSE_MS;
      this.#meters.set(
        store.metadata.uid,
        isRecent ? meter : { askedAt: performance.now(), asking: this.#ask(store, reading), reading },
      );
    }
    const meters = [...this.#meters.values()];
    await Promise.race([
      Promise.all(meters.map(({ asking }) => asking)),
      sleep(LONGEST_WAIT_MS, undefined, { ref: false }),
    ]);
    return meters.map(({ reading }) => reading);
  }

  /** A failure only leaves a gap: the store's own status reports what is wrong. */
  async #ask(store: ObjectStore, reading: TierReading): Promise<void> {
    const backend = await this.#backendOf(store).catch(() => undefined);
    reading.sizes = await backend?.tiers?.sizes().catch(() => undefined);
    reading.failedTransitions = await backend?.failedTransitions?.().catch(() => undefined);
  }
}
