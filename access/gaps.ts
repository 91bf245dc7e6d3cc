import { asFailure, type Failure } from '../failures/failure.ts';

/** What an audit did not see, in words. */
export interface Gaps {
  /** What the server never tells, or what cannot hide a public bucket or a key. The audit only notes it. */
  unseen: string[];
  /** What could not be read, and can hide a public bucket or a key. The audit then fails. */
  unread: string[];
}

export const noGaps = (): Gaps => ({ unseen: [], unread: [] });

export function allGaps(...parts: Partial<Gaps>[]): Gaps {
  return {
    unseen: parts.flatMap(({ unseen = [] }) => unseen),
    unread: parts.flatMap(({ unread = [] }) => unread),
  };
}

/** A refused read is listed as a gap, and the audit goes on. An outage ends the audit. */
async function unlessItFails<T>(
  reading: Promise<T> | undefined,
  what: string,
  listFor: (failure: Failure) => string[],
): Promise<T | undefined> {
  try {
    return await reading;
  } catch (error) {
    const failure = asFailure(error);
    if (failure.severity !== 'permanent') throw error;
    listFor(failure).push(`${what}, which could not be read: ${failure.message}`);
    return undefined;
  }
}

/** For a part that can hide a public bucket or a key. A bucket in another region belongs to another store. */
export function readEssential<T>(reading: Promise<T> | undefined, what: string, gaps: Gaps): Promise<T | undefined> {
  return unlessItFails(reading, what, ({ reason }) => (reason === 'WrongRegion' ? gaps.unseen : gaps.unread));
}

/** For any other part. Only the server's own refusal is harmless: a gateway's says nothing of what the key may see. */
export function readOptional<T>(reading: Promise<T> | undefined, what: string, gaps: Gaps): Promise<T | undefined> {
  return unlessItFails(reading, what, ({ reason }) => (reason === 'UnexpectedReply' ? gaps.unread : gaps.unseen));
}
