import { isDeepStrictEqual as equal } from 'node:util';
import { defined, isObject } from '../../schemas/values/json.ts';
import type { Description } from './action.ts';

export interface Difference {
  action: Description['verb'];
  field: string;
  before?: unknown;
  after?: unknown;
}

const isListOfObjects = (value: unknown): value is Record<string, unknown>[] =>
  Array.isArray(value) && value.every(isObject);

function listDifferences(
  field: string,
  before: Record<string, unknown>[],
  after: Record<string, unknown>[],
): Difference[] {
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

/** The smallest parts of `field` in which two values differ. */
export function differences(field: string, before: unknown, after: unknown): Difference[] {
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
