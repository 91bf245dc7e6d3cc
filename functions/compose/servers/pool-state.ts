import { spareServers } from '../../../schemas/tenant/erasure.ts';
import type { ObjectStore } from '../../../schemas/kinds/object-store/object-store.ts';
import type { PoolReport } from '../../../schemas/tenant/pool-report.ts';
import type { Verdict } from '../../../schemas/status.ts';
import { decommissionReport } from './decommission.ts';
import type { Layout } from './layout.ts';
import { hasTemplateOf } from './rollout.ts';
import { isRolledOut, poolOf, type StatefulSet, type Workload } from './pods/workload.ts';
import { pending } from '../verdicts.ts';

const notReady = (message: string): Verdict => pending('ServersNotReady', message);

/** How far a pool's servers are from `wanted`, if they are. */
export function serversState(wanted: StatefulSet, workload: Workload): Verdict | undefined {
  const set = workload.setOf(poolOf(wanted));
  const { readyReplicas = 0, replicas = 0, observedGeneration } = set?.status ?? {};
  const servers = wanted.spec.replicas;
  if (readyReplicas < servers) {
    // A quota or an admission policy refuses pods before they exist, and only an Event says so.
    const lacksPods = set && observedGeneration === set.metadata.generation && replicas < set.spec.replicas;
    const hint = lacksPods ? `; if pods stay missing, read the Events of StatefulSet ${set.metadata.name}` : '';
    return notReady(`${readyReplicas} of ${servers} servers are ready${hint}`);
  }
  return set && hasTemplateOf(wanted, set) && isRolledOut(set) ? undefined : notReady('a change is rolling out');
}

export function poolReports(
  layout: Layout,
  workload: Workload,
  store: ObjectStore | undefined,
  image: string,
): PoolReport[] {
  const { pools = [], env } = layout.tenant.spec;
  return pools.map((pool) => {
    const { name, servers } = pool;
    const readyServers = workload.setOf(name)?.status?.readyReplicas ?? 0;
    const size = layout.retired.includes(name)
      ? { servers: 0 }
      : { servers, spareServers: spareServers(pool, env), image };
    return { name, ...size, readyServers, ...decommissionReport(name, layout, store) };
  });
}
