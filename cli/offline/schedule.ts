import pLimit, { type LimitFunction } from 'p-limit';
import type { Bucket } from '../../schemas/bucket.ts';
import type { Phase } from '../../schemas/status.ts';
import type { User } from '../../schemas/user.ts';
import type { Context } from '../../engine/reconciler.ts';
import type { Change } from '../output/changes.ts';
import type { Job, Store } from './workspace.ts';

export interface Result {
  store: string;
  kind: string;
  name: string;
  changes: Change[];
  error?: { reason: string; message: string };
}

export interface Turn {
  job: Job;
  context(): Context;
  /** Keeps the store within its parallelism. */
  limit: LimitFunction;
  /** Whether something that the item may need has failed, so that waiting for it is pointless. */
  lostADependency: boolean;
}

function dependsOn({ item }: Job, { item: other }: Job): boolean {
  if (item.kind === 'User')
    return other.kind === 'Policy' && ((item as User).spec.policies?.includes(other.spec.name) ?? false);
  return other.kind === 'Tier' && (item as Bucket).spec.lifecycle !== undefined;
}

/** Runs a store's items in parallel: each user after its policies, and each lifecycle after the tiers. */
export function inDependencyOrder(
  store: Store,
  parallelism: number,
  run: (turn: Turn) => Promise<Result>,
): Promise<Result[]> {
  const limit = pLimit(parallelism);
  const states = new Map<string, Phase>();
  const start = async (job: Job, after: Promise<Result>[]): Promise<Result> => {
    const lostADependency = (await Promise.all(after)).some((result) => result.error);
    const result = await run({
      job,
      limit,
      lostADependency,
      context: () => job.context((kind, name) => states.get(`${kind} ${name}`)),
    });
    states.set(`${result.kind} ${result.name}`, result.error ? 'Failed' : 'Ready');
    return result;
  };
  const first = new Map(
    store.jobs.filter(({ item }) => ['Tier', 'Policy'].includes(item.kind)).map((job) => [job, start(job, [])]),
  );
  const needed = (job: Job): Promise<Result>[] =>
    [...first].filter(([other]) => dependsOn(job, other)).map(([, result]) => result);
  return Promise.all(store.jobs.map((job) => first.get(job) ?? start(job, needed(job))));
}
