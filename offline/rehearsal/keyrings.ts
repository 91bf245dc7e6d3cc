import type { FoundKey, KeyGrant, KeyGrants, Keyring, SearchHints } from '../../backends/contract/keyring.ts';
import type { Overlay } from './overlay.ts';
import { isRemovedBucket } from './buckets.ts';

/** The secret of every key that a rehearsal makes. */
const PRETENDED = 'a secret key that exists only in a rehearsal';
const REMOVED = 'removed key';

export const isRemovedKey = (accessKey: string, overlay: Overlay): boolean => overlay.written(REMOVED).has(accessKey);

/** A bucket that a rehearsal makes has its name for an id. */
const withIds = (grants: KeyGrants): KeyGrants =>
  grants?.map((grant) => ({ ...grant, bucketId: grant.bucketId ?? grant.bucket }));

/** `ring` tells this keyring from all others. `grantsAreByBucketId`: a bucket that is deleted takes its grants along. */
export function rehearsedKeyring(real: Keyring, ring: string, overlay: Overlay, grantsAreByBucketId = false): Keyring {
  const topic = `key of ${ring}`;
  const onServer = (thorough: boolean, hints?: SearchHints): Promise<string[]> =>
    overlay.ask(`keys ${ring} ${thorough}`, () => real.list(thorough, hints));

  async function read(accessKey: string, secretKey?: string, mayBeAnyones?: boolean): Promise<FoundKey | undefined> {
    if (overlay.written(topic).has(accessKey)) return overlay.written<FoundKey>(topic).get(accessKey);
    const known = secretKey === PRETENDED ? undefined : secretKey;
    const found = await overlay.ask(`${topic} ${accessKey} ${known} ${mayBeAnyones ?? false}`, () =>
      real.read(accessKey, known, mayBeAnyones),
    );
    return found && secretKey === PRETENDED ? { ...found, hasSecret: true } : found;
  }
  async function put(accessKey: string, grants: KeyGrants, enabled = true): Promise<void> {
    await overlay.write(topic, accessKey, {
      enabled,
      grants: withIds(grants),
      policy: grants?.[0]?.policy,
      hasOtherRights: false,
      isOnRing: true,
      hasSecret: true,
    });
    await overlay.write('shared policy', ring, true);
  }
  async function edit(accessKey: string, change: Partial<FoundKey>): Promise<void> {
    const found = (await read(accessKey)) ?? (await read(accessKey, undefined, true));
    await overlay.write(topic, accessKey, found && { ...found, hasSecret: true, ...change });
  }

  const { sharedPolicy } = real;
  return {
    name: real.name,
    hasIssued: (accessKey) => real.hasIssued(accessKey),
    list: async (thorough, hints) => overlay.names(topic, await onServer(thorough, hints)),
    async read(...which) {
      const found = await read(...which);
      const isLeft = ({ bucketId = '' }: KeyGrant): boolean => !isRemovedBucket(bucketId, overlay);
      return found && grantsAreByBucketId ? { ...found, grants: found.grants?.filter(isLeft) } : found;
    },
    async issue(grants) {
      const isFree = (accessKey: string): boolean => !overlay.written(topic).get(accessKey);
      const [existing] = overlay.assumesKeys ? (await onServer(true)).filter(isFree) : [];
      const word = overlay.assumesKeys ? 'missing' : 'new';
      const accessKey = existing ?? (isFree(`(${word})`) ? `(${word})` : `(${word} ${overlay.written(topic).size})`);
      await put(accessKey, grants);
      return { accessKey, secretKey: PRETENDED };
    },
    bring: ({ accessKey }, grants, found) => put(accessKey, grants, found?.enabled),
    grant: (accessKey, grants) =>
      edit(accessKey, { grants, policy: grants?.[0]?.policy, hasOtherRights: false, isOnRing: true }),
    release: (accessKey) => edit(accessKey, { grants: [], policy: undefined, hasOtherRights: false, isOnRing: false }),
    setEnabled: (accessKey, enabled) => edit(accessKey, { enabled }),
    async dependentsOf(accessKey) {
      if (overlay.assumesKeys || overlay.written(topic).has(accessKey)) return [];
      return (await overlay.ask(`accounts of ${accessKey}`, async () => real.dependentsOf?.(accessKey))) ?? [];
    },
    async remove(accessKey) {
      await overlay.write(REMOVED, accessKey, true);
      await overlay.write(topic, accessKey, undefined);
    },
    sharedPolicy: sharedPolicy && {
      exist: async () => (await overlay.read('shared policy', ring, () => sharedPolicy.exist())) ?? false,
      remove: () => overlay.write('shared policy', ring, false),
    },
  };
}
