// The rows of `audit --bucket`: who can reach a bucket, and through what.
import { ABILITIES, reachesAny, reachOf, withIndirectWay, type Ability, type Reach } from '../access/abilities.ts';
import { anonymousReach, reachByPolicies, reachByRight } from '../access/bucket-reach.ts';
import type { OpenBucket } from '../access/buckets.ts';
import { isWorkerKey, outsiderOf, readEveryone, statementsFor, type Caller } from '../access/callers.ts';
import { judgeBy, statementsOf, type Decision } from '../access/evaluate.ts';
import { allGaps, noGaps, readOptional, type Gaps } from '../access/gaps.ts';
import { principalsOf } from '../access/principals.ts';
import { canEscalate } from '../access/sweeping-rights.ts';
import type { Backend } from '../backends/contract/backend.ts';
import type { Attached } from '../backends/contract/directory.ts';
import type { Item } from '../schemas/kinds/items.ts';
import { idOf, objectKey } from '../schemas/resource.ts';
import { defined } from '../schemas/values/json.ts';
import type { Declared } from './checks/declared.ts';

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
  /** The ServiceAccounts, as namespace/name, whose pods have its rights through short-lived keys. */
  serviceAccounts?: string[];
}

type WayIn = Reach & { via: string[] };

const NOTHING: Reach = { read: 'none', write: 'none', delete: 'none', limits: [] };
const WHY_UNKNOWN: Partial<Record<Caller['type'], string>> = {
  root: 'the admin API',
  'admin token': 'the admin API',
  'OpenID provider': 'the policies that its claims or its role name',
};

const rulesOf = ({ hasAcl }: OpenBucket): string => `the bucket's policy${hasAcl ? ' or ACL' : ''}`;

function sourceOf({ name, group }: Attached, caller: Caller, item: Item | undefined): string {
  if (name === caller.keyring) return item ? `the grants of ${idOf(item)}` : 'generated grants';
  return group ? `group ${group}, policy ${name}` : `policy ${name}`;
}

function viaPolicies(caller: Caller, bucket: string, item: Item | undefined): string[] {
  const { policies, type, parent, isRoots, policy } = caller;
  const gives = ({ document }: Attached): boolean => {
    const statements = statementsFor(caller, document);
    return canEscalate([statements]) || reachesAny(reachOf(judgeBy([statements], bucket)));
  };
  const sources = typeof policies === 'string' ? [] : policies.filter(gives).map((one) => sourceOf(one, caller, item));
  if (type !== 'service account') return policies === 'root' ? ['all rights'] : sources;
  const user = isRoots ? 'root' : `user ${parent}`;
  const own = policy && (caller.keyring && item ? `the grants of ${idOf(item)}` : 'its own policy');
  return [`${user}${sources.length > 0 ? ` (${sources.join('; ')})` : ''}${own ? `, narrowed by ${own}` : ''}`];
}

function wayInOf(caller: Caller, bucket: OpenBucket, { capabilities }: Backend, item: Item | undefined): WayIn {
  const why = caller.policies === 'unknown' && WHY_UNKNOWN[caller.type];
  if (why) return { ...withIndirectWay(NOTHING, ABILITIES, 'can have any rights'), via: [why] };
  if (!caller.rights) {
    const { reach, byOwnPolicies, byBucketPolicy } = reachByPolicies(caller, bucket, capabilities);
    const own = byOwnPolicies ? viaPolicies(caller, bucket.name, item) : [];
    return { ...reach, via: byBucketPolicy ? [...own, rulesOf(bucket)] : own };
  }
  const right = caller.rights.find(({ bucketId }) => bucketId === bucket.id);
  if (!right) return { ...NOTHING, via: [] };
  const names = (['read', 'write', 'owner'] as const).filter((name) => right[name]);
  const whose = isWorkerKey(caller) ? " of Tenantry's worker" : item ? ` of ${idOf(item)}` : '';
  return { ...reachByRight(right), via: [`a grant${whose}: ${names.join(', ')}`] };
}

function anonymousWayIn(bucket: OpenBucket): WayIn {
  const reach = anonymousReach(bucket);
  if (bucket.isWebsite) return { ...reach, read: 'all', via: ["the bucket's website"] };
  return { ...reach, via: [bucket.isOpenedByServer ? "the server's rights for unsigned requests" : rulesOf(bucket)] };
}

/** Principals that the bucket's policy names, and that have no key here: other accounts, roles and services. */
function outsidePrincipals(bucket: OpenBucket, callers: Caller[]): Access[] {
  const statements = statementsOf(bucket.policy);
  const names = new Set(statements.flatMap(principalsOf).map(String));
  for (const known of ['*', ...callers.map(({ principal = '' }) => principal)]) names.delete(known);
  return [...names].sort().flatMap((name) => {
    const own = statements.filter((statement) => principalsOf(statement).includes(name));
    return accessOf({ name, type: 'principal' }, { ...reachOf(judgeBy([own], bucket.name)), via: [rulesOf(bucket)] });
  });
}

function accessOf(
  who: Pick<Access, 'name' | 'type' | 'label' | 'declaredBy' | 'serviceAccounts'>,
  wayIn: WayIn,
): Access[] {
  if (!reachesAny(wayIn)) return [];
  const answers = { read: ANSWERS[wayIn.read], write: ANSWERS[wayIn.write], delete: ANSWERS[wayIn.delete] };
  return [defined({ ...who, via: wayIn.via.join('; '), ...answers, limits: wayIn.limits.join('; ') || undefined })];
}

/** The ServiceAccounts that get short-lived keys from this key. With no status, any key of the AccessKey counts. */
function podsBehind(accessKey: string, item: Item | undefined): string[] | undefined {
  if (item?.kind !== 'AccessKey') return undefined;
  const { spec, status } = item;
  const isBacking = status?.keys?.find(({ accessKeyId }) => accessKeyId === accessKey)?.isBacking ?? !status;
  return isBacking ? spec.serviceAccounts?.map((name) => objectKey(item.metadata.namespace, name)) : undefined;
}

function withWaysPastPolicies(wayIn: WayIn): WayIn {
  const reach = withIndirectWay(wayIn, ABILITIES, 'the server does not hold keys to all of their policy');
  return { ...reach, via: wayIn.via.length > 0 ? wayIn.via : ['a way past its policy'] };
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
      const [wayIn, serviceAccounts] = [wayInOf(caller, bucket, backend, item), podsBehind(name, item)];
      if (serviceAccounts)
        wayIn.via.push(`as short-lived keys, for the pods of ${serviceAccounts.join(', ') || 'nobody'}`);
      return accessOf({ ...who, serviceAccounts }, failedTrial ? withWaysPastPolicies(wayIn) : wayIn);
    })
    .sort((a, b) => Number(b.type === 'root') - Number(a.type === 'root') || (a.name < b.name ? -1 : 1));
  const anonymous = accessOf({ name: 'anonymous', type: 'anonymous' }, anonymousWayIn(bucket));
  const strangers = backend.capabilities.isGeneric ? outsidePrincipals(bucket, callers) : [];
  return { access: [...anonymous, ...signed, ...strangers], gaps: allGaps(gaps, unlisted) };
}
