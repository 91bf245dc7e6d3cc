import { createHash } from 'node:crypto';
import { demand } from '../../../backends/capabilities.ts';
import { permanent, together, transient, type Failure } from '../../../failures/failure.ts';
import { RESERVED_NAME_PREFIX } from '../../../schemas/fields.ts';
import {
  generatedSecretOf,
  type AccessKey,
  type AccessKeySpec,
  type Grant,
} from '../../../schemas/items/access-key.ts';
import type { KeyStatus } from '../../../schemas/keys.ts';
import { isPaused, keyOf, namespaceOf } from '../../../schemas/resource.ts';
import { scheduleOf, type DesiredKey, type GeneratedSecret } from '../../keys/desired.ts';
import { observeKeys, type ObservedKeys } from '../../keys/observe.ts';
import { planKeys, withUnlisted } from '../../keys/plan.ts';
import { planKeyRemoval } from '../../keys/removal.ts';
import { NEEDS_SECRETS, type Context, type Plan, type Reconciler } from '../../reconciler.ts';
import { closedField, openAmong, type FieldAccess } from '../../sharing.ts';
import { DISABLED, managesSwitch } from '../../switch.ts';
import { broughtKeys } from '../user/keys.ts';
import { planBrought } from './brought.ts';
import { resolveGrants } from './grants.ts';
import { surveyKeys } from './survey.ts';
import { nameOf } from '../../../schemas/items/all.ts';
import { fitted } from './room.ts';
import { keyAccounting } from './accounting.ts';
import { commonGrants } from '../../keys/grant-sets.ts';
import { adoptsByName } from '../../mode.ts';

interface Desired {
  key: Omit<DesiredKey, 'grants'> & { owner: { name: string } };
  namespace: string;
  written: Grant[] | undefined;
  user: string | undefined;
}

interface Observed {
  key: DesiredKey;
  keys: ObservedKeys;
  restored: boolean | undefined;
  obstacle: Failure | undefined;
}

const BUCKET_NAMES = 'bucket names';

const FIELDS: FieldAccess<AccessKeySpec> = {
  name: 'open',
  storeRef: 'open',
  grants: 'open',
  secret: 'open',
  rotation: 'open',
  disabled: 'open',
  credsSecret: 'closed',
  user: 'closed',
  adopt: 'closed',
};

/** A stored format. A status keeps the name, so that a new cluster id replaces no key. */
function ownerOf(item: AccessKey, { clusterId = '' }: Context): { name: string; label: string } {
  const digest = createHash('sha256')
    .update(`tenantry.dev/accesskey/${keyOf(item)}/${clusterId}`)
    .digest('hex');
  return { name: item.status?.keyring ?? `${RESERVED_NAME_PREFIX}a.${digest.slice(0, 32)}`, label: nameOf(item) };
}

function secretOf(item: AccessKey): GeneratedSecret | undefined {
  const name = generatedSecretOf(item);
  return name === undefined ? undefined : { name, template: item.spec.secret?.template, field: 'secret' };
}

async function resolveKey(item: AccessKey, context: Context): Promise<Desired> {
  const { spec } = item;
  const { backend, mode, connectionSecrets } = context;
  if (spec.user) demand(backend.capabilities, 'service accounts', ['spec', 'user']);
  const secret = secretOf(item);
  if (secret && !connectionSecrets && !mode.inCluster)
    throw permanent('Unsupported', NEEDS_SECRETS, ['spec', 'secret']);
  const brought = spec.credsSecret && (await broughtKeys(spec.credsSecret, context));
  if (brought && context.declared('User', brought.accessKey))
    throw permanent('NameConflict', `${brought.accessKey} is already claimed by a User: declare it in one of the two`);
  const key = {
    owner: ownerOf(item, context),
    secret,
    schedule: scheduleOf(item, spec.rotation),
    brought,
    adopt: Boolean(spec.adopt) || adoptsByName(mode),
    disabled: spec.disabled,
  };
  return { key, namespace: namespaceOf(item), written: spec.grants, user: spec.user };
}

/** The access key of the user, or why there is none yet. */
async function parentOf(user: string, context: Context): Promise<string | Failure> {
  const declared = context.find('User', { name: user });
  // A user that has failed may only be waiting for this very key to leave its old access key.
  const [accessKey] = declared?.state === 'Pending' ? [] : (declared?.names ?? [user]);
  const exists = accessKey && (declared ?? (await context.backend.identities?.readUser(accessKey)));
  if (exists) return accessKey;
  // Only the server can look a login name up, which it does as it makes the key.
  if (!declared && (await context.backend.usesLdap?.())) {
    if (user !== (await context.backend.rootAccessKey())) return user;
    return permanent('Protected', "a service account of root has all of root's rights: name another user", [
      'spec',
      'user',
    ]);
  }
  const why = declared ? `which is ${declared.state}` : 'which is neither declared nor on the server';
  return transient('WaitingForUser', `waiting for user ${user}, ${why}`);
}

