import { permanent, stale } from '../../../failures/failure.ts';
import { KEYRING_NAME, type KeyGrants, type Keyring, type KeyTrial } from '../../keyring.ts';
import { isOurs } from './policies.ts';
import type { IamKey, Users } from './users.ts';

/** Rights belong to a user, so those of a key that was brought change only if that touches nothing else. */
async function demandAlone({ accessKey, user }: IamKey, users: Users): Promise<void> {
  const refuse = (what: string, fix: string): never => {
    throw permanent('Protected', `key ${accessKey} belongs to the IAM user ${user}, which ${what}: ${fix}`);
  };
  if (KEYRING_NAME.test(user)) refuse('Tenantry made for another resource', 'use another key');
  if ((await users.keysOf(user)).length > 1)
    refuse('has another key', 'delete that one, or use a key with a user of its own');
  if ((await users.policies.of(user)).some((policy) => !policy.arn && !isOurs(policy)))
    refuse('has an inline policy that would be lost', 'remove that first');
}

/** The keys of one ring are those of the IAM user `name`. */
export function iamKeyring(name: string, users: Users, trial: KeyTrial): Keyring {
  async function existing(accessKey: string): Promise<IamKey> {
    const key = (await users.keyOf(name, accessKey)) ?? (await users.search(accessKey));
    if (!key) throw stale(`key ${accessKey} is gone`);
    return key;
  }
  async function grant(accessKey: string, grants: KeyGrants = []): Promise<void> {
    const key = await existing(accessKey);
    // The groups of a key that was brought are its owner's business.
    await (key.user === name ? users.policies.leaveGroups(name) : demandAlone(key, users));
    await users.grant(key.user, grants);
  }
  return {
    name,
    hasIssued: () => undefined,
    list: async () => (await users.keysOf(name)).map(({ accessKey }) => accessKey),
    async read(accessKey, secretKey, mayBeAnyones) {
      const key = (await users.keyOf(name, accessKey)) ?? (mayBeAnyones ? await users.search(accessKey) : undefined);
      if (!key) return undefined;
      const { enabled, user } = key;
      const rights = await users.policies.rightsOf(user);
      const isOnRing = user === name;
      return {
        ...{ enabled, isOnRing, ...rights },
        hasOtherRights: rights.hasOtherRights || (isOnRing && (await users.policies.groupsOf(user)).length > 0),
        hasSecret: enabled && secretKey !== undefined ? await users.takes({ accessKey, secretKey }) : undefined,
      };
    },
    async issue(grants = []) {
      await trial.run();
      return users.issue(name, grants);
    },
    bring: ({ accessKey }, _grants, found) =>
      Promise.reject(
        permanent(
          'Unsupported',
          `IAM chooses keys and their secrets itself, and has no key ${accessKey}${found ? ' with that secret' : ''}: ` +
            'name one that exists, or remove credsSecret to have one generated',
          ['spec', 'credsSecret'],
        ),
      ),
    grant,
    release: (accessKey) => grant(accessKey, []),
    setEnabled: async (accessKey, enabled) => users.setEnabled(await existing(accessKey), enabled),
    remove: (accessKey) => users.removeKey(name, accessKey),
    sharedPolicy: {
      exist: async () => (await users.describe(name)) !== undefined,
      remove: () => users.remove(name),
    },
  };
}
