import type { Backend } from './backend.ts';

/** How many of each a caller is about to read. Infinity stands for all that the server has. */
export interface Wanted {
  buckets: number;
  /** Users, groups, policies and keys. */
  identities: number;
  /** The read is repeated at every resync, so it must not slow down the server's other clients. */
  isRoutine?: boolean;
  /** An export that another caller still holds will do, if it is no older than this. */
  maxAgeMs?: number;
}

export const EVERYTHING: Wanted = { buckets: Infinity, identities: Infinity };

const FEWEST = 20;
/** One item read by itself costs the server about what this many cost in an export. */
const SINGLE_READ_COST = 4;

export function isWorthIt(wanted: number, onServer: number): boolean {
  return wanted >= FEWEST && wanted * SINGLE_READ_COST >= onServer;
}

/** The same server, for a caller that only reads, and reads much. What it tells is as old as its first answer. */
export function inBulk(backend: Backend, wanted: () => Wanted): Backend {
  let counted: Wanted | undefined;
  return { ...backend, ...backend.bulkReads?.(() => (counted ??= wanted())), bulkReads: undefined };
}
