import { RESERVED_NAME_PREFIX } from '../../../schemas/fields.ts';
import type { User } from '../../../schemas/kinds/user/user.ts';
import type { Accounting } from '../../keys/accounting/holdings.ts';
import { RemovalNotes } from '../../store/removal-notes.ts';
import { identitiesOf } from '../policy/policy.ts';

/** Whether an AccessKey manages the user that has these policies. */
export const isOfAnAccessKey = (policies: string[]): boolean =>
  policies.some((policy) => policy.startsWith(RESERVED_NAME_PREFIX));

export const userAccounting: Accounting<User> = {
  isShareable: true,
  accessOf: ({ status }) => status?.accessKeyIds?.map((user) => ({ user })) ?? [],
  looksAfter: ({ status }, { user = '' }) => status?.accessKeyIds?.includes(user) ?? false,

  async findLeftover({ user: accessKey = '' }, backend) {
    const identities = identitiesOf(backend, 'users');
    const user = await identities.readUser(accessKey);
    if (!user?.enabled || isOfAnAccessKey(user.policies)) return { keys: [], closings: [] };
    const run = async (): Promise<void> => {
      await new RemovalNotes(backend).write('User', accessKey, true);
      await identities.setUserEnabled(accessKey, false);
    };
    return { keys: [], closings: [{ what: `user ${accessKey}`, run }] };
  },
};
