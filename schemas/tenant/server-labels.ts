// The RustFS operator's labels. Kubernetes copies them from a StatefulSet to its pods and claims.
import { objectKey, type KubeObject } from '../resource.ts';

/** The Tenant's name. */
export const SERVER_LABEL = 'rustfs.tenant';
export const POOL_LABEL = 'rustfs.pool';

/** Of a pool's StatefulSet, pod or claim. The Tenant's store has the same key. */
export const tenantKeyOf = ({ metadata }: KubeObject): string =>
  objectKey(metadata.namespace, metadata.labels?.[SERVER_LABEL] ?? '');
