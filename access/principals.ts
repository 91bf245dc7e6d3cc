// Whom the statements of a bucket's policy are about.
import { withoutStatements } from '../s3-documents/policy.ts';
import { asList, isObject, type JsonObject } from '../schemas/values/json.ts';
import { isDeny, matches, statementsOf, type Statement } from './evaluate.ts';

/**
 * Servers match each principal, as a pattern, against the empty name of an unsigned request. A "?" that meets the end
 * of the name matches whatever follows it, and a variable may stand for nothing.
 */
const MATCHES_NO_NAME = /^[\s*]*(\?|\$\{|$)/;

export function principalsOf({ Principal }: Statement): unknown[] {
  return isObject(Principal) ? Object.values(Principal).flatMap(asList) : asList(Principal);
}

/** Whether the statement may be about unsigned requests. In doubt, it is. */
export function isAboutAnyone(statement: Statement): boolean {
  const names = principalsOf(statement);
  const isOpen = (name: unknown): boolean => typeof name !== 'string' || MATCHES_NO_NAME.test(name);
  return statement.NotPrincipal !== undefined || names.length === 0 || names.some(isOpen);
}

export function allowsAnyone(policy: JsonObject | undefined): boolean {
  return statementsOf(policy).some((statement) => !isDeny(statement) && isAboutAnyone(statement));
}

/** The policy less what it allows to unsigned requests. */
export function withoutAnonymous(policy: JsonObject | undefined): JsonObject | undefined {
  return withoutStatements(policy, (Statement) => allowsAnyone({ Statement }));
}

function mayBeAbout(statement: Statement, caller: string | undefined): boolean {
  if (caller === '') return isAboutAnyone(statement);
  if (caller === undefined || statement.NotPrincipal !== undefined) return true;
  const patterns = principalsOf(statement).map(String);
  return patterns.length === 0 || patterns.some((pattern) => /[?$]/.test(pattern) || matches(pattern, caller));
}

/**
 * The statements of a bucket's policy that are about `caller`: empty for an unsigned request, undefined if not known.
 * A statement that only may be about the caller is given a condition, so that it counts as `partly`.
 */
export function statementsAbout(policy: JsonObject | undefined, caller: string | undefined): Statement[] {
  const isCaller = (pattern: string): boolean => (caller === undefined ? pattern === '*' : matches(pattern, caller));
  return statementsOf(policy).flatMap((statement) => {
    const { Principal, NotPrincipal, Condition = true } = statement;
    const named = asList(isObject(Principal) ? Principal.AWS : undefined).map(String);
    if (!NotPrincipal && named.some(isCaller)) return statement;
    return mayBeAbout(statement, caller) ? { ...statement, Condition } : [];
  });
}
