import type { Item } from '../../schemas/kinds/items.ts';
import { storeKeyOf } from '../../schemas/kinds/definitions.ts';
import type { ObjectStore } from '../../schemas/kinds/object-store/object-store.ts';
import { namespaceOf, type KubeObject } from '../../schemas/resource.ts';
import type { Sharing } from '../../schemas/kinds/object-store/sharing.ts';
import { forPlatformTeam, permanent, stale, type Failure } from '../../failures/failure.ts';

/** What a store allows an item's namespace. */
export type Permission = 'own' | 'shared' | 'shared with anonymous' | 'none';

function selects(
  { matchLabels = {}, matchExpressions = [] }: NonNullable<Sharing['namespaceSelector']>,
  labels: Record<string, string>,
): boolean {
  const holds = ({ key, operator, values = [] }: (typeof matchExpressions)[number]): boolean => {
    const exists = Object.hasOwn(labels, key);
    const isIn = exists && values.includes(labels[key] ?? '');
    return { In: isIn, NotIn: !isIn, Exists: exists, DoesNotExist: !exists }[operator];
  };
  return Object.entries(matchLabels).every(([key, value]) => labels[key] === value) && matchExpressions.every(holds);
}

/** The permission of a namespace that the store is shared with. */
export function sharedPermission({ allowAnonymous }: Sharing = {}): Permission {
  return allowAnonymous ? 'shared with anonymous' : 'shared';
}

export function permissionFor(
  store: ObjectStore,
  name: string | undefined,
  namespace: KubeObject | undefined,
): Permission {
  if (name === store.metadata.namespace) return 'own';
  const { namespaces = [], namespaceSelector } = store.spec.sharing ?? {};
  const granted = sharedPermission(store.spec.sharing);
  if (namespaces.includes(name ?? '')) return granted;
  // Not knowing a namespace's labels yet is no reason to revoke its keys.
  if (namespaceSelector && !namespace)
    throw stale(`waiting to see namespace ${name}`).with({ missing: { kind: 'Namespace', name: name ?? '' } });
  return namespaceSelector && selects(namespaceSelector, namespace?.metadata.labels ?? {}) ? granted : 'none';
}

export const notShared = (field: string, message: string): Failure => permanent('NotShared', message, ['spec', field]);

/** For what the platform team can open in the store's `sharing`. */
export const notSharedYet = (field: string, message: string): Failure => forPlatformTeam(notShared(field, message));

/** For every field of a spec, whether namespaces other than the store's may set it. */
export type FieldAccess<Spec> = Record<keyof Spec, 'open' | 'closed'>;

export function openAmong(fields: Record<string, 'open' | 'closed'>): string[] {
  return Object.keys(fields).filter((field) => fields[field] === 'open');
}

/** Refuses an item in a namespace that has no permission, or that sets any but the `open` fields. */
export function closedField(item: Item, permission: Permission, open: string[]): Failure | undefined {
  if (permission === 'own') return undefined;
  if (permission === 'none')
    return notSharedYet(
      'storeRef',
      `ObjectStore ${storeKeyOf(item)} is not shared with namespace ${namespaceOf(item)}: ask its owner to add it to sharing`,
    );
  const [closed] = Object.entries(item.spec).find(([field, value]) => value && !open.includes(field)) ?? [];
  return closed === undefined ? undefined : notShared(closed, "only the store's own namespace may set it: remove it");
}
