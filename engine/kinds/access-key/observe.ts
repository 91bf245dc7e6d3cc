import { type KeyGrants, ALL_BUCKETS, type KeyGrant } from '../../../backends/contract/keyring.ts';
import { permanent, together, transient, Failure } from '../../../failures/failure.ts';
import { type Grant, variablesOf } from '../../../schemas/kinds/access-key/access-key.ts';
import type { JsonObject } from '../../../schemas/values/json.ts';
import type { KeyStatus } from '../../../schemas/keys/keys.ts';
import type { DesiredKey } from '../../keys/desired.ts';
import {
  commonGrants,
  isWithin,
  policyAsGrant,
  simplified,
  withLevelsJoined,
  unchangedGrants,
} from '../../../backends/grant-sets.ts';
import { grantsSeen, observeKeys, type ObservedKeys, isForAnotherServer } from '../../keys/observe.ts';
import type { SeenKey } from '../../keys/other-keys.ts';
import { riskOfGrants } from '../../keys/protections.ts';
import type { Context } from '../../loop/context.ts';
import type { Advisory } from '../../loop/action.ts';
import { BUCKETS, resolveGrants, type ResolvedGrants } from './grants.ts';
import { newSweepingRights } from '../../../access/sweeping-rights.ts';
import { exchangeFor, tryExchange, type WantedExchange } from './exchange.ts';
import { mustLeaveKeyring, type CommonKeyring } from './common-keyring.ts';
import { sentenceOf } from '../../../schemas/values/lists.ts';
import type { Capabilities } from '../../../backends/contract/capabilities.ts';
import { shown } from '../../keys/actions.ts';
import type { Asker } from './buckets.ts';

export interface DesiredAccessKey {
  key: Omit<DesiredKey, 'grants'> & { owner: { name: string } };
  /** Set while its keyring is one that clusters without an id had in common. */
  common?: CommonKeyring;
  namespace: string;
  written: Grant[] | undefined;
  user: string | undefined;
  exchange?: WantedExchange;
  /** A service account's own policy. `unread`: the spec has a policy, and cannot be applied. */
  policy?: JsonObject | 'unread';
}

export interface ObservedAccessKey {
  key: DesiredKey;
  keys: ObservedKeys;
  restored: boolean | undefined;
  sharedBuckets: KeyStatus['sharedBuckets'];
  /** Its key is gone, and another cluster uses its keyring too. */
  sharesKeyring: boolean;
  obstacle: Failure | undefined;
  advisory: Advisory | undefined;
}

/** The access key of the user, or why there is none yet. */
async function parentOf(user: string, isBrought: boolean, context: Context): Promise<string | Failure> {
  const declared = context.neighbours.find('User', { name: user });
  if (!declared && user === (await context.backend.rootAccessKey())) {
    const message = "a service account of root has all of root's rights, so none is generated: name another user";
    return isBrought ? user : permanent('Protected', message, ['spec', 'user']);
  }
  // MinIO makes a key only for a login name, which a User with ldap is then named by.
  if (declared?.item.spec.ldap && declared.state !== 'Pending') return user;
  // A user that has failed may only be waiting for this very key to leave its old access key.
  const [accessKey] = declared?.state === 'Pending' ? [] : (declared?.names ?? [user]);
  const exists = accessKey && (declared ?? (await context.backend.identities?.readUser(accessKey)));
  if (exists) return accessKey;
  // Only the server can look a login name up, which it does as it makes the key.
  if (!declared && (await context.backend.usesLdap?.())) return user;
  const why = declared ? `which is ${declared.state}` : 'which is neither declared nor on the server';
  return transient('WaitingForUser', `waiting for user ${user}, ${why}`);
}

/** Where the spec has a policy, a key's own is compared whole. */
function withWholePolicies(keys: ObservedKeys): ObservedKeys {
  const whole = <Key extends SeenKey>(key: Key): Key => {
    const { policy, enabled, isOnRing, hasSecret } = key.found;
    const found = policy && { grants: [policyAsGrant(policy)], hasOtherRights: false, enabled, isOnRing, hasSecret };
    return found ? { ...key, found } : key;
  };
  return { ...keys, current: keys.current && whole(keys.current), others: keys.others.map(whole) };
}

function grantsToGive(
  { written, policy }: DesiredAccessKey,
  resolved: ResolvedGrants,
  had: KeyGrants,
  { backend }: Context,
): KeyGrants {
  if (!written) return typeof policy === 'object' ? [policyAsGrant(policy)] : undefined;
  const all = [...resolved.grants, ...(commonGrants(had ?? [], resolved.inDoubt) ?? [])];
  return simplified(backend.capabilities.writeDeletes ? withLevelsJoined(all) : all);
}

/** As many of the grants as the server has room for in one key, starting with what the key has. */
function fitted(
  wanted: KeyGrants,
  had: KeyGrants,
  isServiceAccount: boolean,
  capabilities: Capabilities,
): { grants: KeyGrants; obstacle?: Failure } {
  const fits = (grants: KeyGrant[]): boolean => capabilities.takesGrants(grants, isServiceAccount);
  if (!wanted || wanted[0]?.policy || fits(wanted)) return { grants: wanted };

  const common = commonGrants(had ?? [], wanted) ?? [];
  let grants = fits(common) ? common : unchangedGrants(had, wanted);
  for (const grant of wanted) {
    const more = simplified([...grants, grant]);
    // Without the grant that keeps its versions, one that overlaps it would be too wide.
    if (fits(more) && isWithin(more, wanted)) grants = more;
  }
  const left = wanted.filter((grant) => !isWithin([grant], grants));
  const holder = isServiceAccount ? 'a service account' : 'a key';
  const message =
    `the policy of ${holder} on ${capabilities.title} has no room for ${left.length} of them: ` +
    `move these to another AccessKey: ${shown(left).join(', ')}`;
  return { grants, obstacle: permanent('LimitExceeded', message, ['spec', 'grants']) };
}

