import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { hostname } from 'node:os';
import type { Logger } from 'pino';
import type { KubeClient } from '../kube/client.ts';
import { LeaderLease } from '../kube/lease.ts';
import type { WorkerSettings } from './controllers/settings.ts';
import { addClaims } from './driver/claims.ts';
import { addDriver } from './driver/driver.ts';
import type { Metrics } from './metrics.ts';
import { leaseNameOf } from './shards/assignment.ts';
import { prepareWorker } from './worker.ts';
import { ClusterView } from './controllers/cluster-view.ts';

interface RunOptions {
  lease: { namespace: string; durationMs: number };
  leaderElect: boolean | undefined;
  /** The options of the built-in driver, if it is to run. */
  driver: Parameters<typeof addDriver>[1] | undefined;
  objectBucketClaims: boolean | undefined;
  metrics: Metrics;
  log: Logger;
  signal: AbortSignal;
  onReady: () => void;
}

/** Fills the caches, waits for the Lease, and reconciles until `signal` aborts. */
export async function runWorker(client: KubeClient, settings: WorkerSettings, options: RunOptions): Promise<void> {
  const { driver, metrics, log, signal } = options;
  const holder = { ...options.lease, identity: `${hostname()}_${randomUUID()}` };
  const leaseOf = (shard: number): LeaderLease => new LeaderLease(client, { ...holder, name: leaseNameOf(shard) }, log);

  // A standby fills its caches too, so that it is ready for a rollout and quick to take over.
  const view = new ClusterView(client, settings, log);
  const services = await prepareWorker({ client, view, metrics, settings, log }, leaseOf, signal);
  if (driver) await addDriver(services, driver, signal);
  if (options.objectBucketClaims) await addClaims(services, signal);
  options.onReady();

  const lease = options.leaderElect ? leaseOf(settings.shard.index) : undefined;
  await lease?.acquire(signal, () => {
    log.error('lost the Lease: stopping at once, so that two workers never write');
    process.exit(1);
  });
  // While we were a standby, the leader may have given a store away.
  if (lease) await view.stores.catchUp();
  if (!signal.aborted) {
    metrics.leader.set(1);
    log.info('reconciling');
    services.dispatcher.queue.start();
    await once(signal, 'abort');
  }
  await services.dispatcher.queue.stop();
  await lease?.release().catch(() => log.warn('could not release the Lease: the next leader waits for it to expire'));
}
