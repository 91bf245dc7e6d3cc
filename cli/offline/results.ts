import type { Failure } from '../../failures/failure.ts';
import { changesMade } from '../../engine/converge.ts';
import { changesOf, type Change } from '../output/changes.ts';
import { nameOf } from '../../schemas/items/all.ts';
import type { ItemOutcome } from '../../engine/memory-host.ts';
import { storeKeyOf } from '../../schemas/kinds.ts';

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

export function itemResult(outcome: ItemOutcome): Result {
  const { item, failure, secrets } = outcome;
  const { reason = 'Reconciled', message = '' } = item.status ?? {};
  return {
    store: storeKeyOf(item),
    kind: item.kind,
    name: nameOf(item),
    changes: changesMade(outcome).flatMap(changesOf),
    error: errorOf(failure, secrets),
    note: failure || reason === 'Reconciled' ? undefined : { reason, message },
  };
}

export function storeResult(key: string, failure: Failure): Result {
  return { store: key, kind: 'ObjectStore', name: key, changes: [], error: errorOf(failure, []) };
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
