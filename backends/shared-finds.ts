import { isWorthIt, type Wanted } from './contract/bulk.ts';
import type { FoundBucket } from './contract/backend.ts';

type Find = (nameOrId: string) => Promise<FoundBucket | undefined>;

/** How many buckets are kept. A bucket that many keys share is asked for often, and so is not dropped. */
const MOST_KEPT = 1000;

/** For a bulk read: in a resync of many keys, a bucket is read once, and not once for each key that has a grant on it. */
export function sharedFinds(find: Find, wanted: () => Wanted): Find {
  /** In the order of last use, so the first is the one to drop. */
  const kept = new Map<string, ReturnType<Find>>();
  return async (nameOrId) => {
    const { isRoutine, identities } = wanted();
    if (!isRoutine || !isWorthIt(identities, 0)) return find(nameOrId);
    const finding = kept.get(nameOrId) ?? find(nameOrId);
    kept.delete(nameOrId);
    kept.set(nameOrId, finding);
    const [oldest = ''] = kept.keys();
    if (kept.size > MOST_KEPT) kept.delete(oldest);
    let found: FoundBucket | undefined;
    try {
      return (found = await finding);
    } finally {
      // A failure, or a bucket that was not found, is not kept: the next caller asks the server again.
      if (!found) kept.delete(nameOrId);
    }
  };
}
