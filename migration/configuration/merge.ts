import { defined, stableJson, type JsonObject } from '../../schemas/values/json.ts';
import { isKey, type DescribedItem, type Fields } from './described.ts';
import type { ItemKind } from '../../schemas/kinds/items.ts';

// The three-way comparison of one item of the configuration. A part is a field, or several that say one thing.

/** A stored format: what runs have done about one item. */
export interface MovedItem extends DescribedItem {
  /** The item as the destination showed it after `fields` was written. Missing until it is known to be there. */
  seen?: Fields;
  /** Parts that a run was about to write. */
  writing?: string[];
}

export interface MergedItem extends DescribedItem {
  /** The item as the source has it now. */
  source: Fields;
  isNew: boolean;
  /** It was deleted at the destination, and stays so. */
  isGone: boolean;
  /** The parts that changed only at the source. */
  follows: string[];
  /** The parts that someone has changed at the destination. */
  stays: string[];
  /** The parts that changed on both sides. */
  clashes: string[];
}

const PART_OF: Record<string, string> = {
  anonymous: 'policy',
  grants: 'policy',
  versioningExclusions: 'versioning',
  secretValues: 'secret',
};
const NOT_COMPARED = ['name', 'adopt', 'credsSecret', 'accessKey'];

export const isDue = ({ isNew, follows }: MergedItem): boolean => isNew || follows.length > 0;

export const partOf = (field: string): string => PART_OF[field] ?? field;

function partsIn(...all: (Fields | undefined)[]): string[] {
  const fields = all.flatMap((one) => Object.keys(one ?? {})).filter((field) => !NOT_COMPARED.includes(field));
  return [...new Set(fields.map(partOf))];
}

const only = (fields: JsonObject, isWanted: (part: string) => boolean): JsonObject =>
  Object.fromEntries(Object.entries(fields).filter(([field]) => isWanted(partOf(field))));

function differ(part: string, one: Fields, other: Fields): boolean {
  const textOf = (fields: Fields): string => stableJson(defined(only(fields, (found) => found === part)));
  return textOf(one) !== textOf(other);
}

/** `base`, with those parts as `other` has them. */
export function withParts(base: Fields, parts: string[], other: Fields): Fields {
  return { ...only(base, (part) => !parts.includes(part)), ...only(other, (part) => parts.includes(part)) } as Fields;
}

/** What has left the source stays as it was, except that it gives no more access. */
export function afterLeaving({ kind, fields }: DescribedItem): DescribedItem {
  if (fields.ldap) return { kind, fields: { ...fields, policies: [] } };
  // A disabled group would take from its members the rights that they have of their own.
  if (kind === 'Group') return { kind, fields: { ...fields, policies: [], disabled: fields.disabled && false } };
  return { kind, fields: isKey({ kind, fields }) ? { ...fields, disabled: true } : fields };
}

/** Drops the policies and members that were deleted at the destination, which `apply` would wait for in vain. */
export function withoutReferences(fields: Fields, isGone: (kind: ItemKind, name: string) => boolean): Fields {
  const kept = (kind: ItemKind, names: unknown): unknown =>
    (names as string[] | undefined)?.filter((name) => !isGone(kind, name));
  return defined({ ...fields, policies: kept('Policy', fields.policies), members: kept('User', fields.members) });
}

export function merge(
  { kind, fields: source }: DescribedItem,
  moved: MovedItem | undefined,
  there: Fields | undefined,
): MergedItem {
  const untouched = { kind, source, fields: source, isNew: false, isGone: false, follows: [], stays: [], clashes: [] };
  const { fields: before, seen, writing = [] } = moved ?? {};
  if (!before || !seen) return { ...untouched, isNew: true, follows: partsIn(source) };

  const parts = partsIn(source, before, seen, there);
  const news = parts.filter((part) => differ(part, source, before) || writing.includes(part));
  if (!there) return { ...untouched, isGone: true, clashes: source.disabled ? [] : news };
  const stays = parts.filter(
    (part) => differ(part, there, seen) && differ(part, there, source) && !writing.includes(part),
  );
  return {
    ...untouched,
    fields: withParts(source, stays, there),
    follows: news.filter((part) => !stays.includes(part)),
    stays,
    clashes: news.filter((part) => stays.includes(part)),
  };
}

/** The record of an item after a write, when the destination shows `there`. Parts that stay keep their old record. */
export function recordOf({ kind, source, stays }: MergedItem, moved: MovedItem | undefined, there: Fields): MovedItem {
  return {
    kind,
    fields: withParts(source, stays, moved?.fields ?? source),
    seen: withParts(there, stays, moved?.seen ?? there),
  };
}
