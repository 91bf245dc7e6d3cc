import type { Backend, Keys } from '../../backends/backend.ts';
import { UNLISTED_KEYS, type FoundKey } from '../../backends/keyring.ts';
import { asFailure, type Failure } from '../../failures/failure.ts';
import type { KeyRecord, KeyStatus } from '../../schemas/keys.ts';
import type { ConnectionSecret, Context } from '../reconciler.ts';
import type { DesiredKey } from './desired.ts';

export interface SeenKey extends KeyRecord {
  found: FoundKey;
  /** What would go with it. They are only named, so a failure to list them holds up nothing. */
  dependents?: string[];
}

export interface ObservedKeys {
  secret: ConnectionSecret | undefined;
  /** The key in the Secret: a generated one if it is ours and has that secret, or whatever has a brought key's id. */
  current: (SeenKey & { keys: Keys }) | undefined;
  others: SeenKey[];
  /** Why `others` is known to be incomplete. */
  unlisted?: Failure;
  hasRemains: boolean;
  server: Pick<Backend, 'endpoint' | 'region' | 'publicEndpoint' | 'ca'>;
  mayReplaceLost: boolean;
  at: Date;
}

/** `glance` and `thorough` look on the server for keys that no status has. */
export type Search = 'none' | 'glance' | 'thorough';

export const wantsKey = ({ secret, brought }: DesiredKey): boolean => (secret ?? brought) !== undefined;

/** For a key that is not the current one. One that never got into the Secret has no overlap. */
export function overlapEnd({ issuedAt, replacedAt }: KeyRecord, { schedule }: DesiredKey, now: Date): number {
  return issuedAt ? (replacedAt ? Date.parse(replacedAt) : now.getTime()) + (schedule?.overlapMs ?? 0) : 0;
}

const hasRights = ({ grants, hasOtherRights }: FoundKey): boolean => hasOtherRights || grants?.length !== 0;

function keysIn(secret: ConnectionSecret | undefined): Keys | undefined {
  const { AWS_ACCESS_KEY_ID: accessKey, AWS_SECRET_ACCESS_KEY: secretKey } = secret?.data ?? {};
  return secret?.owner === 'us' && accessKey && secretKey ? { accessKey, secretKey } : undefined;
}

async function readCurrent(
  desired: DesiredKey,
  keys: Keys,
  status: KeyStatus,
  { backend }: Context,
): Promise<ObservedKeys['current']> {
  const { accessKey: accessKeyId, secretKey } = keys;
  // Whoever may edit the Secret can put any text there.
  if (!/^[!-~]{3,128}$/.test(accessKeyId)) return undefined;
  const record = status.keys?.find((known) => known.accessKeyId === accessKeyId);
  const parent = desired.brought ? desired.parent : (record ?? status.issuing ?? desired).parent;
  const found = await backend.keyring(desired.owner, parent).read(accessKeyId, secretKey);
  const counts = found && (desired.brought ?? (found.isOnRing && found.hasSecret !== false));
  return counts ? { ...record, accessKeyId, parent, found, keys } : undefined;
}

async function unrecorded(
  desired: DesiredKey,
  status: KeyStatus,
  search: Search,
  { backend }: Context,
): Promise<KeyRecord[]> {
  const parents = new Set([desired.parent, ...(status.issuing ? [status.issuing.parent] : [])]);
  const { owner, grants = [] } = desired;
  const leads = {
    accessKeys: status.keys?.map(({ accessKeyId }) => accessKeyId) ?? [],
    bucketIds: [...new Set([owner, ...grants].flatMap((one) => ('bucketId' in one && one.bucketId) || []))],
  };
  const found: KeyRecord[] = [];
  for (const parent of search === 'none' ? [] : parents) {
    const ids = await backend.keyring(desired.owner, parent).list(search === 'thorough', leads);
    found.push(...ids.map((accessKeyId) => ({ accessKeyId, parent })));
  }
  return found.filter(({ accessKeyId }) => !status.keys?.some((known) => known.accessKeyId === accessKeyId));
}

/** `whenKeyless`: how hard to look while the Secret has no key of ours. */
export async function observeKeys(
  desired: DesiredKey,
  status: KeyStatus,
  whenKeyless: Search,
  context: Context,
): Promise<ObservedKeys> {
  const { backend, connectionSecrets, inputs, mode } = context;
  const secret = desired.secret && (await connectionSecrets?.read(desired.secret.name));
  const keys = desired.brought ?? keysIn(secret);
  if (keys) inputs.secrets.push(keys.secretKey);
  const current = keys && (await readCurrent(desired, keys, status, context));
  const isInDoubt = status.issuing !== undefined || !mode.remembers;
  const search = isInDoubt ? 'thorough' : current ? 'none' : whenKeyless;

  const at = new Date();
  const others: SeenKey[] = [];
  let unlisted: Failure | undefined;
  const strangers = await unrecorded(desired, status, search, context).catch((error: unknown) => {
    // The keys that are known must still be narrowed and revoked.
    if (asFailure(error).details.code !== UNLISTED_KEYS) throw error;
    unlisted = asFailure(error);
    return [];
  });
  for (const record of [...(status.keys ?? []), ...strangers]) {
    if (record.accessKeyId === current?.accessKeyId && record.parent === current.parent) continue;
    const ring = backend.keyring(desired.owner, record.parent);
    const found = await ring.read(record.accessKeyId);
    if (!found || (record.brought && !hasRights(found) && (record.parent ?? !found.isOnRing))) continue;
    const isEnding = !record.brought && (!current || overlapEnd(record, desired, at) <= at.getTime());
    const dependents = isEnding ? await ring.dependentsOf?.(record.accessKeyId).catch(() => []) : [];
    others.push({ ...record, found, dependents });
  }
  const mayHaveRemains = !wantsKey(desired) && !desired.onlyNarrows && search === 'thorough';
  const hasRemains = mayHaveRemains && ((await backend.keyring(desired.owner).remains?.exist()) ?? false);
  return {
    secret,
    current,
    others,
    unlisted,
    hasRemains,
    server: backend,
    mayReplaceLost: mode.replacesLostKeys,
    at,
  };
}
