// What a final run makes sure of besides the objects, before it says that the apps may switch.
import type { Backend } from '../backends/contract/backend.ts';
import { comesToHold } from '../concurrency/comes-to-hold.ts';
import { theirs } from '../engine/store/survey.ts';
import { UserError } from '../failures/user-error.ts';
import type { BucketMove } from './bucket-move.ts';

/** Resolves to a function that names the buckets which have been made since. */
export async function watchForBuckets(source: Backend): Promise<() => Promise<string[]>> {
  const before = new Set(await source.buckets.list());
  return async () => {
    const made = (await source.buckets.list()).filter((name) => !before.has(name));
    return theirs(made.map((name) => [name, name])).map(([name]) => name);
  };
}

export async function waitForQuotas(moves: BucketMove[], destination: Backend, withinMs: number): Promise<void> {
  const waitUntil = Date.now() + withinMs;
  for (const { name } of moves.map(({ entry }) => entry).filter(({ quota }) => quota)) {
    const takesUploads = async (): Promise<boolean> => (await destination.hasMeasured?.(name)) ?? true;
    if (await takesUploads()) continue;
    console.log(`${name}: waiting for the destination to measure it, since its quota refuses uploads until then`);
    if (!(await comesToHold(takesUploads, waitUntil - Date.now())))
      throw new UserError(
        `bucket ${name}: the destination refuses uploads until its scanner has measured the bucket for its quota: run this again, or give it longer with --timeout`,
      );
  }
}
