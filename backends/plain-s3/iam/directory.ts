import type { JsonObject } from '../../../schemas/values/json.ts';
import type { Attached, DescribedKey, Directory } from '../../contract/directory.ts';
import { ALL_BUCKETS, keyringIn, type ForeignKey, type KeyGrant } from '../../contract/keyring.ts';
import { isOurs, type Holder, type IamPolicy } from './policies.ts';
import type { Users } from './users.ts';
import { unlessLacking } from '../errors.ts';
import { getOrAdd } from '../../../schemas/values/maps.ts';
import pLimit from 'p-limit';

const PARALLEL_READS = 4;
const UNSEEN = [
  "roles, people who sign in, the account's own keys, and keys in the server's configuration",
  'the ACLs of single objects',
];

type UserPolicies = NonNullable<DescribedKey['policies']>;

/** Reads each policy only once, however many users have it. */
function policyReader({ policies }: Users): (user: string) => Promise<UserPolicies> {
  const documents = new Map<string, Promise<JsonObject | undefined>>();
  function documentOf(policy: IamPolicy, name: string, holder: Holder): Promise<JsonObject | undefined> {
    const id = policy.arn ?? `${holder} ${name} ${policy.name}`;
    return getOrAdd(documents, id, () => unlessLacking(policies.read(policy, name, holder)));
  }
  return async (user) => {
    const attached: Attached[] = [];
    for (const group of [undefined, ...(await policies.groupsOf(user))]) {
      const [name, holder]: [string, Holder] = group === undefined ? [user, 'User'] : [group, 'Group'];
      for (const policy of await policies.of(name, holder)) {
        const document = policy.isGuessed ? undefined : await documentOf(policy, name, holder);
        if (!document) return 'unknown';
        attached.push({ name: (isOurs(policy) && keyringIn(user)) || policy.name, document, group });
      }
    }
    // Some servers let a user with no policy do anything.
    return attached.length > 0 ? attached : 'unknown';
  };
}

export async function readDirectory(users: Users): Promise<Directory> {
  const policiesOf = policyReader(users);
  const keys = await pLimit(PARALLEL_READS).map(await users.allKeys(), async ({ user, ...key }) => ({
    ...key,
    label: user,
    keyring: keyringIn(user),
    policies: await policiesOf(user),
    principal: (await users.describe(user))?.arn,
  }));
  return { keys, outsiders: [], attachedAt: new Map(), unseen: UNSEEN };
}

/** Leaves out `rootKey`, which is the store's own. */
export async function foreignKeysOn(users: Users, rootKey: string): Promise<ForeignKey[]> {
  const policiesOf = policyReader(users);
  const keys = await users.allKeys((user) => !keyringIn(user));
  return pLimit(PARALLEL_READS).map(
    keys.filter(({ accessKey }) => accessKey !== rootKey),
    async ({ accessKey, user, enabled }) => {
      const key = { accessKey, label: user, enabled, isOnRing: false };
      const rights = await users.policies.rightsOf(user);
      const isShared = keys.some((other) => other.user === user && other.accessKey !== accessKey);
      const isPlain = !rights.hasOtherRights && !isShared && (await users.policies.groupsOf(user)).length === 0;
      const isWhole = ({ bucket, access, prefix, keepVersions, lock }: KeyGrant): boolean =>
        bucket !== ALL_BUCKETS && access !== 'Write' && !(prefix ?? keepVersions ?? lock);
      // Only such grants mean the same on every server.
      if (isPlain && rights.grants?.every(isWhole)) return { ...key, ...rights };
      const attached = (await users.describe(user))?.hasBoundary ? 'unknown' : await policiesOf(user);
      const policies = attached === 'unknown' ? attached : attached.map(({ document }) => document);
      return { ...key, grants: undefined, hasOtherRights: true, policies };
    },
  );
}
