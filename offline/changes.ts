import { isDeepStrictEqual as equal } from 'node:util';
import { defined, isObject } from '../schemas/values/json.ts';
import { labelOf, type Description } from '../engine/loop/action.ts';

export interface Change {
  action: Description['verb'];
  field: string;
  before?: unknown;
  after?: unknown;
  risk?: string;
}

const isListOfObjects = (value: unknown): value is Record<string, unknown>[] =>
  Array.isArray(value) && value.every(isObject);

function listDifferences(field: string, before: Record<string, unknown>[], after: Record<string, unknown>[]): Change[] {
  const removed = before.filter((entry) => !after.some((other) => equal(entry, other)));
  const added = after.filter((entry) => !before.some((other) => equal(entry, other)));
  const ids = [...new Set([...removed, ...added].map(({ id }) => id))];
  if (ids.every((id) => typeof id === 'string')) {
    const withId = (entries: Record<string, unknown>[], id: string): unknown =>
      entries.find((entry) => entry.id === id);
    return ids.flatMap((id) => differences(`${field}[${id}]`, withId(removed, id), withId(added, id)));
  }
  if (removed.length === 1 && added.length === 1) return differences(`${field}[]`, removed[0], added[0]);
  return [
    ...removed.flatMap((entry) => differences(`${field}[]`, entry, undefined)),
    ...added.flatMap((entry) => differences(`${field}[]`, undefined, entry)),
  ];
}

function differences(field: string, before: unknown, after: unknown): Change[] {
  if (equal(before, after)) return [];
  if (isObject(before) && isObject(after)) {
    return Object.keys({ ...before, ...after }).flatMap((key) =>
      differences(`${field}.${key}`, before[key], after[key]),
    );
  }
  if (isListOfObjects(before ?? []) && isListOfObjects(after ?? []))
    return listDifferences(field, (before ?? []) as [], (after ?? []) as []);
  return [
    defined({
      action: before === undefined ? 'create' : after === undefined ? 'delete' : 'update',
      field,
      before,
      after,
    }),
  ];
}

/** One write, as the smallest fields that it changes. */
export function changesOf(action: Description): Change[] {
  const { verb, before, after, revokes, category } = action;
  if (category === 'bookkeeping') return [];
  const field = labelOf(action);
  const risk = action.risk ?? (revokes && `it revokes ${revokes}`);
  const [first = { action: verb, field }, ...rest] = differences(field, before, after);
  return [defined({ ...first, risk }), ...rest];
}
