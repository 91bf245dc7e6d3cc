import type { Decommission } from '../../schemas/kinds/object-store/decommission.ts';

/** A pool of a server that has several, and how far it has been emptied. */
export interface ServerPool extends Pick<Decommission, 'startedAt' | 'progress'> {
  /** Its name on the server's command line. */
  volumes: string;
  /** A pool that is failed or canceled takes no new objects until it is cleared. */
  state: 'active' | 'draining' | 'complete' | 'failed' | 'canceled';
  /** Listings that the move could not finish. While there are any, the pool cannot be cleared, only drained again. */
  unresolved?: number;
  /** What keeps the move from going on, in the server's words. */
  waitsFor?: string;
}

export interface PoolApi {
  list(): Promise<ServerPool[]>;
  drain(volumes: string): Promise<void>;
  cancel(volumes: string): Promise<void>;
  clear(volumes: string): Promise<void>;
}
