import type { Cache } from '../../kube/cache.ts';
import type { DuplicateMemory } from '../../engine/store/cluster-guard.ts';
import {
  TAKE_OVER_ANNOTATION,
  type ObjectStore,
  type ObjectStoreStatus,
} from '../../schemas/kinds/object-store/object-store.ts';
import { keyOf } from '../../schemas/resource.ts';

type Duplicate = ObjectStoreStatus['duplicate'];

/** For each store, whether this cluster is a duplicate on its server. The store's status keeps that across restarts. */
export class Duplicates {
  readonly #stores: Cache<ObjectStore>;
  readonly #clusterId: string | undefined;
  /** By store, what this process has found out. The status follows at the store's next check. */
  readonly #found = new Map<string, Duplicate>();

  constructor(stores: Cache<ObjectStore>, clusterId: string | undefined) {
    this.#stores = stores;
    this.#clusterId = clusterId;
    stores.onChange((before, after) => {
      if (before && (!after || before.status?.shard !== after.status?.shard)) this.#found.delete(keyOf(before));
    });
  }

  of(store: ObjectStore): Duplicate {
    const known = this.#found.has(keyOf(store)) ? this.#found.get(keyOf(store)) : store.status?.duplicate;
    return known?.clusterId === this.#clusterId ? known : undefined;
  }

  /** For as long as the store has this endpoint. */
  memoryOf(store: ObjectStore, clusterId: string): DuplicateMemory {
    const { endpoint } = store.spec;
    const current = (): ObjectStore => this.#stores.get(keyOf(store)) ?? store;
    return {
      holder: () => {
        const known = this.of(current());
        return known?.endpoint === endpoint ? known.holder : undefined;
      },
      hasSeen: (holder) => [...this.#stores.all()].some((other) => this.of(other)?.holder === holder),
      mayTakeOverFrom: (holder) => current().metadata.annotations?.[TAKE_OVER_ANNOTATION]?.trim() === holder,
      remember: (holder) => void this.#found.set(keyOf(store), holder ? { clusterId, holder, endpoint } : undefined),
    };
  }
}
