import type { ShardPosition } from '../shards/assignment.ts';
import type { StsSettings } from '../../schemas/keys/sts.ts';

export interface WorkerSettings {
  /** Tenantry's own. */
  version: string;
  shard: ShardPosition;
  /** Empty for the whole cluster. */
  namespaces: string[];
  clusterId: string | undefined;
  sts?: StsSettings;
  resyncMs: number;
  /** The most resyncs that one store gets in a second. */
  resyncRate: number;
  /** How often the sizes in Buckets' statuses are read. */
  usageIntervalMs: number;
  retryMs: number;
  /** The most reconciles at once for one store. */
  parallelism: number;
  requestTimeoutMs: number;
  /** How long another cluster's heartbeat must be silent. */
  takeoverMs: number;
  /** How long a deleted Tenant or namespace waits for a server that does not answer. */
  deletionGraceMs: number;
}
