// What a final run makes sure of besides the objects, before it says that the apps may switch.
import type { Backend } from '../backends/contract/backend.ts';
import { comesToHold } from '../concurrency/comes-to-hold.ts';
import { theirs } from '../engine/store/survey.ts';
import type { BucketMove } from './bucket-move.ts';
import { hasChangedSinceListed } from './count-check.ts';

/** Resolves to a function that names the buckets which have been made since. */
export async function watchForBuckets(source: Backend): Promise<() => Promise<string[]>> {
  const before = new Set(await source.buckets.list());
  return async () => {
    const made = (await source.buckets.list()).filter((name) => !before.has(name));
    return theirs(made.map((name) => [name, name])).map(([name]) => name);
  };
}

/** Notes in each move whether its bucket still refuses uploads when the time is up. */
export async function waitForQuotas(moves: BucketMove[], destination: Backend, withinMs: number): Promise<void> {
  const waitUntil = Date.now() + withinMs;
  let hasWaited = false;
  for (const move of moves.filter(({ hasArrived, entry }) => hasArrived && entry.quota)) {
    const { name } = move.pair;
    const takesUploads = async (): Promise<boolean> => (await destination.hasMeasured?.(name)) ?? true;
    if (await takesUploads()) continue;
    console.log(`${name}: waiting for the destination to measure it, since its quota refuses uploads until then`);
    move.refusesUploads = !(await comesToHold(takesUploads, waitUntil - Date.now()));
    hasWaited = true;
  }
  for (const move of hasWaited ? moves : []) move.wasWrittenLate ||= await hasChangedSinceListed(move, false);
}
