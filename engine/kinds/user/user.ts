import type { UserFacts } from '../../../backends/contract/backend.ts';
import { secretNameOf, type User, type UserSpec, type UserStatus } from '../../../schemas/kinds/user/user.ts';
import type { KeyPairReference } from '../../../schemas/keys/key-pair.ts';
import type { Reconciler } from '../../loop/reconciler.ts';
import type { Context } from '../../loop/context.ts';
import type { Action, Plan } from '../../loop/action.ts';
import { theirs } from '../../store/survey.ts';
import { identitiesOf } from '../policy/policy.ts';
import { planUser, type DesiredUser, type ObservedUser } from './plan.ts';
import { POLICIES, sweepingAmong, unavailablePolicies } from './policies.ts';
import { planDeletion, readFormerUsers } from './retirement.ts';
import { broughtKeys, keysIn, existingKey } from './keys.ts';
import { isDistinguishedName } from '../../../backends/ldap.ts';
import { isOfAnAccessKey, userAccounting } from './accounting.ts';
import { leavingActions, readLeavingUsers } from './leaving.ts';
import { DISABLED } from '../../keys/switch.ts';
import { distinctSorted } from '../../../schemas/values/lists.ts';

const secretOf = (spec: UserSpec): KeyPairReference => ({ ...spec.credsSecret, name: secretNameOf(spec) });

/** Those of the user's groups that give rights, and that no resource declares. */
async function undeclaredGroups({ groups = [] }: UserFacts, context: Context): Promise<string[]> {
  const found: string[] = [];
  for (const name of groups.filter((group) => !context.neighbours.find('Group', { name: group }))) {
    const group = await context.backend.groups?.read(name);
    if (group?.enabled && group.policies.length > 0) found.push(`${name} (${group.policies.join(', ')})`);
  }
  return found;
}

async function withoutSuccessors(accessKeys: string[], context: Context): Promise<string[]> {
  const ours: string[] = [];
  for (const accessKey of accessKeys) if (!(await context.neighbours.hasSuccessor(accessKey))) ours.push(accessKey);
  return ours;
}

/** A user that another cluster declares stays in our ledger, by which it is disabled once that cluster lets go. */
async function wantedNowhere(accessKeys: string[], context: Context): Promise<string[]> {
  const unwanted: string[] = [];
  for (const user of await withoutSuccessors(accessKeys, context))
    if (!(await context.ledger?.isDeclaredElsewhere({ user }))) unwanted.push(user);
  return unwanted;
}

/**
 * A change to or from an `accessKey` names another person, and is no rotation. The earlier person fares as if the entry had
 * gone.
 */
function fateOfFormer({ spec, status }: User): DesiredUser['former'] {
  if (spec.deletionPolicy === 'Delete' || !(spec.accessKey ?? status?.isNamed)) return 'deleted';
  return spec.deletionPolicy === 'Orphan' ? 'left' : 'disabled';
}

async function planRemoval({ spec, metadata, status = {} }: User, context: Context): Promise<Plan<UserStatus>> {
  const accessKeys = await withoutSuccessors(status.accessKeyIds ?? [], context);
  const disablingAll = async (): Promise<Plan<UserStatus>> => {
    const users = await readLeavingUsers(accessKeys, metadata.creationTimestamp, context);
    return { actions: users.flatMap((user) => leavingActions(user, status)) };
  };
  const plan =
    spec.deletionPolicy === 'Delete' ? planDeletion(await readFormerUsers(accessKeys, context)) : await disablingAll();
  // Saved first, so that a later try knows who disabled the user.
  const manages = ({ protects }: Action<UserStatus>): string[] => (protects ? [DISABLED] : []);
  return { ...plan, actions: plan.actions.map((action) => ({ ...action, manages: manages(action) })) };
}

/** Splits the access keys of a status: those that a rotation replaced, and that of a person whom the spec named before. */
function otherKeys(
  { keys, former: fate = 'deleted' }: DesiredUser,
  accessKeyIds: string[],
): { replaced: string[]; toDisable: string[] } {
  const isAnotherPerson = fate !== 'deleted' && !accessKeyIds.includes(keys?.accessKey ?? '');
  return {
    replaced: (isAnotherPerson ? accessKeyIds.slice(1) : accessKeyIds).filter((old) => old !== keys?.accessKey),
    toDisable: isAnotherPerson && fate === 'disabled' ? accessKeyIds.slice(0, 1) : [],
  };
}