/** A Secret that was restored has lost its owner. */
async function hasRestoredSecret({ secret }: Desired['key'], { connectionSecrets }: Context): Promise<boolean> {
  return secret !== undefined && (await connectionSecrets?.read(secret.name))?.owner === 'nobody';
}

async function observeKey(
  { key: partial, namespace, written, user }: Desired,
  status: KeyStatus,
  context: Context,
): Promise<Observed> {
  const isRestored = async (): Promise<boolean> =>
    status.restored ?? (!status.owned && (await hasRestoredSecret(partial, context)));
  const asker = { namespace, isRestored };
  const { grants, bucketNames, obstacles, byMark } = await resolveGrants(written ?? [], asker, context);
  const parent = user === undefined ? undefined : await parentOf(user, context);
  const waiting = typeof parent === 'object' ? parent : undefined;
  const key: DesiredKey = {
    ...partial,
    grants: written && grants,
    bucketNames,
    // A pod that starts with the first Secret never sees a name that is added later.
    firstNeeds: [BUCKET_NAMES],
    parent: typeof parent === 'string' ? parent : undefined,
    ...(waiting && { onlyNarrows: true, brought: undefined }),
  };
  const keys = await observeKeys(key, status, 'thorough', context);
  const had = (keys.current ?? keys.others[0])?.found.grants;
  // A mark keeps what the key has, and adds nothing.
  const given = key.grants?.flatMap((grant) =>
    byMark.includes(grant.bucket) ? (commonGrants(had ?? [], [grant]) ?? []) : grant,
  );
  const room = fitted(given, had, user !== undefined, context.backend.capabilities);
  const awaited = obstacles.map((obstacle) =>
    obstacle.reason === 'WaitingForBucket' || grants.length === 0 ? obstacle.with({ field: BUCKET_NAMES }) : obstacle,
  );
  return {
    key: { ...key, grants: room.grants },
    keys,
    restored: byMark.length > 0 || undefined,
    obstacle: together([waiting, ...awaited, room.obstacle]),
  };
}

function planKey({ key: { owner } }: Desired, observed: Observed, status: KeyStatus): Plan<KeyStatus> {
  const { key, keys, restored, obstacle } = observed;
  const plan = key.brought
    ? withUnlisted(planBrought(key, key.brought, keys, status), keys)
    : planKeys(key, keys, status);
  const isEnabled = keys.current?.found.enabled ?? true;
  const managed = managesSwitch(key.disabled, isEnabled, status) ? [DISABLED] : undefined;
  const hasKeys = status.owned ?? plan.actions.length > 0;
  const facts = {
    ...(keys.current && key.secret && { owned: true }),
    ...plan.facts,
    managed,
    restored,
    keyring: hasKeys ? owner.name : undefined,
  };
  return { ...plan, facts, obstacle: together([plan.obstacle, obstacle]) };
}

export const accessKeyReconciler: Reconciler<AccessKeySpec, KeyStatus, Desired, Observed> = {
  forTeams: {
    exceeds: (item, permission) => closedField(item, permission, openAmong(FIELDS)),
    demands: (_item, { accessKeys }) => [{ name: 'accessKeys', amount: 1, most: accessKeys, isSummed: true }],
  },
  accounting: keyAccounting,
  resolve: resolveKey,

  resolveClosing(item, context) {
    const { grants, user, disabled, rotation } = item.spec;
    const owner = ownerOf(item, context);
    const namespace = namespaceOf(item);
    if (!context.mode.inCluster) return Promise.resolve(undefined);
    if (context.permission === 'none')
      return Promise.resolve({ key: { owner }, namespace, written: [], user: undefined });
    const asked = isPaused(item) ? {} : { disabled, schedule: scheduleOf(item, rotation) };
    const key = { owner, secret: secretOf(item), onlyNarrows: true, ...asked };
    return Promise.resolve({
      key,
      namespace,
      written: grants ?? (user && context.permission === 'own' ? undefined : []),
      user: undefined,
    });
  },

  claim: ({ key }) => ({ name: key.brought?.accessKey ?? key.owner.name }),
  namesOf: ({ status }) => status?.keys?.filter(({ brought }) => brought).map(({ accessKeyId }) => accessKeyId) ?? [],
  keysIn: ({ keys = [] }) => keys.map(({ accessKeyId }) => accessKeyId),
  portable: ({ connectionSecret, keyring }) => ({ connectionSecret, keyring }),
  observe: observeKey,
  plan: planKey,

  toRemove: () => 'its key',
  planRemoval: (item, context) => planKeyRemoval(ownerOf(item, context), item.status ?? {}, context),
  survey: surveyKeys,
};
