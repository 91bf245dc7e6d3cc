import { defined } from '../../values/json.ts';
import { distinctSorted } from '../../values/lists.ts';
import { descriptorOf, type Item } from '../items.ts';
import type { ObjectStore, ObjectStoreStatus } from './object-store.ts';

/** A Tenant sees only its own children. Through its store's status it also learns of items that are not its entries. */
export function askedOfPools(store: ObjectStore, items: Item[]): ObjectStoreStatus['signIn'] {
  const needs = store.spec.servers ? items.flatMap((item) => descriptorOf(item).needsOfPools?.(item) ?? []) : [];
  if (needs.length === 0) return undefined;
  return defined({
    origins: distinctSorted(needs.flatMap(({ origin }) => origin ?? [])),
    restartAt: distinctSorted(needs.flatMap(({ restartAt }) => restartAt ?? [])).at(-1),
  });
}
