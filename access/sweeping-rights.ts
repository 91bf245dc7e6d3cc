// Rights that go beyond named buckets: `plan` shows them as risks, `audit` as findings and `migrate` as losses.
import { isDeepStrictEqual as equal } from 'node:util';
import { isObject, type JsonObject } from '../schemas/values/json.ts';
import { ABILITIES, reachOf } from './abilities.ts';
import {
  isAllow,
  isDeny,
  judgeBy,
  matches,
  namesAction,
  statementsOf,
  type Bounds,
  type Judge,
  type Statement,
} from './evaluate.ts';

/** Only a pattern for every bucket matches this name, which is as short as a bucket's can be. */
const ANY_BUCKET = '\0\0\0';
/** Only a pattern for every S3 action matches these. The first counts as an action on objects. */
const ANY_ACTION = { onObjects: 's3:\0', onBuckets: 's3:\0Bucket' };
const VERBS = { read: 's3:GetObject', list: 's3:ListBucket', write: 's3:PutObject', delete: 's3:DeleteObject' };

/** With any of these, a caller can get a key, a policy or a copy of the data. */
const ESCALATING = [
  'admin:CreateUser',
  'admin:CreatePolicy',
  'admin:AttachUserOrGroupPolicy',
  'admin:UpdatePolicyAssociation',
  'admin:AddUserToGroup',
  'admin:CreateServiceAccount',
  'admin:UpdateServiceAccount',
  'admin:ExportIAM',
  'admin:ImportIAM',
  'admin:ImportBucketMetadata',
  'admin:ConfigUpdate',
  'admin:SiteReplicationAdd',
  'admin:StartBatchJob',
  'admin:InspectData',
  'admin:ServerUpdate',
  'iam:CreateAccessKey',
  'iam:AttachUserPolicy',
  'iam:PutUserPolicy',
  'iam:CreatePolicyVersion',
  'iam:AddUserToGroup',
  'iam:AttachGroupPolicy',
  'iam:PutGroupPolicy',
];

/** An admin action has no resource, so a statement that names it only by a wildcard must be about every bucket. */
function isAboutAdmin(statement: Statement, action: string): boolean {
  const { Action = [], Resource = [], NotResource } = statement;
  const spellsOut = (service: RegExp): boolean => Action.some((pattern) => service.test(pattern));
  // Only some servers have IAM, and `*` gives the other admin actions too.
  if (action.startsWith('iam:') && isAllow(statement) && !spellsOut(/^iam:/i)) return false;
  const isEverywhere = NotResource !== undefined || Resource.some((arn) => matches(arn, 'arn:aws:s3:::/'));
  return namesAction(statement, action) && (spellsOut(/^(admin|kms|iam):/i) || isEverywhere || Resource.length === 0);
}

function allowsAdmin(statements: Statement[], action: string): boolean {
  const about = statements.filter((statement) => isAboutAdmin(statement, action));
  return about.some(isAllow) && !about.some((one) => isDeny(one) && !one.Condition && !one.NotResource);
}

export function canEscalate(bounds: Bounds): boolean {
  return ESCALATING.some((action) => bounds.every((statements) => allowsAdmin(statements, action)));
}

/** S3 uses such a right in the caller's name, for objects that the caller may use anyway. */
function isKmsThroughS3({ Action = [], Condition }: Statement): boolean {
  return (
    Action.every((action) => ['kms:Decrypt', 'kms:GenerateDataKey'].includes(action)) &&
    Object.values(Condition ?? {}).some((test) => isObject(test) && 'kms:ViaService' in test)
  );
}

export function hasAdminRights(statements: Statement[]): boolean {
  const speltOut = statements
    .filter((statement) => !isKmsThroughS3(statement))
    .flatMap(({ Action = [] }) => Action.filter((action) => /^(admin|kms):/i.test(action)));
  return [...ESCALATING, ...speltOut].some((action) => allowsAdmin(statements, action));
}

/** What is allowed in a bucket of any name. */
export function judgeEverywhere(bounds: Bounds): Judge {
  // A variable stands for one name, so it must not count as a wildcard.
  const literal = (one: Statement): Statement => ({
    ...one,
    Resource: one.Resource?.map((arn) => arn.replaceAll('${', '{')),
  });
  return judgeBy(
    bounds.map((statements) => statements.map(literal)),
    ANY_BUCKET,
  );
}

/** What the statements allow in every bucket: directly, or else in an indirect way. */
export function verbsAllowedEverywhere(statements: Statement[]): string[] {
  const judge = judgeEverywhere([statements]);
  const direct = Object.entries(VERBS).flatMap(([verb, action]) => (judge(action) === 'none' ? [] : verb));
  if (direct.length > 0) return direct;
  const reach = reachOf(judge);
  return ABILITIES.filter((ability) => reach[ability] !== 'none');
}

export function allowsEveryS3Request(statements: Statement[]): boolean {
  const judge = judgeEverywhere([statements.filter(({ NotAction }) => !NotAction)]);
  return statements.every(isAllow) && Object.values(ANY_ACTION).every((action) => judge(action) === 'all');
}

function isAboutEveryBucket({ Resource, NotResource }: Statement): boolean {
  const whateverTheAction = { Effect: 'Allow', Action: ['*'], Resource, NotResource };
  return (Resource ?? NotResource) !== undefined && verbsAllowedEverywhere([whateverTheAction]).length > 0;
}

const SWEEPING = {
  // On MinIO the action `*` gives admin rights whatever the resource.
  'admin rights': (statement: Statement) => statement.Action?.includes('*') || hasAdminRights([statement]),
  'every S3 action': (statement: Statement) => namesAction(statement, ANY_ACTION.onObjects),
  'access to every bucket': isAboutEveryBucket,
};
export type SweepingRight = keyof typeof SWEEPING;

/** Denials are left out of account, since a denial may take only a part of such a right. */
export function sweepingRightsOf(statements: Statement[]): SweepingRight[] {
  const rights = Object.keys(SWEEPING) as SweepingRight[];
  return [...new Set(statements.filter(isAllow).flatMap((one) => rights.filter((right) => SWEEPING[right](one))))];
}

/** The sweeping rights of the statements that `after` adds. If it drops a denial, all its sweeping rights count. */
export function newSweepingRights(before: JsonObject | undefined, after: JsonObject | undefined): SweepingRight[] {
  const [had, has] = [statementsOf(before), statementsOf(after)];
  const notIn = (others: Statement[]) => (statement: Statement) => !others.some((other) => equal(other, statement));
  return sweepingRightsOf(had.filter(isDeny).some(notIn(has)) ? has : has.filter(notIn(had)));
}
