// What has become of a key since it was last copied. The newest version on each side decides.

export type AtSource = 'unchanged' | 'written' | 'deleted';
export type AtDestination = 'unchanged' | 'written' | 'deleted';

export interface Case {
  /** The source's newer versions are sent, and its deletions may follow. */
  follows: boolean;
  /** Set if only the destination has changed. Its change stays. */
  stays?: 'written' | 'deleted';
  /** Set if both sides have changed. The destination's change stays. */
  conflict?: string;
}

export const CASES = {
  inStep: { follows: true },
  newAtSource: { follows: true },
  goneFromSource: { follows: true },
  goneFromBoth: { follows: true },
  onlyAtDestination: { follows: false },
  writtenAtDestination: { follows: true, stays: 'written' },
  deletedAtDestination: { follows: true, stays: 'deleted' },
  changedOnBoth: { follows: false, conflict: 'was changed on both sides' },
  deletedThereWrittenHere: { follows: false, conflict: 'was deleted at the destination, and changed at the source' },
} satisfies Record<string, Case>;
export type CaseName = keyof typeof CASES;

const TABLE: Record<AtSource, Record<AtDestination, CaseName>> = {
  unchanged: { unchanged: 'inStep', written: 'writtenAtDestination', deleted: 'deletedAtDestination' },
  written: { unchanged: 'newAtSource', written: 'changedOnBoth', deleted: 'deletedThereWrittenHere' },
  deleted: { unchanged: 'goneFromSource', written: 'changedOnBoth', deleted: 'goneFromBoth' },
};

export function caseOf(source: AtSource, destination: AtDestination, wasCopied: boolean): CaseName {
  return source === 'unchanged' && !wasCopied ? 'onlyAtDestination' : TABLE[source][destination];
}
