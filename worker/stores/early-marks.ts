import { pauseOf } from '../../engine/loop/admission.ts';
import { storeKeyOf } from '../../schemas/kinds/definitions.ts';
import type { ClusterView } from '../controllers/cluster-view.ts';
import type { StoreSessions } from './store-sessions.ts';

/** With fewer Buckets, the first new one waits less than a second for the marks. */
export const MANY_BUCKETS = 1000;

/**
 * A new Bucket waits until every bucket's mark is known. So the marks of a large store are read while the caches fill,
 * which takes longer. This only reads, and so a standby may do it too. Returns the way to stop looking for such stores.
 */
export function readMarksEarly(view: ClusterView, opening: Promise<StoreSessions>): () => void {
  let counts: Map<string, number> | undefined = new Map();

  async function readMarks(storeKey: string): Promise<void> {
    const sessions = await opening;
    const store = view.stores.cache.get(storeKey);
    if (store?.status?.phase !== 'Ready' || pauseOf(store) || !view.shard.isOpen(storeKey)) return;
    // A store with an account is opened only after a look at all of its items.
    if (store.status.account === undefined) await (await sessions.open(store)).learnMarks();
  }

  view.items.Bucket.cache.onChange((before, after) => {
    if (!counts || before || !after) return;
    const storeKey = storeKeyOf(after);
    const count = (counts.get(storeKey) ?? 0) + 1;
    counts.set(storeKey, count);
    // After a failure, the first new Bucket reads the marks itself.
    if (count === MANY_BUCKETS) readMarks(storeKey).catch(() => undefined);
  });
  return () => (counts = undefined);
}
