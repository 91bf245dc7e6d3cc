import type { Backend } from '../backends/contract/backend.ts';
import type { Capabilities } from '../backends/contract/capabilities.ts';
import type { BucketRight, Attached } from '../backends/contract/directory.ts';
import {
  ABILITIES,
  canEscalate,
  judgeBy,
  least,
  most,
  reachesAny,
  reachOf,
  statementsAbout,
  withSideDoor,
  type Ability,
  type Judge,
  type Reach,
} from './abilities.ts';
import { statementsOf, type Decision, type Statement } from './evaluate.ts';
import type { Item } from '../schemas/kinds/items.ts';
import { asList, defined, type JsonObject } from '../schemas/values/json.ts';
import type { AccessKey } from '../schemas/kinds/access-key/access-key.ts';
import { idOf, objectKey } from '../schemas/resource.ts';
import { anonymousReach, type OpenBucket } from './buckets.ts';
import { outsiderOf, readEveryone, type Caller } from './callers.ts';
import { isWorkerKey, type Declared } from '../audit/checks/declared.ts';
import { allGaps, noGaps, readOptional, type Gaps } from './unseen.ts';

const ANSWERS = { all: 'yes', partly: 'partly', none: 'no' } as const;
export type Answer = (typeof ANSWERS)[Decision];

/** What one caller can do to a bucket. */
export interface Access extends Record<Ability, Answer> {
  name: string;
  type: Caller['type'] | 'anonymous' | 'principal';
  /** What people call it, where that is not its name. */
  label?: string;
  via: string;
  /** Why something is `partly`. */
  limits?: string;
  /** The resource that stands for it. */
  declaredBy?: string;
  /** As namespace/name, those whose pods have its rights through short-lived keys. */
  serviceAccounts?: string[];
}

type Route = Reach & { via: string[] };

const NOTHING: Reach = { read: 'none', write: 'none', delete: 'none', limits: [] };
const USERNAME = '${aws:username}';
const WHY_UNKNOWN: Partial<Record<Caller['type'], string>> = {
  root: 'the admin API',
  'admin token': 'the admin API',
  'OpenID provider': 'the policies that its claims or its role name',
};
const ALLOW_ALL: Statement[] = [{ Effect: 'Allow', Action: ['*'], Resource: ['arn:aws:s3:::*'] }];

const rulesOf = ({ hasAcl }: OpenBucket): string => `the bucket's policy${hasAcl ? ' or ACL' : ''}`;

/** A user's name is filled in, so that a policy which gives each its own bucket does not seem to give everyone this one. */
function statementsFor({ type, accessKey }: Caller, document: JsonObject): Statement[] {
  const statements = statementsOf(document);
  if (type !== 'user' || /[*?$]/.test(accessKey)) return statements;
  return statements.map((statement) => ({
    ...statement,
    Resource: statement.Resource?.map((arn) => arn.replaceAll(USERNAME, accessKey)),
  }));
}

function sourceOf({ name, group }: Attached, caller: Caller, item: Item | undefined): string {
  if (name === caller.keyring) return item ? `the grants of ${idOf(item)}` : 'generated grants';
  return group ? `group ${group}, policy ${name}` : `policy ${name}`;
}

function viaPolicies(caller: Caller, bucket: string, item: Item | undefined): string[] {
  const { policies, type, parent, isRoots, policy } = caller;
  const gives = ({ document }: Attached): boolean => {
    const statements = statementsFor(caller, document);
    return canEscalate([statements]) || reachesAny(reachOf(judgeBy(statements, bucket)));
  };
  const sources = typeof policies === 'string' ? [] : policies.filter(gives).map((one) => sourceOf(one, caller, item));
  if (type !== 'service account') return policies === 'root' ? ['all rights'] : sources;
  const user = isRoots ? 'root' : `user ${parent}`;
  const own = policy && (caller.keyring && item ? `the grants of ${idOf(item)}` : 'its own policy');
  return [`${user}${sources.length > 0 ? ` (${sources.join('; ')})` : ''}${own ? `, narrowed by ${own}` : ''}`];
}

