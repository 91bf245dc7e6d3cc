import { hasAdminRights, judgeEverywhere, verbsAllowedEverywhere } from '../../access/sweeping-rights.ts';
import { isAllow, statementsOf, type Statement } from '../../access/evaluate.ts';
import type { Item } from '../../schemas/kinds/items.ts';
import { idOf } from '../../schemas/resource.ts';
import { SITE_REPLICATOR } from '../../backends/contract/replication.ts';
import { boundsOf, isWorkerKey, type Caller } from '../../access/callers.ts';
import { CHECKS, hintAboutTeams, type Audit, type Check, type Finding, type FindingKind } from './findings.ts';
import type { KeyStatus } from '../../schemas/keys/keys.ts';

/** By check, the message of its finding, if there is one. */
type Found = Partial<Record<Check, string | false>>;

const DAY_MS = 86_400_000;
/** On a server with fewer buckets, a grant on each of them is no finding. */
const FEWEST_BUCKETS = 3;

const KINDS: Record<Caller['type'], FindingKind | undefined> = {
  root: undefined,
  user: 'User',
  'service account': 'AccessKey',
  key: 'AccessKey',
  'LDAP user': 'User',
  'LDAP group': 'Group',
  'OpenID user': 'User',
  'OpenID provider': undefined,
  'admin token': 'AdminToken',
};

const isKey = ({ type }: Caller): boolean => ['user', 'service account', 'key'].includes(type);

export const listsEveryBucket = (caller: Caller): boolean =>
  judgeEverywhere(boundsOf(caller))('s3:ListAllMyBuckets') !== 'none';

/** A service account has no more than its user, whose finding stands for both. */
export function sweepingPolicies({ type, policies, keyring }: Caller, item: Item | undefined): Found {
  if (type === 'service account' || typeof policies === 'string') return {};
  const all = policies.flatMap(({ document }) => statementsOf(document));
  const through = (gives: (statements: Statement[]) => boolean): string =>
    policies
      .filter(({ document }) => gives(statementsOf(document)))
      .map(({ name, group }) => {
        if (name === keyring) return item ? `the grants of ${idOf(item)}` : 'its grants';
        return group ? `policy ${name} of group ${group}` : `policy ${name}`;
      })
      .join(' and ');
  const verbs = verbsAllowedEverywhere(all);
  const isEverywhere = (some: Statement[]): boolean => verbsAllowedEverywhere(some).length > 0;
  return {
    'admin-rights':
      hasAdminRights(all) && `it has admin rights, through ${through(hasAdminRights)}: take those away, or accept this`,
    'all-buckets':
      verbs.length > 0 &&
      `it can ${verbs.join(', ')} in every bucket, through ${through(isEverywhere)}: name the buckets that it needs, or accept this`,
  };
}

const grantedBuckets = ({ rights = [] }: Caller): Set<string> =>
  new Set(rights.filter(({ read, write, owner }) => read || write || owner).map(({ bucketId }) => bucketId));

/** For Garage, which has grants in place of policies. */
function sweepingGrants(caller: Caller, bucketIds: string[]): Found {
  const [found, granted]: [Found, Set<string>] = [{}, grantedBuckets(caller)];
  if (caller.type === 'admin token')
    found['admin-rights'] = 'it can reach every key and bucket: narrow its scope, delete it, or accept this';
  if (caller.mayCreateBuckets)
    found['admin-rights'] = 'it can create buckets: deny it that with garage key deny, or accept this';
  if (bucketIds.length >= FEWEST_BUCKETS && bucketIds.every((id) => granted.has(id)))
    found['all-buckets'] =
      `it has a grant on all ${bucketIds.length} buckets: keep those that it needs, or accept this`;
  return found;
}

function rootKey({ isRoots, policy }: Caller): Found {
  const rights = policy ? 'and only its own policy narrows it' : "with all of root's rights";
  const message = `it is a service account of root, ${rights}: replace it with an AccessKey that has grants, and delete it`;
  return { 'root-key': isRoots && message };
}

