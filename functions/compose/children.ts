import { ITEM_KINDS } from '../../schemas/kinds/items.ts';
import { defined } from '../../schemas/values/json.ts';
import { KINDS } from '../../schemas/kinds/definitions.ts';
import { API_VERSION, namespaceOf, TENANT_LABEL, type KubeObject } from '../../schemas/resource.ts';
import type { Tenant } from '../../schemas/tenant/tenant.ts';
import { keyOf } from './observed.ts';

export interface ChildKind {
  apiVersion: string;
  kind: string;
  plural: string;
  /** For a kind that a cluster may lack: the option, and the chart's value, that says whether it is there. */
  needs?: 'certManager' | 'gatewayApi';
}

/** Everything that a Tenant can own, in the order that it is created. */
export const CHILD_KINDS: ChildKind[] = [
  { apiVersion: 'v1', kind: 'ServiceAccount', plural: 'serviceaccounts' },
  { apiVersion: 'v1', kind: 'Service', plural: 'services' },
  { apiVersion: 'cert-manager.io/v1', kind: 'Certificate', plural: 'certificates', needs: 'certManager' },
  { apiVersion: 'apps/v1', kind: 'StatefulSet', plural: 'statefulsets' },
  { apiVersion: 'policy/v1', kind: 'PodDisruptionBudget', plural: 'poddisruptionbudgets' },
  { apiVersion: 'networking.k8s.io/v1', kind: 'Ingress', plural: 'ingresses' },
  { apiVersion: 'gateway.networking.k8s.io/v1', kind: 'HTTPRoute', plural: 'httproutes', needs: 'gatewayApi' },
  ...(['ObjectStore', ...ITEM_KINDS] as const).map((kind) => ({
    apiVersion: API_VERSION,
    kind,
    plural: KINDS[kind].plural,
  })),
];

const API_VERSIONS = new Map(CHILD_KINDS.map(({ kind, apiVersion }) => [kind, apiVersion]));

export function child(
  tenant: Tenant,
  kind: string,
  name: string,
  spec: unknown,
  labels?: Record<string, string>,
): KubeObject {
  const metadata = {
    name,
    namespace: namespaceOf(tenant),
    labels: { ...labels, [TENANT_LABEL]: tenant.metadata.name },
  };
  return { apiVersion: API_VERSIONS.get(kind) ?? API_VERSION, kind, metadata, spec };
}

export const isStore = ({ kind }: KubeObject): boolean => kind === 'ObjectStore';

/** Hosts list children in any order, and the output must not depend on it. */
export function inOrder(children: KubeObject[]): KubeObject[] {
  return children.toSorted((a, b) => (keyOf(a) < keyOf(b) ? -1 : 1));
}

const LAST_APPLIED = 'metacontroller.k8s.io/last-applied-configuration';

/** An existing child, written so that a host leaves it as it is. */
export function asDesired(observed: KubeObject): KubeObject {
  const lastApplied = observed.metadata.annotations?.[LAST_APPLIED];
  // Metacontroller compares with what it was last given, so anything else would cost a write.
  const { metadata, status: _status, ...content } = lastApplied ? (JSON.parse(lastApplied) as KubeObject) : observed;
  const { name, namespace, labels, annotations } = metadata;
  return { ...content, metadata: defined({ name, namespace, labels, annotations }) };
}

export function keep(children: KubeObject[]): KubeObject[] {
  return children.filter(({ metadata }) => !metadata.deletionTimestamp).map(asDesired);
}

/** An annotation that is undefined is removed. */
export function annotated<T extends KubeObject>(object: T, changes: Record<string, string | undefined>): T {
  const all = defined({ ...object.metadata.annotations, ...changes });
  const annotations = Object.keys(all).length > 0 ? all : undefined;
  return { ...object, metadata: defined({ ...object.metadata, annotations }) };
}

export function annotateStore(children: KubeObject[], annotation: string): KubeObject[] {
  return children.map((object) => (isStore(object) ? annotated(object, { [annotation]: 'true' }) : object));
}
