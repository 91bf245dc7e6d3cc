import { isDeepStrictEqual as equal } from 'node:util';
import { asList, isObject, type JsonObject } from '../schemas/values/json.ts';
import { canonicalPolicy } from '../s3-documents/policy.ts';

// What policies allow on a whole bucket, or on a folder in it. Where a condition, a variable or a part of the bucket leaves doubt, the answer is "partly".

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

function reachOfResource(pattern: string, action: string, bucket: string, folder: string): Decision {
  const arn = `arn:aws:s3:::${bucket}`;
  const hasVariable = pattern.includes('${');
  const loose = pattern.replace(/\$\{[^}]*\}/g, '*');
  const isOnBucket = ON_THE_BUCKET.test(action);
  const inside = `${arn}/${isOnBucket ? '' : folder}`;
  // MinIO matches a pattern against the bucket's name and a slash.
  const isWhole = isOnBucket
    ? loose === arn || (matches(loose, arn) && matches(loose, `${arn}/`))
    : loose.endsWith('*') && matches(loose, inside);
  if (isWhole) return hasVariable ? 'partly' : 'all';
  if (isOnBucket && matches(loose, arn)) return 'partly';
  const start = loose.slice(0, inside.length);
  if (!/[*?]/.test(start)) return start === inside ? 'partly' : 'none';
  // Some start of the pattern is this bucket, a slash and the folder, or has a star that runs past them.
  const mayReachIn = [...loose].some((_, index) => matches(loose.slice(0, index + 1), inside));
  return mayReachIn ? 'partly' : 'none';
}

/** IAM ignores the case of an action. A server that minds it takes no policy with the wrong one. */
export function namesAction({ Action, NotAction }: Statement, action: string): boolean {
  const wanted = action.toLowerCase();
  const names = (patterns: string[] = []): boolean =>
    patterns.some((pattern) => matches(pattern.toLowerCase(), wanted));
  return NotAction ? !names(NotAction) : names(Action);
}

function reachOf(statement: Statement, action: string, bucket: string, folder: string): Decision {
  const { Resource, NotResource, Condition } = statement;
  if (!namesAction(statement, action)) return 'none';
  if (NotResource)
    return NotResource.some((pattern) => reachOfResource(pattern, action, bucket, folder) === 'all')
      ? 'none'
      : 'partly';
  if (!Resource) return 'partly';
  const reaches = asList(Resource).map((pattern) => reachOfResource(pattern, action, bucket, folder));
  if (reaches.includes('all') && !Condition) return 'all';
  return reaches.some((reach) => reach !== 'none') ? 'partly' : 'none';
}

export function evaluate(policies: JsonObject[], action: string, bucket: string): Decision {
  return decide(policies.flatMap(statementsOf), action, bucket);
}

/** `folder`: empty, or with a slash at the end. */
export function decide(statements: Statement[], action: string, bucket: string, folder = ''): Decision {
  const reaches = (effect: string): Decision[] =>
    statements.filter(({ Effect }) => Effect === effect).map((statement) => reachOf(statement, action, bucket, folder));
  const [allowed, denied] = [reaches('Allow'), reaches('Deny')];
  if (denied.includes('all') || allowed.every((reach) => reach === 'none')) return 'none';
  return allowed.includes('all') && !denied.includes('partly') ? 'all' : 'partly';
}

/** Whether `after` may forbid something in the folder that `before` allows. */
export function losesAny(
  before: Statement[],
  after: Statement[],
  action: string,
  { bucket, folder }: { bucket: string; folder: string },
): boolean {
  const had = decide(before, action, bucket, folder);
  const has = decide(after, action, bucket, folder);
  if (had === 'none' || has === 'all') return false;
  if (had !== has) return true;
  // Two parts cannot be compared, so the statements are: no Allow that bears on the folder may go, and no Deny may come.
  const hasExtra = (effect: string, statements: Statement[], others: Statement[]): boolean =>
    statements
      .filter((statement) => statement.Effect === effect && reachOf(statement, action, bucket, folder) !== 'none')
      .some((statement) => !others.some((other) => equal(other, statement)));
  return hasExtra('Allow', before, after) || hasExtra('Deny', after, before);
}
