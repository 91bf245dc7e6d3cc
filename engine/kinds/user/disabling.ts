import type { UserStatus } from '../../../schemas/kinds/user/user.ts';
import type { Action } from '../../loop/reconciler.ts';
import { identitiesOf } from '../policy/policy.ts';

/** Stops the user's key and its service accounts, and loses neither. The caller adds the words for its occasion. */
export function disabling(accessKey: string, field: string): Action<UserStatus> {
  return {
    verb: 'update',
    field,
    before: false,
    after: true,
    protects: true,
    cutsOff: { accessKeys: [accessKey] },
    changesRights: { user: { accessKey, isDisabled: true } },
    run: ({ backend }) => identitiesOf(backend, 'users').setUserEnabled(accessKey, false),
  };
}
