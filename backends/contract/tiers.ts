import type { Failure } from '../../failures/failure.ts';
import type { LifecycleRule } from '../../schemas/kinds/bucket/lifecycle.ts';
import type { TierTarget } from '../../schemas/kinds/tier/tier.ts';
import type { Keys, Size } from './backend.ts';
import type { Headers } from './objects.ts';

export interface RegisteredTier extends TierTarget {
  name: string;
}

/** What the server has of one tier's trial. */
export interface Trial {
  /** Which attempt wrote the trial object. Missing if there is no object. */
  attempt?: string;
  hasMoved?: boolean;
  hasRule: boolean;
}

/** Sends one small object through a tier. */
export interface TrialApi {
  find(tier: string): Promise<Trial | undefined>;
  /** Replaces what an earlier attempt left. */
  start(tier: string, attempt: string): Promise<void>;
  readsBack(tier: string, attempt: string): Promise<boolean>;
  clear(tier: string): Promise<void>;
}

export interface TierSize extends Size {
  name: string;
}

/** What a server can store, once parity is taken off. */
export interface Room {
  freeBytes: number;
  totalBytes: number;
}

/** How a server behaves when a moved version is written back in its place. */
export interface RewriteRules {
  /** Why nothing may be rewritten on this release, and the way out. */
  whyNot?: string;
  /** A copy of an object onto itself holds the key's lock from its read to its write, so no write can come between. */
  locksCopies: boolean;
  /** The largest object to copy onto itself. Its readers wait for the copy, and could time out on a larger one. */
  mostCopyBytes: number;
  /** How a copy of an object onto itself must spell the id of the version that it reads. */
  sourceIdOf(id: string): string;
  /** The extra headers that a copy of an object onto itself needs, to keep the object as it is. */
  copyHeaders(): Headers;
  copyDropsExpires: boolean;
  copyDropsEncryptedChecksums: boolean;
  /** Whether an empty encrypted object can still be read once it has moved. */
  readsEmptyEncrypted: boolean;
  /** The kinds of encryption, as their header names them, under which the same bytes get a new ETag at each write. */
  randomEtagsUnder: string[];
  /** In a bucket without versioning, the object must get a later date than the entry that its old copy leaves. */
  needsLaterDate: boolean;
  /** Lifecycle rules that were all removed by hand go on moving objects, until they are written through the backend. */
  remembersRules: boolean;
  /** A rewritten version may count a second time against its bucket's quota, until the server next scans the bucket. */
  countsTwice: boolean;
}

export interface TierApi {
  trials: TrialApi;
  /** What is known to keep the tier from working on this version of the server. */
  cannotWork(tier: RegisteredTier): Promise<Failure | undefined>;
  /** How long to wait after a change to a tier. A second change before then would make the tier unusable. */
  restMs(): Promise<number>;
  /** A likely cause that is particular to this server, and the way out. */
  whyNotMoved(tier: RegisteredTier): string | undefined;
  /** Why this server cannot be given a rule's transitions safely, and the way out. */
  whyNotRule(rule: LifecycleRule): string | undefined;
  /** The sizes of the remote tiers that the server has measured. */
  sizes(): Promise<TierSize[]>;
  room(): Promise<Room>;
  rewriteRules(): Promise<RewriteRules>;
  list(fresh: boolean): Promise<RegisteredTier[]>;
  /** `force` accepts a remote prefix that holds data. */
  add(tier: RegisteredTier, keys: Keys, force: boolean): Promise<void>;
  /** A key that the remote refuses leaves the tier with the key that it had. */
  setKeys(tier: RegisteredTier, keys: Keys): Promise<void>;
  verify(name: string): Promise<void>;
  remove(name: string): Promise<void>;
}
