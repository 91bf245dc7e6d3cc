import { permanent } from '../../failures/failure.ts';
import type { Backend } from './backend.ts';

/** How many of each a caller is about to read. Infinity stands for all that the server has. */
export interface Wanted {
  buckets: number;
  /** Users, groups, policies and keys. */
  identities: number;
  /** How many of those are keys that Tenantry has generated. */
  keys?: number;
  /** The read is repeated at every resync, so it must cost the server's other clients little. */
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

const refuse = (): Promise<never> => Promise.reject(permanent('InternalError', 'a bulk read cannot be written to'));

/** What a bulk read has in place of the calls that change a bucket. */
export const READ_ONLY = { create: refuse, addName: refuse, addMark: refuse, replaceMark: refuse, remove: refuse };

/** The same server, for a caller that only reads, and reads much. What it tells is as old as its first answer. */
export function inBulk(backend: Backend, wanted: () => Wanted): Backend {
  let counted: Wanted | undefined;
  return { ...backend, ...backend.bulkReads?.(() => (counted ??= wanted())), bulkReads: undefined };
}
