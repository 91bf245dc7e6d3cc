import { setTimeout as sleep } from 'node:timers/promises';
import type { Item } from '../../schemas/kinds/items.ts';
import { isStoreClosing, type ObjectStore } from '../../schemas/kinds/object-store/object-store.ts';
import { API_VERSION, isLeaving, type KubeObject, type OwnerReference } from '../../schemas/resource.ts';
import { CORE, ours } from '../../kube/api.ts';
import type { KubeClient } from '../../kube/client.ts';

/** A prune deletes its objects one after another, so a store can follow its items by a moment. */
const PRUNE_MS = 3000;

function tenantOf({ metadata }: KubeObject): OwnerReference | undefined {
  return metadata.ownerReferences?.find(({ apiVersion, kind }) => apiVersion === API_VERSION && kind === 'Tenant');
}

async function isTenantGoing(client: KubeClient, child: KubeObject): Promise<boolean> {
  const owner = tenantOf(child);
  if (!owner) return false;
  const tenant = await client.find(ours('Tenant'), child.metadata.namespace, owner.name);
  return !tenant || tenant.metadata.uid !== owner.uid || isLeaving(tenant);
}

/**
 * For a deleted item in its store's namespace. Hosts and the garbage collector delete a Tenant's children in any order,
 * and each kind has a watch of its own, so only the API server can tell.
 */
export async function isStoreGoing(client: KubeClient, item: Item): Promise<boolean> {
  const { namespace = '', deletionTimestamp = '' } = item.metadata;
  const sinceDeletionMs = Math.max(Date.now() - Date.parse(deletionTimestamp), 0);
  if (!tenantOf(item) && sinceDeletionMs < PRUNE_MS) await sleep(PRUNE_MS - sinceDeletionMs);

  return isGoing(client, namespace, item.spec.storeRef.name, tenantOf(item) && item);
}

/** Whether the store, its Tenant or its namespace is being deleted. `child`: a child of that Tenant, by default the store. */
export async function isGoing(
  client: KubeClient,
  namespace: string,
  name: string,
  child?: KubeObject,
): Promise<boolean> {
  const store = await client.find<ObjectStore>(ours('ObjectStore'), namespace, name);
  if (!store || isStoreClosing(store)) return true;
  if (await isTenantGoing(client, child ?? store)) return true;
  const space = await client.find(CORE.Namespace, undefined, namespace);
  return !space || isLeaving(space);
}
