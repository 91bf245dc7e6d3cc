import { idOf, objectKey, TENANT_LABEL, type KubeObject } from '../../schemas/resource.ts';
import { isItem, type Item } from '../../schemas/kinds/items.ts';
import type { ComposeOptions } from '../../functions/compose/observed.ts';
import type { ObjectStore } from '../../schemas/kinds/object-store/object-store.ts';
import type { Tenant } from '../../schemas/tenant/tenant.ts';
import { definedTwice, type Manifests, stopOnErrors } from '../manifests/manifests.ts';
import { claimedBuckets } from '../manifests/claims.ts';
import { childrenOf } from '../targets.ts';

/** Objects by kind and key. */
export type Objects = Map<string, KubeObject>;

export const byId = <T extends KubeObject>(objects: T[]): Map<string, T> =>
  new Map(objects.map((object) => [idOf(object), object]));

export const tenantsIn = (objects: Objects): Tenant[] =>
  [...objects.values()].filter(({ kind }) => kind === 'Tenant') as Tenant[];
export const storesIn = (objects: Objects): ObjectStore[] =>
  [...objects.values()].filter(({ kind }) => kind === 'ObjectStore') as ObjectStore[];
export const itemsIn = (objects: Objects): Item[] => [...objects.values()].filter(isItem);

/** The id of the Tenant whose child it is, if it is one. */
export function parentOf({ metadata: { namespace, labels } }: KubeObject): string | undefined {
  return labels?.[TENANT_LABEL] === undefined ? undefined : `Tenant ${objectKey(namespace, labels[TENANT_LABEL])}`;
}

/** The API server gives every Namespace this label, and selectors often use it. */
function withNameLabel(namespace: KubeObject): KubeObject {
  const labels = { ...namespace.metadata.labels, 'kubernetes.io/metadata.name': namespace.metadata.name };
  return { ...namespace, metadata: { ...namespace.metadata, labels } };
}

/** What some files declare: their resources, each Tenant's store and items, each claim's Bucket, Secrets, ConfigMaps and Namespaces. */
export function revisionOf(manifests: Manifests, options: ComposeOptions): Objects {
  const claimed = claimedBuckets(manifests);
  const all = [...manifests.resources, ...claimed.buckets, ...manifests.inputs];
  stopOnErrors([...manifests.errors, ...claimed.errors, ...definedTwice(all)]);
  const objects = byId(all.map(({ object }) => object));
  for (const tenant of tenantsIn(objects))
    for (const child of childrenOf(tenant, manifests, options))
      if (child.kind === 'ObjectStore' || isItem(child)) objects.set(idOf(child), child);
  for (const namespace of manifests.namespaces) objects.set(idOf(namespace), withNameLabel(namespace));
  return objects;
}
