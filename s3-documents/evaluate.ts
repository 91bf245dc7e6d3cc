import { asList, type JsonObject } from '../schemas/json.ts';
import { canonicalPolicy } from './policy.ts';

// What policies allow on a whole bucket. Where a condition, a variable or a part of the bucket leaves doubt, the answer is "partly".

export type Decision = 'all' | 'partly' | 'none';

interface Statement {
  Effect?: string;
  Action?: string[];
  NotAction?: string[];
  Resource?: string[];
  NotResource?: string[];
  Condition?: unknown;
}

const ON_THE_BUCKET = ['s3:ListBucket', 's3:ListBucketMultipartUploads', 's3:PutLifecycleConfiguration'];

/** `*` is any text and `?` any one character. No backtracking, so a hostile pattern costs nothing. */
function matches(pattern: string, text: string): boolean {
  let reached = new Set([0]);
  for (const character of pattern) {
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
  const isWhole = ON_THE_BUCKET.includes(action)
    ? matches(loose, arn)
    : loose.endsWith('*') && matches(loose, `${arn}/`);
  if (isWhole) return hasVariable ? 'partly' : 'all';
  // Some start of the pattern is this bucket and a slash, or has a star that runs past them.
  const mayReachIn = [...loose].some((_, index) => matches(loose.slice(0, index + 1), `${arn}/`));
  return mayReachIn ? 'partly' : 'none';
}

export function namesAction({ Action, NotAction }: Statement, action: string): boolean {
  const names = (patterns: string[] = []): boolean => patterns.some((pattern) => matches(pattern, action));
  return NotAction ? !names(NotAction) : names(Action);
}

function reachOf(statement: Statement, action: string, bucket: string): Decision {
  const { Resource = [], NotResource, Condition } = statement;
  if (!namesAction(statement, action)) return 'none';
  if (NotResource) return 'partly';
  const reaches = Resource.map((pattern) => reachOfResource(pattern, action, bucket));
  if (reaches.includes('all') && !Condition) return 'all';
  return reaches.some((reach) => reach !== 'none') ? 'partly' : 'none';
}

export function evaluate(policies: JsonObject[], action: string, bucket: string): Decision {
  const statements = policies.flatMap((policy) => asList(canonicalPolicy(policy).Statement) as Statement[]);
  const reaches = (effect: string): Decision[] =>
    statements.filter(({ Effect }) => Effect === effect).map((statement) => reachOf(statement, action, bucket));
  const [allowed, denied] = [reaches('Allow'), reaches('Deny')];
  if (denied.includes('all') || allowed.every((reach) => reach === 'none')) return 'none';
  return allowed.includes('all') && !denied.includes('partly') ? 'all' : 'partly';
}
