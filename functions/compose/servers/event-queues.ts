import type { EventTargetEntry } from '../../../schemas/event-target.ts';
import type { Tenant } from '../../../schemas/tenant.ts';
import { Layout } from './layout.ts';

/** RustFS takes only a folder that exists, and would list any other on a data volume as a bucket. */
const SYSTEM_FOLDER = '.rustfs.sys';

/** Undefined unless every server has its first volume at the same path, since a target has one folder for all. */
function queueFolderOf(tenant: Tenant): string | undefined {
  const layout = new Layout(tenant, {});
  const [path, another] = new Set(layout.pools.map((pool) => layout.volumePath(pool, 0)));
  return path && !another ? `${path}/${SYSTEM_FOLDER}` : undefined;
}

/** An adopted target keeps the queue that it has, and RustFS refuses one for MQTT's "at most once". */
const takesQueue = ({ queueDir, adopt, mqtt }: EventTargetEntry): boolean => !queueDir && !adopt && mqtt?.qos !== 0;

/** The Tenant, with a queue on its pools' volumes for each event target, so that one that is down misses nothing. */
export function withEventQueues(tenant: Tenant): Tenant {
  const queueDir = tenant.spec.eventTargets && queueFolderOf(tenant);
  if (!queueDir) return tenant;
  const eventTargets = tenant.spec.eventTargets?.map((entry) => (takesQueue(entry) ? { ...entry, queueDir } : entry));
  return { ...tenant, spec: { ...tenant.spec, eventTargets } };
}
