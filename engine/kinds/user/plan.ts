import type { Keys, UserFacts } from '../../../backends/backend.ts';
import { together } from '../../../failures/failure.ts';
import type { UserStatus } from '../../../schemas/user.ts';
import { alreadyExists, type Action, type Plan } from '../../reconciler.ts';
import { identitiesOf } from '../policy/policy.ts';
import { attachment, POLICIES, policyObstacle, type Unavailable } from './policies.ts';
import { planRetirement, type FormerUser } from './retirement.ts';

export interface DesiredUser {
  /** Missing when the spec cannot be applied. Then policies are only taken away. */
  keys: Keys | undefined;
  policies: string[] | undefined;
  adopt: boolean;
}

export interface ObservedUser {
  user: UserFacts | undefined;
  keyWorks: boolean;
  unavailable: Unavailable;
  /** Those of our other access keys that are still on the server, and that no other resource wants. */
  former: FormerUser[];
}

const distinct = (names: string[]): string[] => [...new Set(names)].sort();
const unlessEmpty = (names: string[]): string[] | undefined => (names.length > 0 ? names : undefined);

function keyAction(keys: Keys, user: UserFacts | undefined, ours: UserStatus): Action<UserStatus> {
  const run: Action<UserStatus>['run'] = ({ backend }) =>
    identitiesOf(backend, 'users')
      .writeUser(keys)
      .then(() => ours);
  // No intent is needed: after a crash, the key itself shows whether the user is ours.
  if (!user) return { verb: 'create', field: 'user', after: keys.accessKey, checkpoint: true, run };
  if (user.enabled) return { verb: 'update', field: 'secret key', protects: true, run };
  return { verb: 'update', field: 'secret key, and enable the user', run };
}

function joining(accessKey: string, group: string): Action<UserStatus> {
  const run: Action<UserStatus>['run'] = ({ backend }) =>
    identitiesOf(backend, 'users').setMembership(accessKey, group, true);
  return { verb: 'create', field: `membership of ${group}`, run };
}

export function planUser(
  { keys, policies, adopt }: DesiredUser,
  observed: ObservedUser,
  status: UserStatus,
): Plan<UserStatus> {
  const { user, keyWorks, unavailable, former } = observed;
  // Undefined while they are not ours to say.
  const exact = policies ?? (status.managed?.includes(POLICIES) ? [] : undefined);
  const narrowing = former.flatMap(({ accessKey, policies: had }) =>
    attachment(
      accessKey,
      had,
      had.filter((name) => exact?.includes(name) ?? true),
      `policies of ${accessKey}`,
    ),
  );
  if (!keys) return { actions: narrowing };

  const { accessKey } = keys;
  const isOurs = user !== undefined && (keyWorks || (status.accessKeyIds?.includes(accessKey) ?? false));
  if (user && !isOurs && !adopt)
    return {
      actions: narrowing,
      obstacle: alreadyExists(`user ${accessKey}`, user.enabled ? 'with another secret key' : 'disabled'),
    };

  const formerKeys = former.map((old) => old.accessKey);
  const revoked = formerKeys.filter((old) => status.revokedAccessKeyIds?.includes(old));
  const ours = { owned: true, accessKeyIds: [accessKey, ...formerKeys] };
  const facts = {
    ...(isOurs ? ours : { owned: former.length > 0 || undefined, accessKeyIds: unlessEmpty(formerKeys) }),
    revokedAccessKeyIds: unlessEmpty(revoked),
  };
  const obstacle = policyObstacle(unavailable);
  if (obstacle && !user && former.length === 0) return { actions: [], facts, obstacle };

  // The new user gets what the one that it replaces has, until that one's key is revoked.
  const replaced = former.filter((old) => old.enabled && !revoked.includes(old.accessKey));
  const before = user?.policies ?? [];
  const had = distinct([...before, ...replaced.flatMap((old) => old.policies)]);
  // While one policy is missing, the others are still taken away, but none is added.
  const after = exact?.filter((name) => !obstacle || had.includes(name)) ?? had;
  const groups = distinct(replaced.flatMap((old) => old.groups ?? [])).filter(
    (group) => !user?.groups?.includes(group),
  );
  const key = keyWorks ? [] : [keyAction(keys, user, ours)];
  const needs = isOurs ? [] : key.map(({ field }) => field);
  const rights = [
    ...attachment(accessKey, before, after).map((action) => ({ ...action, manages: exact && [POLICIES] })),
    ...groups.map((group) => joining(accessKey, group)),
  ];
  const actions = [...key, ...rights.map((action) => ({ ...action, needs }))];
  if (actions.length > 0) return { actions: [...actions, ...narrowing], facts, obstacle };

  // The old key goes only once the new one can do its work.
  const retirement = planRetirement(former, revoked);
  const managed = policies || narrowing.length > 0 ? [POLICIES] : undefined;
  return {
    actions: [...narrowing, ...retirement.actions],
    facts: { ...facts, managed },
    obstacle: together([obstacle, retirement.obstacle]),
  };
}
