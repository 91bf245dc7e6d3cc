import { setTimeout as sleep } from 'node:timers/promises';
import type { Backend, TierSize } from '../backends/backend.ts';
import type { ObjectStore } from '../schemas/object-store.ts';
import { keyOf } from '../schemas/resource.ts';
import { TERMS } from './controllers/cluster-view.ts';
import type { Services } from './controllers/services.ts';

/** What a server tells of its tiers. Either is missing where it does not tell. */
interface TierReading {
  store: ObjectStore;
  sizes?: TierSize[];
  failedTransitions?: number;
}

const REUSE_MS = 30_000;
/** A scrape goes on without a server that is slower than this, and the next one has its answer. */
const LONGEST_WAIT_MS = 2000;

/** Asks servers about their tiers when metrics are scraped, and at no other time. */
class TierMeters {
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

export function observeTiers({ metrics, view, sessions }: Services): void {
  const tiers = view.items.Tier.cache;
  const meters = new TierMeters(async (store) => (await sessions.open(store)).backend);
  const hasTiers = (store: ObjectStore): boolean =>
    store.status?.phase === 'Ready' && tiers.has(TERMS.onStore(keyOf(store)));
  const read = (): Promise<TierReading[]> => meters.read([...view.stores.cache.all()].filter(hasTiers));
  const labels = ['namespace', 'store', 'tier'];

  metrics.gauge(
    'tenantry_tier_healthy',
    '1 if the tier is registered and its remote works with the declared key.',
    labels,
    (gauge) => {
      for (const { metadata, spec, status } of tiers.all())
        gauge.labels(metadata.namespace ?? '', spec.storeRef.name, spec.name).set(Number(status?.phase === 'Ready'));
    },
  );
  for (const unit of ['bytes', 'objects'] as const) {
    metrics.gauge(
      `tenantry_tier_${unit}`,
      `The ${unit} in a tier, as the server last counted them.`,
      labels,
      async (gauge) => {
        for (const { store, sizes = [] } of await read())
          for (const size of sizes) gauge.labels(...keyOf(store).split('/'), size.name).set(size[unit]);
      },
    );
  }
  const help = 'Objects that the answering server failed to move to a tier, since it started.';
  metrics.gauge('tenantry_failed_transitions', help, ['namespace', 'store'], async (gauge) => {
    for (const { store, failedTransitions } of await read())
      if (failedTransitions !== undefined) gauge.labels(...keyOf(store).split('/')).set(failedTransitions);
  });
}
