// A user that leaves Git is disabled, and is enabled again when it comes back.
import type { UserStatus } from '../../../schemas/kinds/user/user.ts';
import type { Context } from '../../loop/context.ts';
import type { Action } from '../../loop/action.ts';
import { isSince, notingRemoval, withNote, type RemovalNote } from '../../store/removal-notes.ts';
import { DISABLED } from '../../keys/switch.ts';
import { identitiesOf } from '../policy/policy.ts';
import { distinctSorted } from '../../../schemas/values/lists.ts';

export interface LeavingUser {
  accessKey: string;
  enabled: boolean;
  /** The note of this removal, if it is written already. */
  note: RemovalNote | undefined;
}

/** `createdAt`: when the resource was made. */
export async function readLeavingUsers(
  accessKeys: string[],
  createdAt: string | undefined,
  { backend, removalNotes }: Context,
): Promise<LeavingUser[]> {
  const found: LeavingUser[] = [];
  for (const accessKey of accessKeys) {
    const user = await identitiesOf(backend, 'users').readUser(accessKey);
    if (!user) continue;
    // An enabled user gets a new note in any case, so a failure to read one never keeps it from being disabled.
    const note = user.enabled ? undefined : await removalNotes.read('User', accessKey);
    found.push({ accessKey, enabled: user.enabled, note: isSince(note, createdAt) ? note : undefined });
  }
  return found;
}

function disablingOnRemoval(accessKey: string): Action<UserStatus> {
  return {
    ...disabling(accessKey),
    risk: `user ${accessKey} is disabled: its key and its service accounts stop working`,
    event: {
      type: 'Normal',
      reason: 'AccessEnded',
      message: `disabled user ${accessKey}. Putting it back enables it again`,
    },
  };
}

/** A user that somebody else had disabled stays disabled when it comes back. */
export function leavingActions({ accessKey, enabled, note }: LeavingUser, status: UserStatus): Action<UserStatus>[] {
  if (enabled) return withNote(disablingOnRemoval(accessKey), notingRemoval('User', accessKey, true));
  return note ? [] : [notingRemoval('User', accessKey, status.managed?.includes(DISABLED) ?? false)];
}

/** The status of a resource whose user we had disabled when it left Git. */
export function asReturned(status: UserStatus, accessKey: string, { wasEnabled }: RemovalNote): UserStatus {
  const managed = wasEnabled ? distinctSorted([...(status.managed ?? []), DISABLED]) : status.managed;
  return { ...status, managed, accessKeyIds: [accessKey, ...(status.accessKeyIds ?? [])] };
}

/** Stops the user's key and its service accounts, and loses neither. The caller adds the words for its occasion. */
export function disabling(accessKey: string): Action<UserStatus> {
  return {
    verb: 'update',
    id: `disabled/${accessKey}`,
    label: `disabled, for ${accessKey}`,
    before: false,
    after: true,
    protects: true,
    ends: { keys: [accessKey], rights: { user: { accessKey, isDisabled: true } } },
    run: ({ backend }) => identitiesOf(backend, 'users').setUserEnabled(accessKey, false),
  };
}
