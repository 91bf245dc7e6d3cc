import type { UserFacts } from '../../../backends/contract/backend.ts';
import { together, type Failure } from '../../../failures/failure.ts';
import type { UserStatus } from '../../../schemas/kinds/user/user.ts';
import { alreadyExists, notOnServer } from '../../loop/refusals.ts';
import { idsOf, type Action, type Advisory, type Plan } from '../../loop/action.ts';
import { afterNarrowing, DISABLED, disabledAdvisory, managesSwitch, shouldBeEnabled } from '../../keys/switch.ts';
import { identitiesOf } from '../policy/policy.ts';
import { asReturned, disabling, leavingActions, type LeavingUser } from './leaving.ts';
import { attachment, POLICIES, policyObstacle, widening, type Sweeping, type Unavailable } from './policies.ts';
import { planRetirement, type FormerUser } from './retirement.ts';
import type { BroughtKey } from '../../keys/desired.ts';
import { forgettingRemoval, isSince, type RemovalNote } from '../../store/removal-notes.ts';
import { distinctSorted, unlessEmpty } from '../../../schemas/values/lists.ts';

export interface DesiredUser {
  /** Missing when the spec cannot be applied. Then rights are only taken away. */
  keys: BroughtKey | undefined;
  /** What becomes of a user that the spec named before. By default it is deleted. */
  former?: 'deleted' | 'disabled' | 'left';
  /** When the resource was made. */
  createdAt?: string;
  policies: string[] | undefined;
  disabled: boolean | undefined;
  adopt: boolean;
}

export interface ObservedUser {
  user: UserFacts | undefined;
  /** A server does not tell for a disabled user. */
  keyWorks: boolean;
  unavailable: Unavailable;
  sweeping?: Sweeping;
  /** The users of our other access keys that are still on the server, and that no other resource wants. */
  former: FormerUser[];
  undeclaredGroups?: string[];
  /** We have noted that the user left Git. */
  note?: RemovalNote;
  /** The person whom the spec named before. */
  leaving?: LeavingUser[];
}

type UserAction = Action<UserStatus>;

function attaching(
  accessKey: string,
  before: string[],
  after: string[],
  name?: { id: string; label: string },
): UserAction[] {
  return attachment(
    (policies) => ({ user: { accessKey, policies } }),
    before,
    after,
    (backend, names) => identitiesOf(backend, 'users').attachPolicies(accessKey, names),
    name,
  );
}

/** A user is enabled together with its secret key, so that an earlier secret key never works again. */
function keyAction({ accessKey, secretKey }: BroughtKey, user: UserFacts | undefined, ours: UserStatus): UserAction {
  const run: UserAction['run'] = async ({ backend }) => {
    const identities = identitiesOf(backend, 'users');
    await (secretKey === undefined
      ? identities.setUserEnabled(accessKey, true)
      : identities.writeUser({ accessKey, secretKey }));
    return ours;
  };
  // No intent is needed: after a crash, the key itself shows whether the user is ours.
  if (!user) return { verb: 'create', id: 'user', after: accessKey, outcome: ours, checkpoint: true, run };
  if (user.enabled)
    return {
      verb: 'update',
      id: 'secretKey',
      label: 'secret key',
      protects: true,
      risk: 'the old secret key stops working',
      run,
    };
  return { verb: 'update', id: 'disabled', before: true, after: false, risk: 'the user is enabled again', run };
}

const disablingBySpec = (accessKey: string): UserAction => ({ ...disabling(accessKey), manages: [DISABLED] });

function joining(accessKey: string, group: string): UserAction {
  const run: UserAction['run'] = async ({ backend }) => backend.groups?.setMembership(group, [accessKey], true);
  return { verb: 'create', id: `membership/${group}`, label: `membership of ${group}`, run };
}

/** `exact`: the policies to have, or undefined while they are not ours to say. */
function narrowingOf(
  { accessKey, policies, enabled }: FormerUser,
  exact: string[] | undefined,
  disabled?: boolean,
): UserAction[] {
  const kept = policies.filter((name) => exact?.includes(name) ?? true);
  const switching = disabled && enabled ? [disablingBySpec(accessKey)] : [];
  return [
    ...attaching(accessKey, policies, kept, { id: `policies/${accessKey}`, label: `policies of ${accessKey}` }),
    ...switching,
  ];
}

