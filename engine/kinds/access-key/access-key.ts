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
import { closedField } from '../../sharing.ts';
import { DISABLED, managesSwitch } from '../../switch.ts';
import { broughtKeys } from '../user/keys.ts';
import { planBrought } from './brought.ts';
import { resolveGrants } from './grants.ts';
import { surveyKeys } from './survey.ts';
import { nameOf } from '../../../schemas/items/all.ts';

interface Desired {
  key: Omit<DesiredKey, 'grants'> & { owner: { name: string } };
  namespace: string;
  written: Grant[] | undefined;
  user: string | undefined;
}

interface Observed {
  key: DesiredKey;
  keys: ObservedKeys;
  obstacle: Failure | undefined;
}

const OPEN_FIELDS: (keyof AccessKeySpec)[] = ['name', 'storeRef', 'grants', 'secret', 'rotation', 'disabled'];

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
  if (secret && !connectionSecrets && !mode.remembers)
    throw permanent('Unsupported', NEEDS_SECRETS, ['spec', 'secret']);
  const brought = spec.credsSecret && (await broughtKeys(spec.credsSecret, context));
  if (brought && context.declared('User', brought.accessKey))
    throw permanent('NameConflict', `${brought.accessKey} is already claimed by a User: declare it in one of the two`);
  const key = {
    owner: ownerOf(item, context),
    secret,
    schedule: scheduleOf(item, spec.rotation),
    brought,
    adopt: Boolean(spec.adopt) || mode.adoptsByName,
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

async function observeKey(
  { key: partial, namespace, written, user }: Desired,
  status: KeyStatus,
  context: Context,
): Promise<Observed> {
  const { grants, bucketNames, obstacles } = await resolveGrants(written ?? [], namespace, context);
  const parent = user === undefined ? undefined : await parentOf(user, context);
  const waiting = typeof parent === 'object' ? parent : undefined;
  const key: DesiredKey = {
    ...partial,
    grants: written && grants,
    bucketNames,
    parent: typeof parent === 'string' ? parent : undefined,
    ...(waiting && { onlyNarrows: true, brought: undefined }),
  };
  const keys = await observeKeys(key, status, 'thorough', context);
  return { key, keys, obstacle: together([waiting, ...obstacles]) };
}

function planKey({ key: { owner } }: Desired, { key, keys, obstacle }: Observed, status: KeyStatus): Plan<KeyStatus> {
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
    keyring: hasKeys ? owner.name : undefined,
  };
  return { ...plan, facts, obstacle: together([plan.obstacle, obstacle]) };
}

export const accessKeyReconciler: Reconciler<AccessKeySpec, KeyStatus, Desired, Observed> = {
  exceeds: (item, grant) => closedField(item, grant, OPEN_FIELDS),
  demands: (_item, { accessKeys }) => [{ name: 'accessKeys', amount: 1, most: accessKeys, isSummed: true }],
  resolve: resolveKey,

  resolveClosing(item, context) {
    const { grants, user, disabled } = item.spec;
    const owner = ownerOf(item, context);
    const namespace = namespaceOf(item);
    if (!context.mode.remembers) return Promise.resolve(undefined);
    if (context.grant === 'none') return Promise.resolve({ key: { owner }, namespace, written: [], user: undefined });
    const key = { owner, secret: secretOf(item), onlyNarrows: true, disabled: isPaused(item) ? undefined : disabled };
    return Promise.resolve({
      key,
      namespace,
      written: grants ?? (user && context.grant === 'own' ? undefined : []),
      user: undefined,
    });
  },

  claim: ({ key }) => ({ name: key.brought?.accessKey ?? key.owner.name }),
  namesOf: ({ status }) => status?.keys?.filter(({ brought }) => brought).map(({ accessKeyId }) => accessKeyId) ?? [],
  keysIn: ({ keys = [] }) => keys,
  portable: ({ connectionSecret, keyring }) => ({ connectionSecret, keyring }),
  observe: observeKey,
  plan: planKey,

  toRemove: () => 'its key',
  planRemoval: (item, context) => planKeyRemoval(ownerOf(item, context), item.status ?? {}, context),
  survey: surveyKeys,
};
