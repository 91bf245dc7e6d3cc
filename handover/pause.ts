import { setTimeout as sleep } from 'node:timers/promises';
import { storeKeyOf } from '../schemas/kinds/definitions.ts';
import type { ObjectStore } from '../schemas/kinds/object-store/object-store.ts';
import { GROUP, isPaused, keyOf, PAUSED_ANNOTATION } from '../schemas/resource.ts';
import type { LiveCluster, Resources } from '../kube/live.ts';
import { UserError } from '../failures/user-error.ts';
import { merge } from './edits.ts';

// While its store is paused, the worker does nothing to an item, so it never sees one that is half handed over.

/** Names the handover that paused a store, so that a person's own pause is never lifted. */
const PAUSED_FOR = `${GROUP}/paused-for`;
const POLL_MS = 300;

export const isPausedFor = ({ metadata }: ObjectStore, handover: string): boolean =>
  metadata.annotations?.[PAUSED_FOR] === handover;

function hasWorkerStopped(keys: string[], { stores, items }: Resources): boolean {
  const arePaused = stores.every((store) => !keys.includes(keyOf(store)) || store.status?.reason === 'Paused');
  const working = items.filter(
    (item) =>
      keys.includes(storeKeyOf(item)) && (item.status?.phase === 'Ready' || item.status?.reason === 'Progressing'),
  );
  return arePaused && working.length === 0;
}

/** Resolves to the cluster's resources, once the worker has stopped work on the stores. */
export async function pause(
  cluster: LiveCluster,
  stores: ObjectStore[],
  handover: string,
  timeoutMs: number,
): Promise<Resources> {
  for (const store of stores.filter((candidate) => !isPaused(candidate)))
    await merge(cluster.client, store, {
      metadata: { annotations: { [PAUSED_ANNOTATION]: 'true', [PAUSED_FOR]: handover } },
    });
  for (const deadline = Date.now() + timeoutMs; Date.now() < deadline; await sleep(POLL_MS)) {
    const resources = await cluster.resources();
    if (hasWorkerStopped(stores.map(keyOf), resources)) return resources;
  }
  throw new UserError(
    'the worker has not stopped work on the paused stores in time: check that it is running, or raise --timeout',
  );
}

export async function resume(cluster: LiveCluster, handover: string): Promise<void> {
  const annotations = { [PAUSED_ANNOTATION]: null, [PAUSED_FOR]: null };
  for (const store of await cluster.listOurs<ObjectStore>('ObjectStore'))
    if (isPausedFor(store, handover)) await merge(cluster.client, store, { metadata: { annotations } });
}
