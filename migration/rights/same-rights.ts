// Rewrites the policies of a draft, so that they give at the destination what they gave at the source.
import { isDeepStrictEqual as equal } from 'node:util';
import type { Capabilities } from '../../backends/contract/capabilities.ts';
import { isAboutAnyone, statementsAbout } from '../../access/principals.ts';
import { anonymousPolicy } from '../../s3-documents/anonymous.ts';
import { isAllow, type Statement, namesAction } from '../../access/evaluate.ts';
import { POLICY_VERSION, portablePolicy } from '../../s3-documents/policy.ts';
import type { BucketEntry } from '../../schemas/kinds/bucket/bucket.ts';
import { defined, isObject, type JsonObject } from '../../schemas/values/json.ts';
import { digestOf } from '../../schemas/values/digest.ts';
import type { Draft } from '../identities.ts';
import type { Losses } from '../losses.ts';
import { conditionsOf, onlyIf, statementsIn } from './statements.ts';
import { respelt, type Respelling } from './versions.ts';
import { userOf, type RightsSource } from '../../access/callers.ts';
import { type Attached } from '../../backends/contract/directory.ts';

type Document = { inline: JsonObject };
type Policy = { name: string; document: Document };
type WithPolicies = { name: string; policies?: string[]; members?: string[] };
type Account = { name: string; user?: string; policy?: Document; credsSecret?: { name: string } };

/** No server takes a policy without statements. */
const NOTHING: Statement = {
  Effect: 'Deny',
  Action: ['s3:GetObject'],
  Resource: ['arn:aws:s3:::tnt.none/*'],
};

const policiesIn = ({ policies = [] }: Draft['lists']): Policy[] => policies as Policy[];

const policyOf = (Statement: Statement[]): JsonObject => portablePolicy({ Version: POLICY_VERSION, Statement });

interface Servers {
  source: Capabilities;
  destination: Capabilities;
}

function namesAtDestination(action: string, { source, destination }: Servers): string[] {
  if (!action.startsWith('s3:') || action === 's3:*' || source.s3Actions === destination.s3Actions) return [action];
  if (source.s3Actions) return [source.s3Actions.get(action) ?? []].flat();
  const isMeant = ([own, usual]: [string, string | undefined]): boolean =>
    own === action || (usual !== undefined && namesAction({ Action: [action] }, usual));
  return [...(destination.s3Actions ?? [])].filter(isMeant).map(([own]) => own);
}

const isOnlyForSts = ({ Effect, Action }: Statement): boolean =>
  Effect === 'Allow' && Action?.every((action) => action.startsWith('sts:')) === true;

/** With each action as the destination spells it. An action that the destination lacks is dropped, since it has no such request. */
function inActionsOf(statements: Statement[], servers: Servers): Statement[] {
  return statements.flatMap((statement) => {
    // MinIO lets any key assume a role, and takes no statement about that.
    if (servers.destination.rightsCoverVersions && servers.source.s3Actions && isOnlyForSts(statement)) return [];
    const field = statement.NotAction ? 'NotAction' : 'Action';
    const actions = [...new Set(statement[field]?.flatMap((action) => namesAtDestination(action, servers)))];
    if (actions.length > 0) return { ...statement, [field]: actions };
    return field === 'Action' ? [] : defined({ ...statement, NotAction: undefined, Action: ['s3:*'] });
  });
}

/** The policy as the destination must have it to give the same rights. The same object if nothing changes. */
export function translated(policy: JsonObject, servers: Servers, respelling?: Partial<Respelling>): JsonObject {
  const [covered, covers] = [servers.source, servers.destination].map(
    ({ rightsCoverVersions = false }) => rightsCoverVersions,
  );
  const before = statementsIn(policy);
  const given = { isAnonymous: false, holders: [before], lose: () => undefined, ...respelling };
  const after = inActionsOf(covered === covers ? before : respelt(before, covers === true, given), servers);
  return equal(before, after) ? policy : policyOf(after.length > 0 ? after : [NOTHING]);
}

/** For each user of the draft, its policies. A group that is disabled counts too, since it may be enabled again. */
function policiesOfUsers({ lists }: Draft, { source }: Servers): Promise<Attached[][]> {
  const [users = [], groups = []] = [lists.users, lists.groups] as (WithPolicies[] | undefined)[];
  const documents = new Map(policiesIn(lists).map(({ name, document }) => [name, document.inline]));
  const draft: RightsSource = {
    group: (name) => ({ members: [], policies: [], ...groups.find((group) => group.name === name), enabled: true }),
    policy: (name) => documents.get(name) ?? source.builtInPolicies.get(name),
  };
  return Promise.all(
    users.map(async ({ name, policies = [] }) => {
      const memberOf = groups.filter(({ members }) => members?.includes(name)).map((group) => group.name);
      return (await userOf(name, { enabled: true, policies, groups: memberOf }, draft)).policies;
    }),
  );
}

async function rewriteKeyPolicies(draft: Draft, servers: Servers, losses: Losses): Promise<void> {
  const { lists, versioned } = draft;
  const sets = (await policiesOfUsers(draft, servers)).map((attached) => ({
    all: attached.map(({ name }) => name),
    statements: attached.flatMap(({ document }) => statementsIn(document)),
  }));
  const losing = (whose: string) => {
    const told = new Set<string>();
    return (what: string): void => {
      if (versioned?.length && !told.has(what)) losses.add('policies', `${whose}: ${what}`);
      told.add(what);
    };
  };
  for (const { name, document } of policiesIn(lists)) {
    const holders = sets.filter(({ all }) => all.includes(name)).map(({ statements }) => statements);
    const respelling = holders.length > 0 ? { holders, lose: losing(`policy ${name}`) } : {};
    document.inline = translated(document.inline, servers, respelling);
  }
  for (const { name, policy } of (lists.accessKeys ?? []) as Account[])
    if (policy) policy.inline = translated(policy.inline, servers, { lose: losing(`key ${name}`) });
}

