import { descriptorOf, ITEM_KINDS, ITEMS, type Item, type ItemKind } from '../schemas/items/all.ts';
import { ANY } from '../schemas/items/descriptor.ts';
import type { ItemStatus, Phase } from '../schemas/status.ts';
import { reconcilerOf } from './kinds/reconcilers.ts';

/** Those of `others` that the item uses. */
export function dependenciesOf(item: Item, others: (kind: string) => Item[]): Item[] {
  return Object.entries(descriptorOf(item).refersTo ?? {}).flatMap(([kind, reference]) => {
    const names = reference.names(item.spec);
    return others(kind).filter(({ spec }) => names === ANY || names.includes(spec.name));
  });
}

/** The kinds whose items can keep an item of this kind in use. */
export function kindsThatUse(kind: string): ItemKind[] {
  return ITEM_KINDS.filter((user) => ITEMS[user].refersTo?.[kind]);
}

/** Ready if others may rely on the item, which can be so while it is not Ready itself. */
export function usability(item: Item, status: ItemStatus, phase: Phase): Phase {
  return reconcilerOf(item).isUsable?.(status) ? 'Ready' : phase;
}
