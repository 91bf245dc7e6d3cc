import type { Decommission, DecommissionRequest } from '../../../schemas/kinds/object-store/decommission.ts';
import type { ObjectStore } from '../../../schemas/kinds/object-store/object-store.ts';
import type { PoolReport } from '../../../schemas/tenant/pool-report.ts';
import { GROUP } from '../../../schemas/resource.ts';
import type { Pool } from '../../../schemas/tenant/servers.ts';
import type { Verdict } from '../../../schemas/status.ts';
import type { Layout } from './layout.ts';
import { isJoining } from './stages.ts';
import { poolOf, statesOf, type Workload } from './pods/workload.ts';
import { failed, pending } from '../verdicts.ts';

/** On every StatefulSet: the pools that were emptied. RustFS forgets them, and must never be given one again. */
export const RETIRED_ANNOTATION = `${GROUP}/retired-pools`;

const REFUSED_POOL = /pool\(\d+\) = (\S+) is decommissioned, please remove/;

const LIFECYCLE_STATES = {
  Pending: 'Decommissioning',
  Running: 'Decommissioning',
  Complete: 'Decommissioned',
  Canceled: 'DecommissionCanceled',
  Failed: 'DecommissionFailed',
} as const;

/** The pools that RustFS has said are empty, as long as the spec, a StatefulSet or a volume claim still has them. */
export function retiredPools(layout: Layout, store: ObjectStore | undefined, workload: Workload): string[] {
  const reported = (store?.status?.decommission ?? []).filter(({ phase }) => phase === 'Complete');
  // A server that restarts before the worker has seen the end says so as it exits.
  const exits = workload.pods.map(statesOf).map(({ state, lastState }) => state?.terminated ?? lastState?.terminated);
  const entries = [
    ...reported.map(({ volumes }) => volumes),
    ...exits.map((exit) => REFUSED_POOL.exec(exit?.message ?? '')?.[1]),
  ];
  const retired = [
    ...entries.map((entry) => layout.poolIn(entry ?? '')),
    ...workload.sets.flatMap(({ metadata }) => metadata.annotations?.[RETIRED_ANNOTATION]?.split(',') ?? []),
  ];
  const known = new Set([
    ...(layout.tenant.spec.pools ?? []).map(({ name }) => name),
    ...[...workload.sets, ...workload.claims].map(poolOf),
  ]);
  return [...known].filter((pool) => retired.includes(pool)).sort();
}

/** What the worker is to ask of the servers. With one pool there is nothing to ask, and nothing to watch. */
export function requestsFor(layout: Layout, workload: Workload): DecommissionRequest[] | undefined {
  if (layout.pools.length < 2) return undefined;
  // A pool that is still joining may be the one that the objects are meant for.
  const hasJoined = ({ name }: Pool): boolean => workload.sets.some((set) => poolOf(set) === name && !isJoining(set));
  const requests = (layout.tenant.spec.poolLifecycle?.decommissionRequests ?? []).filter(
    ({ action }) => action === 'Cancel' || layout.pools.every(hasJoined),
  );
  const entries = layout.volumes();
  return requests.flatMap(({ poolName, requestId, action }) => {
    const volumes = entries.find((entry) => layout.poolIn(entry) === poolName);
    return volumes ? [{ volumes, requestId, action }] : [];
  });
}

function progressOf(pool: string, layout: Layout, store: ObjectStore | undefined): Decommission | undefined {
  const { spec, status } = layout.tenant;
  const found = store?.status?.decommission?.find(({ volumes }) => layout.poolIn(volumes) === pool);
  const { volumes: _named, ...seen } = found ?? { volumes: '' };
  if (!layout.pools.some(({ name }) => name === pool)) {
    const earlier = status?.pools?.find(({ name }) => name === pool)?.decommission;
    const { message: _past, ...last } = { ...earlier, ...seen };
    return { ...last, phase: 'Complete' };
  }
  const request = spec.poolLifecycle?.decommissionRequests?.find(({ poolName }) => poolName === pool);
  if (request?.action === 'Start' && found?.requestId !== request.requestId)
    return { phase: 'Pending', requestId: request.requestId, message: 'waiting for the servers and the worker' };
  return found && (seen as Decommission);
}

export function decommissionReport(pool: string, layout: Layout, store: ObjectStore | undefined): Partial<PoolReport> {
  const decommission = progressOf(pool, layout, store);
  return decommission ? { lifecycleState: LIFECYCLE_STATES[decommission.phase], decommission } : {};
}

export function decommissionState({ decommission }: PoolReport): Verdict | undefined {
  const { phase, message, progress } = decommission ?? {};
  if (phase === 'Failed') return failed('DecommissionFailed', message ?? 'RustFS gave up: set a new requestId');
  if (phase !== 'Pending' && phase !== 'Running') return undefined;
  return pending(
    'Decommissioning',
    message ?? `${progress?.objectsMigrated ?? 0} objects have moved to the other pools`,
  );
}