function doubtAbout({ policies, isInDisabledGroup }: Caller): string | undefined {
  if (policies === 'unknown') return 'the server does not tell its policies';
  return isInDisabledGroup ? 'a disabled group may take all its rights away' : undefined;
}

function byPolicies(caller: Caller, bucket: OpenBucket, capabilities: Capabilities, item: Item | undefined): Route {
  const { policies, policy } = caller;
  const inherited =
    typeof policies === 'string' ? ALLOW_ALL : policies.flatMap(({ document }) => statementsFor(caller, document));
  const doubt = doubtAbout(caller);
  const bounds = [inherited, ...(policy ? [statementsOf(policy)] : [])];
  const judges = bounds.map((statements) => judgeBy(statements, bucket.name));
  const own: Judge = (action) => least([...judges.map((judge) => judge(action)), doubt ? 'partly' : 'all']);

  const signsAs = caller.type === 'root' ? undefined : (caller.principal ?? caller.accessKey);
  const ofBucket = capabilities.bucketPoliciesBindKeys ? statementsAbout(bucket.policy, signsAs) : [];
  const denials = (statements: Statement[]): Statement[] => statements.filter(({ Effect }) => Effect === 'Deny');
  const [notDenied, given] = [[...ALLOW_ALL, ...denials(ofBucket)], ofBucket].map((some) =>
    judgeBy(some, bucket.name),
  ) as [Judge, Judge];
  const notDeniedToIt = judgeBy([...ALLOW_ALL, ...denials(bounds.flat())], bucket.name);
  // What a bucket's policy allows holds against the key's own denial, except for some deletes.
  const byBucket: Judge = (action) => {
    const mayBeStopped = action.includes('Delete') && notDeniedToIt(action) !== 'all';
    return least([given(action), mayBeStopped ? 'partly' : 'all']);
  };

  let reach = reachOf((action) => least([notDenied(action), most([own(action), byBucket(action)])]));
  const escalates = canEscalate(bounds);
  if (escalates) reach = withSideDoor(reach, ABILITIES, 'has admin rights that can give it more');
  if (doubt) reach.limits = [doubt];
  const via = [
    ...(escalates || reachesAny(reachOf(own)) ? viaPolicies(caller, bucket.name, item) : []),
    ...(reachesAny(reachOf(byBucket)) ? [rulesOf(bucket)] : []),
  ];
  return { ...reach, via };
}

function byRight({ read, write, owner }: BucketRight, caller: Caller, item: Item | undefined): Route {
  const decision = (has: boolean): Decision => (has ? 'all' : 'none');
  const reach = { read: decision(read), write: decision(write), delete: decision(write), limits: [] };
  const rights = Object.entries({ read, write, owner }).flatMap(([name, has]) => (has ? name : []));
  const whose = isWorkerKey(caller) ? " of Tenantry's worker" : item ? ` of ${idOf(item)}` : '';
  return {
    ...(owner ? withSideDoor(reach, ['read', 'delete'], 'as owner, can set a website and lifecycle rules') : reach),
    via: [`a grant${whose}: ${rights.join(', ')}`],
  };
}

function routeOf(caller: Caller, bucket: OpenBucket, { capabilities }: Backend, item: Item | undefined): Route {
  const why = caller.policies === 'unknown' && WHY_UNKNOWN[caller.type];
  if (why) return { ...withSideDoor(NOTHING, ABILITIES, 'can have any rights'), via: [why] };
  if (!caller.rights) return byPolicies(caller, bucket, capabilities, item);
  const right = caller.rights.find(({ bucketId }) => bucketId === bucket.id);
  return right ? byRight(right, caller, item) : { ...NOTHING, via: [] };
}

function anonymousRoute(bucket: OpenBucket): Route {
  const reach = anonymousReach(bucket);
  if (bucket.isWebsite) return { ...reach, read: 'all', via: ["the bucket's website"] };
  return { ...reach, via: [bucket.isOpenedByServer ? "the server's rights for unsigned requests" : rulesOf(bucket)] };
}

