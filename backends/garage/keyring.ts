import { permanent } from '../../failures/failure.ts';
import { RESERVED_NAME_PREFIX } from '../../schemas/fields.ts';
import type { ForeignKey, FoundKey, KeyGrant, KeyGrants, KeyOwner, Keyring } from '../contract/keyring.ts';
import { isBucketId, keysOf, type GarageAdmin, type GarageKey, type NamedKey } from './admin.ts';
import { keysNamed } from './key-search.ts';

/** Garage cannot disable a key, so a disabled key is given this expiry. */
const LONG_AGO = '2000-01-01T00:00:00Z';

function factsOf({ buckets, expired, permissions }: GarageKey): Omit<FoundKey, 'isOnRing'> {
  const grants = buckets.flatMap(({ id, globalAliases, permissions: { read, write } }): KeyGrant[] => {
    const bucket = globalAliases.toSorted().find((alias) => !alias.startsWith(RESERVED_NAME_PREFIX)) ?? id;
    const access = read && write ? 'ReadWrite' : read ? 'Read' : 'Write';
    return read || write ? [{ bucket, bucketId: id, access }] : [];
  });
  const hasOtherRights = permissions.createBucket || buckets.some((bucket) => bucket.permissions.owner);
  return { enabled: !expired, grants, hasOtherRights };
}

/** A key never gets `owner`, which would let it remove the owner mark. Rights are taken away before any is given. */
async function setGrants(admin: GarageAdmin, key: GarageKey, grants: KeyGrants = []): Promise<void> {
  const { accessKeyId } = key;
  const wanted = new Map<string, { read: boolean; write: boolean; owner: false }>();
  for (const { bucket, bucketId, access } of grants)
    wanted.set(bucketId ?? (await admin.bucket(bucket)).id, {
      read: access !== 'Write',
      write: access !== 'Read',
      owner: false,
    });
  if (key.permissions.createBucket)
    await admin.post('UpdateKey', { id: accessKeyId }, { deny: { createBucket: true } });
  for (const { id: bucketId, permissions: has } of key.buckets) {
    const { read = false, write = false } = wanted.get(bucketId) ?? {};
    const permissions = { read: has.read && !read, write: has.write && !write, owner: has.owner };
    if (Object.values(permissions).includes(true))
      await admin.post('DenyBucketKey', {}, { bucketId, accessKeyId, permissions });
  }
  const had = new Map(key.buckets.map(({ id, permissions }) => [id, permissions]));
  for (const [bucketId, permissions] of wanted) {
    const { read = false, write = false } = had.get(bucketId) ?? {};
    if ((permissions.read && !read) || (permissions.write && !write))
      await admin.post('AllowBucketKey', {}, { bucketId, accessKeyId, permissions });
  }
}

/** All the keys of one keyring have the keyring's name. */
export function garageKeyring(admin: GarageAdmin, owner: KeyOwner): Keyring {
  const bucketId = 'bucketId' in owner && isBucketId(owner.bucketId ?? '') ? owner.bucketId : undefined;
  // A stored format.
  const nameFor = (id: string): string => `${RESERVED_NAME_PREFIX}k.${id.slice(0, 32)}`;
  const knownName = 'name' in owner ? owner.name : bucketId && nameFor(bucketId);
  const ringName = async (): Promise<string> =>
    knownName ?? nameFor((await admin.bucket('bucket' in owner ? owner.bucket : '')).id);
  const grant = async (accessKey: string, grants: KeyGrants): Promise<void> => {
    const key = await admin.findKey(accessKey);
    if (key) await setGrants(admin, key, grants);
  };
  return {
    name: knownName,
    hasIssued: (accessKey) => (/^GK[0-9a-f]{24}$/.test(accessKey) ? undefined : false),
    async list(thorough, hints = { accessKeys: [], bucketIds: [] }) {
      if (knownName && (thorough || !bucketId))
        return keysNamed(admin, knownName, { ...hints, bucketIds: hints.bucketIds.filter(isBucketId) });
      const bucket = bucketId ? await admin.findBucket({ id: bucketId }) : undefined;
      return bucket?.keys.filter(({ name }) => name === knownName).map(({ accessKeyId }) => accessKeyId) ?? [];
    },
    async read(accessKey, secretKey) {
      const key = await admin.findKey(accessKey);
      if (!key) return undefined;
      const hasSecret = secretKey === undefined ? undefined : key.secretAccessKey === secretKey;
      return { ...factsOf(key), isOnRing: key.name === knownName, hasSecret };
    },
    async issue(grants, _isOnly, expiresAt) {
      const key = await admin.createKey(await ringName(), expiresAt);
      await setGrants(admin, key, grants);
      return keysOf(key);
    },
    async bring({ accessKey: accessKeyId, secretKey: secretAccessKey }, grants, found) {
      if (found)
        throw permanent(
          'Immutable',
          `Garage cannot change the secret of key ${accessKeyId}: restore it, or bring another access key`,
        );
      await admin.importKey({ accessKeyId, secretAccessKey, name: ('label' in owner && owner.label) || accessKeyId });
      await grant(accessKeyId, grants);
    },
    grant,
    release: (accessKey) => grant(accessKey, []),
    setEnabled: (id, enabled) =>
      admin.post('UpdateKey', { id }, enabled ? { neverExpires: true } : { expiration: LONG_AGO }),
    remove: (id) => admin.post('DeleteKey', { id }, undefined, 'NoSuchAccessKey'),
  };
}

export async function foreignKeysOn(admin: GarageAdmin): Promise<ForeignKey[]> {
  const keys: ForeignKey[] = [];
  for (const { id, name } of await admin.list<NamedKey>('ListKeys')) {
    const key = name.startsWith(RESERVED_NAME_PREFIX) ? undefined : await admin.findKey(id);
    if (key) keys.push({ ...factsOf(key), isOnRing: false, accessKey: id, label: name || id });
  }
  return keys;
}
