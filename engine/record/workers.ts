// Beside its ledger, a worker keeps a sign of life and a record for each of its stores. Those are for `apply` to read.
import type { Backend } from '../../backends/contract/backend.ts';
import { isObject, parseJson, asList } from '../../schemas/values/json.ts';
import { clustersAmong, HEARTBEAT_PREFIX } from '../store/cluster-guard.ts';
import { digestOf } from '../../schemas/values/digest.ts';
import { RecordFile, type Contents } from './record.ts';
import { unlessReason } from '../../failures/overlook.ts';

/** A stored format: `at-work/<the store's namespace>/<its name>`, written again at each resync. */
const AT_WORK = 'at-work/';

export interface SignOfLife {
  /** After this much silence, the worker counts as stopped. */
  takeoverMs: number;
}

export const signKeyOf = (storeKey: string): string => AT_WORK + storeKey;

/** `clusterId`: a cluster to ask in any case, since a server may have too many buckets to list. */
export async function clustersOn({ buckets }: Backend, clusterId: string | undefined): Promise<string[]> {
  const names = await buckets.list().catch(unlessReason('LimitExceeded'));
  return names ? clustersAmong(names) : asList(clusterId);
}

/** How long a worker still counts as at work. Both times are the server's, so no clocks need to agree. */
export async function timeAtWorkMs({ records }: Backend, cluster: string, storeKey: string): Promise<number> {
  const stored = await records.read(HEARTBEAT_PREFIX + cluster, signKeyOf(storeKey));
  const sign = stored && parseJson(stored.text);
  return isObject(sign) && typeof sign.takeoverMs === 'number' ? sign.takeoverMs - (stored?.ageMs ?? 0) : 0;
}

/** The keys of the stores that the cluster's worker is at work on. */
export async function storesAtWork(backend: Backend, cluster: string): Promise<string[]> {
  const found: string[] = [];
  for (const key of await backend.records.list(HEARTBEAT_PREFIX + cluster, AT_WORK)) {
    const storeKey = key.slice(AT_WORK.length);
    if ((await timeAtWorkMs(backend, cluster, storeKey)) > 0) found.push(storeKey);
  }
  return found;
}

export const recordOfWorker = (backend: Backend, cluster: string, storeKey: string): RecordFile =>
  new RecordFile(backend, storeKey, HEARTBEAT_PREFIX + cluster);

/**
 * The digests of all workers' records, and a function that reads the newest that is not `known`. That function throws if
 * the record cannot be believed.
 */
export async function recordsOfWorkers(
  backend: Backend,
  storeKey: string,
  clusters: string[],
  known: string[],
): Promise<{ digests: string[]; readNewest?: () => Promise<Contents | undefined> }> {
  const found = [];
  for (const cluster of clusters) {
    const file = recordOfWorker(backend, cluster, storeKey);
    const snapshot = await file.read();
    const { text, ageMs = 0 } = snapshot.stored ?? {};
    if (text !== undefined) found.push({ file, snapshot, ageMs, digest: digestOf([cluster, text]) });
  }
  const [newest] = found.filter(({ digest }) => !known.includes(digest)).sort((a, b) => a.ageMs - b.ageMs);
  return {
    digests: found.map(({ digest }) => digest).sort(),
    readNewest: newest && (async () => newest.file.contentsOf(newest.snapshot, await newest.file.readSealKey())),
  };
}
