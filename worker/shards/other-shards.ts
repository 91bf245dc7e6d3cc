import { SharedRead } from '../../concurrency/shared-read.ts';
import { byKind, type Item, type ItemKind } from '../../schemas/items/all.ts';
import { storeKeyOf } from '../../schemas/kinds.ts';
import { keyOf } from '../../schemas/resource.ts';
import type { ClusterView } from '../controllers/cluster-view.ts';

/**
 * Two stores can lead to one server, as after a Tenant is renamed, and one must not delete what the other has taken
 * over. Only if they are in different shards is the API server asked.
 */
export function inOtherShards({
  stores,
  items,
  shard,
}: ClusterView): (kind: ItemKind, serverId: string | undefined) => Promise<Item[]> {
  const lists = byKind((kind) => new SharedRead(() => items[kind].fetch((item) => !shard.isOpen(storeKeyOf(item))), 0));
  return async (kind, serverId) => {
    const isShared = [...stores.cache.all()].some(
      (store) => store.status?.serverId === serverId && !shard.isOpen(keyOf(store)),
    );
    return isShared ? lists[kind].fresh() : [];
  };
}
