import { isDeepStrictEqual as equal } from 'node:util';
import { asList, isObject, type JsonObject } from '../schemas/values/json.ts';
import { canonicalPolicy, EVERY_BUCKET } from '../s3-documents/policy.ts';

/** What policies allow of a bucket, or of a folder in it. A condition, a variable or a narrower resource makes it `partly`. */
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

/** Sets of statements that must each allow a request, such as a user's and those of its service account. */
export type Bounds = Statement[][];

/** What someone may do in one bucket, for any action. */
export type Judge = (action: string) => Decision;

export const isAllow = ({ Effect }: Statement): boolean => Effect === 'Allow';
export const isDeny = ({ Effect }: Statement): boolean => Effect === 'Deny';
export const ALLOW_ALL: Statement = { Effect: 'Allow', Action: ['*'], Resource: [EVERY_BUCKET] };

const ORDER: Decision[] = ['none', 'partly', 'all'];
export const least = (decisions: Decision[]): Decision => ORDER.find((one) => decisions.includes(one)) ?? 'all';
export const most = (decisions: Decision[]): Decision => ORDER.findLast((one) => decisions.includes(one)) ?? 'none';

const ON_THE_BUCKET = /Bucket|Configuration$/;

/** A cache, since one policy is asked about many actions and many callers. */
const STATEMENTS = new WeakMap<JsonObject, Statement[]>();

export function statementsOf(policy: JsonObject | undefined): Statement[] {
  if (!policy) return [];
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
  // The pattern may match objects in the folder if some prefix of the pattern matches the folder's own ARN.
  const mayReachIn = [...loose].some((_, index) => matches(loose.slice(0, index + 1), inside));
  return mayReachIn ? 'partly' : 'none';
}

/** IAM ignores the case of an action. A server that minds the case refuses a policy that has it wrong. */
export function namesAction({ Action, NotAction }: Statement, action: string): boolean {
  const wanted = action.toLowerCase();
  const names = (patterns: string[] = []): boolean =>
    patterns.some((pattern) => matches(pattern.toLowerCase(), wanted));
  return NotAction ? !names(NotAction) : names(Action);
}

function reachOf(statement: Statement, action: string, bucket: string, folder: string): Decision {
  const { Resource, NotResource, Condition } = statement;
  if (!namesAction(statement, action)) return 'none';
  const patterns = NotResource ?? Resource;
  if (!patterns) return 'partly';
  const matched = most(patterns.map((pattern) => reachOfResource(pattern, action, bucket, folder)));
  if (NotResource) return matched === 'all' ? 'none' : 'partly';
  return least([matched, Condition ? 'partly' : 'all']);
}

/** `folder`: empty, or with a slash at the end. */
export function decide(statements: Statement[], action: string, bucket: string, folder = ''): Decision {
  const reach = (some: Statement[]): Decision => most(some.map((one) => reachOf(one, action, bucket, folder)));
  const denied = reach(statements.filter(isDeny));
  return denied === 'all' ? 'none' : least([reach(statements.filter(isAllow)), denied === 'none' ? 'all' : 'partly']);
}

const GET = 's3:GetObject';

/** MinIO and RustFS each take GetObjectVersion for GetObject too, in different cases. */
function withGetImplied(statement: Statement): Statement {
  const widened = (actions?: string[]): string[] | undefined =>
    actions?.includes('s3:GetObjectVersion') ? [...actions, GET] : actions;
  return { ...statement, Action: widened(statement.Action), NotAction: widened(statement.NotAction) };
}

/** Like `decide`, but `partly` wherever servers read the statements differently. */
function decideForAnyServer(statements: Statement[], action: string, bucket: string): Decision {
  const decision = decide(statements, action, bucket);
  if (action !== GET) return decision;
  const readings = [isDeny, isAllow].map((applies) =>
    statements.map((one) => (applies(one) ? withGetImplied(one) : one)),
  );
  return readings.every((reading) => decide(reading, action, bucket) === decision) ? decision : 'partly';
}

export function judgeBy(bounds: Bounds, bucket: string): Judge {
  return (action) => least(bounds.map((statements) => decideForAnyServer(statements, action, bucket)));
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
  // Both are `partly`, so compare the statements: no Allow that bears on the folder may go, and no Deny may come.
  const hasExtra = (effect: string, statements: Statement[], others: Statement[]): boolean =>
    statements
      .filter((statement) => statement.Effect === effect && reachOf(statement, action, bucket, folder) !== 'none')
      .some((statement) => !others.some((other) => equal(other, statement)));
  return hasExtra('Allow', before, after) || hasExtra('Deny', after, before);
}
