import { permanent, transient, type Failure } from '../../failures/failure.ts';
import { isInStoreNamespace, storeKeyOf } from '../../schemas/kinds/definitions.ts';
import type { Item, ItemKind } from '../../schemas/kinds/items.ts';
import {
  isStoreClosing,
  SWITCHING_ANNOTATION,
  type ObjectStore,
} from '../../schemas/kinds/object-store/object-store.ts';
import type { Reason } from '../../schemas/reasons/reasons.ts';
import { isPaused, PAUSED_MESSAGE, type KubeObject } from '../../schemas/resource.ts';
import { formatProblems, validateResource } from '../../schemas/validation/validate.ts';

export const paused = (): Failure => transient('Paused', PAUSED_MESSAGE);

/** Whether by a person, or by its Tenant's change of server. */
export function pauseOf(store: ObjectStore): Failure | undefined {
  if (isPaused(store)) return paused();
  const until = store.metadata.annotations?.[SWITCHING_ANNOTATION] ?? '';
  return Date.parse(until) > Date.now() && !isStoreClosing(store)
    ? transient('Paused', `paused while its Tenant's entries follow it to a new address, until ${until} at most`)
    : undefined;
}

/** Why a resource's spec may not be applied, whatever its server says. */
export function refusalOf(object: KubeObject): Failure | undefined {
  if (isPaused(object)) return paused();
  const problems = validateResource(object.kind as ItemKind | 'ObjectStore', object);
  return problems.length > 0 ? permanent('InvalidSpec', formatProblems(problems)) : undefined;
}

/** Whether a refused item may still have access to close. A pause holds that up only in the store's own namespace. */
export function mayHaveToClose(item: Item): boolean {
  return !isInStoreNamespace(item) || (!isPaused(item) && item.status?.owned === true);
}

/** Throws unless the item's store is ready for it. */
export function readyStore(item: Item, store: ObjectStore | undefined): ObjectStore {
  if (!store) throw transient('WaitingForStore', `waiting for ObjectStore ${storeKeyOf(item)}, which does not exist`);
  const { name } = store.metadata;
  const pause = pauseOf(store);
  if (pause) throw transient('Paused', `ObjectStore ${name} is ${pause.message}`).with({ ofStore: 'state' });
  const { phase, reason, message = 'it has not been checked yet' } = store.status ?? {};
  if (phase === 'Ready') return store;
  if (reason === 'ClusterIdConflict') throw transient(reason, message);
  // Other namespaces learn that the store is unwell, and not its Secrets' names or its errors.
  const detail = isInStoreNamespace(item) ? `: ${message}` : '';
  if (phase === 'Failed')
    throw permanent(reason as Reason, `ObjectStore ${name} has failed${detail}`).with({ ofStore: 'state' });
  throw transient('WaitingForStore', `waiting for ObjectStore ${name}${detail}`);
}
