import type { Logger } from 'pino';
import type { GraceClock } from '../../engine/grace-clock.ts';
import type { Relations } from '../../engine/relations.ts';
import type { KubeClient } from '../kube/client.ts';
import type { EventRecorder } from '../kube/events.ts';
import type { Metrics } from '../metrics.ts';
import type { ClusterView } from './cluster-view.ts';
import type { WorkerSettings } from './settings.ts';
import type { StoreSessions } from './store-sessions.ts';
import type { Accounts } from './accounts.ts';
import type { ResyncReads } from './resync-reads.ts';
import type { CheckSts } from '../../engine/reconciler.ts';
import type { Mirrors } from './mirrors.ts';

/** What the controllers share. */
export interface Services {
  client: KubeClient;
  view: ClusterView;
  sessions: StoreSessions;
  resyncReads: ResyncReads;
  checkSts: CheckSts | undefined;
  accounts: Accounts;
  mirrors: Mirrors;
  relations: Relations;
  grace: GraceClock;
  events: EventRecorder;
  metrics: Metrics;
  settings: WorkerSettings;
  log: Logger;
}
