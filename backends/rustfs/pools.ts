import { defined, isObject } from '../../schemas/values/json.ts';
import type { PoolApi, ServerPool } from '../contract/pools.ts';
import type { AdminApi } from '../admin-api/client.ts';

interface ListedPool {
  cmdline: string;
  decommissionInfo?: {
    startTime?: string | null;
    queued?: boolean;
    complete?: boolean;
    failed?: boolean;
    canceled?: boolean;
    objectsDecommissioned?: number;
    objectsDecommissionedFailed?: number;
    bytesDecommissioned?: number;
    bytesDecommissionedFailed?: number;
    unresolvedEntries?: unknown[];
    capacityBlockedReason?: string | null;
  } | null;
}

function decode({ cmdline: volumes, decommissionInfo: info }: ListedPool): ServerPool {
  const ended = (['complete', 'failed', 'canceled'] as const).find((state) => info?.[state] === true);
  if (!info || !(ended || info.startTime || info.queued)) return { volumes, state: 'active' };
  const progress = {
    objectsMigrated: info.objectsDecommissioned ?? 0,
    bytesMigrated: info.bytesDecommissioned ?? 0,
    objectsFailed: info.objectsDecommissionedFailed ?? 0,
    bytesFailed: info.bytesDecommissionedFailed ?? 0,
  };
  return defined({
    volumes,
    state: ended ?? 'draining',
    startedAt: info.startTime ?? undefined,
    progress,
    unresolved: info.unresolvedEntries?.length,
    waitsFor: info.capacityBlockedReason ?? undefined,
  });
}

const isPoolList = (value: unknown): boolean =>
  Array.isArray(value) && value.every((pool) => isObject(pool) && typeof pool.cmdline === 'string');

export function rustfsPools(admin: AdminApi): PoolApi {
  // By name, never by index: indexes shift when a pool leaves.
  const post = (operation: string, route: string, pool: string): Promise<void> =>
    admin.send(operation, 'POST', ['pools', route], { query: { pool } });
  return {
    list: async () =>
      ((await admin.get<ListedPool[]>('list pools', ['pools', 'list'], {}, isPoolList)) ?? []).map(decode),
    drain: (volumes) => post('start decommission', 'decommission', volumes),
    cancel: (volumes) => post('cancel decommission', 'cancel', volumes),
    clear: (volumes) => post('clear decommission', 'clear', volumes),
  };
}