async function observeUser(
  desired: DesiredUser,
  { accessKeyIds = [], managed }: UserStatus,
  context: Context,
): Promise<ObservedUser> {
  const { keys, policies = [], createdAt } = desired;
  const identities = identitiesOf(context.backend, 'users');
  const { replaced, toDisable } = otherKeys(desired, accessKeyIds);
  const former = await readFormerUsers(keys ? await withoutSuccessors(replaced, context) : replaced, context);
  if (!keys) return { user: undefined, keyWorks: false, unavailable: [], former };

  const { accessKey, secretKey } = keys;
  const user = await identities.readUser(accessKey);
  const keyWorks =
    user?.enabled === true && (secretKey === undefined || (await identities.keyWorks({ accessKey, secretKey })));
  const attached = user?.policies ?? [];
  const gained = policies.filter((name) => !attached.includes(name));
  const isOurs = accessKeyIds.includes(accessKey);
  const mayHaveNote = user?.enabled === false ? !(isOurs && managed?.includes(DISABLED)) : !isOurs;
  return {
    user,
    keyWorks,
    former,
    unavailable: await unavailablePolicies(policies, attached, context),
    sweeping: await sweepingAmong(gained, context),
    note: mayHaveNote ? await context.removalNotes.read('User', accessKey) : undefined,
    leaving: await readLeavingUsers(await wantedNowhere(toDisable, context), createdAt, context),
    undeclaredGroups: user && (await undeclaredGroups(user, context)),
  };
}

export const userReconciler: Reconciler<User, UserStatus, DesiredUser, ObservedUser> = {
  forTeams: 'closed',
  accounting: userAccounting,

  async resolve(item, context) {
    const { spec, metadata } = item;
    const { backend, mode } = context;
    identitiesOf(backend, 'users');
    return {
      keys: (await existingKey(spec.accessKey, context)) ?? (await broughtKeys(secretOf(spec), context)),
      former: fateOfFormer(item),
      createdAt: metadata.creationTimestamp,
      disabled: spec.disabled,
      policies: spec.policies && distinctSorted(spec.policies),
      adopt: Boolean(spec.adopt || mode.adopts),
    };
  },

  resolveClosing({ spec: { policies, disabled }, status }) {
    const mayHaveToClose = status?.accessKeyIds && (policies ?? (disabled || status.managed?.includes(POLICIES)));
    return Promise.resolve(mayHaveToClose ? { keys: undefined, policies, disabled, adopt: false } : undefined);
  },

  observe: observeUser,

  plan: planUser,

  async survey(survey) {
    const entries: object[] = [];
    for (const [name, { enabled, policies }] of theirs(await survey.backend.identities?.listUsers())) {
      // `withLdap` adds the directory's people.
      if (isDistinguishedName(name)) continue;
      const entry = { name, policies, disabled: !enabled || undefined };
      if (isOfAnAccessKey(policies)) survey.leaveOut('User', name, 'an AccessKey already manages it');
      else entries.push(...(await survey.entryWithKey('User', entry, name)));
    }
    return entries;
  },

  ownership: {
    claim: ({ keys }, { accessKeyIds }) => ({ name: keys?.accessKey ?? accessKeyIds?.[0] ?? '' }),
    namesOf: ({ spec, status }) => status?.accessKeyIds ?? (spec.accessKey ? [spec.accessKey] : []),
    keysIn: ({ accessKeyIds = [] }) => accessKeyIds,
    wantedName: async ({ spec }, inputs) => spec.accessKey ?? (await keysIn(secretOf(spec), inputs)).accessKey,
    inherit: (earlier, ours) => ({
      ...ours,
      owned: true,
      managed: earlier.managed ?? ours.managed,
      accessKeyIds: [...new Set([...(earlier.accessKeyIds ?? []), ...(ours.accessKeyIds ?? [])])],
      revokedAccessKeyIds: [...(earlier.revokedAccessKeyIds ?? []), ...(ours.revokedAccessKeyIds ?? [])],
    }),
  },

  removal: {
    toRemove: ({ spec, status }) =>
      spec.deletionPolicy === 'Delete' ? `user ${status?.accessKeyIds?.join(', ') ?? spec.name}` : undefined,
    toClose: ({ spec, status }) =>
      (spec.deletionPolicy ?? 'Retain') === 'Retain'
        ? `the access of user ${status?.accessKeyIds?.join(', ') ?? spec.name}`
        : undefined,
    leavesOpen: ({ spec }, isClosed) =>
      spec.disabled || isClosed ? undefined : 'the user stays: its key keeps working',
    retainedKeys({ spec, status }) {
      const isOff = status?.reason === 'Disabled' || (spec.disabled && status?.phase === 'Ready');
      return isOff || !status?.owned ? [] : (status.accessKeyIds?.slice(0, 1) ?? []);
    },
    plan: planRemoval,
  },
};
