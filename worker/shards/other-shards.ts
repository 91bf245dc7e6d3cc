import { SharedRead } from '../../concurrency/shared-read.ts';
import { byKind, type Item, type ItemKind, type ItemOf } from '../../schemas/kinds/items.ts';
import { storeKeyOf } from '../../schemas/kinds/definitions.ts';
import { keyOf } from '../../schemas/resource.ts';
import type { ClusterView } from '../controllers/cluster-view.ts';
import type { Cache } from '../../kube/cache.ts';
import { cachesOf, type ItemIndex } from '../../engine/relations/item-index.ts';
import type { ObjectStore } from '../../schemas/kinds/object-store/object-store.ts';
import { mayLeadToOneServer } from '../../engine/store/same-server.ts';

/**
 * Two stores can lead to one server, as after a Tenant is renamed, and their items must not take or delete what the
 * other's have. Only if they are in different shards is the API server asked. A list that `mayBeOld` lasts for `reuseMs`.
 */
export function inOtherShards(
  { stores, items, shard }: ClusterView,
  reuseMs: number,
): NonNullable<ItemIndex['inOtherShards']> {
  /** The stores that another shard has, and that lead to the same server. */
  function twinsOf(storeKey: string): string[] {
    const store = stores.cache.get(storeKey);
    const isTwin = (other: ObjectStore): boolean => !shard.isOpen(keyOf(other)) && mayLeadToOneServer(store, other);
    return [...stores.cache.all()].filter(isTwin).map(keyOf);
  }
  function fetch(kind: ItemKind): Promise<Item[]> {
    const open = [...stores.cache.all()].map(keyOf).filter((key) => shard.isOpen(key));
    const twins = new Set(open.flatMap(twinsOf));
    return items[kind].fetch((item) => twins.has(storeKeyOf(item)));
  }
  const lists = byKind((kind) => new SharedRead(() => fetch(kind), reuseMs));
  return async (kind, storeKey, mayBeOld) => {
    if (shard.count === 1 || twinsOf(storeKey).length === 0) return [];
    return mayBeOld ? lists[kind].recent() : lists[kind].fresh();
  };
}

export function inAllShards({ items, shard, index }: ClusterView, reuseMs: number): ItemIndex['inAllShards'] {
  const isOwn = (item: Item): boolean => shard.isOpen(storeKeyOf(item));
  const fetch = async (kind: ItemKind): Promise<Cache<Item>> =>
    cachesOf(await items[kind].fetch((item) => !isOwn(item)))[kind];
  const lists = byKind((kind) => new SharedRead(() => fetch(kind), reuseMs));
  return async <Kind extends ItemKind>(kind: Kind, term?: string) => {
    const near = await index.inAllShards(kind, term);
    if (shard.count === 1) return near;
    const own = near.filter(isOwn);
    const far = await lists[kind].recent();
    return [...own, ...((term ? far.find(term) : far.all()) as Iterable<ItemOf<Kind>>)];
  };
}