/** When the key was made, if its status or the server says. */
export function madeAt(caller: Caller, item: Item | undefined): string | undefined {
  const { keys }: KeyStatus = item?.status ?? {};
  const record = keys?.find(({ accessKeyId }) => accessKeyId === caller.accessKey);
  return [record?.issuedAt, caller.createdAt, caller.attachedAt].find((time) => Date.parse(time ?? '') > 0);
}

function oldKey(caller: Caller, item: Item | undefined, { now, maxKeyAgeMs }: Audit): Found {
  const since = madeAt(caller, item);
  const ageMs = since ? now.getTime() - Date.parse(since) : 0;
  if (ageMs <= maxKeyAgeMs) return {};
  const age = ageMs < 2 * DAY_MS ? `${Math.floor(ageMs / 60_000)} minutes` : `${Math.floor(ageMs / DAY_MS)} days`;
  const isGenerated = caller.keyring !== undefined;
  const fact =
    since === caller.attachedAt && !isGenerated
      ? `its access key has had its policies for ${age}, and the server does not tell of a new secret`
      : `it was made ${age} ago`;
  const fix = isGenerated
    ? `set rotation on ${item ? idOf(item) : 'its resource'}`
    : 'replace it with another access key';
  return { 'old-key': `${fact}: ${fix}` };
}

function hasRights(caller: Caller): boolean {
  return grantedBuckets(caller).size > 0 || boundsOf(caller).every((statements) => statements.some(isAllow));
}

function undeclared(caller: Caller, audit: Audit): Found {
  const { type, keyring, parent, isRoots } = caller;
  const works = caller.enabled && hasRights(caller);
  const whyNot = caller.enabled ? 'it has no rights' : `it${parent ? ' or its user' : ''} is disabled`;
  const state = works ? 'it still works' : whyNot;
  if (keyring && !isWorkerKey(caller)) {
    const whose = audit.isOfCluster
      ? 'that is gone, or is of another cluster or of tenantry apply'
      : 'that is not in the files';
    const message = `it was generated for a resource ${whose}, and ${state}: apply that again, or delete the key${hintAboutTeams(audit)}`;
    return works && audit.isOfCluster ? { retained: message } : { undeclared: message };
  }
  const what = parent ? `this service account of ${isRoots ? 'root' : parent}` : 'it';
  const origin = type === 'user' ? 'It was made by hand, or was left when its entry went' : 'It was made by hand';
  return {
    undeclared: `no resource declares ${what}, and ${state}. ${origin}: declare it by its accessKey, or delete it`,
  };
}

/** Whether it is a key that someone should declare, rotate or delete. */
export const isAudited = (caller: Caller): boolean =>
  isKey(caller) &&
  !(isWorkerKey(caller) && !caller.mayCreateBuckets) &&
  !(caller.accessKey === SITE_REPLICATOR && caller.parent);

/** `bucketIds`: of all buckets but our own. */
export function checkCaller(caller: Caller, bucketIds: string[], audit: Audit): Finding[] {
  const { accessKey: name, label, enabled, keyring, isTheStores } = caller;
  const item = audit.declared.key(caller);
  const kind = (keyring ?? item?.kind === 'AccessKey') ? 'AccessKey' : KINDS[caller.type];
  if (!kind || (isKey(caller) && !isAudited(caller))) return [];
  const found: Found = {};
  // The store's own key is meant to have every right.
  if (enabled && !isTheStores)
    Object.assign(found, sweepingPolicies(caller, item), sweepingGrants(caller, bucketIds), rootKey(caller));
  if (enabled && isKey(caller)) Object.assign(found, oldKey(caller, item, audit));
  if (isKey(caller) && !item && !isTheStores) Object.assign(found, undeclared(caller, audit));
  const called = label === name || keyring ? '' : `it is called ${label}, and `;
  return CHECKS.flatMap((check) => (found[check] ? { check, kind, name, message: called + found[check] } : []));
}
