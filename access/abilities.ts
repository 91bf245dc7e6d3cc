import { asList, isObject, type JsonObject } from '../schemas/values/json.ts';
import { decide, matches, namesAction, statementsOf, type Decision, type Statement } from './evaluate.ts';
import { isForAnyone } from '../s3-documents/policy.ts';

// Reading, writing and deleting, in terms of the actions that lead to them. "none" is never said in doubt.

export const ABILITIES = ['read', 'write', 'delete'] as const;
export type Ability = (typeof ABILITIES)[number];

export interface Reach extends Record<Ability, Decision> {
  /** Why some of them are `partly`. */
  limits: string[];
}

/** What someone may do, for any action on one bucket. */
export type Judge = (action: string) => Decision;

const PLAIN: Record<Ability, string> = { read: 's3:GetObject', write: 's3:PutObject', delete: 's3:DeleteObject' };

/** Other ways to some of the same. */
const SIDE_DOORS: { actions: string[]; to: readonly Ability[]; words: string }[] = [
  { actions: ['ListBucket', 'ListBucketVersions'], to: ['read'], words: "lists objects' names" },
  { actions: ['GetObjectVersion', 'GetObjectVersionForReplication'], to: ['read'], words: 'reads by version' },
  { actions: ['PutReplicationConfiguration'], to: ['read'], words: 'can set replication' },
  { actions: ['ReplicateObject', 'PutObjectFanOut'], to: ['write'], words: 'writes replicas' },
  { actions: ['DeleteObjectVersion', 'ReplicateDelete'], to: ['delete'], words: 'deletes by version' },
  { actions: ['ForceDeleteBucket', 'ForceDeleteObject'], to: ['delete'], words: 'can force a delete' },
  { actions: ['PutLifecycleConfiguration', 'PutBucketLifecycle'], to: ['delete'], words: 'can set lifecycle rules' },
  { actions: ['PutBucketPolicy'], to: ABILITIES, words: "can change the bucket's policy" },
  { actions: ['PutBucketAcl'], to: ABILITIES, words: "can change the bucket's ACL" },
  { actions: ['PutObjectAcl', 'PutObjectVersionAcl'], to: ['read'], words: "can change objects' ACLs" },
];

/** Each can end in a key, a policy or a copy of its holder's choosing. */
const ESCALATING = [
  ...[
    ...['CreateUser', 'CreatePolicy', 'AttachUserOrGroupPolicy', 'UpdatePolicyAssociation', 'AddUserToGroup'],
    ...['CreateServiceAccount', 'UpdateServiceAccount', 'ExportIAM', 'ImportIAM', 'ImportBucketMetadata'],
    ...['ConfigUpdate', 'SiteReplicationAdd', 'StartBatchJob', 'InspectData', 'ServerUpdate'],
  ].map((action) => `admin:${action}`),
  ...[
    ...['CreateAccessKey', 'AttachUserPolicy', 'PutUserPolicy', 'CreatePolicyVersion'],
    ...['AddUserToGroup', 'AttachGroupPolicy', 'PutGroupPolicy'],
  ].map((action) => `iam:${action}`),
];

const ORDER: Decision[] = ['none', 'partly', 'all'];
export const least = (decisions: Decision[]): Decision => ORDER.find((one) => decisions.includes(one)) ?? 'all';
export const most = (decisions: Decision[]): Decision => ORDER.findLast((one) => decisions.includes(one)) ?? 'none';

export const reachesAny = (reach: Reach): boolean => ABILITIES.some((ability) => reach[ability] !== 'none');

/** Raises what is `none` to `partly`. */
export function withSideDoor(reach: Reach, to: readonly Ability[], words: string): Reach {
  const opened = to.filter((ability) => reach[ability] === 'none');
  if (opened.length === 0) return reach;
  return {
    ...reach,
    ...Object.fromEntries(opened.map((ability) => [ability, 'partly'])),
    limits: [...reach.limits, words],
  };
}

export function reachOf(judge: Judge): Reach {
  const plain = { read: judge(PLAIN.read), write: judge(PLAIN.write), delete: judge(PLAIN.delete) };
  let reach: Reach = { ...plain, limits: Object.values(plain).includes('partly') ? ['a prefix or a condition'] : [] };
  for (const { actions, to, words } of SIDE_DOORS) {
    const matters = to.some((ability) => reach[ability] === 'none');
    if (matters && actions.some((action) => judge(`s3:${action}`) !== 'none')) reach = withSideDoor(reach, to, words);
  }
  return reach;
}

