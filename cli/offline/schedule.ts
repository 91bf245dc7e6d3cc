import pLimit, { type LimitFunction } from 'p-limit';
import type { Outcome } from '../../engine/converge.ts';
import { dependenciesOf, usability } from '../../engine/order.ts';
import type { Context } from '../../engine/reconciler.ts';
import { byKind, type Item, type ItemKind } from '../../schemas/items/all.ts';
import type { Phase } from '../../schemas/status.ts';
import { itemResult, type Result } from './results.ts';
import type { Job, Store } from './workspace.ts';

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
  const states = new Map<string, Phase>();
  const stateOf = (kind: string, name: string): Phase | undefined => states.get(`${kind} ${name}`);
  const jobs = new Map(store.jobs.map((job) => [job.item, job]));
  const ofKind = byKind((kind) => [...jobs.keys()].filter((item) => item.kind === kind));
  const results = new Map<Item, Promise<Result>>();

  const start = async (item: Item): Promise<Result> => {
    const job = jobs.get(item) as Job;
    const dependencies = dependenciesOf(item, (kind) => ofKind[kind as ItemKind]);
    await Promise.all(dependencies.map(resultOf));
    const lostADependency = dependencies.some(({ kind, spec }) => stateOf(kind, spec.name) !== 'Ready');
    const context = job.context(stateOf);
    const outcome = await run({ job, limit, lostADependency, context });
    states.set(`${item.kind} ${item.spec.name}`, usability(item, outcome.status, outcome.failure ? 'Failed' : 'Ready'));
    return report(itemResult(store, job, outcome, context.inputs.secrets));
  };
  const resultOf = (item: Item): Promise<Result> => {
    if (!results.has(item)) results.set(item, start(item));
    return results.get(item) as Promise<Result>;
  };
  return Promise.all([...jobs.keys()].map(resultOf));
}
