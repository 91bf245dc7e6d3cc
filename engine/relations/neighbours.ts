import type { Item, ItemKind, ItemOf } from '../../schemas/kinds/items.ts';
import type { Phase } from '../../schemas/status.ts';

/** By the name in its spec, or by its resource's `namespace/name`. */
export type Reference = { name: string } | { resource: string };

export interface Found<Kind extends ItemKind> {
  item: ItemOf<Kind>;
  state: Phase;
  /** What the server calls it, as far as that is known. */
  names: string[];
}

/** What one item can learn of the others. */
export interface Neighbours {
  /** On the same store. */
  find<Kind extends ItemKind>(kind: Kind, reference: Reference): Found<Kind> | undefined;
  findOnAnyStore<Kind extends ItemKind>(kind: Kind, key: string): ItemOf<Kind> | undefined;
  /** Asks the cluster itself for what `find` lacks: one resource, or all of a kind. False if we may not see it. */
  refresh?: (kind: ItemKind, key?: string) => Promise<boolean>;
  /** The state of the resource that declares this name on the same server. The item is woken when that changes. */
  declared(kind: ItemKind, name: string): Phase | undefined;
  /** The other resources that hold the name, on whichever server. */
  namesakes<Kind extends ItemKind>(kind: Kind, name: string): ItemOf<Kind>[];
  /** The items that are reconciled at every change to this one. */
  followers(): Item[];
  /** Whether another resource of the item's kind wants a name that the item is giving up. */
  hasSuccessor(name: string): Promise<boolean>;
  /** The other resource that has keys on that keyring of the server, through whichever store. */
  keyringHolder(keyring: string, serverId: string): Promise<Item | undefined>;
}
