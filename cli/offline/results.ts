import type { Failure } from '../../failures/failure.ts';
import type { Outcome } from '../../engine/converge.ts';
import { changesOf, type Change } from '../output/changes.ts';
import type { Job, Store } from './workspace.ts';
import { nameOf } from '../../schemas/items/all.ts';

export interface Result {
  store: string;
  kind: string;
  name: string;
  changes: Change[];
  /** Something to know of an item that matches. */
  note?: { reason: string; message: string };
  error?: { reason: string; message: string };
}

function errorOf(failure: Failure | undefined, secrets: string[]): Result['error'] {
  const verdict = failure?.toVerdict(secrets);
  return verdict && { reason: verdict.reason, message: verdict.message };
}

export function itemResult(
  store: Store,
  { item }: Job,
  { actions, failure, remark }: Outcome,
  secrets: string[],
): Result {
  return {
    store: store.key,
    kind: item.kind,
    name: nameOf(item),
    changes: actions.flatMap(changesOf),
    error: errorOf(failure, secrets),
    note: failure ? undefined : remark,
  };
}

export function storeResult(store: Store, failure: Failure): Result {
  return { store: store.key, kind: 'ObjectStore', name: store.key, changes: [], error: errorOf(failure, []) };
}

export interface Summary {
  changed: number;
  unchanged: number;
  failed: number;
  risky: number;
}

export function summarize(results: Result[]): Summary {
  const count = (matches: (result: Result) => unknown): number => results.filter(matches).length;
  return {
    changed: count(({ changes, error }) => changes.length > 0 && !error),
    unchanged: count(({ changes, error }) => changes.length === 0 && !error),
    failed: count(({ error }) => error),
    risky: count(({ changes }) => changes.some(({ risk }) => risk)),
  };
}
