import type { Backend } from '../../backends/contract/backend.ts';
import { DAMAGED } from '../../engine/record/record.ts';
import { recordsOfWorkers, timeAtWorkMs } from '../../engine/record/workers.ts';
import { permanent } from '../../failures/failure.ts';
import { PAUSED_ANNOTATION } from '../../schemas/resource.ts';
import type { StoreRecord } from './store-record.ts';
import { unless } from '../../failures/overlook.ts';

/** A worker would undo what `apply` does, and each would revoke the other's keys. */
export async function refuseIfAtWork(server: Backend, storeKey: string, clusters: string[]): Promise<void> {
  for (const cluster of clusters) {
    const leftMs = await timeAtWorkMs(server, cluster, storeKey);
    if (leftMs <= 0) continue;
    throw permanent(
      'HeldByAnother',
      `the worker of cluster ${cluster} has it: change it there, and plan with --cluster or --from. To take it from that cluster, ` +
        `annotate it there with ${PAUSED_ANNOTATION}=true, or stop the worker and wait ${Math.ceil(leftMs / 1000)} s`,
    );
  }
}

/** Goes on from the statuses of a worker that has had the store since the last run. */
export async function takeOverFromWorker(
  server: Backend,
  storeKey: string,
  clusters: string[],
  record: StoreRecord,
  newRecord: boolean | undefined,
): Promise<void> {
  const { digests, readNewest } = await recordsOfWorkers(server, storeKey, clusters, record.settings.takenOver ?? []);
  if (!readNewest) return;
  const contents = await readNewest().catch(unless(({ details }) => newRecord === true && details.code === DAMAGED));
  for (const entry of contents?.entries ?? []) record.put(entry);
  // A worker that was stopped may not have recorded its latest items, so those are adopted.
  Object.assign(record.settings, { takenOver: digests, isApplied: undefined, tiers: contents?.tiers });
}
