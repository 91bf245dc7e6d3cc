import type { Size } from '../../backends/contract/backend.ts';
import { usageToShow } from '../../engine/kinds/bucket/usage.ts';
import { asFailure } from '../../failures/failure.ts';
import type { BucketStatus } from '../../schemas/kinds/bucket/bucket.ts';
import type { ObjectStore } from '../../schemas/kinds/object-store/object-store.ts';
import { keyOf } from '../../schemas/resource.ts';
import { getOrAdd } from '../../schemas/values/maps.ts';
import type { Basics, Services } from '../controllers/services.ts';

interface Reading {
  dueAt: number;
  serverId?: string;
  /** By the bucket's id. */
  sizes?: Map<string, Size>;
  readAt?: Date;
}

type Needs = Basics & Pick<Services, 'sessions'>;

/** The sizes for Buckets' statuses. They ride on the status that a resync publishes anyway, so nothing waits for them. */
export class BucketSizes {
  readonly #services: Needs;
  readonly #readings = new Map<string, Reading>();

  constructor(services: Needs) {
    this.#services = services;
    services.view.stores.cache.onChange((before, after) => before && !after && this.#readings.delete(keyOf(before)));
  }

  /** The status with the size to show. Starts the store's next reading if that is due. */
  addTo(status: BucketStatus, store: ObjectStore | undefined): BucketStatus {
    if (!store || !status.bucketId) return { ...status, usage: undefined };
    const { serverId, sizes, readAt } = this.#readingOf(store);
    const size = serverId === status.serverId ? sizes?.get(status.bucketId) : undefined;
    return size && readAt ? { ...status, usage: usageToShow(status.usage, size, readAt) } : status;
  }

  #readingOf(store: ObjectStore): Reading {
    const next = performance.now() + this.#services.settings.usageIntervalMs;
    // The first reading waits too, so that a worker that starts adds no writes to its first round.
    const reading = getOrAdd(this.#readings, keyOf(store), () => ({ dueAt: next }));
    if (performance.now() < reading.dueAt || store.status?.phase !== 'Ready') return reading;
    reading.dueAt = Infinity;
    void this.#read(store, reading).finally(() => (reading.dueAt = next));
    return reading;
  }

  async #read(store: ObjectStore, reading: Reading): Promise<void> {
    const { view, sessions, log } = this.#services;
    try {
      const ids = view.index.onStore('Bucket', keyOf(store)).flatMap(({ status }) => status?.bucketId ?? []);
      const sizes = await (await sessions.open(store)).backend.bucketSizes?.(ids);
      Object.assign(reading, { sizes, serverId: store.status?.serverId, readAt: new Date() });
    } catch (error) {
      log.warn({ store: keyOf(store), reason: asFailure(error).reason }, 'the sizes of its buckets could not be read');
    }
  }
}
