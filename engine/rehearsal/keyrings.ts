import type { FoundKey, KeyGrants, KeyLeads, Keyring } from '../../backends/keyring.ts';
import type { Notebook } from './notebook.ts';

/** The secret of every key that a rehearsal makes. */
const PRETENDED = 'a secret key that exists only in a rehearsal';
const REMOVED = 'removed key';

export const isRemovedKey = (accessKey: string, notes: Notebook): boolean => notes.written(REMOVED).has(accessKey);

/** A bucket that a rehearsal makes has its name for an id. */
const withIds = (grants: KeyGrants): KeyGrants =>
  grants?.map((grant) => ({ ...grant, bucketId: grant.bucketId ?? grant.bucket }));

/** `ring` tells this keyring from all others. */
export function rehearsedKeyring(real: Keyring, ring: string, notes: Notebook): Keyring {
  const topic = `key of ${ring}`;
  const onServer = (thorough: boolean, leads?: KeyLeads): Promise<string[]> =>
    notes.ask(`keys ${ring} ${thorough}`, () => real.list(thorough, leads));

  async function read(accessKey: string, secretKey?: string): Promise<FoundKey | undefined> {
    if (notes.written(topic).has(accessKey)) return notes.written<FoundKey>(topic).get(accessKey);
    const known = secretKey === PRETENDED ? undefined : secretKey;
    const found = await notes.ask(`${topic} ${accessKey} ${known}`, () => real.read(accessKey, known));
    return found && secretKey === PRETENDED ? { ...found, hasSecret: true } : found;
  }
  async function put(accessKey: string, grants: KeyGrants, enabled = true): Promise<void> {
    await notes.write(topic, accessKey, {
      enabled,
      grants: withIds(grants),
      hasOtherRights: false,
      isOnRing: true,
      hasSecret: true,
    });
    await notes.write('remains', ring, true);
  }
  async function edit(accessKey: string, change: Partial<FoundKey>): Promise<void> {
    const found = await read(accessKey);
    await notes.write(topic, accessKey, found && { ...found, hasSecret: true, ...change });
  }

  const { remains } = real;
  return {
    name: real.name,
    hasIssued: (accessKey) => real.hasIssued(accessKey),
    async list(thorough, leads) {
      const written = notes.written(topic);
      return [...new Set([...(await onServer(thorough, leads)), ...written.keys()])].filter(
        (id) => !written.has(id) || written.get(id),
      );
    },
    read,
    async issue(grants) {
      const [existing] = notes.assumesKeys ? await onServer(true) : [];
      const accessKey = existing ?? (notes.assumesKeys ? '(missing)' : '(new)');
      await put(accessKey, grants);
      return { accessKey, secretKey: PRETENDED };
    },
    bring: ({ accessKey }, grants, found) => put(accessKey, grants, found?.enabled),
    grant: (accessKey, grants) => edit(accessKey, { grants, hasOtherRights: false, isOnRing: true }),
    release: (accessKey) => edit(accessKey, { grants: [], hasOtherRights: false, isOnRing: false }),
    setEnabled: (accessKey, enabled) => edit(accessKey, { enabled }),
    async dependentsOf(accessKey) {
      if (notes.assumesKeys || notes.written(topic).has(accessKey)) return [];
      return (await notes.ask(`accounts of ${accessKey}`, async () => real.dependentsOf?.(accessKey))) ?? [];
    },
    async remove(accessKey) {
      await notes.write(REMOVED, accessKey, true);
      await notes.write(topic, accessKey, undefined);
    },
    remains: remains && {
      exist: async () => (await notes.read('remains', ring, () => remains.exist())) ?? false,
      remove: () => notes.write('remains', ring, false),
    },
  };
}
