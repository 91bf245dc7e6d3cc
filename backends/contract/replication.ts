/** What a bucket has at another server, under one rule. */
export interface Replica {
  id: string;
  status: 'Enabled' | 'Disabled';
  priority: number;
  prefix?: string;
  tags?: Record<string, string>;
  existingObjects: boolean;
  deletes: boolean;
  deleteMarkers: boolean;
  replicaChanges: boolean;
  destination: { endpoint: string; bucket: string; region?: string; storageClass?: string };
  /** A read gives no secret key. A write without one leaves the destination's key as it is. */
  keys?: { accessKey: string; secretKey?: string };
  /** Read only: the server has found that the destination does not answer. */
  isDown?: boolean;
}

/** What one bucket has yet to replicate, counted since its server started. */
export interface Backlog {
  queuedObjects: number;
  queuedBytes: number;
  failures: number;
}

/** Among a bucket's extras, when the whole server is copied to other sites. */
export const SITE_RULES = 'the rules that site replication gave it';

/** The service account of root that those sites call each other with. */
export const SITE_REPLICATOR = 'site-replicator-0';
