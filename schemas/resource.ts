export const GROUP = 'tenantry.dev';
export const VERSION = 'v1alpha1';
export const API_VERSION = `${GROUP}/${VERSION}`;

/** `"true"` holds back changes to a resource, and to what depends on it. A team's access still closes. */
export const PAUSED_ANNOTATION = `${GROUP}/paused`;
export const PAUSED_MESSAGE = `paused by the ${PAUSED_ANNOTATION} annotation`;
/** `"true"` on an ObjectStore: it is about to go, so its items must not wait on what they cannot delete. */
export const CLOSING_ANNOTATION = `${GROUP}/closing`;
/** Each new value has a Tier proved again. */
export const PROVE_ANNOTATION = `${GROUP}/prove`;
export const FINALIZER = `${GROUP}/cleanup`;
export const TENANT_LABEL = `${GROUP}/tenant`;
export const MANAGED_BY_LABEL = 'app.kubernetes.io/managed-by';
export const MANAGED_BY_US = { [MANAGED_BY_LABEL]: 'tenantry' };

export interface OwnerReference {
  apiVersion: string;
  kind: string;
  name: string;
  uid: string;
  controller?: boolean;
  blockOwnerDeletion?: boolean;
}

export interface Metadata {
  name: string;
  namespace?: string;
  uid?: string;
  resourceVersion?: string;
  generation?: number;
  creationTimestamp?: string;
  deletionTimestamp?: string;
  labels?: Record<string, string>;
  annotations?: Record<string, string>;
  finalizers?: string[];
  ownerReferences?: OwnerReference[];
}

/** Any Kubernetes object. */
export interface KubeObject {
  apiVersion: string;
  kind: string;
  metadata: Metadata;
  spec?: unknown;
  status?: unknown;
  data?: Record<string, string>;
}

export interface Resource<Spec, Status, Kind extends string = string> extends KubeObject {
  kind: Kind;
  spec: Spec;
  status?: Status;
}

export function isPaused(object: KubeObject): boolean {
  return object.metadata.annotations?.[PAUSED_ANNOTATION] === 'true';
}

export function namespaceOf(object: KubeObject): string {
  return object.metadata.namespace ?? 'default';
}

export function ownerReferenceTo({ apiVersion, kind, metadata }: KubeObject): OwnerReference {
  return { apiVersion, kind, name: metadata.name, uid: metadata.uid ?? '', controller: true, blockOwnerDeletion: true };
}

/**
 * Built with `join`, like all text that caches keep: a template literal stays a chain of its parts, which takes several
 * times the memory.
 */
export function objectKey(namespace: string | undefined, name: string): string {
  return [namespace ?? '', name].join('/');
}

export function keyOf({ metadata }: KubeObject): string {
  return objectKey(metadata.namespace, metadata.name);
}

/** Tells an object from all others, of any kind. */
export function idOf(object: KubeObject): string {
  return [object.kind, keyOf(object)].join(' ');
}

export function isLeaving({ metadata }: KubeObject): boolean {
  return metadata.deletionTimestamp !== undefined;
}

/** A Secret's data, to or from base64. */
export function recode(data: Record<string, string>, from: BufferEncoding, to: BufferEncoding): Record<string, string> {
  return Object.fromEntries(Object.entries(data).map(([key, value]) => [key, Buffer.from(value, from).toString(to)]));
}

export function secretOf(namespace: string | undefined, name: string, values: Record<string, string>): KubeObject {
  const metadata = namespace === undefined ? { name } : { name, namespace };
  return { apiVersion: 'v1', kind: 'Secret', metadata, data: recode(values, 'utf8', 'base64') };
}

/** False for a deleted resource that only someone else's finalizer holds. It gets no clean-up, and so counts as gone. */
export function isLookedAfter(object: KubeObject): boolean {
  return !isLeaving(object) || object.metadata.finalizers?.includes(FINALIZER) === true;
}
