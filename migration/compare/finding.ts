import type { Loss } from '../losses.ts';
import type { CaseName } from './cases.ts';
import type { JournalEntry } from '../state/journal.ts';
import type { Version } from '../../objects/versions.ts';
import type { Headers, Tags, WriteOptions } from '../../backends/contract/objects.ts';
import type { Receipt } from '../../objects/transfer.ts';

/** The tags and locks that one copy is to be given. */
export interface Amendment {
  copy: Version;
  tags?: Tags;
  retention?: string;
  isHeld?: boolean;
}

export interface PlannedWrite extends WriteOptions {
  version: Version;
  /** The copy gets a stamp, since neither its id nor its date will tell it from an app's object. */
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
  /** The newest version at the destination when the key was compared. If another is on top, an app has written. */
  top?: Version;
}

/** What came of one key's work. Only the next comparison says whether the key is done. */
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
  /** How many of the matching versions were compared byte by byte. */
  read: number;
  /** Copies whose originals the source says are gone. */
  deleted: number;
  /** The source has the object, and does not list it. */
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
