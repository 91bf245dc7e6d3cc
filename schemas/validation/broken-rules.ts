import type { Check, Problem, Rule } from './builders.ts';

const NONE: Problem[] = [];

function problemsFrom(rule: Rule<unknown> | Check<unknown>, value: unknown): Problem[] {
  try {
    if (typeof rule === 'function') return rule(value);
    return !rule.holds || rule.holds(value) ? NONE : [{ path: rule.field ? [rule.field] : [], message: rule.message }];
  } catch {
    // Rules assume the right shape. Where it is wrong, ajv has already said so.
    return NONE;
  }
}

/** The problems that a schema's `rules` find in a value, if there are any. */
export function brokenRules(rules: (Rule<unknown> | Check<unknown>)[], value: unknown): Problem[] | undefined {
  let problems: Problem[] | undefined;
  for (const rule of rules) {
    for (const problem of problemsFrom(rule, value)) (problems ??= []).push(problem);
  }
  return problems;
}
