import { randomBytes } from 'node:crypto';
import { transient } from '../../../failures/failure.ts';
import type { GroupApi, IdentityApi, Keys } from '../../contract/backend.ts';
import {
  descriptionOf,
  ringNameOf,
  type KeyGrant,
  type KeyGrants,
  type KeyOwner,
  type Keyring,
} from '../../contract/keyring.ts';
import { described, policyFor, rightsIn, type PolicyDialect } from '../../s3/key-policy.ts';
import type { Identities } from './identities.ts';
import type { KnownVersions } from '../known-versions.ts';
import type { JsonObject } from '../../../schemas/values/json.ts';
import type { Dialect } from '../dialect.ts';

export const newSecretKey = (): string => randomBytes(20).toString('hex');

export async function onceItWorks(keys: Keys, identities: IdentityApi): Promise<Keys> {
  if (await identities.keyWorks(keys)) return keys;
  throw transient('Progressing', `the server does not take the new key ${keys.accessKey} yet`);
}

/** Each key is a user. They share a policy with the keyring's name, which is written before the first and removed after the last. */
export function userKeyring(
  owner: KeyOwner,
  identities: Identities,
  groups: GroupApi,
  server: Dialect,
  versions: KnownVersions,
): Keyring {
  const name = ringNameOf(owner);
  const { policies: dialects, revivesTemporaryKeys } = server;
  const dialect = async (): Promise<PolicyDialect> =>
    server.userPolicyOn?.(await versions.get(), dialects.user) ?? dialects.user;
  async function rightsOf(policy: JsonObject): Promise<ReturnType<typeof rightsIn>> {
    // A command that finds the usual policy has no need to ask for the server's version.
    const usual = versions.last ? undefined : rightsIn(policy, dialects.user);
    return usual && !usual.hasOtherRights ? usual : rightsIn(policy, await dialect());
  }
  const isGenerated = (accessKey: string): boolean => accessKey === name || accessKey.startsWith(`${name}.`);
  const policyExists = async (): Promise<boolean> => (await identities.readPolicy(name)) !== undefined;
  async function writePolicy(grants: KeyGrant[]): Promise<void> {
    const current = await dialect();
    await identities.writePolicy(name, described(policyFor(grants, current), descriptionOf(owner), current));
  }
  const create = async (keys: Keys, grants: KeyGrants = [], enabled = true): Promise<void> => {
    await writePolicy(grants);
    await identities.writeUser(keys, enabled);
    await identities.attachPolicies(keys.accessKey, [name]);
  };
  return {
    name,
    hasIssued: isGenerated,
    async list() {
      if (await policyExists()) return [...(await identities.recentUsers()).keys()].filter(isGenerated);
      return (await identities.readUser(name)) ? [name] : [];
    },
    async read(accessKey, secretKey) {
      const user = await identities.readUser(accessKey);
      if (!user) return undefined;
      const { enabled, policies } = user;
      const policy = policies.includes(name) ? await identities.readPolicy(name) : undefined;
      const rights = policy ? await rightsOf(policy) : { grants: [], hasOtherRights: false };
      // Groups count as other rights only for a generated key. Whoever brought a key may put it in groups.
      const hasMore = policies.some((other) => other !== name) || (isGenerated(accessKey) && user.groups !== undefined);
      return {
        enabled,
        ...rights,
        hasOtherRights: rights.hasOtherRights || hasMore,
        isOnRing: isGenerated(accessKey) || policies.includes(name),
        hasSecret:
          enabled && secretKey !== undefined ? await identities.stillWorks({ accessKey, secretKey }) : undefined,
      };
    },
    async issue(grants, isOnly) {
      const keys = {
        accessKey: isOnly && !revivesTemporaryKeys ? name : `${name}.${randomBytes(4).toString('hex')}`,
        secretKey: newSecretKey(),
      };
      await create(keys, grants);
      return onceItWorks(keys, identities);
    },
    bring: (keys, grants, found) => create(keys, grants, found?.enabled),
    async grant(accessKey, grants = []) {
      const memberships = isGenerated(accessKey) ? (await identities.readUser(accessKey))?.groups : undefined;
      for (const group of memberships ?? []) await groups.setMembership(group, [accessKey], false);
      await writePolicy(grants);
      await identities.attachPolicies(accessKey, [name]);
    },
    release: (accessKey) => identities.attachPolicies(accessKey, []),
    setEnabled: (accessKey, enabled) => identities.setUserEnabled(accessKey, enabled),
    dependentsOf: async (accessKey) =>
      (await identities.recentServiceAccounts(accessKey))?.get(accessKey) ?? identities.serviceAccountsOf(accessKey),
    remove: (accessKey) => identities.removeUser(accessKey),
    sharedPolicy: { exist: policyExists, remove: () => identities.removePolicy(name) },
  };
}
