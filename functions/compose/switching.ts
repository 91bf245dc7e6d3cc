// One edit can change both the server and the items. Hosts write children in any order, so the new items could reach
// the old server, or the old items the new one. The store is paused until the worker has seen all of the edit.
import { isDeepStrictEqual as equal } from 'node:util';
import { SWITCHING_ANNOTATION, type ObjectStoreSpec } from '../../schemas/kinds/object-store/object-store.ts';
import { FINALIZER, type KubeObject } from '../../schemas/resource.ts';
import type { ItemStatus } from '../../schemas/status.ts';
import { annotated, asDesired, inOrder, isStore, keep } from './children.ts';
import { isItem } from '../../schemas/kinds/items.ts';
import { keyOf } from './observed.ts';

/** A pause also delays changes that take access away, so it ends even if some child cannot be written. */
const LONGEST_PAUSE_MS = 5 * 60_000;

export const ADDRESS_FIELDS = ['backend', 'endpoint', 'adminEndpoint'] as const;

export function leadsElsewhere(spec: unknown, store: KubeObject): boolean {
  const [wanted, present] = [spec as ObjectStoreSpec, store.spec as ObjectStoreSpec];
  // No host removes a field that a person added.
  return ADDRESS_FIELDS.some((field) => wanted[field] !== undefined && wanted[field] !== present[field]);
}

function isSeen({ metadata, status }: KubeObject): boolean {
  // The worker writes no status for a deleted resource that has no finalizer of ours.
  if (metadata.deletionTimestamp && !metadata.finalizers?.includes(FINALIZER)) return true;
  return (status as ItemStatus | undefined)?.observedGeneration === metadata.generation;
}

/** Whether a host has nothing more to write or delete. */
function areWritten(items: KubeObject[], present: KubeObject[]): boolean {
  const wanted = new Map(items.map((item) => [keyOf(item), item.spec]));
  const keys = new Set(present.map(keyOf));
  const isWritten = (item: KubeObject): boolean =>
    item.metadata.deletionTimestamp !== undefined || equal(asDesired(item).spec, wanted.get(keyOf(item)));
  return present.every(isWritten) && items.every((item) => keys.has(keyOf(item)));
}

/** The children to have now, on the way from `existing` to `wanted`. */
export function whileSwitching(wanted: KubeObject[], existing: KubeObject[], now: Date): KubeObject[] {
  const [store, current] = [wanted.find(isStore), existing.find(isStore)];
  if (!store || !current) return wanted;
  const isBeginning = leadsElsewhere(store.spec, current);
  const earlier = current.metadata.annotations?.[SWITCHING_ANNOTATION];
  const until = isBeginning ? new Date(now.getTime() + LONGEST_PAUSE_MS).toISOString() : earlier;
  if (!until) return wanted;

  const [items, present] = [wanted.filter(isItem), inOrder(existing.filter(isItem))];
  const others = wanted.filter((child) => !isStore(child) && !isItem(child));
  const isDone = areWritten(items, present) && (!earlier || (!isBeginning && [current, ...present].every(isSeen)));
  if (isDone || !(Date.parse(until) > now.getTime()))
    return [...others, annotated(store, { [SWITCHING_ANNOTATION]: undefined }), ...items];

  const paused = annotated(store, { [SWITCHING_ANNOTATION]: until });
  return [...others, paused, ...(isBeginning || !isSeen(current) ? keep(present) : items)];
}
