import { setTimeout as sleep } from 'node:timers/promises';
import type { ObjectStore } from '../../schemas/kinds/object-store/object-store.ts';
import { keyOf } from '../../schemas/resource.ts';
import type { Services } from '../controllers/services.ts';
import { paceOf } from '../controllers/pace.ts';

interface Meter<T> {
  reading?: T;
  asking?: Promise<void>;
  goodUntil: number;
}

/** A value of a gauge, and its labels after the store's namespace and name. An undefined value is left out. */
type Sample = [value: number | undefined, ...labels: string[]];

/** A scrape goes on without a server that is slower than this, and the next one has its answer. */
const LONGEST_WAIT_MS = 2000;
/** An answer is reused for at least this many times as long as it took. */
const REUSE = 10;

/** Asks servers when metrics are scraped, and at no other time. */
export class Meters<T> {
  readonly #ask: (store: ObjectStore) => Promise<T>;
  readonly #services: Services;
  readonly #resyncs: number;
  #meters = new Map<string | undefined, Meter<T>>();

  /** An answer is reused for so many of its store's resyncs. */
  constructor(ask: (store: ObjectStore) => Promise<T>, services: Services, resyncs = 1) {
    this.#ask = ask;
    this.#services = services;
    this.#resyncs = resyncs;
  }

  /** Adds a gauge that is filled from each store's reading. */
  gauge(name: string, help: string, labelNames: string[], samplesIn: (reading: T) => Sample[]): void {
    this.#services.metrics.gauge(name, help, ['namespace', 'store', ...labelNames], async (filled) => {
      for (const [store, reading] of await this.read())
        for (const [value, ...labels] of reading ? samplesIn(reading) : [])
          if (value !== undefined) filled.labels(...keyOf(store).split('/'), ...labels).set(value);
    });
  }

  /** For each measured store that is Ready. */
  async read(): Promise<[ObjectStore, T | undefined][]> {
    const stores = (await measuredStores(this.#services)).filter(isReady);
    const meters = stores.map((store): [ObjectStore, Meter<T>] => [store, this.#meterOf(store)]);
    this.#meters = new Map(meters.map(([store, meter]) => [store.metadata.uid, meter]));
    const answers = Promise.all(meters.flatMap(([, { asking }]) => asking ?? []));
    await Promise.race([answers, sleep(LONGEST_WAIT_MS, undefined, { ref: false })]);
    return meters.map(([store, { reading }]) => [store, reading]);
  }

  #meterOf(store: ObjectStore): Meter<T> {
    const meter = this.#meters.get(store.metadata.uid) ?? { goodUntil: 0 };
    const askedAt = performance.now();
    if (askedAt < meter.goodUntil) return meter;
    meter.goodUntil = Infinity;
    // A failure only leaves a gap: the store's own status reports what is wrong.
    meter.asking = this.#ask(store)
      .catch(() => undefined)
      .then((reading) => {
        const now = performance.now();
        const { resyncMs } = paceOf(store, this.#services.settings);
        meter.reading = reading;
        meter.goodUntil = now + Math.max((reading ? this.#resyncs : 1) * resyncMs, (now - askedAt) * REUSE);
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
