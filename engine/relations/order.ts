import { descriptorOf, ITEM_KINDS, ITEMS, nameOf, type Item, type ItemKind } from '../../schemas/kinds/items.ts';
import { ANY } from '../../schemas/kinds/descriptor.ts';
import { storeKeyOf } from '../../schemas/kinds/definitions.ts';
import { keyOf, objectKey, isLeaving } from '../../schemas/resource.ts';
import type { Phase } from '../../schemas/status.ts';
import { reconcilerOf } from '../kinds/reconcilers.ts';
import type { Reference } from './neighbours.ts';

/** One way to refer to items of a kind, on the store of `near`. */
export function handleOf(near: Item, kind: string, reference: Reference | typeof ANY): string {
  const which =
    reference === ANY ? 'any' : 'name' in reference ? `named ${reference.name}` : `at ${reference.resource}`;
  return [kind, 'on', storeKeyOf(near), which].join(' ');
}

/** The handles that lead to an item. */
export function handlesOf(item: Item): string[] {
  return ([ANY, { name: nameOf(item) }, { resource: keyOf(item) }] as const).map((way) =>
    handleOf(item, item.kind, way),
  );
}

export interface Use {
  kind: ItemKind;
  reference: Reference | typeof ANY;
}

/** What an item uses. `followed`: only that whose every change it must see. */
export function usesOf(item: Item, followed = false): Use[] {
  const { spec, metadata } = item;
  return Object.entries(descriptorOf(item).refersTo ?? {}).flatMap(([kind, refers]) => {
    if (followed && !refers.follows) return [];
    const names = refers.names(spec);
    const resources = refers.resources?.(spec) ?? [];
    const byName: Use['reference'][] = names === ANY ? [ANY] : names.map((name) => ({ name }));
    const byResource = resources.map(({ name, namespace = metadata.namespace }) => ({
      resource: objectKey(namespace, name),
    }));
    return [...byName, ...byResource].map((reference) => ({ kind: kind as ItemKind, reference }));
  });
}

/** What an item uses, as handles. */
export function referencesOf(item: Item, followed = false): string[] {
  return usesOf(item, followed).map(({ kind, reference }) => handleOf(item, kind, reference));
}

/** The kinds whose items can keep an item of this kind in use. */
export function kindsThatUse(kind: string): ItemKind[] {
  return ITEM_KINDS.filter((user) => ITEMS[user].refersTo?.[kind]);
}

/** Ready if others may rely on the item, which can be so while it is not Ready itself. */
export function stateOf(item: Item): Phase {
  const { status = {} } = item;
  if (isLeaving(item) || status.observedGeneration !== item.metadata.generation) return 'Pending';
  return reconcilerOf(item).isUsable?.(status) ? 'Ready' : (status.phase ?? 'Pending');
}
