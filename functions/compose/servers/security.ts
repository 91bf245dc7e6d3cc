import { isObject, type JsonObject } from '../../../schemas/json.ts';
import type { Pool } from '../../../schemas/servers.ts';
import type { TenantSpec } from '../../../schemas/tenant.ts';

const RUSTFS_IDS = { runAsUser: 10001, runAsGroup: 10001, fsGroup: 10001 };

/** The `restricted` Pod Security level, with the Tenant's and then the pool's overrides. */
export function securityContexts(
  spec: TenantSpec,
  pool: Pool,
  openshift: boolean,
): { pod: JsonObject; container: JsonObject } {
  let pod: JsonObject = openshift ? {} : RUSTFS_IDS;
  let container: JsonObject = {};
  for (const { securityContext, containerSecurityContext } of [spec, pool]) {
    if (securityContext && Object.keys(securityContext).length === 0) {
      pod = Object.fromEntries(Object.entries(pod).filter(([field]) => !(field in RUSTFS_IDS)));
      container = Object.fromEntries(Object.entries(container).filter(([field]) => !(field in RUSTFS_IDS)));
    }
    pod = { ...pod, ...securityContext };
    container = { ...container, ...containerSecurityContext };
  }
  const runAsNonRoot = (container.runAsUser ?? pod.runAsUser) !== 0;
  const capabilities = { drop: ['ALL'], ...(isObject(container.capabilities) && container.capabilities) };
  return {
    pod: { runAsNonRoot, fsGroupChangePolicy: 'OnRootMismatch', seccompProfile: { type: 'RuntimeDefault' }, ...pod },
    container: { allowPrivilegeEscalation: container.privileged === true, ...container, capabilities },
  };
}
