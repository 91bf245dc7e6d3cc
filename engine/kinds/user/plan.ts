import type { UserFacts } from '../../../backends/contract/backend.ts';
import { together } from '../../../failures/failure.ts';
import type { UserStatus } from '../../../schemas/kinds/user/user.ts';
import { alreadyExists, type Action, type Plan, type Advisory, notOnServer } from '../../loop/reconciler.ts';
import { afterNarrowing, DISABLED, disabledAdvisory, managesSwitch, shouldBeEnabled } from '../../keys/switch.ts';
import { identitiesOf } from '../policy/policy.ts';
import { disabling } from './disabling.ts';
import { attachment, POLICIES, policyObstacle, widening, type Sweeping, type Unavailable } from './policies.ts';
import { planRetirement, type FormerUser } from './retirement.ts';
import type { BroughtKey } from '../../keys/desired.ts';
import { forgettingRemoval, isSince, type RemovalNote } from '../../store/removal-notes.ts';
import { asReturned, leavingActions, type LeavingUser } from './leaving.ts';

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
  /** Those of our other access keys that are still on the server, and that no other resource wants. */
  former: FormerUser[];
  undeclaredGroups?: string[];
  /** We have noted that the user left Git. */
  note?: RemovalNote;
  /** The person whom the spec named before. */
  leaving?: LeavingUser[];
}

type UserAction = Action<UserStatus>;

const distinct = (names: string[]): string[] => [...new Set(names)].sort();
const unlessEmpty = (names: string[]): string[] | undefined => (names.length > 0 ? names : undefined);

function attaching(accessKey: string, before: string[], after: string[], field?: string): UserAction[] {
  return attachment(
    (policies) => ({ user: { accessKey, policies } }),
    before,
    after,
    (backend, names) => identitiesOf(backend, 'users').attachPolicies(accessKey, names),
    field,
  );
}

/** A user is enabled together with its secret key, so that an earlier one never works again. */
function keyAction({ accessKey, secretKey }: BroughtKey, user: UserFacts | undefined, ours: UserStatus): UserAction {
  const run: UserAction['run'] = async ({ backend }) => {
    const identities = identitiesOf(backend, 'users');
    await (secretKey === undefined
      ? identities.setUserEnabled(accessKey, true)
      : identities.writeUser({ accessKey, secretKey }));
    return ours;
  };
  // No intent is needed: after a crash, the key itself shows whether the user is ours.
  if (!user) return { verb: 'create', field: 'user', after: accessKey, outcome: ours, checkpoint: true, run };
  if (user.enabled)
    return { verb: 'update', field: 'secret key', protects: true, risk: 'the old secret key stops working', run };
  return { verb: 'update', field: 'disabled', before: true, after: false, risk: 'the user is enabled again', run };
}

function disablingBySpec(accessKey: string, field = 'disabled'): UserAction {
  return { ...disabling(accessKey, field), manages: [DISABLED] };
}

function joining(accessKey: string, group: string): UserAction {
  const run: UserAction['run'] = async ({ backend }) => backend.groups?.setMembership(group, [accessKey], true);
  return { verb: 'create', field: `membership of ${group}`, run };
}

/** `exact`: the policies to have, or undefined while they are not ours to say. */
function narrowingOf(
  { accessKey, policies, enabled }: FormerUser,
  exact: string[] | undefined,
  disabled?: boolean,
): UserAction[] {
  const kept = policies.filter((name) => exact?.includes(name) ?? true);
  const switching = disabled && enabled ? [disablingBySpec(accessKey, `disabled, for ${accessKey}`)] : [];
  return [...attaching(accessKey, policies, kept, `policies of ${accessKey}`), ...switching];
}

