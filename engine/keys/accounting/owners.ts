// Whether an entry of the ledger still has a resource that answers for it.
import type { Item } from '../../../schemas/kinds/items.ts';
import { storeKeyOf } from '../../../schemas/kinds/definitions.ts';
import type { ObjectStore } from '../../../schemas/kinds/object-store/object-store.ts';
import { isLeaving, keyOf } from '../../../schemas/resource.ts';
import { countsAgainst } from '../../tenancy/allotment.ts';
import { reconcilerOf } from '../../kinds/reconcilers.ts';
import { stateOf } from '../../relations/order.ts';
import { LET_GO } from './entry-names.ts';
import type { LedgerEntry } from './holdings.ts';
import { entriesOf } from './ledger.ts';

const isNamedBy = ({ kind, namespace, name }: LedgerEntry, { kind: itsKind, metadata }: Item): boolean =>
  kind === itsKind && namespace === metadata.namespace && name === metadata.name;

export const recordedKeys = (item: Item): string[] => reconcilerOf(item).ownership.keysIn?.(item.status ?? {}) ?? [];

/** Whether the entry's resource is there, and has yet to take the entry up, or to finish letting go of it. */
export function isOnItsWay(name: string, entry: LedgerEntry, items: Item[], store: ObjectStore): boolean {
  const isLettingGo = (item: Item): boolean => name.endsWith(LET_GO) && isLeaving(item);
  return items.some(
    (item) => isNamedBy(entry, item) && (!item.status?.owned || isLettingGo(item) || entriesOf(item, store).has(name)),
  );
}

/** The store was deleted, or lost with its cluster, and has been made again. */
export function wentWithItsStore({ storeUid }: LedgerEntry, { metadata }: ObjectStore): boolean {
  return storeUid !== undefined && storeUid !== (metadata.uid ?? '');
}

/** Whether the resource that had the holding now names another store. */
export function hasLeftWith(entry: LedgerEntry, item: Item, store: ObjectStore): boolean {
  if (!isNamedBy(entry, item) || storeKeyOf(item) === keyOf(store)) return false;
  const wasCountedHere = entry.namespace === store.metadata.namespace || countsAgainst(item, keyOf(store));
  return wasCountedHere && reconcilerOf(item).accounting?.cameFrom?.(item, entry) === true;
}

/** For an item of another store: that store leads to this server too, as after a handover. */
export function isAtWorkHere(item: Item, listed: Set<string>): boolean {
  const keys = reconcilerOf(item).accounting?.keyringsOf ? recordedKeys(item) : [];
  return stateOf(item) === 'Ready' && (keys.length === 0 || keys.some((accessKey) => listed.has(accessKey)));
}

export function hasOwner(entry: LedgerEntry, items: Item[], { serverId }: { serverId: string }): boolean {
  return items.some(
    (item) =>
      item.kind === entry.kind &&
      item.status?.serverId === serverId &&
      reconcilerOf(item).accounting?.looksAfter(item, entry),
  );
}
