import { asList, defined, isObject, stableJson, type JsonObject } from '../schemas/values/json.ts';
import type { LifecycleRule } from '../schemas/kinds/bucket/lifecycle.ts';
import { toXml } from './xml.ts';

type Filter = NonNullable<LifecycleRule['filter']>;
type Conditions = NonNullable<Filter['and']>;

const NUMBERS = new Set([
  'days',
  'noncurrentDays',
  'newerNoncurrentVersions',
  'daysAfterInitiation',
  'objectSizeGreaterThan',
  'objectSizeLessThan',
]);
const BLOCKS = new Set([
  'filter',
  'and',
  'expiration',
  'noncurrentVersionExpiration',
  'delMarkerExpiration',
  'abortIncompleteMultipartUpload',
]);
const FLAGS = new Set(['expiredObjectDeleteMarker', 'expiredObjectAllVersions']);
const PLURALS: Record<string, string> = {
  rule: 'rules',
  transition: 'transitions',
  noncurrentVersionTransition: 'noncurrentVersionTransitions',
};
const LISTS = new Set([...Object.values(PLURALS), 'tags']);

function fieldName(name: string, parent: string): string {
  const camel = name === 'ID' ? 'id' : name.charAt(0).toLowerCase() + name.slice(1);
  return camel === 'tag' && parent === 'and' ? 'tags' : (PLURALS[camel] ?? camel);
}

/** An S3 document, from XML or from the JSON of the AWS CLI or mc, with the spec's names and types. */
export function fromS3Names(value: unknown, name = ''): unknown {
  if (typeof value === 'string') {
    if (BLOCKS.has(name) && value.trim() === '') return {};
    if (NUMBERS.has(name) && /^\s*\d+\s*$/.test(value)) return Number(value);
    if (FLAGS.has(name) && /^\s*(true|false)\s*$/.test(value)) return value.includes('true');
    return ['status', 'date', 'storageClass'].includes(name) ? value.trim() : value;
  }
  if (Array.isArray(value)) return value.map((entry) => fromS3Names(entry, name));
  if (!isObject(value)) return value;
  const fields = Object.entries(value).filter(([key, field]) => key !== '#text' && field !== null);
  return Object.fromEntries(
    fields.map(([key, field]) => {
      const renamed = fieldName(key, name);
      return [renamed, fromS3Names(LISTS.has(renamed) ? asList(field) : field, renamed)];
    }),
  );
}

function sorted<T>(entries: T[] | undefined): T[] | undefined {
  return entries?.length ? entries.toSorted((a, b) => (stableJson(a) < stableJson(b) ? -1 : 1)) : undefined;
}

/** Drops what servers write for "not set": zero, false and empty text. */
function meaningful<T extends object>(block: T | undefined): T | undefined {
  const fields = Object.entries(block ?? {}).filter(([, value]) => value);
  return fields.length > 0 ? (Object.fromEntries(fields) as T) : undefined;
}

function withDay<T extends { date?: string }>(block: T): T {
  return typeof block.date === 'string' && block.date ? { ...block, date: block.date.slice(0, 10) } : block;
}

function canonicalFilter({ prefix, filter = {} }: LifecycleRule): Filter | undefined {
  const { and, tag, ...direct } = filter;
  const tags = sorted([...(and?.tags ?? []), ...(tag?.key ? [tag] : [])]);
  const conditions = meaningful<Conditions>({ prefix, ...meaningful(direct), ...meaningful(and), tags });
  if (!conditions) return undefined;
  if (Object.keys(conditions).length > 1 || (tags?.length ?? 0) > 1) return { and: conditions };
  return tags ? { tag: tags[0] } : conditions;
}

function canonicalRule(rule: LifecycleRule, index: number): LifecycleRule {
  const { prefix: _inFilter, ...rest } = rule;
  const { expiration, transitions, noncurrentVersionTransitions: oldTransitions } = rule;
  return defined({
    ...rest,
    id: rule.id || `rule-${index + 1}`,
    status: rule.status ?? 'Enabled',
    filter: canonicalFilter(rule),
    // MinIO writes a transition after zero days with no Days at all.
    transitions: sorted(transitions?.map(({ days = 0, ...move }) => (move.date ? withDay(move) : { ...move, days }))),
    expiration: meaningful(expiration && withDay(expiration)),
    noncurrentVersionTransitions: sorted(
      oldTransitions?.map((move) => ({
        ...meaningful(move),
        storageClass: move.storageClass,
        noncurrentDays: move.noncurrentDays ?? 0,
      })),
    ),
    noncurrentVersionExpiration: meaningful(rule.noncurrentVersionExpiration),
    delMarkerExpiration: meaningful(rule.delMarkerExpiration),
    abortIncompleteMultipartUpload: meaningful(rule.abortIncompleteMultipartUpload),
  });
}

/** One spelling for each meaning, still valid in a spec. Fields that we do not know are kept, so that they differ. */
export function canonicalRules(rules: LifecycleRule[]): LifecycleRule[] {
  return rules.map(canonicalRule).sort((a, b) => ((a.id ?? '') < (b.id ?? '') ? -1 : 1));
}

export function tiersNamedBy(rules: LifecycleRule[] | undefined): string[] {
  const moves = (rules ?? []).flatMap((rule) => [
    ...(rule.transitions ?? []),
    ...(rule.noncurrentVersionTransitions ?? []),
  ]);
  return [...new Set(moves.map((move) => move.storageClass))];
}

function toS3Names(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(toS3Names);
  if (!isObject(value)) return value;
  const renamed = Object.entries(value).map(([key, field]): [string, unknown] => {
    const singular = LISTS.has(key) ? key.slice(0, -1) : key;
    const name = key === 'id' ? 'ID' : singular.charAt(0).toUpperCase() + singular.slice(1);
    return [name, key === 'date' ? `${field as string}T00:00:00Z` : toS3Names(field)];
  });
  return Object.fromEntries(renamed);
}

export function lifecycleXml(rules: LifecycleRule[]): string {
  const withFilters: JsonObject[] = rules.map((rule) => ({ ...rule, filter: rule.filter ?? { prefix: '' } }));
  return toXml('LifecycleConfiguration', toS3Names({ rules: withFilters }));
}
