import type { UserStatus } from '../../../schemas/kinds/user/user.ts';
import type { Action } from '../../loop/action.ts';
import { identitiesOf } from '../policy/policy.ts';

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
