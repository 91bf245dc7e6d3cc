import { randomUUID } from 'node:crypto';
import { setMaxListeners } from 'node:events';
import { hostname } from 'node:os';
import { setFlagsFromString } from 'node:v8';
import { Registry } from 'prom-client';
import type { ComposeOptions } from '../../functions/compose/observed.ts';
import type { WorkerSettings } from '../../worker/controllers/settings.ts';
import { addDriver } from '../../worker/driver/driver.ts';
import { KubeClient, loadKubeConfig, namespaceIn } from '../../worker/kube/client.ts';
import { LeaderLease } from '../../worker/kube/lease.ts';
import { Metrics } from '../../worker/metrics.ts';
import { prepareWorker } from '../../worker/worker.ts';
import { listenHttp, probedServer } from '../serving/http.ts';
import { aborted, jsonLogger, shutdownSignal, type ListenerOptions } from '../serving/process.ts';

interface Options extends ListenerOptions, ComposeOptions {
  driver?: boolean;
  clusterId?: string;
  watchNamespaces?: string[];
  resync: number;
  resyncRate: number;
  retry: number;
  takeoverAfter: number;
  deletionGrace: number;
  parallelism: number;
  requestTimeout: number;
  leaderElect?: boolean;
  leaseNamespace?: string;
  leaseDuration: number;
  kubeconfig?: string;
  context?: string;
}

function settingsFrom(options: Options): WorkerSettings {
  return {
    namespaces: options.watchNamespaces ?? [],
    clusterId: options.clusterId,
    resyncMs: options.resync,
    resyncRate: options.resyncRate,
    retryMs: options.retry,
    parallelism: options.parallelism,
    requestTimeoutMs: options.requestTimeout,
    takeoverMs: options.takeoverAfter,
    deletionGraceMs: options.deletionGrace,
  };
}

export async function run(options: Options): Promise<void> {
  // By default V8 lets the heap grow to several times what is in use, which a pod's limit does not allow for.
  setFlagsFromString('--heap-growing-percent=30');
  const config = loadKubeConfig(options.kubeconfig, options.context);
  const client = new KubeClient(config);
  const [log, signal, registry] = [jsonLogger(options.logLevel), shutdownSignal(), new Registry()];
  // Every watch listens to it.
  setMaxListeners(0, signal);
  const metrics = new Metrics(registry);
  let ready = false;
  const app = probedServer(log, registry, () => ready && !signal.aborted);
  await listenHttp(app, options, log);
  if (!options.clusterId) log.warn('CLUSTER_ID is not set: buckets are not marked, and cannot be reclaimed');

  // A standby fills its caches too, so that it is ready for a rollout and quick to take over.
  const worker = await prepareWorker(client, settingsFrom(options), metrics, log, signal);
  if (options.driver)
    await addDriver(worker, { openshift: options.openshift, clusterDomain: options.clusterDomain }, signal);
  ready = true;

  const namespace = options.leaseNamespace ?? namespaceIn(config);
  const leaseOptions = {
    namespace,
    name: 'tenantry',
    identity: `${hostname()}_${randomUUID()}`,
    durationMs: options.leaseDuration,
  };
  const lease = options.leaderElect ? new LeaderLease(client, leaseOptions, log) : undefined;
  await lease?.acquire(signal, () => {
    log.error('lost the Lease: stopping at once, so that two workers never write');
    process.exit(1);
  });
  if (!signal.aborted) {
    metrics.leader.set(1);
    log.info('reconciling');
    worker.dispatcher.queue.start();
  }

  await aborted(signal);
  await worker.dispatcher.queue.stop();
  await lease?.release().catch(() => log.warn('could not release the Lease: the next leader waits for it to expire'));
  await app.close();
  log.info('stopped');
}