function gainsEveryBucket(had: KeyGrants, grants: KeyGrants): boolean {
  const everywhere = grants?.filter(({ bucket }) => bucket === ALL_BUCKETS) ?? [];
  return !isWithin(everywhere.length > 0 ? everywhere : grants, had ?? []);
}

const hasRightsFromElsewhere = ({ found, brought, parent }: SeenKey): boolean =>
  brought === true && !parent && found.hasOtherRights && !found.isOnRing;

/** What a change to `grants` would mean, beyond its protections. */
function risksOf(keys: ObservedKeys, grants: KeyGrants, hasAllBuckets: boolean): (string | false | undefined)[] {
  const [key, had] = [keys.current ?? keys.others[0], grantsSeen(keys)];
  const policy = grants?.[0]?.policy;
  const sweeping = policy ? newSweepingRights(had?.[0]?.policy, policy) : [];
  return [
    hasAllBuckets && gainsEveryBucket(had, grants) && 'the key has access to every bucket, later ones too',
    !grants && had && 'the key gets all the rights of its user',
    sweeping.length > 0 && `its policy gives ${sweeping.join(', ')}`,
    key && hasRightsFromElsewhere(key) && 'it loses the rights that it was given elsewhere',
  ];
}

function bucketNamesFor(resolved: ResolvedGrants, keys: ObservedKeys, context: Context): Record<string, string> {
  const had = isForAnotherServer(keys, context) ? {} : keys.secret?.data;
  const kept = Object.entries(resolved.namesInDoubt).filter(([variable, name]) => had?.[variable] === name);
  return { ...Object.fromEntries(kept), ...resolved.bucketNames };
}

/** Whether the Secret works on another server, and a new Secret would lack a bucket that the key has there. */
function isAheadOfItsBuckets(
  written: Grant[],
  bucketNames: Record<string, string>,
  keys: ObservedKeys,
  context: Context,
): boolean {
  const { data = {} } = keys.secret ?? {};
  const variables = written.flatMap((grant) => variablesOf(grant, written));
  return isForAnotherServer(keys, context) && variables.some((name) => name in data && !(name in bucketNames));
}

export async function observeAccessKey(
  desired: DesiredAccessKey,
  status: KeyStatus,
  context: Context,
): Promise<ObservedAccessKey> {
  const { namespace, written = [], user, policy } = desired;
  const { secret } = desired.key;
  // A Secret that was restored has lost its owner.
  const hasRestoredSecret = async (): Promise<boolean> =>
    secret !== undefined && (await context.connectionSecrets?.read(secret.name))?.owner === 'nobody';
  const asker: Asker = {
    namespace,
    isRestored: async () => status.restored ?? (!status.owned && (await hasRestoredSecret())),
    isGenerated: secret !== undefined,
    hasKeyHere: status.keys !== undefined,
    sharedBuckets: status.sharedBuckets,
  };
  const resolved = await resolveGrants(written, asker, context);
  const parent = user === undefined ? undefined : await parentOf(user, desired.key.brought !== undefined, context);
  const exchange = desired.exchange && exchangeFor(desired.exchange, context);
  const waiting = [parent, exchange].find((one) => one instanceof Failure);
  const key: DesiredKey = {
    ...desired.key,
    grants: [...resolved.grants, ...resolved.inDoubt],
    firstNeeds: [BUCKETS],
    parent: typeof parent === 'string' ? parent : undefined,
    exchange: exchange instanceof Failure ? undefined : exchange,
    ...(waiting && { onlyNarrows: true, brought: undefined }),
  };
  const seen = await observeKeys(key, status, 'thorough', context);
  const tried = key.exchange && (await tryExchange(key, seen, status, context));
  const keys = policy ? withWholePolicies(seen) : { ...seen, ...tried };

  const had = grantsSeen(keys);
  const wanted = grantsToGive(desired, resolved, had, context);
  const { grants, obstacle: noRoom } = fitted(wanted, had, user !== undefined, context.backend.capabilities);
  const hasAllBuckets = written.some(({ allBuckets }) => allBuckets);
  const risks = [
    ...risksOf(keys, grants, hasAllBuckets),
    await riskOfGrants(grantsSeen(seen), grants, context.backend),
    resolved.advisory?.message,
  ];
  const bucketNames = bucketNamesFor(resolved, keys, context);
  const isAhead = isAheadOfItsBuckets(written, bucketNames, keys, context);
  const isAwaited = ({ reason }: Failure): boolean =>
    isAhead || reason === 'WaitingForBucket' || reason === 'NoVersioning' || key.grants?.length === 0;
  const obstacles = resolved.obstacles.map((obstacle) =>
    isAwaited(obstacle) ? obstacle.with({ holdsUp: BUCKETS }) : obstacle,
  );
  return {
    key: {
      ...key,
      grants,
      bucketNames,
      waitsAlways: isAhead,
      risk: sentenceOf(risks),
      growsByItself: hasAllBuckets || grants?.some(({ lock }) => lock?.until),
    },
    keys,
    restored: resolved.isByMark,
    sharedBuckets: resolved.sharedBuckets,
    sharesKeyring: await mustLeaveKeyring(desired.common, key, seen, status, context),
    obstacle: together([waiting, ...obstacles, noRoom]),
    advisory: resolved.advisory,
  };
}