/** Those whom the bucket names, and who have no key here: other accounts, roles and services. */
function strangersTo(bucket: OpenBucket, callers: Caller[]): Access[] {
  const statements = bucket.policy ? statementsOf(bucket.policy) : [];
  const principalsOf = ({ Principal }: Statement): string[] =>
    Object.values(Principal ?? {})
      .flatMap(asList)
      .map(String);
  const names = new Set(statements.flatMap(principalsOf));
  for (const known of ['*', ...callers.map(({ principal = '' }) => principal)]) names.delete(known);
  return [...names].sort().flatMap((name) => {
    const own = statements.filter((statement) => principalsOf(statement).includes(name));
    return accessOf({ name, type: 'principal' }, { ...reachOf(judgeBy(own, bucket.name)), via: [rulesOf(bucket)] });
  });
}

function accessOf(
  who: Pick<Access, 'name' | 'type' | 'label' | 'declaredBy' | 'serviceAccounts'>,
  route: Route,
): Access[] {
  if (!reachesAny(route)) return [];
  const answers = { read: ANSWERS[route.read], write: ANSWERS[route.write], delete: ANSWERS[route.delete] };
  return [defined({ ...who, via: route.via.join('; '), ...answers, limits: route.limits.join('; ') || undefined })];
}

/** Without a status, every key of such an AccessKey is taken to be for its pods. */
function podsBehind(accessKey: string, item: Item | undefined): string[] | undefined {
  if (item?.kind !== 'AccessKey') return undefined;
  const { spec, status } = item as AccessKey;
  const isBacking = status?.keys?.find(({ accessKeyId }) => accessKeyId === accessKey)?.isBacking ?? !status;
  return isBacking ? spec.serviceAccounts?.map((name) => objectKey(item.metadata.namespace, name)) : undefined;
}

function withWaysPastPolicies(route: Route): Route {
  const reach = withSideDoor(route, ABILITIES, 'the server does not hold keys to all of their policy');
  return { ...reach, via: route.via.length > 0 ? route.via : ['a way past its policy'] };
}

/** Whoever is left out can do nothing, or is disabled. `failedTrial`: the server has let a key past its policy. */
export async function accessTo(
  bucket: OpenBucket,
  backend: Backend,
  declared: Declared,
  failedTrial = false,
): Promise<{ access: Access[]; gaps: Gaps }> {
  const unlisted = noGaps();
  const [{ callers, policies, gaps }, providers = []] = await Promise.all([
    readEveryone(backend),
    readOptional(backend.directory?.providers?.(), 'any OpenID providers', unlisted),
  ]);
  declared.bucket(bucket);
  const signed = [...callers, ...providers.map((provider) => outsiderOf(provider, policies))]
    .filter(({ enabled }) => enabled)
    .flatMap((caller) => {
      const { accessKey: name, type, label } = caller;
      const item = type === 'root' ? undefined : declared.key(caller);
      const who = { name, type, label: label === name ? undefined : label, declaredBy: item && idOf(item) };
      const [route, serviceAccounts] = [routeOf(caller, bucket, backend, item), podsBehind(name, item)];
      if (serviceAccounts)
        route.via.push(`as short-lived keys, for the pods of ${serviceAccounts.join(', ') || 'nobody'}`);
      return accessOf({ ...who, serviceAccounts }, failedTrial ? withWaysPastPolicies(route) : route);
    })
    .sort((a, b) => Number(b.type === 'root') - Number(a.type === 'root') || (a.name < b.name ? -1 : 1));
  const anonymous = accessOf({ name: 'anonymous', type: 'anonymous' }, anonymousRoute(bucket));
  const strangers = backend.capabilities.isGeneric ? strangersTo(bucket, callers) : [];
  return { access: [...anonymous, ...signed, ...strangers], gaps: allGaps(gaps, unlisted) };
}
