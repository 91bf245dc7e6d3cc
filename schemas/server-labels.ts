// The RustFS operator's labels. Kubernetes copies them from a StatefulSet to its pods and claims.

/** The Tenant's name. */
export const SERVER_LABEL = 'rustfs.tenant';
export const POOL_LABEL = 'rustfs.pool';
