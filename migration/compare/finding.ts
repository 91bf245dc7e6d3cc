import type { Loss } from '../losses.ts';
import type { CaseName } from './cases.ts';
import type { JournalEntry } from '../state/journal.ts';
import type { Version } from '../../objects/versions.ts';
import type { Headers, Tags, WriteOptions } from '../../backends/contract/objects.ts';
import type { Receipt } from '../../objects/transfer.ts';

/** What one copy is to be given. */
export interface Amendment {
  copy: Version;
  tags?: Tags;
  retention?: string;
  isHeld?: boolean;
}

export interface PlannedWrite extends WriteOptions {
  version: Version;
  /** Neither an id nor a date will tell whose copy it is. */
  isStamped?: boolean;
  locks?: Headers;
}

/** What is to be done to one key at the destination, in this order. */
export interface KeyWork {
  key: string;
  hasHistory: boolean;
  /** Versions whose legal hold is lifted, so that they can be removed. */
  toRelease: Version[];
  toRemove: Version[];
  toAmend: Amendment[];
  toSend: PlannedWrite[];
  /** What is to be on top there before the first version is sent. */
  top?: Version;
}

/** What came of one key's work. Whether it is done is for the next comparison to say. */
export interface Outcome {
  key: string;
  receipts: [original: Version, Receipt][];
  error?: string;
}

export type LossCount = [Loss, what: string, count: number];

/** What the source, the destination and the journal say of one key. */
export interface Finding {
  key: string;
  is?: CaseName;
  entry?: JournalEntry;
  work?: KeyWork;
  /** Objects and markers at the source that are to move. */
  versions: number;
  matching: number;
  /** Of those, the ones whose bytes were read. */
  read: number;
  /** Copies whose originals the source says are gone. */
  deleted: number;
  /** The source has it, and does not list it. */
  isHidden?: boolean;
  losses: LossCount[];
  /** What is wrong with a copy, or kept it from being compared. */
  flaw?: string;
  /** Only the destination has changed. */
  changedThere?: 'written' | 'deleted';
  /** How both sides have changed. */
  conflict?: string;
  /** A copy keeps a retention that the source has shortened or removed. */
  staysLocked?: boolean;
}