/** The new user gets what those that it replaces have. */
function rightsOf(
  accessKey: string,
  { user, unavailable, sweeping }: ObservedUser,
  replaced: FormerUser[],
  exact: string[] | undefined,
): UserAction[] {
  const before = user?.policies ?? [];
  const had = distinctSorted([...before, ...replaced.flatMap((old) => old.policies)]);
  // While one policy is missing, the others are still taken away, but none is added.
  const after = exact?.filter((name) => unavailable.length === 0 || had.includes(name)) ?? had;
  const groups = distinctSorted(replaced.flatMap((old) => old.groups ?? [])).filter(
    (group) => !user?.groups?.includes(group),
  );
  return [
    ...attaching(accessKey, before, after).map((action) => ({
      ...action,
      risk: widening(had, after, sweeping),
      manages: exact && [POLICIES],
    })),
    ...groups.map((group) => joining(accessKey, group)),
  ];
}

function advisoryOn(
  accessKey: string,
  { disabled }: DesiredUser,
  { user, undeclaredGroups = [] }: ObservedUser,
): Advisory | undefined {
  if (!user?.enabled || undeclaredGroups.length === 0)
    return disabledAdvisory(`user ${accessKey}`, disabled, user?.enabled ?? true);
  const message = `user ${accessKey} has more rights through groups that are not declared: ${undeclaredGroups.join('; ')}`;
  return { reason: 'UndeclaredGroup', message };
}

const isAdopted = ({ adopt }: DesiredUser, { secretKey }: BroughtKey): boolean => adopt || secretKey === undefined;

function isOurUser(
  desired: DesiredUser,
  keys: BroughtKey,
  { user, keyWorks }: ObservedUser,
  status: UserStatus,
): boolean {
  if (!user) return false;
  // The secret key of a disabled user cannot be tried, so adopting it is all there is to do.
  return (
    keyWorks || status.accessKeyIds?.includes(keys.accessKey) === true || (isAdopted(desired, keys) && !user.enabled)
  );
}

function whyNotTaken(desired: DesiredUser, keys: BroughtKey, user: UserFacts | undefined): Failure | undefined {
  const what = `user ${keys.accessKey}`;
  if (!user) return keys.secretKey === undefined ? notOnServer(what, 'accessKey') : undefined;
  return isAdopted(desired, keys)
    ? undefined
    : alreadyExists(what, user.enabled ? 'with another secret key' : 'disabled');
}

/** What is known of the declared user and of those that it replaces. */
interface Standing {
  keys: BroughtKey;
  isOurs: boolean;
  /** The status once the user is ours. */
  ours: UserStatus;
  /** The former access keys that no longer work. */
  revoked: string[];
  /** The policies to have, or undefined while they are not ours to say. */
  exact: string[] | undefined;
}

function factsOf({ keys, isOurs, ours, revoked }: Standing, formerKeys: string[]): UserStatus {
  return {
    isNamed: (isOurs && keys.secretKey === undefined) || undefined,
    ...(isOurs ? ours : { owned: formerKeys.length > 0 || undefined, accessKeyIds: unlessEmpty(formerKeys) }),
    revokedAccessKeyIds: unlessEmpty(revoked),
  };
}

/** The writes that give the declared user its key, its rights and its switch. */
function settingUp(
  { keys, isOurs, ours, revoked, exact }: Standing,
  { disabled }: DesiredUser,
  observed: ObservedUser,
  status: UserStatus,
): UserAction[] {
  const { user, keyWorks, former } = observed;
  const isEnabled = user?.enabled ?? true;
  const key = (isEnabled ? !keyWorks : shouldBeEnabled(disabled, status)) ? [keyAction(keys, user, ours)] : [];
  const needs = isOurs ? [] : idsOf(key);
  const switching = disabled && isEnabled ? [{ ...disablingBySpec(keys.accessKey), label: 'disabled', needs }] : [];
  const replaced = former.filter((old) => keys.secretKey !== undefined && !revoked.includes(old.accessKey));
  // A new user that is to be disabled gets its rights only once it is.
  const beforeRights = [...needs, ...(user ? [] : idsOf(switching))];
  const rights = rightsOf(keys.accessKey, observed, replaced, exact).map((action) => ({
    ...action,
    needs: beforeRights,
  }));
  // Disabling comes after the key, because writing a key enables the user.
  return isEnabled
    ? [...key, ...switching, ...rights]
    : [...rights, ...key.map((action) => afterNarrowing(action, rights))];
}

