import type { ObjectStore, Sharing } from '../schemas/object-store.ts';
import type { KubeObject } from '../schemas/resource.ts';
import { stale } from '../failures/failure.ts';
import type { Grant } from './reconciler.ts';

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

export function grantOf(store: ObjectStore, name: string | undefined, namespace: KubeObject | undefined): Grant {
  if (name === store.metadata.namespace) return 'own';
  const { namespaces = [], namespaceSelector, allowAnonymous } = store.spec.sharing ?? {};
  const granted = allowAnonymous ? 'shared with anonymous' : 'shared';
  if (namespaces.includes(name ?? '')) return granted;
  // Not knowing a namespace's labels yet is no reason to revoke its keys.
  if (namespaceSelector && !namespace) throw stale(`waiting to see namespace ${name}`);
  return namespaceSelector && selects(namespaceSelector, namespace?.metadata.labels ?? {}) ? granted : 'none';
}
