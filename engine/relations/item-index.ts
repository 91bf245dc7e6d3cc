import { byKind, ITEM_KINDS, nameOf, type Item, type ItemKind, type ItemOf } from '../../schemas/kinds/items.ts';
import { storeKeyOf } from '../../schemas/kinds/definitions.ts';
import { FINALIZER } from '../../schemas/resource.ts';
import { Cache } from '../../kube/cache.ts';
import { INDEX_TERMS } from './index-terms.ts';
import type { Inputs } from '../loop/inputs.ts';
import { reconcilerOf } from '../kinds/reconcilers.ts';
import { handleOf, referencesOf } from './order.ts';
import type { Reference } from './neighbours.ts';
import type { ObjectStore } from '../../schemas/kinds/object-store/object-store.ts';

/** How items are looked up. Stores are given by their `namespace/name` keys. */
export interface ItemIndex {
  /** On any store. */
  claiming<Kind extends ItemKind>(kind: Kind, name: string): ItemOf<Kind>[];
  /** On any store: those whose status has that keyring. */
  withKeyring<Kind extends ItemKind>(kind: Kind, keyring: string): ItemOf<Kind>[];
  store(key: string): ObjectStore | undefined;
  /** The items on a store's server that `claiming` does not see, because another worker has their own store. */
  inOtherShards?(kind: ItemKind, store: string, mayBeOld?: boolean): Promise<Item[]>;
  /** On any store: all of the kind, or those with one of `INDEX_TERMS`. Those of other shards may be as old as one resync. */
  inAllShards<Kind extends ItemKind>(kind: Kind, term?: string): Promise<ItemOf<Kind>[]>;
  onStore<Kind extends ItemKind>(kind: Kind, store: string): ItemOf<Kind>[];
  inNamespace(kind: ItemKind, namespace: string | undefined): Item[];
  /** On the store of `near`. */
  referredTo<Kind extends ItemKind>(near: Item, kind: Kind, reference: Reference): ItemOf<Kind>[];
  /** On any store of this shard. */
  named<Kind extends ItemKind>(kind: Kind, key: string): ItemOf<Kind> | undefined;
  /** Of any kind. */
  following(handle: string): Item[];
  /** Whether an item of the kind has something to take off the store's server. */
  anyToRemove(kind: ItemKind, store: string): boolean;
  inputsIn(namespace: string | undefined): Inputs;
}

export function indexTermsOf(item: Item): string[] {
  const { namespace, finalizers } = item.metadata;
  const needsStore = finalizers?.includes(FINALIZER) && reconcilerOf(item).removal.toRemove(item) !== undefined;
  return [
    INDEX_TERMS.onStore(storeKeyOf(item)),
    INDEX_TERMS.inNamespace(namespace),
    ...reconcilerOf(item).ownership.namesOf(item).map(INDEX_TERMS.claims),
    ...(reconcilerOf(item).ownership.indexTerms?.(item) ?? []),
    ...(needsStore ? [INDEX_TERMS.needs(storeKeyOf(item))] : []),
    handleOf(item, item.kind, { name: nameOf(item) }),
    ...referencesOf(item, true).map(INDEX_TERMS.follows),
  ];
}

export function cachesOf(items: Iterable<Item>): Record<ItemKind, Cache<Item>> {
  const caches = byKind(() => new Cache<Item>(indexTermsOf));
  for (const item of items) caches[item.kind].put(item);
  return caches;
}

/** The caches must have the terms of `indexTermsOf`. */
export function indexOver(
  caches: Record<ItemKind, Cache<Item>>,
  rest: Pick<ItemIndex, 'store' | 'inputsIn'>,
): ItemIndex {
  const of = <Kind extends ItemKind>(kind: Kind): Cache<ItemOf<Kind>> => caches[kind] as unknown as Cache<ItemOf<Kind>>;
  return {
    ...rest,
    claiming: (kind, name) => of(kind).find(INDEX_TERMS.claims(name)),
    withKeyring: (kind, keyring) => of(kind).find(INDEX_TERMS.keyring(keyring)),
    inAllShards: (kind, term) => Promise.resolve(term ? of(kind).find(term) : [...of(kind).all()]),
    onStore: (kind, store) => of(kind).find(INDEX_TERMS.onStore(store)),
    inNamespace: (kind, namespace) => of(kind).find(INDEX_TERMS.inNamespace(namespace)),
    referredTo(near, kind, reference) {
      if ('name' in reference) return of(kind).find(handleOf(near, kind, reference));
      const item = of(kind).get(reference.resource);
      return item && storeKeyOf(item) === storeKeyOf(near) ? [item] : [];
    },
    named: (kind, key) => of(kind).get(key),
    following: (handle) => ITEM_KINDS.flatMap((kind) => caches[kind].find(INDEX_TERMS.follows(handle))),
    anyToRemove: (kind, store) => caches[kind].has(INDEX_TERMS.needs(store)),
  };
}
