import { asList, isObject, type JsonObject } from '../schemas/json.ts';
import { canonicalPolicy } from './policy.ts';

// What policies allow on a whole bucket. Where a condition, a variable or a part of the bucket leaves doubt, the answer is "partly".

export type Decision = 'all' | 'partly' | 'none';

export interface Statement {
  Effect?: string;
  Principal?: unknown;
  NotPrincipal?: unknown;
  Action?: string[];
  NotAction?: string[];
  Resource?: string[];
  NotResource?: string[];
  Condition?: unknown;
}

const ON_THE_BUCKET = /Bucket|Configuration$/;

/** A policy is asked about many actions, and for many holders. */
const STATEMENTS = new WeakMap<JsonObject, Statement[]>();

export function statementsOf(policy: JsonObject): Statement[] {
  const statements = STATEMENTS.get(policy) ?? asList(canonicalPolicy(policy).Statement).filter(isObject);
  STATEMENTS.set(policy, statements);
  return statements;
}

/** `*` is any text and `?` any one character. No backtracking, so a hostile pattern costs nothing. */
export function matches(pattern: string, text: string): boolean {
  const literal = /^[^*?]*/.exec(pattern)?.[0] ?? '';
  if (literal === pattern || !text.startsWith(literal)) return pattern === text;
  if (pattern === `${literal}*`) return true;
  let reached = new Set([literal.length]);
  for (const character of pattern.slice(literal.length)) {
    const first = Math.min(...reached);
    reached =
      character === '*'
        ? new Set(Array.from({ length: Math.max(0, text.length + 1 - first) }, (_, index) => first + index))
        : new Set(
            [...reached].filter((at) => at < text.length && ['?', text[at]].includes(character)).map((at) => at + 1),
          );
  }
  return reached.has(text.length);
}

function reachOfResource(pattern: string, action: string, bucket: string): Decision {
  const arn = `arn:aws:s3:::${bucket}`;
  const hasVariable = pattern.includes('${');
  const loose = pattern.replace(/\$\{[^}]*\}/g, '*');
  const isOnBucket = ON_THE_BUCKET.test(action);
  // MinIO matches a pattern against the bucket's name and a slash.
  const isWhole = isOnBucket
    ? loose === arn || (matches(loose, arn) && matches(loose, `${arn}/`))
    : loose.endsWith('*') && matches(loose, `${arn}/`);
  if (isWhole) return hasVariable ? 'partly' : 'all';
  if (isOnBucket && matches(loose, arn)) return 'partly';
  const start = loose.slice(0, arn.length + 1);
  if (!/[*?]/.test(start)) return start === `${arn}/` ? 'partly' : 'none';
  // Some start of the pattern is this bucket and a slash, or has a star that runs past them.
  const mayReachIn = [...loose].some((_, index) => matches(loose.slice(0, index + 1), `${arn}/`));
  return mayReachIn ? 'partly' : 'none';
}

/** IAM ignores the case of an action. A server that minds it takes no policy with the wrong one. */
export function namesAction({ Action, NotAction }: Statement, action: string): boolean {
  const wanted = action.toLowerCase();
  const names = (patterns: string[] = []): boolean =>
    patterns.some((pattern) => matches(pattern.toLowerCase(), wanted));
  return NotAction ? !names(NotAction) : names(Action);
}

function reachOf(statement: Statement, action: string, bucket: string): Decision {
  const { Resource, NotResource, Condition } = statement;
  if (!namesAction(statement, action)) return 'none';
  if (NotResource)
    return NotResource.some((pattern) => reachOfResource(pattern, action, bucket) === 'all') ? 'none' : 'partly';
  if (!Resource) return 'partly';
  const reaches = asList(Resource).map((pattern) => reachOfResource(pattern, action, bucket));
  if (reaches.includes('all') && !Condition) return 'all';
  return reaches.some((reach) => reach !== 'none') ? 'partly' : 'none';
}

export function evaluate(policies: JsonObject[], action: string, bucket: string): Decision {
  return decide(policies.flatMap(statementsOf), action, bucket);
}

export function decide(statements: Statement[], action: string, bucket: string): Decision {
  const reaches = (effect: string): Decision[] =>
    statements.filter(({ Effect }) => Effect === effect).map((statement) => reachOf(statement, action, bucket));
  const [allowed, denied] = [reaches('Allow'), reaches('Deny')];
  if (denied.includes('all') || allowed.every((reach) => reach === 'none')) return 'none';
  return allowed.includes('all') && !denied.includes('partly') ? 'all' : 'partly';
}
