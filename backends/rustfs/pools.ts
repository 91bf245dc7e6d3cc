import { defined, isObject } from '../../schemas/values/json.ts';
import { adminCall, type Dialect } from '../admin-api/dialect.ts';
import type { ApiClient } from '../http/api-client.ts';
import type { PoolApi, ServerPool } from '../contract/pools.ts';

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

export function rustfsPools(client: ApiClient, dialect: Dialect): PoolApi {
  // By name, never by index: indexes shift when a pool leaves.
  const post = async (operation: string, route: string, pool: string): Promise<void> =>
    void (await client.send(adminCall(dialect, operation, 'POST', ['pools', route], { pool })));
  return {
    async list() {
      const pools = await client.json<ListedPool[]>(
        adminCall(dialect, 'list pools', 'GET', ['pools', 'list']),
        isPoolList,
      );
      return (pools ?? []).map(decode);
    },
    drain: (volumes) => post('start decommission', 'decommission', volumes),
    cancel: (volumes) => post('cancel decommission', 'cancel', volumes),
    clear: (volumes) => post('clear decommission', 'clear', volumes),
  };
}
