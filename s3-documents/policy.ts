import { asList, isObject, stableJson, type JsonObject } from '../schemas/values/json.ts';
import { permanent } from '../failures/failure.ts';
import { canonicalCondition, portableCondition } from './conditions.ts';
import { checkDocumentSize, parseJsonText } from './json-text.ts';

export const EVERY_BUCKET = 'arn:aws:s3:::*';
export const POLICY_VERSION = '2012-10-17';

const LISTS = ['Action', 'NotAction', 'Resource', 'NotResource'];
const PRINCIPALS = ['Principal', 'NotPrincipal'];
const STATEMENT_FIELDS = ['Sid', 'Effect', 'Condition', ...LISTS, ...PRINCIPALS];

function asSet(value: unknown): string[] {
  return [...new Set(asList(value).map((entry) => (typeof entry === 'string' ? entry : stableJson(entry))))].sort();
}

function mapValues(value: unknown, change: (field: unknown) => unknown): unknown {
  return isObject(value)
    ? Object.fromEntries(Object.entries(value).map(([key, field]) => [key, change(field)]))
    : value;
}

function isEmpty(value: unknown): boolean {
  return value === null || value === '' || (typeof value === 'object' && Object.keys(value).length === 0);
}

function withoutEmpty(fields: JsonObject): JsonObject {
  return Object.fromEntries(Object.entries(fields).filter(([, value]) => value !== undefined && !isEmpty(value)));
}

function canonicalStatement(statement: unknown): unknown {
  if (!isObject(statement)) return statement;
  const { Sid: _label, ...fields } = statement;
  for (const name of LISTS) {
    fields[name] = asSet(
      asList(fields[name]).map((entry) => (entry === '*' && name.endsWith('Resource') ? EVERY_BUCKET : entry)),
    );
  }
  for (const name of PRINCIPALS) {
    const principal = mapValues(fields[name] === '*' ? { AWS: '*' } : fields[name], asSet);
    fields[name] = isObject(principal) ? withoutEmpty(principal) : principal;
  }
  fields.Condition = canonicalCondition(fields.Condition);
  return withoutEmpty(fields);
}

/** Equal for all spellings of one policy, and different for policies that mean different things. Ids and Sids are dropped. */
export function canonicalPolicy(policy: JsonObject): JsonObject {
  const { Statement, Id: _label, ID: _labelInGo, ...rest } = policy;
  const statements = asSet(asList(Statement).map((statement) => stableJson(canonicalStatement(statement))));
  return {
    Version: POLICY_VERSION,
    ...withoutEmpty(rest),
    Statement: statements.map((text) => JSON.parse(text) as unknown),
  };
}

/** The policy in the spelling that every server takes. */
export function portablePolicy(policy: JsonObject): JsonObject {
  const Statement = asList(policy.Statement).map((statement) => {
    const { Sid, Condition } = statement as JsonObject;
    return withoutEmpty({
      Sid,
      ...(canonicalStatement(statement) as JsonObject),
      Condition: portableCondition(Condition),
    });
  });
  return { Version: policy.Version ?? POLICY_VERSION, Statement };
}

/** `actions` are names under one service, such as `s3`. */
export function allow(service: string, actions: string[], Resource?: string): JsonObject {
  return { Effect: 'Allow', Action: actions.map((action) => `${service}:${action}`), Resource };
}

/** The policy less some statements, or undefined if none is left. */
export function withoutStatements(
  policy: JsonObject | undefined,
  goes: (statement: unknown) => boolean,
): JsonObject | undefined {
  const Statement = asList(policy?.Statement).filter((statement) => !goes(statement));
  return Statement.length > 0 ? { ...policy, Statement } : undefined;
}

export function onlyDenials(policy: JsonObject | undefined): JsonObject | undefined {
  return withoutStatements(policy, (statement) => !isObject(statement) || statement.Effect !== 'Deny');
}

function whatIsWrong(policy: unknown): string | undefined {
  if (!isObject(policy)) return 'must be an object with Version and Statement';
  const stray = Object.keys(policy).find((field) => !['Version', 'Id', 'ID', 'Statement'].includes(field));
  if (stray) return `has an unknown field "${stray}": use Version, Id and Statement`;
  const statements = asList(policy.Statement);
  if (statements.length === 0) return 'has no Statement: add one';
  for (const [index, statement] of statements.entries()) {
    if (!isObject(statement)) return `Statement[${index}] must be an object`;
    // A misspelt Condition that a server ignored would grant more than was meant.
    const unknown = Object.keys(statement).find((field) => !STATEMENT_FIELDS.includes(field));
    if (unknown) return `Statement[${index}] has an unknown field "${unknown}": use ${STATEMENT_FIELDS.join(', ')}`;
    if (statement.Effect !== 'Allow' && statement.Effect !== 'Deny')
      return `Statement[${index}].Effect must be Allow or Deny`;
  }
  return undefined;
}

/** Checks a policy that a user wrote. `source` says where, for messages. */
export function readPolicy(written: string | JsonObject, source: string): JsonObject {
  if (typeof written !== 'string') checkDocumentSize(JSON.stringify(written), source);
  const policy = typeof written === 'string' ? parseJsonText(written, source) : written;
  const problem = whatIsWrong(policy);
  if (problem) throw permanent('InvalidDocument', `${source} ${problem}`);
  return policy as JsonObject;
}
