import type { Failure } from '../failures/failure.ts';
import type { Change } from './changes.ts';
import { nameOf, type Item } from '../schemas/kinds/items.ts';
import type { ItemOutcome } from './memory-host.ts';
import { acceptanceChanges, itemResult, ownResult, resultFor, type Accepting } from './forecast/results.ts';
import { idOf, isLeaving } from '../schemas/resource.ts';
import type { Recalled } from './apply/recall.ts';

export interface Result {
  /** For an item that a run has tried. Two resources can have one name, when one takes the other's place. */
  id?: string;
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

/** `earlier`: the item as the last run had it. */
export function appliedResult(earlier: Item | undefined, outcome: ItemOutcome): Result {
  const { item, failure, secrets } = outcome;
  const result = { ...itemResult(earlier, outcome, [], true), id: idOf(item), name: nameOf(item) };
  // A status hides the store's troubles from other namespaces. That of a leaving item has the way out.
  return isLeaving(item) ? result : { ...result, error: errorOf(failure, secrets) };
}

export function acceptanceResults(key: string, before: Accepting, after: Accepting): Result[] {
  const changes = acceptanceChanges(before, after);
  return changes.length > 0 ? [ownResult('ObjectStore', key, { changes })] : [];
}

/** What the record has, the files lack, and the run does not touch. */
export function leftAloneResults({ elsewhere, shared }: Recalled): Result[] {
  const notInFiles = {
    reason: 'NotInFiles',
    message: 'it is not in these files, and is left alone: --prune removes it',
  };
  return [
    ...elsewhere.map((item) => resultFor(item, { note: notInFiles })),
    ...shared.map(({ item, store, isNew }) => {
      const message = `it stays as it is for as long as ${store} has it too. If that is no longer applied, as after a rename, apply it once with empty lists`;
      const changes: Change[] = isNew ? [{ action: 'delete', field: 'resource' }] : [];
      return resultFor(item, { changes, note: { reason: 'Retained', message } });
    }),
  ];
}

export function storeResult(key: string, failure: Failure, secrets: string[] = []): Result {
  return ownResult('ObjectStore', key, { error: errorOf(failure, secrets) });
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
    unchanged: count(({ changes, error, note }) => changes.length === 0 && !error && note?.reason !== 'NotInFiles'),
    failed: count(({ error }) => error),
    risky: count(({ changes }) => changes.some(({ risk }) => risk)),
  };
}