function bucketPolicyOf({ name, anonymous = 'Private', policy }: BucketEntry): JsonObject | undefined {
  if (isObject(policy?.inline)) return policy.inline;
  return anonymous === 'Private' ? undefined : anonymousPolicy(anonymous, name);
}

/** On MinIO a bucket's policy counts only for unsigned requests. So what it denied to keys goes into policies of theirs. */
function moveDenialsToKeys({ lists, secrets, denials = new Map<string, JsonObject>() }: Draft): void {
  const accounts = (lists.accessKeys ?? []) as Account[];
  for (const user of (lists.users ?? []) as WithPolicies[]) {
    const own = accounts.filter((account) => account.user === user.name);
    const keys = [user.name, ...own.map(({ credsSecret }) => secrets.get(credsSecret?.name ?? '')?.accesskey)];
    const found = [...denials.values()].flatMap((policy) => keys.flatMap((key) => statementsAbout(policy, key)));
    if (found.length === 0) continue;
    const forKeys = ({ Principal: _who, NotPrincipal: _whoNot, Condition, ...rest }: Statement): Statement =>
      defined({ ...rest, Condition: isObject(Condition) ? Condition : undefined });
    const inline = policyOf([...new Map(found.map(forKeys).map((one) => [digestOf(one), one])).values()]);
    const entry = { name: `denied-by-buckets-${digestOf(inline).slice(0, 8)}`, adopt: true, document: { inline } };
    if (!lists.policies?.some(({ name }) => name === entry.name)) (lists.policies ??= []).push(entry);
    user.policies = [...(user.policies ?? []), entry.name];
  }
}

/** On MinIO a bucket's policy did nothing for keys, and it must not start to at the destination. */
function onlyForAnonymous(
  statements: Statement[],
  { isGeneric }: Capabilities,
  lose: (what: string) => void,
): Statement[] {
  const counting = statements.filter(isAboutAnyone);
  if (isGeneric && !counting.every(isAllow)) lose('what it denies to anyone without a key, it denies to keys too');
  // The allowances are limited along with the denials, or keys could do what nobody could before.
  if (isGeneric || counting.every(isAllow)) return counting;
  return counting.map((one) => onlyIf(one, 'StringEquals', 'aws:principaltype', 'Anonymous'));
}

function rewriteBucketPolicy(bucket: BucketEntry, draft: Draft, servers: Servers, losses: Losses): void {
  const original = bucketPolicyOf(bucket);
  if (!original) return;
  const lose = (what: string): void => losses.add('policies', `the policy of bucket ${bucket.name}: ${what}`);
  const [bound, binds] = [servers.source.bucketPoliciesBindKeys, servers.destination.bucketPoliciesBindKeys];
  let statements = statementsIn(original);
  if (bound && !binds && draft.keyMap.length > 0 && statements.some(isAllow))
    lose('what it allows to requests that a key has signed');
  if (!bound && binds) statements = onlyForAnonymous(statements, servers.destination, lose);
  if (draft.versioned?.includes(bucket.name) && statements.length > 0) {
    const holders = [statements.filter(isAllow).filter(isAboutAnyone)];
    statements = statementsIn(translated(policyOf(statements), servers, { isAnonymous: true, holders, lose }));
  } else statements = inActionsOf(statements, servers);
  statements = statements.filter((statement) => !equal(statement, NOTHING));
  if (equal(statements, statementsIn(original))) return;
  delete bucket.anonymous;
  delete bucket.policy;
  Object.assign(
    bucket,
    statements.length > 0 ? { policy: { inline: policyOf(statements) } } : { anonymous: 'Private' },
  );
}

function noteTagConditions({ lists }: Draft, { source, destination }: Servers, losses: Losses): void {
  if (source.copiesIgnoreTagConditions === destination.copiesIgnoreTagConditions) return;
  const isAboutTags = (statement: Statement): boolean =>
    Object.values(conditionsOf(statement)).some((keys) =>
      Object.keys(keys).some((key) => /^s3:ExistingObjectTag/i.test(key)),
    );
  const documents = [
    ...policiesIn(lists).map((one) => [`policy ${one.name}`, one.document] as const),
    ...((lists.accessKeys ?? []) as Account[]).map((one) => [`key ${one.name}`, one.policy] as const),
  ];
  for (const [whose, document] of documents)
    if (document && statementsIn(document.inline).some(isAboutTags))
      losses.add(
        'policies',
        `${whose}: its condition on an object's tags, which MinIO does not check when the object is copied`,
      );
}

export async function keepRights(draft: Draft, servers: Servers, losses: Losses): Promise<void> {
  noteTagConditions(draft, servers, losses);
  if (servers.source.bucketPoliciesBindKeys && !servers.destination.bucketPoliciesBindKeys) moveDenialsToKeys(draft);
  await rewriteKeyPolicies(draft, servers, losses);
  for (const bucket of (draft.lists.buckets ?? []) as BucketEntry[])
    rewriteBucketPolicy(bucket, draft, servers, losses);
}
