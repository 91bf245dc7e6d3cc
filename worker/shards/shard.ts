import { SharedRead } from '../../concurrency/shared-read.ts';
import type { Cache } from '../../kube/cache.ts';
import type { ObjectStore } from '../../schemas/kinds/object-store/object-store.ts';
import { keyOf } from '../../schemas/resource.ts';
import type { Informer } from '../../kube/informer.ts';
import { chosenShard, defaultShard, holderOf, type ShardPosition } from './assignment.ts';
import { getOrAdd } from '../../schemas/values/maps.ts';

type Filtered = Pick<Informer, 'catchUp' | 'evict'>;

const MOST_REMEMBERED = 10_000;

/**
 * Which stores are this worker's, by their keys. Even a store that does not exist belongs to a shard, so that its items get
 * a status.
 */
export class Shard {
  readonly index: number;
  readonly count: number;
  readonly #stores: Cache<ObjectStore>;
  readonly #informers: Filtered[] = [];
  readonly #defaults = new Map<string, number>();
  /** Stores that came to us, and whose items are not all in the caches yet. */
  readonly #loading = new Map<string, Promise<unknown>>();
  readonly #listings = new SharedRead(() => Promise.all(this.#informers.map((informer) => informer.catchUp())), 0);
  readonly #listeners: ((storeKey: string) => void)[] = [];

  constructor({ index, count }: ShardPosition, stores: Cache<ObjectStore>) {
    this.index = index;
    this.count = count;
    this.#stores = stores;
    stores.onChange((before, after) => this.#changed(keyOf((after ?? before) as ObjectStore), before, after));
  }

  /** The shard that is to have the store. */
  wantedFor(storeKey: string): number {
    return this.#wanted(storeKey, this.#stores.get(storeKey));
  }

  /** Whether the store's items belong in our caches. */
  keeps(storeKey: string): boolean {
    return this.#keeps(storeKey, this.#stores.get(storeKey));
  }

  /** Whether work may start: claims, limits and in-use checks are only right with all of a store's items in sight. */
  isOpen(storeKey: string): boolean {
    return this.#isOurs(storeKey, this.#stores.get(storeKey)) && !this.#loading.has(storeKey);
  }

  /** For an informer that filters by `keeps`, before it starts. */
  follow(informer: Filtered): void {
    this.#informers.push(informer);
  }

  onOpen(listener: (storeKey: string) => void): void {
    this.#listeners.push(listener);
  }

  #wanted(storeKey: string, store: ObjectStore | undefined): number {
    if (this.count === 1) return 0;
    if (this.#defaults.size > MOST_REMEMBERED) this.#defaults.clear();
    const byDefault = getOrAdd(this.#defaults, storeKey, () => defaultShard(storeKey, this.count));
    return chosenShard(store, this.count) ?? byDefault;
  }

  #keeps(storeKey: string, store: ObjectStore | undefined): boolean {
    return this.#wanted(storeKey, store) === this.index || (store !== undefined && holderOf(store) === this.index);
  }

  #isOurs(storeKey: string, store: ObjectStore | undefined): boolean {
    if (this.#wanted(storeKey, store) !== this.index) return false;
    const holder = store && holderOf(store);
    // Only among several shards does a new store have to be claimed.
    return holder === undefined ? !store || this.count === 1 : holder === this.index;
  }

  #changed(storeKey: string, before: ObjectStore | undefined, after: ObjectStore | undefined): void {
    const [kept, keeps] = [this.#keeps(storeKey, before), this.#keeps(storeKey, after)];
    if (kept && !keeps) for (const informer of this.#informers) informer.evict();
    else if (keeps && !kept) void this.#load(storeKey);
    else if (!this.#isOurs(storeKey, before)) this.#tellIfOpen(storeKey);
  }

  async #load(storeKey: string): Promise<void> {
    const listing = this.#listings.fresh();
    this.#loading.set(storeKey, listing);
    await listing;
    if (this.#loading.get(storeKey) !== listing) return;
    this.#loading.delete(storeKey);
    this.#tellIfOpen(storeKey);
  }

  #tellIfOpen(storeKey: string): void {
    if (this.isOpen(storeKey)) for (const listener of this.#listeners) listener(storeKey);
  }
}
