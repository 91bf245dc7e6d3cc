import { permanent, stale } from '../../../failures/failure.ts';
import { keyringIn, type KeyGrant, type KeyGrants, type Keyring } from '../../contract/keyring.ts';
import { isOurs } from './policies.ts';
import type { IamKey, Users } from './users.ts';
import { isWithin } from '../../grant-sets.ts';

/**
 * Rights belong to an IAM user. So a key that was brought gains rights only if it is its user's only key, and the user has
 * no other rights.
 */
async function demandAlone({ accessKey, user }: IamKey, users: Users): Promise<void> {
  const refuse = (what: string, fix: string): never => {
    throw permanent('Protected', `key ${accessKey} belongs to the IAM user ${user}, which ${what}: ${fix}`);
  };
  if (keyringIn(user)) refuse('Tenantry made for another resource', 'use another key');
  if ((await users.keysOf(user)).length > 1)
    refuse('has another key', 'delete that one, or use a key with a user of its own');
  if ((await users.policies.of(user)).some((policy) => !policy.arn && !isOurs(policy)))
    refuse('has an inline policy that would be lost', 'remove that first');
  const [group] = await users.policies.groupsOf(user);
  if (group !== undefined) refuse(`is in the group ${group}, whose rights would stay`, 'take it out of that');
}

/** The keys of one ring are those of the IAM user `name`. `beforeGiving` throws if a key may not gain such grants now. */
export function iamKeyring(
  name: string,
  users: Users,
  beforeGiving: (grants: KeyGrant[]) => Promise<void>,
  description?: string,
): Keyring {
  async function existing(accessKey: string): Promise<IamKey> {
    const key = (await users.keyOf(name, accessKey)) ?? (await users.search(accessKey));
    if (!key) throw stale(`key ${accessKey} is gone`);
    return key;
  }
  async function grant(accessKey: string, grants: KeyGrants = []): Promise<void> {
    const key = await existing(accessKey);
    const { grants: had } = await users.policies.rightsOf(key.user);
    const widens = !isWithin(grants, had);
    if (key.user === name) await users.policies.leaveGroups(name);
    else {
      // Taking away what we gave needs no check, so that it can never be refused.
      if (!widens && !isWithin(had, grants) && !keyringIn(key.user))
        return users.grant(key.user, grants, { description, keepsOthers: true });
      await demandAlone(key, users);
    }
    if (widens) await beforeGiving(grants);
    await users.grant(key.user, grants, { description });
  }
  async function release(accessKey: string, successor?: string): Promise<void> {
    const key = await existing(accessKey);
    if (successor !== undefined && (await users.keyOf(key.user, successor)))
      throw permanent(
        'Protected',
        `key ${accessKey} has the rights of key ${successor}, since both belong to the IAM user ${key.user}: delete the old one there`,
      );
    await grant(accessKey, []);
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
      const isReleased = !isOnRing && rights.grants?.length === 0 && (await users.policies.of(user)).some(isOurs);
      return {
        enabled,
        isOnRing,
        ...rights,
        ...(isReleased && { isReleased }),
        hasOtherRights: rights.hasOtherRights || (await users.policies.groupsOf(user)).length > 0,
        hasSecret: enabled && secretKey !== undefined ? await users.takes({ accessKey, secretKey }) : undefined,
      };
    },
    async issue(grants = []) {
      await beforeGiving(grants);
      return users.issue(name, grants, description);
    },
    bring({ accessKey }, _grants, found) {
      const missing = `key ${accessKey}${found ? ' with that secret' : ''}`;
      const fix = 'name one that exists, or remove credsSecret to have one generated';
      const message = `IAM chooses keys and their secrets itself, and has no ${missing}: ${fix}`;
      return Promise.reject(permanent('Unsupported', message, ['spec', 'credsSecret']));
    },
    grant,
    release,
    setEnabled: async (accessKey, enabled) => users.setEnabled(await existing(accessKey), enabled),
    remove: (accessKey) => users.removeKey(name, accessKey),
    sharedPolicy: {
      exist: async () => (await users.describe(name)) !== undefined,
      remove: () => users.remove(name),
    },
  };
}
