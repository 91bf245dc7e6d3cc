import type { Loss } from '../losses.ts';
import type { Amendment } from './attributes.ts';
import type { CaseName } from './cases.ts';
import type { Entry } from './journal.ts';
import type { Sending } from './placing.ts';
import type { Version } from './versions.ts';

/** What is to be done to one key at the destination, in this order. */
export interface Work {
  key: string;
  hasHistory: boolean;
  toRemove: Version[];
  toAmend: Amendment[];
  toSend: Sending[];
  /** What is to be on top there before the first version is sent. */
  top?: Version;
}

export type Lost = [Loss, what: string, count: number];

/** What the source, the destination and the journal say of one key. */
export interface Finding {
  key: string;
  is?: CaseName;
  entry?: Entry;
  work?: Work;
  /** Objects and markers at the source that are to move. */
  versions: number;
  matching: number;
  /** Of those, the ones whose bytes were read. */
  read: number;
  /** Copies whose originals the source says are gone. */
  deleted: number;
  /** The source has it, and does not list it. */
  isHidden?: boolean;
  losses: Lost[];
  /** What is wrong with a copy, or kept it from being compared. */
  flaw?: string;
  /** Only the destination has changed. */
  changedThere?: 'written' | 'deleted';
  /** How both have. */
  conflict?: string;
}

/** The first is the cause of any others. */
export const firstOf = (...flaws: (string | undefined)[]): string | undefined => flaws.find(Boolean);
