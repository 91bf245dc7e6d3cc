import { isObject, type JsonObject } from '../../../../schemas/values/json.ts';
import type { Pool } from '../../../../schemas/tenant/servers.ts';
import type { TenantSpec } from '../../../../schemas/tenant/tenant.ts';
import type { PodTemplate } from './workload.ts';

const RUSTFS_IDS = { runAsUser: 10001, runAsGroup: 10001, fsGroup: 10001 };

const isEmpty = (context: object | undefined): boolean => context !== undefined && Object.keys(context).length === 0;

/**
 * The RustFS operator's sign for leaving the user to the platform: both contexts empty.
 * Pods that already run with no ids and with runAsNonRoot are not restarted for it.
 */
function leavesUserToPlatform(spec: TenantSpec, pool: Pool, running: PodTemplate | undefined): boolean {
  const { runAsNonRoot, runAsUser } = running?.spec.securityContext ?? {};
  return (
    isEmpty(pool.securityContext ?? spec.securityContext) &&
    isEmpty(pool.containerSecurityContext ?? spec.containerSecurityContext) &&
    !(runAsNonRoot === true && runAsUser === undefined)
  );
}

/** The `restricted` Pod Security level, with the Tenant's and then the pool's overrides. */
export function securityContexts(
  spec: TenantSpec,
  pool: Pool,
  openshift: boolean,
  running: PodTemplate | undefined,
): { pod: JsonObject; container: JsonObject; hostUsers: false | undefined } {
  let pod: JsonObject = openshift ? {} : RUSTFS_IDS;
  let container: JsonObject = {};
  for (const { securityContext, containerSecurityContext } of [spec, pool]) {
    if (isEmpty(securityContext)) {
      pod = Object.fromEntries(Object.entries(pod).filter(([field]) => !(field in RUSTFS_IDS)));
      container = Object.fromEntries(Object.entries(container).filter(([field]) => !(field in RUSTFS_IDS)));
    }
    pod = { ...pod, ...securityContext };
    container = { ...container, ...containerSecurityContext };
  }
  const isLeft = !openshift && leavesUserToPlatform(spec, pool, running);
  // The image names its user, and the kubelet can check runAsNonRoot only against a number.
  const user = isLeft ? {} : { runAsNonRoot: (container.runAsUser ?? pod.runAsUser) !== 0 };
  const capabilities = { drop: ['ALL'], ...(isObject(container.capabilities) && container.capabilities) };
  return {
    hostUsers: openshift || isLeft ? false : undefined,
    pod: { ...user, fsGroupChangePolicy: 'OnRootMismatch', seccompProfile: { type: 'RuntimeDefault' }, ...pod },
    container: { allowPrivilegeEscalation: container.privileged === true, ...container, capabilities },
  };
}
