// RustFS cannot read an empty encrypted object once it has moved to a tier. So on RustFS each rule's transitions are
// stored as a rule of their own, with a least size. The rule's other actions keep its filter, and so still apply to all.
import { isDeepStrictEqual as equal } from 'node:util';
import { RESERVED_NAME_PREFIX } from '../schemas/fields.ts';
import { defined } from '../schemas/values/json.ts';
import type { LifecycleRule } from '../schemas/kinds/bucket/lifecycle.ts';
import { canonicalRules, tiersNamedBy } from './lifecycle.ts';

/** Objects up to this size stay. The filter sees an object's stored bytes, of which an empty encrypted one has 8. */
export const KEPT_BACK_BYTES = 64;

/** A stored format: `tnt.moves.<id>`, or `tnt.moves-over-<bytes>.<id>` for a rule with a least size of its own. */
const MOVES_ID = /^tnt\.moves(?:-over-(\d+))?\.(.+)$/s;
const LONGEST_ID = 255;

/** A rule as a server has it. No spec can have `movesEmptyObjects`, so a rule with it always counts as drift. */
export interface StoredRule extends LifecycleRule {
  movesEmptyObjects?: true;
}

type Conditions = NonNullable<NonNullable<LifecycleRule['filter']>['and']>;

function conditionsOf({ filter = {} }: LifecycleRule): Conditions {
  const { and, tag, ...direct } = filter;
  return and ?? { ...direct, tags: tag && [tag] };
}

const leastSizeOf = (rule: LifecycleRule): number => conditionsOf(rule).objectSizeGreaterThan ?? 0;

function withLeastSize(rule: LifecycleRule, objectSizeGreaterThan: number): LifecycleRule {
  return { ...rule, filter: { and: { ...conditionsOf(rule), objectSizeGreaterThan } } };
}

function movesSmallest(rule: LifecycleRule): boolean {
  return tiersNamedBy([rule]).length > 0 && leastSizeOf(rule) < KEPT_BACK_BYTES;
}

function movesIdOf(rule: LifecycleRule): string {
  const size = leastSizeOf(rule) > 0 ? `-over-${leastSizeOf(rule)}` : '';
  return `${RESERVED_NAME_PREFIX}moves${size}.${rule.id}`;
}

export function withoutMark({ movesEmptyObjects: _mark, ...rule }: StoredRule): LifecycleRule {
  return rule;
}

function split(rule: LifecycleRule): LifecycleRule[] {
  if (!movesSmallest(rule)) return [rule];
  const { id, status, filter, transitions, noncurrentVersionTransitions, ...otherActions } = rule;
  const moves = { id: movesIdOf(rule), status, filter, transitions, noncurrentVersionTransitions };
  const rest = Object.keys(defined(otherActions)).length > 0 ? [{ id, status, filter, ...otherActions }] : [];
  return canonicalRules([withLeastSize(moves, KEPT_BACK_BYTES), ...rest]);
}

/** What to store for canonical rules. */
export function splitMoves(rules: StoredRule[]): LifecycleRule[] {
  return canonicalRules(rules.map(withoutMark).flatMap(split));
}

/** Why a canonical rule cannot be split, and the way out. */
export function whyNotSplit(rule: LifecycleRule): string | undefined {
  if (!movesSmallest(rule)) return undefined;
  if ((conditionsOf(rule).objectSizeLessThan ?? Infinity) <= KEPT_BACK_BYTES + 1)
    return `objects of up to ${KEPT_BACK_BYTES} bytes never move on this server, and the rule is for no others: raise objectSizeLessThan, or remove the transition`;
  const excess = movesIdOf(rule).length - LONGEST_ID;
  return excess > 0 ? `its id is ${excess} characters too long for a rule with a transition: shorten it` : undefined;
}

/** The rule that `moves` was split from, unless one of its parts has been edited since. */
function wholeOf(moves: LifecycleRule, byId: Map<string | undefined, LifecycleRule>): LifecycleRule | undefined {
  const [, leastSize = 0, id] = MOVES_ID.exec(moves.id ?? '') ?? [];
  if (id === undefined) return undefined;
  const rest = byId.get(id);
  const [whole] = canonicalRules([{ ...rest, ...withLeastSize(moves, Number(leastSize)), id }]);
  return whole && equal(split(whole), canonicalRules(rest ? [moves, rest] : [moves])) ? whole : undefined;
}

/** Undoes `splitMoves`. `alone` is applied to each rule that is no part of a split one. */
export function joinMoves(
  rules: LifecycleRule[],
  alone: (rule: LifecycleRule) => StoredRule = (rule) => rule,
): StoredRule[] {
  const byId = new Map(rules.map((rule) => [rule.id, rule]));
  const wholes = new Map(rules.map((rule) => [rule, wholeOf(rule, byId)]));
  const joinedIds = new Set<string | undefined>([...wholes.values()].flatMap((whole) => whole?.id ?? []));
  return canonicalRules(rules.flatMap((rule) => wholes.get(rule) ?? (joinedIds.has(rule.id) ? [] : alone(rule))));
}

export function markedIfUnsafe(rule: LifecycleRule): StoredRule {
  return movesSmallest(rule) ? { ...rule, movesEmptyObjects: true } : rule;
}
