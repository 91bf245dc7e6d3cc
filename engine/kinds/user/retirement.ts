import { randomBytes } from 'node:crypto';
import type { UserFacts } from '../../../backends/contract/backend.ts';
import { asFailure, Failure, permanent, together, transient } from '../../../failures/failure.ts';
import type { UserStatus } from '../../../schemas/kinds/user/user.ts';
import type { Context } from '../../loop/context.ts';
import type { Action, Plan } from '../../loop/action.ts';
import { identitiesOf } from '../policy/policy.ts';
import { notingRemoval, withNote } from '../../store/removal-notes.ts';
import { disabling } from './leaving.ts';

/** A user on the server that is ours, and that the spec no longer wants. */
export interface FormerUser extends UserFacts {
  accessKey: string;
  /** They would be deleted with the user, and cannot move to another. A failure to list them holds up only the deletion. */
  serviceAccounts: string[] | Failure;
}

export async function readFormerUsers(accessKeys: string[], { backend }: Context): Promise<FormerUser[]> {
  const identities = identitiesOf(backend, 'users');
  const found: FormerUser[] = [];
  for (const accessKey of accessKeys) {
    const user = accessKey === (await backend.rootAccessKey()) ? undefined : await identities.readUser(accessKey);
    if (!user) continue;
    const serviceAccounts = await identities.serviceAccountsOf(accessKey).catch(asFailure);
    found.push({ ...user, accessKey, serviceAccounts });
  }
  return found;
}

function removal({ accessKey }: FormerUser): Action<UserStatus> {
  return {
    verb: 'delete',
    id: `user/${accessKey}`,
    label: `access key ${accessKey}`,
    revokes: `access key ${accessKey}, with its user`,
    protects: true,
    ends: { keys: [accessKey] },
    run: ({ backend }) => identitiesOf(backend, 'users').removeUser(accessKey),
  };
}

/** Ends the user's own key with a secret that nobody knows. Its service accounts go on. */
function scrambling({ accessKey }: FormerUser, revoked: string[]): Action<UserStatus> {
  return {
    verb: 'delete',
    id: `secretKey/${accessKey}`,
    label: `secret key of ${accessKey}`,
    revokes: `access key ${accessKey}`,
    protects: true,
    ends: { keys: [accessKey] },
    async run({ backend }) {
      const identities = identitiesOf(backend, 'users');
      const unknown = { accessKey, secretKey: randomBytes(20).toString('hex') };
      await identities.writeUser(unknown);
      if (!(await identities.keyWorks(unknown)))
        throw transient('Progressing', `access key ${accessKey} is not revoked yet`);
      return { revokedAccessKeyIds: [...revoked, accessKey] };
    },
  };
}

function disablingInsteadOfDeleting({ accessKey }: FormerUser): Action<UserStatus> {
  return {
    ...disabling(accessKey),
    label: `access of ${accessKey}`,
    verb: 'delete',
    before: undefined,
    after: undefined,
    revokes: `access key ${accessKey} and its service accounts, by disabling the user`,
  };
}

function planEach(
  users: FormerUser[],
  close: (user: FormerUser) => Action<UserStatus>[],
  why: (user: FormerUser) => string,
): Plan<UserStatus> {
  const kept = users.filter(({ serviceAccounts }) => serviceAccounts instanceof Failure || serviceAccounts.length > 0);
  const inUse = (user: FormerUser): Failure =>
    user.serviceAccounts instanceof Failure
      ? user.serviceAccounts
      : permanent(
          'InUse',
          `${why(user)}, because its service accounts would go with it: delete them when they are no longer needed (${user.serviceAccounts.join(', ')})`,
        );
  return {
    actions: users.flatMap((user) => (kept.includes(user) ? (user.enabled ? close(user) : []) : [removal(user)])),
    obstacle: together(kept.map(inUse)),
  };
}

/** For users whose access key was replaced. */
export function planRetirement(users: FormerUser[], revoked: string[]): Plan<UserStatus> {
  return planEach(
    users,
    (user) => (revoked.includes(user.accessKey) ? [] : [scrambling(user, revoked)]),
    ({ accessKey }) => `the old access key ${accessKey} is revoked, and its user is not deleted`,
  );
}

/** For users whose resource was deleted. */
export function planDeletion(users: FormerUser[]): Plan<UserStatus> {
  return planEach(
    users,
    (user) => withNote(disablingInsteadOfDeleting(user), notingRemoval('User', user.accessKey, true)),
    ({ accessKey }) => `user ${accessKey} is disabled, and not deleted`,
  );
}
