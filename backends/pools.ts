import type { Decommission } from '../schemas/decommission.ts';

/** A pool of a server that has several, and how far it has been emptied. */
export interface ServerPool extends Pick<Decommission, 'startedAt' | 'progress'> {
  /** Its name on the server's command line. */
  volumes: string;
  /** A pool that is failed or canceled takes no new objects until it is cleared. */
  state: 'active' | 'draining' | 'complete' | 'failed' | 'canceled';
}

export interface PoolApi {
  list(): Promise<ServerPool[]>;
  drain(volumes: string): Promise<void>;
  cancel(volumes: string): Promise<void>;
  clear(volumes: string): Promise<void>;
}