function managedAtRest(
  { policies, disabled }: DesiredUser,
  { user }: ObservedUser,
  status: UserStatus,
  isNarrowing: boolean,
): string[] | undefined {
  return unlessEmpty([
    ...(managesSwitch(disabled, user?.enabled ?? true, status) ? [DISABLED] : []),
    ...(policies || isNarrowing ? [POLICIES] : []),
  ]);
}

function planDeclared(desired: DesiredUser, observed: ObservedUser, status: UserStatus): Plan<UserStatus> {
  const { keys, policies, disabled } = desired;
  const { user, unavailable, former } = observed;
  const exact = policies ?? (status.managed?.includes(POLICIES) ? [] : undefined);
  const narrowing = former.flatMap((old) => narrowingOf(old, exact, disabled));
  if (!keys) return { actions: narrowing };
  const isOurs = isOurUser(desired, keys, observed, status);
  const refusal = isOurs ? undefined : whyNotTaken(desired, keys, user);
  if (refusal) return { actions: narrowing, obstacle: refusal };

  // The status has the earlier person's access key until that person is disabled.
  const leaving = (observed.leaving ?? []).flatMap((person) => leavingActions(person, status));
  if (leaving.length > 0) return { actions: leaving };

  const formerKeys = former.map((old) => old.accessKey);
  const revoked = formerKeys.filter((old) => status.revokedAccessKeyIds?.includes(old));
  const ours = { owned: true, accessKeyIds: [keys.accessKey, ...formerKeys] };
  const standing = { keys, isOurs, ours, revoked, exact };
  const facts = factsOf(standing, formerKeys);
  const obstacle = policyObstacle(unavailable);
  if (obstacle && !user && former.length === 0) return { actions: [], facts, obstacle };
  const actions = settingUp(standing, desired, observed, status);
  if (actions.length > 0) return { actions: [...actions, ...narrowing], facts, obstacle };

  // The old key goes only once the new one can do its work.
  const retirement = planRetirement(former, revoked);
  return {
    actions: [...narrowing, ...retirement.actions],
    facts: { ...facts, managed: managedAtRest(desired, observed, status, narrowing.length > 0) },
    obstacle: together([obstacle, retirement.obstacle]),
    advisory: advisoryOn(keys.accessKey, desired, observed),
  };
}

export function planUser(desired: DesiredUser, observed: ObservedUser, status: UserStatus): Plan<UserStatus> {
  const { keys, createdAt } = desired;
  const { note } = observed;
  // While a resource has the user, a note counts only if it is newer than the resource: another cluster has then disabled the user.
  const hasUser = status.owned && status.accessKeyIds?.includes(keys?.accessKey ?? '');
  const isBack = keys && note && (!hasUser || isSince(note, createdAt));
  if (!isBack) return planDeclared(desired, observed, status);
  if (observed.user?.enabled !== false) {
    // It was enabled or deleted by hand, so the note must not speak for whoever disables it next.
    const plan = planDeclared(desired, observed, status);
    return { ...plan, actions: [forgettingRemoval('User', keys.accessKey), ...plan.actions] };
  }
  const returned = asReturned(status, keys.accessKey, note);
  const plan = planDeclared(desired, observed, returned);
  if (!plan.facts?.owned) return plan;
  return {
    ...plan,
    facts: { managed: returned.managed, ...plan.facts },
    actions: [...plan.actions, { ...forgettingRemoval('User', keys.accessKey), needs: idsOf(plan.actions) }],
  };
}
