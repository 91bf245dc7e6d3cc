import type { Logger } from 'pino';
import type { GraceClock } from '../../engine/loop/grace-clock.ts';
import type { Relations } from '../../engine/relations/relations.ts';
import type { KubeClient } from '../../kube/client.ts';
import type { EventRecorder } from '../../kube/events.ts';
import type { Metrics } from '../metrics.ts';
import type { ClusterView } from './cluster-view.ts';
import type { WorkerSettings } from './settings.ts';
import type { StoreSessions } from '../stores/store-sessions.ts';
import type { Accounts } from '../stores/accounts.ts';
import type { ResyncReads } from './resync-reads.ts';
import type { CheckSts } from '../../engine/loop/context.ts';
import type { Recorders } from '../stores/recorders.ts';
import { Informer, type InformerOptions } from '../../kube/informer.ts';
import type { ApiResource } from '../../kube/api.ts';
import type { KubeObject } from '../../schemas/resource.ts';
import type { BucketSizes } from '../usage/bucket-sizes.ts';
import type { Dispatcher } from './dispatcher.ts';

/** What a worker has before its caches are full. */
export interface Basics {
  client: KubeClient;
  view: ClusterView;
  metrics: Metrics;
  settings: WorkerSettings;
  log: Logger;
}

/** What the controllers share. */
export interface Services extends Basics {
  dispatcher: Dispatcher;
  sessions: StoreSessions;
  resyncReads: ResyncReads;
  checkSts: CheckSts | undefined;
  accounts: Accounts;
  recorders: Recorders;
  bucketSizes: BucketSizes;
  relations: Relations;
  grace: GraceClock;
  events: EventRecorder;
}

/** An informer of the namespaces that the worker watches. */
export function informerOf<T extends KubeObject = KubeObject>(
  { client, settings, log }: Services,
  resource: ApiResource,
  options: Omit<InformerOptions<T>, 'namespaces'>,
): Informer<T> {
  return new Informer(client, resource, { ...options, namespaces: settings.namespaces }, log);
}
