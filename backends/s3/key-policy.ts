import { isDeepStrictEqual as equal } from 'node:util';
import { canonicalPolicy, POLICY_VERSION } from '../../s3-documents/policy.ts';
import { element, elements } from '../../s3-documents/xml.ts';
import { asList, defined, stableJson, type JsonObject } from '../../schemas/values/json.ts';
import type { Access } from '../../schemas/keys/keys.ts';
import type { Capabilities } from '../contract/capabilities.ts';
import type { FoundKey, KeyGrant, LockRight } from '../contract/keyring.ts';
import { ABOUT_OBJECTS, aliasesFor, LOCK, OBJECT_ALIASES, ON_OBJECTS, statementsFor, UNTIL } from './key-statements.ts';

/** How one server takes the policy of one kind of key. */
export interface PolicyDialect {
  mostBytes: number;
  /** The server's name for the action that reads lifecycle rules. Without it, keys get none of the harmless reads. */
  readLifecycle?: string;
  /** The statements that every key gets. By default, `NO_MORE_KEYS`. */
  always?: JsonObject[];
  /**
   * How earlier releases wrote such a policy. A policy in that form is outdated, and does not count as having other rights.
   */
  formerly?: PolicyDialect;
  /** A document may have no character past U+00FF, other than as an escape. */
  isLatin1?: boolean;
  /** Rights are also given under the names that some servers ask about in their place. */
  hasAliases?: boolean;
}

export type PolicyDialects = Record<'user' | 'serviceAccount', PolicyDialect>;

/** Unless denied, any user may change its own password and make more keys. */
export const NO_MORE_KEYS = { Effect: 'Deny', Action: ['admin:CreateUser', 'admin:CreateServiceAccount'] };

type Statement = { Effect: string; Action?: string[]; Resource?: string[]; Condition?: JsonObject };

const inS3 = (actions: string[]): string[] => actions.map((action) => `s3:${action}`).sort();
const fits = (policy: JsonObject, dialect: PolicyDialect): boolean =>
  Buffer.byteLength(policyText(policy, dialect)) <= dialect.mostBytes;

export function policyText(policy: JsonObject, { isLatin1 }: PolicyDialect): string {
  const escaped = (character: string): string => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`;
  return isLatin1 ? JSON.stringify(policy).replace(/[\u0100-\uffff]/g, escaped) : JSON.stringify(policy);
}

/** Statements that differ only in their resource become one, because servers limit a policy's size. */
function merged(grants: KeyGrant[], dialect: PolicyDialect, withReads = false): JsonObject {
  const { readLifecycle, always = [NO_MORE_KEYS], hasAliases } = dialect;
  const statements = grants.flatMap((grant) =>
    statementsFor(grant, withReads ? readLifecycle : undefined, hasAliases ? aliasesFor(grant, grants) : undefined),
  );
  const byShape = new Map<string, { Resource: unknown[] }>();
  for (const { Resource, ...rest } of statements) {
    const shape = stableJson(rest);
    byShape.set(shape, { ...rest, Resource: [...new Set([...(byShape.get(shape)?.Resource ?? []), Resource])] });
  }
  return { Version: POLICY_VERSION, Statement: [...byShape.values(), ...always] };
}

/** The harmless reads are left out where the policy would otherwise be too large. */
export function policyFor(grants: KeyGrant[], dialect: PolicyDialect): JsonObject {
  const whole = merged(grants, dialect, true);
  return fits(whole, dialect) ? whole : merged(grants, dialect);
}

/** The policy with a description as the `Sid` of its last statement, if there is room. */
export function described(policy: JsonObject, Sid: string | undefined, dialect: PolicyDialect): JsonObject {
  const statements = elements(policy, 'Statement');
  const withSid = { ...policy, Statement: statements.with(-1, { ...statements.at(-1), Sid }) };
  return fits(withSid, dialect) ? withSid : policy;
}

export function policyFitsIn({ user, serviceAccount }: PolicyDialects): Capabilities['takesGrants'] {
  return (grants, isServiceAccount) => {
    const dialect = isServiceAccount ? serviceAccount : user;
    return fits(merged(grants, dialect), dialect);
  };
}

/** One statement for each resource, which is also how earlier releases wrote them. */
function unmerged(policy: JsonObject): JsonObject {
  const canonical = canonicalPolicy(policy);
  const Statement = (canonical.Statement as (Statement | null)[]).flatMap(
    (statement) => statement?.Resource?.map((arn) => ({ ...statement, Resource: [arn] })) ?? statement,
  );
  return canonicalPolicy({ ...canonical, Statement });
}

function lockIn({ Condition = {} }: Statement): LockRight {
  const [until] = asList(element(Condition, 'DateLessThanEquals')[UNTIL]).map(String);
  return defined({ until, governanceOnly: 'StringNotEqualsIgnoreCase' in Condition || undefined });
}

function grantIn({ Effect, Action = [], Resource = [] }: Statement, all: Statement[]): KeyGrant[] {
  const [, bucket, prefix] = /^arn:aws:s3:::(\*|[^/*]+)\/(.*)\*$/.exec(Resource[0] ?? '') ?? [];
  const actions = Action.filter((action) => !inS3([...ABOUT_OBJECTS, ...OBJECT_ALIASES]).includes(action));
  const access = (Object.keys(ON_OBJECTS) as Access[]).find((level) => equal(actions, inS3(ON_OBJECTS[level])));
  if (Effect !== 'Allow' || !bucket || !access) return [];
  const beside = access === 'Read' ? [] : all.filter((other) => other.Resource?.[0] === Resource[0]);
  const keepVersions = beside.some(
    (other) => other.Effect === 'Deny' && other.Action?.includes('s3:DeleteObjectVersion'),
  );
  const locks = beside.filter((other) => other.Effect === 'Allow' && equal(other.Action, inS3([LOCK]))).map(lockIn);
  const grant = {
    bucket,
    bucketId: bucket,
    access,
    prefix: prefix || undefined,
    keepVersions: keepVersions || undefined,
  };
  return (locks.length > 0 ? locks : [undefined]).map((lock) => defined({ ...grant, lock }));
}

/** The reverse of `policyFor`. */
export function rightsIn(
  policy: JsonObject,
  dialect: PolicyDialect,
): Pick<FoundKey, 'grants' | 'hasOtherRights' | 'isOutdated'> {
  const found = unmerged(policy);
  const statements = elements(found, 'Statement') as Statement[];
  const grants = statements.flatMap((statement) => grantIn(statement, statements));
  if (equal(found, unmerged(policyFor(grants, dialect)))) return { grants, hasOtherRights: false };
  const isOutdated =
    equal(found, unmerged(merged(grants, dialect))) ||
    (dialect.formerly !== undefined && !rightsIn(policy, dialect.formerly).hasOtherRights);
  return isOutdated ? { grants, hasOtherRights: false, isOutdated } : { grants, hasOtherRights: true };
}
