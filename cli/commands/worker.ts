import type { ComposeOptions } from '../../functions/compose/observed.ts';
import type { WorkerSettings } from '../../worker/controllers/settings.ts';
import { KubeClient, loadKubeConfig, namespaceIn } from '../../kube/client.ts';
import type { ClusterOptions } from '../../kube/live.ts';
import { Metrics } from '../../worker/metrics.ts';
import { runWorker } from '../../worker/run.ts';
import { httpProcess } from '../serving/http.ts';
import { keepHeapSmall, type ListenerOptions } from '../serving/process.ts';
import { UserError } from '../../failures/user-error.ts';
import { certificatesIn } from '../../engine/keys/secret-data.ts';
import { defined } from '../../schemas/values/json.ts';
import type { StsSettings } from '../../schemas/keys/sts.ts';
import { readCaFile } from '../../offline/servers.ts';
import { VERSION } from '../../offline/version.ts';

interface Options extends ListenerOptions, ComposeOptions, ClusterOptions {
  driver?: boolean;
  objectBucketClaims?: boolean;
  clusterId?: string;
  watchNamespaces?: string[];
  resync: number;
  resyncRate: number;
  usageInterval: number;
  retry: number;
  takeoverAfter: number;
  deletionGrace: number;
  parallelism: number;
  requestTimeout: number;
  stsEndpoint?: string;
  stsNamespace?: string;
  stsSession: number;
  stsCaFile?: string;
  shard: number;
  shards: number;
  leaderElect?: boolean;
  leaseNamespace?: string;
  leaseDuration: number;
}

const LONGEST_SESSION_MS = 12 * 3_600_000;

function stsFrom({ stsEndpoint, stsNamespace, stsSession, stsCaFile }: Options): StsSettings | undefined {
  if (stsSession < 1000 || stsSession > LONGEST_SESSION_MS) throw new UserError('--sts-session: write from 1s to 12h');
  if (!stsEndpoint) return undefined;
  if (!stsNamespace)
    throw new UserError('--sts-endpoint needs --sts-namespace: name a namespace that holds nothing else');
  const ca = certificatesIn(readCaFile(stsCaFile, '--sts-ca-file'));
  const [endpoint, sessionSeconds] = [new URL(stsEndpoint).origin, Math.floor(stsSession / 1000)];
  return defined({ endpoint, namespace: stsNamespace, sessionSeconds, ca });
}

function settingsFrom(options: Options): WorkerSettings {
  const { shard, shards, leaderElect } = options;
  if (shard >= shards) throw new UserError(`--shard ${shard} is not among --shards ${shards}: they count from 0`);
  if (shards > 1 && !leaderElect) throw new UserError('shards know of each other by their Leases: pass --leader-elect');
  return {
    version: VERSION,
    shard: { index: shard, count: shards },
    namespaces: options.watchNamespaces ?? [],
    clusterId: options.clusterId,
    resyncMs: options.resync,
    resyncRate: options.resyncRate,
    usageIntervalMs: options.usageInterval,
    retryMs: options.retry,
    parallelism: options.parallelism,
    requestTimeoutMs: options.requestTimeout,
    takeoverMs: options.takeoverAfter,
    deletionGraceMs: options.deletionGrace,
  };
}

export async function run(options: Options): Promise<void> {
  keepHeapSmall();
  const ownSettings = settingsFrom(options);
  const config = loadKubeConfig(options.kubeconfig, options.context);
  const settings = { ...ownSettings, sts: stsFrom(options) };
  const client = new KubeClient(config);
  let ready = false;
  const bulkMetrics = (): Promise<Iterable<string>> => metrics.bulk();
  const { app, log, registry, signal, start } = httpProcess({ ...options, bulkMetrics }, () => ready);
  const metrics = new Metrics(registry);
  metrics.shards.set(options.shards);
  await start();
  if (!options.clusterId) log.warn('CLUSTER_ID is not set: buckets are not marked, and cannot be reclaimed');

  const lease = { namespace: options.leaseNamespace ?? namespaceIn(config), durationMs: options.leaseDuration };
  const driver = options.driver ? { openshift: options.openshift, clusterDomain: options.clusterDomain } : undefined;
  const onReady = (): void => void (ready = true);
  const { leaderElect, objectBucketClaims } = options;
  await runWorker(client, settings, { lease, leaderElect, driver, objectBucketClaims, metrics, log, signal, onReady });
  await app.close();
  log.info('stopped');
}
