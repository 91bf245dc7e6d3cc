import { setTimeout as sleep } from 'node:timers/promises';
import type { ObjectStore } from '../../schemas/kinds/object-store/object-store.ts';
import { keyOf } from '../../schemas/resource.ts';
import type { Services } from '../controllers/services.ts';
import { paceOf } from '../controllers/pace.ts';
import type { WorkerSettings } from '../controllers/settings.ts';

interface Meter<T> {
  reading: T | undefined;
  asking: Promise<void>;
  goodUntil: number;
}

/** A scrape goes on without a server that is slower than this, and the next one has its answer. */
const LONGEST_WAIT_MS = 2000;
/** An answer is reused for at least this many times as long as it took. */
const REUSE = 10;

/** Asks servers when metrics are scraped, and at no other time. */
export class Meters<T> {
  readonly #ask: (store: ObjectStore) => Promise<T>;
  readonly #settings: WorkerSettings;
  readonly #resyncs: number;
  #meters = new Map<string | undefined, Meter<T>>();

  /** An answer is reused for so many of its store's resyncs. */
  constructor(ask: (store: ObjectStore) => Promise<T>, settings: WorkerSettings, resyncs = 1) {
    this.#ask = ask;
    this.#settings = settings;
    this.#resyncs = resyncs;
  }

  async read(stores: ObjectStore[]): Promise<[ObjectStore, T | undefined][]> {
    const meters = stores.map((store): [ObjectStore, Meter<T>] => [store, this.#meterOf(store)]);
    this.#meters = new Map(meters.map(([store, meter]) => [store.metadata.uid, meter]));
    const answers = Promise.all(meters.map(([, { asking }]) => asking));
    await Promise.race([answers, sleep(LONGEST_WAIT_MS, undefined, { ref: false })]);
    return meters.map(([store, { reading }]) => [store, reading]);
  }

  #meterOf(store: ObjectStore): Meter<T> {
    const meter = this.#meters.get(store.metadata.uid) ?? {
      reading: undefined,
      asking: Promise.resolve(),
      goodUntil: 0,
    };
    const askedAt = performance.now();
    if (askedAt < meter.goodUntil) return meter;
    meter.goodUntil = Infinity;
    // A failure only leaves a gap: the store's own status reports what is wrong.
    meter.asking = this.#ask(store)
      .catch(() => undefined)
      .then((reading) => {
        const now = performance.now();
        Object.assign(meter, {
          reading,
          goodUntil:
            now +
            Math.max((reading ? this.#resyncs : 1) * paceOf(store, this.#settings).resyncMs, (now - askedAt) * REUSE),
        });
      });
    return meter;
  }
}

/** The stores that this worker reports on. A standby reports on none, since it would only repeat the leader. */
export async function measuredStores({ metrics, view }: Services): Promise<ObjectStore[]> {
  const leads = await metrics.leads();
  return [...view.stores.cache.all()].filter((store) => leads && view.shard.isOpen(keyOf(store)));
}

export const isReady = (store: ObjectStore): boolean => store.status?.phase === 'Ready';
