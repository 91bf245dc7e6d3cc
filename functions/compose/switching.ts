// One edit can change both the server and the items. Hosts write children in any order, so the new items could reach
// the old server, or the old items the new one. The store is paused until the worker has seen all of the edit.
import { isDeepStrictEqual as equal } from 'node:util';
import type { ObjectStoreSpec } from '../../schemas/object-store.ts';
import { FINALIZER, GROUP, PAUSED_ANNOTATION, type KubeObject } from '../../schemas/resource.ts';
import type { ItemStatus } from '../../schemas/status.ts';
import { annotated, inOrder, isItem, keep } from './children.ts';
import { keyOf, type Lookup } from './observed.ts';

const SWITCHING = `${GROUP}/switching`;

type Address = Partial<Pick<ObjectStoreSpec, 'backend' | 'endpoint' | 'adminEndpoint'>>;

export function leadsElsewhere(spec: unknown, store: KubeObject): boolean {
  const addressOf = ({ backend, endpoint, adminEndpoint }: Address): unknown => [backend, endpoint, adminEndpoint];
  return !equal(addressOf(spec as Address), addressOf(store.spec as Address));
}

function isSeen({ metadata, status }: KubeObject): boolean {
  // The worker does nothing for a deleted one that has no finalizer of ours, and so says nothing.
  if (metadata.deletionTimestamp && !metadata.finalizers?.includes(FINALIZER)) return true;
  return (status as ItemStatus | undefined)?.observedGeneration === metadata.generation;
}

/** The children to have now, on the way to `store` and `items`. */
export function whileSwitching(store: KubeObject, items: KubeObject[], existing: Lookup): KubeObject[] {
  const current = existing.get(store.kind, store.metadata.name);
  const isBeginning = current !== undefined && leadsElsewhere(store.spec, current);
  if (!current || !(isBeginning || current.metadata.annotations?.[SWITCHING])) return [store, ...items];

  const present = inOrder(existing.all.filter(isItem));
  const wanted = new Map(items.map((item) => [keyOf(item), item.spec]));
  const isInPlace = (item: KubeObject): boolean =>
    item.metadata.deletionTimestamp !== undefined || equal(item.spec, wanted.get(keyOf(item)));
  const areInPlace = present.every(isInPlace) && items.every(({ kind, metadata }) => existing.get(kind, metadata.name));
  const isUnderWay = current.metadata.annotations?.[SWITCHING] !== undefined;
  if (areInPlace && (!isUnderWay || [current, ...present].every(isSeen))) return [store, ...items];

  const paused = annotated(store, { [SWITCHING]: 'true', [PAUSED_ANNOTATION]: 'true' });
  return [paused, ...(isBeginning || !isSeen(current) ? keep(present) : items)];
}