/** The new user gets what those that it replaces have. */
function rightsOf(
  accessKey: string,
  { user, unavailable, sweeping }: ObservedUser,
  replaced: FormerUser[],
  exact: string[] | undefined,
): UserAction[] {
  const before = user?.policies ?? [];
  const had = distinct([...before, ...replaced.flatMap((old) => old.policies)]);
  // While one policy is missing, the others are still taken away, but none is added.
  const after = exact?.filter((name) => unavailable.length === 0 || had.includes(name)) ?? had;
  const groups = distinct(replaced.flatMap((old) => old.groups ?? [])).filter(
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

function planDeclared(desired: DesiredUser, observed: ObservedUser, status: UserStatus): Plan<UserStatus> {
  const { keys, policies, disabled } = desired;
  const { user, keyWorks, unavailable, former } = observed;
  const exact = policies ?? (status.managed?.includes(POLICIES) ? [] : undefined);
  const narrowing = former.flatMap((old) => narrowingOf(old, exact, disabled));
  if (!keys) return { actions: narrowing };

  const { accessKey } = keys;
  const isByAccessKey = keys.secretKey === undefined;
  if (isByAccessKey && !user) return { actions: narrowing, obstacle: notOnServer(`user ${accessKey}`, 'accessKey') };
  const adopt = desired.adopt || isByAccessKey;
  // The secret key of a disabled user cannot be tried, so adopting it is all there is to do.
  const isOurs =
    user !== undefined && (keyWorks || (status.accessKeyIds?.includes(accessKey) ?? false) || (adopt && !user.enabled));
  if (user && !isOurs && !adopt) {
    const how = user.enabled ? 'with another secret key' : 'disabled';
    return { actions: narrowing, obstacle: alreadyExists(`user ${accessKey}`, how) };
  }

  // The status has the earlier person's access key until that one is disabled.
  const leaving = (observed.leaving ?? []).flatMap((person) => leavingActions(person, status));
  if (leaving.length > 0) return { actions: leaving };

  const formerKeys = former.map((old) => old.accessKey);
  const revoked = formerKeys.filter((old) => status.revokedAccessKeyIds?.includes(old));
  const ours = { owned: true, accessKeyIds: [accessKey, ...formerKeys] };
  const facts = {
    isNamed: (isOurs && isByAccessKey) || undefined,
    ...(isOurs ? ours : { owned: former.length > 0 || undefined, accessKeyIds: unlessEmpty(formerKeys) }),
    revokedAccessKeyIds: unlessEmpty(revoked),
  };
  const obstacle = policyObstacle(unavailable);
  if (obstacle && !user && former.length === 0) return { actions: [], facts, obstacle };

  const isEnabled = user?.enabled ?? true;
  const key = (isEnabled ? !keyWorks : shouldBeEnabled(disabled, status)) ? [keyAction(keys, user, ours)] : [];
  const switching = disabled && isEnabled ? [disablingBySpec(accessKey)] : [];
  const needs = isOurs ? [] : key.map(({ field }) => field);
  const replaced = former.filter((old) => !isByAccessKey && !revoked.includes(old.accessKey));
  const rights = rightsOf(accessKey, observed, replaced, exact).map((action) => ({
    ...action,
    needs: [...needs, ...(user ? [] : ['disabled'])],
  }));
  const actions = isEnabled
    ? // Disabling comes after the key, because writing a key enables the user.
      [...key, ...switching.map((action) => ({ ...action, needs })), ...rights]
    : [...rights, ...key.map((action) => afterNarrowing(action, rights))];
  if (actions.length > 0) return { actions: [...actions, ...narrowing], facts, obstacle };

  // The old key goes only once the new one can do its work.
  const retirement = planRetirement(former, revoked);
  const managed = [
    ...(managesSwitch(disabled, isEnabled, status) ? [DISABLED] : []),
    ...(policies || narrowing.length > 0 ? [POLICIES] : []),
  ];
  return {
    actions: [...narrowing, ...retirement.actions],
    facts: { ...facts, managed: unlessEmpty(managed) },
    obstacle: together([obstacle, retirement.obstacle]),
    advisory: advisoryOn(accessKey, desired, observed),
  };
}

export function planUser(desired: DesiredUser, observed: ObservedUser, status: UserStatus): Plan<UserStatus> {
  const { keys, createdAt } = desired;
  const { note } = observed;
  // While a resource has the user, only a note from another cluster can be news: that one has disabled it for both.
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
    actions: [
      ...plan.actions,
      { ...forgettingRemoval('User', keys.accessKey), needs: plan.actions.map(({ field }) => field) },
    ],
  };
}
