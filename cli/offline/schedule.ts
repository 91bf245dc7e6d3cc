import pLimit, { type LimitFunction } from 'p-limit';
import type { Outcome } from '../../engine/converge.ts';
import { handleOf, handlesOf, referencesOf, usability } from '../../engine/order.ts';
import type { Context, Found, Reference } from '../../engine/reconciler.ts';
import type { ItemKind } from '../../schemas/items/all.ts';
import { itemResult, type Result } from './results.ts';
import type { Job, Others, Store } from './workspace.ts';

export interface Turn {
  job: Job;
  context: Context;
  /** Keeps the store within its parallelism. */
  limit: LimitFunction;
  /** Whether something that the item may need has failed, so that waiting for it is pointless. */
  lostADependency: boolean;
}

/** Runs a store's items in parallel, each after those that it uses. */
export function inDependencyOrder(
  store: Store,
  parallelism: number,
  run: (turn: Turn) => Promise<Outcome>,
  report: (result: Result) => Result = (result) => result,
): Promise<Result[]> {
  const limit = pLimit(parallelism);
  const byHandle = new Map<string, Job[]>();
  for (const job of store.jobs)
    for (const handle of handlesOf(job.item)) (byHandle.get(handle) ?? byHandle.set(handle, []).get(handle))?.push(job);
  const byClaim = new Map(store.jobs.map((job) => [`${job.item.kind} ${job.name}`, job]));
  const ended = new Map<Job | undefined, Found>();
  const results = new Map<Job, Promise<Result>>();
  const othersOf = ({ item }: Job): Others => {
    const jobFor = (kind: ItemKind, reference: Reference): Job | undefined =>
      byHandle.get(handleOf(item, kind, reference))?.[0];
    return {
      declared: (kind, name) => ended.get(byClaim.get(`${kind} ${name}`))?.state,
      find(kind, reference) {
        const job = jobFor(kind, reference);
        return ended.get(job) ?? (job && { item: job.item, state: 'Pending', names: [job.name] });
      },
    };
  };

  const start = async (job: Job): Promise<Result> => {
    const dependencies = referencesOf(job.item).flatMap((handle) => byHandle.get(handle) ?? []);
    await Promise.all(dependencies.map(resultOf));
    const lostADependency = dependencies.some((other) => ended.get(other)?.state !== 'Ready');
    const context = job.context(othersOf(job));
    const outcome = await run({ job, limit, lostADependency, context });
    const { status, failure } = outcome;
    const state = usability(job.item, status, failure ? 'Failed' : 'Ready');
    ended.set(job, { item: { ...job.item, status }, state, names: [job.name] });
    return report(itemResult(store, job, outcome, context.inputs.secrets));
  };
  const resultOf = (job: Job): Promise<Result> => {
    const result = results.get(job) ?? start(job);
    results.set(job, result);
    return result;
  };
  return Promise.all(store.jobs.map(resultOf));
}
