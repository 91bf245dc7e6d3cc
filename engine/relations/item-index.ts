import { byKind, ITEM_KINDS, nameOf, type Item, type ItemKind } from '../../schemas/kinds/items.ts';
import { asList } from '../../schemas/values/json.ts';
import type { KeyStatus } from '../../schemas/keys/keys.ts';
import { storeKeyOf } from '../../schemas/kinds/definitions.ts';
import { FINALIZER } from '../../schemas/resource.ts';
import { Cache } from '../../kube/cache.ts';
import { INDEX_TERMS } from './index-terms.ts';
import type { Inputs } from '../loop/inputs.ts';
import { reconcilerOf } from '../kinds/reconcilers.ts';
import { handleOf, referencesOf } from './order.ts';
import type { Reference } from '../loop/reconciler.ts';
import type { ObjectStore } from '../../schemas/kinds/object-store/object-store.ts';

/** How items are looked up. Stores are given by their `namespace/name` keys. */
export interface ItemIndex {
  /** On any store. */
  claiming(kind: ItemKind, name: string): Item[];
  /** On any store: those whose status has that keyring. */
  withKeyring(kind: ItemKind, keyring: string): Item[];
  store(key: string): ObjectStore | undefined;
  /** The items on a store's server that `claiming` does not see, because another worker has their own store. */
  inOtherShards?(kind: ItemKind, store: string, mayBeOld?: boolean): Promise<Item[]>;
  /** On any store: all of the kind, or those with one of `INDEX_TERMS`. Those of other shards may be as old as one resync. */
  inAllShards(kind: ItemKind, term?: string): Promise<Item[]>;
  onStore(kind: ItemKind, store: string): Item[];
  inNamespace(kind: ItemKind, namespace: string | undefined): Item[];
  /** On the store of `near`. */
  referredTo(near: Item, kind: ItemKind, reference: Reference): Item[];
  /** On any store of this shard. */
  named(kind: ItemKind, key: string): Item | undefined;
  /** Of any kind. */
  following(handle: string): Item[];
  /** Whether an item of the kind has something to take off the store's server. */
  anyToRemove(kind: ItemKind, store: string): boolean;
  inputsIn(namespace: string | undefined): Inputs;
}

export function keyringOf(item: Item): string | undefined {
  const { keyring }: KeyStatus = item.status ?? {};
  return keyring;
}

export function indexTermsOf(item: Item): string[] {
  const { namespace, finalizers } = item.metadata;
  const needsStore = finalizers?.includes(FINALIZER) && reconcilerOf(item).toRemove(item) !== undefined;
  return [
    INDEX_TERMS.onStore(storeKeyOf(item)),
    INDEX_TERMS.inNamespace(namespace),
    ...reconcilerOf(item).namesOf(item).map(INDEX_TERMS.claims),
    ...asList(keyringOf(item)).map(INDEX_TERMS.keyring),
    ...asList(reconcilerOf(item).remoteBucketOf?.(item)).map(INDEX_TERMS.remoteBucket),
    ...(needsStore ? [INDEX_TERMS.needs(storeKeyOf(item))] : []),
    handleOf(item, item.kind, { name: nameOf(item) }),
    ...referencesOf(item, true).map(INDEX_TERMS.follows),
  ];
}

export function cachesOf(items: Iterable<Item>): Record<ItemKind, Cache<Item>> {
  const caches = byKind(() => new Cache<Item>(indexTermsOf));
  for (const item of items) caches[item.kind as ItemKind].put(item);
  return caches;
}

/** The caches must have the terms of `indexTermsOf`. */
export function indexOver(
  caches: Record<ItemKind, Cache<Item>>,
  rest: Pick<ItemIndex, 'store' | 'inputsIn'>,
): ItemIndex {
  return {
    ...rest,
    claiming: (kind, name) => caches[kind].find(INDEX_TERMS.claims(name)),
    withKeyring: (kind, keyring) => caches[kind].find(INDEX_TERMS.keyring(keyring)),
    inAllShards: (kind, term) => Promise.resolve(term ? caches[kind].find(term) : [...caches[kind].all()]),
    onStore: (kind, store) => caches[kind].find(INDEX_TERMS.onStore(store)),
    inNamespace: (kind, namespace) => caches[kind].find(INDEX_TERMS.inNamespace(namespace)),
    referredTo(near, kind, reference) {
      if ('name' in reference) return caches[kind].find(handleOf(near, kind, reference));
      const item = caches[kind].get(reference.resource);
      return item && storeKeyOf(item) === storeKeyOf(near) ? [item] : [];
    },
    named: (kind, key) => caches[kind].get(key),
    following: (handle) => ITEM_KINDS.flatMap((kind) => caches[kind].find(INDEX_TERMS.follows(handle))),
    anyToRemove: (kind, store) => caches[kind].has(INDEX_TERMS.needs(store)),
  };
}