/** Servers take GetObjectVersion for GetObject too, each in other cases. Where that matters, the answer is "partly". */
export function judgeBy(statements: Statement[], bucket: string): Judge {
  const widened = (actions?: string[]): string[] | undefined =>
    actions?.includes('s3:GetObjectVersion') ? [...actions, PLAIN.read] : actions;
  return (action) => {
    const decision = decide(statements, action, bucket);
    if (action !== PLAIN.read) return decision;
    const readings = [(one: Statement) => one.Effect === 'Deny', (one: Statement) => one.Effect !== 'Deny'].map(
      (isWidened) =>
        statements.map((one) =>
          isWidened(one) ? { ...one, Action: widened(one.Action), NotAction: widened(one.NotAction) } : one,
        ),
    );
    return readings.every((reading) => decide(reading, action, bucket) === decision) ? decision : 'partly';
  };
}

/** An admin action has no resource, so a statement that does not spell one out must be about every bucket. */
function givesAdmin(statement: Statement, action: string): boolean {
  const { Action = [], Resource = [], NotResource } = statement;
  // Only some servers have IAM, and `*` gives the other admin actions too.
  if (action.startsWith('iam:') && statement.Effect === 'Allow' && !Action.some((pattern) => /^iam:/i.test(pattern)))
    return false;
  const isSpeltOut = Action.some((pattern) => /^(admin|kms|iam):/i.test(pattern));
  const isEverywhere = NotResource !== undefined || Resource.some((arn) => matches(arn, 'arn:aws:s3:::/'));
  return namesAction(statement, action) && (isSpeltOut || isEverywhere || Resource.length === 0);
}

function allowsAdmin(statements: Statement[], action: string): boolean {
  const about = statements.filter((statement) => givesAdmin(statement, action));
  const isDenied = about.some(({ Effect, Condition, NotResource }) => Effect === 'Deny' && !Condition && !NotResource);
  return !isDenied && about.some(({ Effect }) => Effect === 'Allow');
}

/** `bounds`: sets of statements that must each allow a request. */
export function canEscalate(bounds: Statement[][]): boolean {
  return ESCALATING.some((action) => bounds.every((statements) => allowsAdmin(statements, action)));
}

export function hasAdminRights(statements: Statement[]): boolean {
  // S3 uses such a right in the caller's name, for objects that the caller may use anyway.
  const isThroughS3 = ({ Action = [], Condition }: Statement): boolean =>
    Action.every((action) => ['kms:Decrypt', 'kms:GenerateDataKey'].includes(action)) &&
    Object.values(Condition ?? {}).some((test) => isObject(test) && 'kms:ViaService' in test);
  const spelt = statements
    .filter((statement) => !isThroughS3(statement))
    .flatMap(({ Action = [] }) => Action.filter((action) => /^(admin|kms):/.test(action)));
  return [...ESCALATING, ...spelt].some((action) => allowsAdmin(statements, action));
}

/** The statements of a bucket's policy that are about `caller`, which is empty for an unsigned request, and missing if not known. */
export function statementsAbout(policy: JsonObject | undefined, caller: string | undefined): Statement[] {
  return (policy ? statementsOf(policy) : []).flatMap((statement) => {
    const { Principal, NotPrincipal } = statement;
    const patterns = (isObject(Principal) ? Object.values(Principal).flatMap(asList) : asList(Principal)).map(String);
    const named = asList(isObject(Principal) ? Principal.AWS : undefined).map(String);
    const names = (pattern: string): boolean => (caller === undefined ? pattern === '*' : matches(pattern, caller));
    if (!NotPrincipal && named.some(names)) return [statement];
    const isVague =
      NotPrincipal !== undefined || patterns.length === 0 || patterns.some((one) => /[?$]/.test(one) || names(one));
    const mayBeMeant = caller === '' ? isForAnyone({ ...statement, Effect: 'Allow' }) : caller === undefined || isVague;
    return mayBeMeant ? [{ ...statement, Condition: statement.Condition ?? 'in doubt' }] : [];
  });
}
