import type { Backend, Keys } from '../../backends/contract/backend.ts';
import { UNLISTED_KEYS, type FoundKey, type KeyGrants } from '../../backends/contract/keyring.ts';
import { asFailure, together, type Failure } from '../../failures/failure.ts';
import type { KeyRecord, KeyStatus } from '../../schemas/keys/keys.ts';
import type { Context } from '../loop/reconciler.ts';
import type { ConnectionSecret } from '../../schemas/keys/connection-secrets.ts';
import type { DesiredKey, BroughtKey } from './desired.ts';
import { hasOtherEntries } from './secret-data.ts';
import type { BackingKey } from '../../schemas/keys/sts.ts';
import { readBacking, type SeenBacking } from './short-lived/read-backing.ts';
import { keyringOn } from './keyrings.ts';
import { LIMITS } from '../../schemas/validation/limits.ts';

export interface SeenKey extends KeyRecord {
  found: FoundKey;
  /** Its entry in the backing Secret, if that has its secret. */
  backing?: BackingKey;
  /** What would go with it. They are only named, so a failure to list them holds up nothing. */
  dependents?: string[];
  /** A tier uses it. Known only while the Secret has no key. */
  isTiers?: boolean;
}

export interface ObservedKeys {
  /** It is `nobody`'s only if it is one that we wrote, and that was restored. */
  secret: ConnectionSecret | undefined;
  /** The key in the Secret: a generated one if it is ours and has that secret, or whatever has a brought key's id. */
  current: (SeenKey & { keys: BroughtKey }) | undefined;
  others: SeenKey[];
  backing?: SeenBacking;
  isBackingUnread?: boolean;
  /** What keeps pods from getting a short-lived key. */
  noExchange?: Failure;
  provedKey?: string;
  /** Why `others` is known to be incomplete, or in part assumed. */
  unlisted?: Failure;
  hasSharedPolicy: boolean;
  server: Pick<Backend, 'endpoint' | 'region' | 'publicEndpoint' | 'ca'>;
  /** The most that may work at once. */
  mostKeys: number;
  mayReplaceLost: boolean;
  at: Date;
}

/** Whether the Secret was written before the store led here. */
export function isForAnotherServer({ secret, current, others }: ObservedKeys, { backend, hasMoved }: Context): boolean {
  const works = current !== undefined || others.some(({ backing }) => backing);
  return secret !== undefined && !works && (hasMoved === true || secret.data.AWS_ENDPOINT_URL !== backend.endpoint);
}

/** The grants of the key that counts, before anything is changed. */
export function grantsSeen({ current, others }: ObservedKeys): KeyGrants {
  return (current ?? others[0])?.found.grants;
}

/** `quick` and `thorough` look on the server for keys that no status has. */
export type Search = 'none' | 'quick' | 'thorough';

export const wantsKey = ({ secret, brought }: DesiredKey): boolean => (secret ?? brought) !== undefined;

/** For a key that is not the current one. One that never got into the Secret has no overlap. */
export function overlapEnd(
  { issuedAt, replacedAt, expiresAt }: KeyRecord,
  { schedule }: DesiredKey,
  now: Date,
): number {
  const end = issuedAt ? (replacedAt ? Date.parse(replacedAt) : now.getTime()) + (schedule?.overlapMs ?? 0) : 0;
  return expiresAt ? Math.min(end, Date.parse(expiresAt)) : end;
}

const hasRights = ({ grants, hasOtherRights, isReleased }: FoundKey): boolean =>
  !isReleased && (hasOtherRights || grants?.length !== 0);

function keysIn(secret: ConnectionSecret | undefined): Keys | undefined {
  const { AWS_ACCESS_KEY_ID: accessKey, AWS_SECRET_ACCESS_KEY: secretKey } = secret?.data ?? {};
  const mayBeOurs = secret?.owner === 'us' || secret?.owner === 'nobody';
  return mayBeOurs && accessKey && secretKey ? { accessKey, secretKey } : undefined;
}

async function readCurrent(
  desired: DesiredKey,
  keys: BroughtKey,
  status: KeyStatus,
  { backend }: Context,
): Promise<ObservedKeys['current']> {
  const { accessKey: accessKeyId, secretKey } = keys;
  // Whoever may edit the Secret can put any text there.
  if (!/^[!-~]{3,128}$/.test(accessKeyId)) return undefined;
  const record = status.keys?.find((known) => known.accessKeyId === accessKeyId);
  const parent = desired.brought ? desired.parent : (record ?? status.issuing ?? desired).parent;
  const found = await keyringOn(backend, desired.owner, parent).read(
    accessKeyId,
    secretKey,
    desired.brought !== undefined,
  );
  const counts = found && (desired.brought ?? (found.isOnRing && found.hasSecret !== false));
  return counts ? { ...record, accessKeyId, parent, found, keys } : undefined;
}

/** Whether the Secret holds a key of ours that has ended, so that writing over it loses nothing. */
async function holdsEndedKey(desired: DesiredKey, secret: ConnectionSecret, { backend }: Context): Promise<boolean> {
  const { accessKey = '' } = keysIn(secret) ?? {};
  const ring = keyringOn(backend, desired.owner, desired.parent);
  if (!(ring.hasIssued(accessKey) ?? secret.data.AWS_ENDPOINT_URL === backend.endpoint)) return false;
  return (await ring.read(accessKey, undefined, true))?.isOnRing ?? true;
}

/** A restored Secret that held no key, which is written for the pods of this very keyring. */
function namesOurRole({ owner }: DesiredKey, { data }: ConnectionSecret): boolean {
  return 'name' in owner && data.AWS_ROLE_ARN?.endsWith(`/${owner.name}`) === true;
}

async function unrecorded(
  desired: DesiredKey,
  status: KeyStatus,
  search: Search,
  { backend, hasStrayKeys }: Context,
): Promise<KeyRecord[]> {
  const earlier = hasStrayKeys ? [undefined, ...(status.keys ?? []).map(({ parent }) => parent)] : [];
  const parents = new Set([desired.parent, ...earlier, ...(status.issuing ? [status.issuing.parent] : [])]);
  const { owner, grants = [] } = desired;
  const hints = {
    accessKeys: status.keys?.map(({ accessKeyId }) => accessKeyId) ?? [],
    bucketIds: [...new Set([owner, ...grants].flatMap((one) => ('bucketId' in one && one.bucketId) || []))],
  };
  const found: KeyRecord[] = [];
  for (const parent of search === 'none' ? [] : parents) {
    const ids = await keyringOn(backend, desired.owner, parent).list(search === 'thorough', hints);
    found.push(...ids.map((accessKeyId) => ({ accessKeyId, parent })));
  }
  return found.filter(({ accessKeyId }) => !status.keys?.some((known) => known.accessKeyId === accessKeyId));
}

/** The worst that a key can be, which is what one that cannot be read is taken for. */
const UNREAD: FoundKey = { enabled: true, grants: undefined, hasOtherRights: true, isOnRing: true };

/** A refusal of one call, which says nothing of how the others will fare. */
function isAboutOneCall({ details }: Failure): boolean {
  return details.code === UNLISTED_KEYS || (details.httpStatus !== undefined && details.retryAfterMs === undefined);
}

function mayHaveToClose({ disabled, onlyNarrows }: DesiredKey, { keys = [] }: KeyStatus): boolean {
  return Boolean(disabled) || Boolean(onlyNarrows) || keys.length > 1;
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
  const keys: BroughtKey | undefined = desired.brought ?? keysIn(secret);
  if (keys?.secretKey) inputs.secrets.push(keys.secretKey);
  const current = await (keys && readCurrent(desired, keys, status, context))?.catch((error: unknown) => {
    throw asFailure(error).with({ leavesExposed: mayHaveToClose(desired, status) });
  });
  const isStranger =
    secret?.owner === 'nobody' &&
    (hasOtherEntries(desired, secret) ||
      !(
        current ??
        (desired.replacesSecret || namesOurRole(desired, secret) || (await holdsEndedKey(desired, secret, context)))
      ));
  // Whatever else cannot be read, the keys that are known must still be narrowed and revoked.
  const unread: Failure[] = [];
  const backing = await readBacking(desired, status, context).catch((error) => void unread.push(asFailure(error)));
  const isBackingUnread = unread.length > 0;
  const backingKeys = backing?.content?.server.keys ?? [];
  const hasKey = current !== undefined || backingKeys.length > 0;
  const isUnrecorded = hasKey && status.keys === undefined && status.connectionSecret === undefined;
  // One run has no count of keys to find the strays on its own keyrings.
  const isUncounted = mode.isOneRun && whenKeyless === 'thorough';
  const isInDoubt = status.issuing !== undefined || isUnrecorded || isUncounted || context.hasStrayKeys;
  const search = isInDoubt ? 'thorough' : current || (hasKey && status.keys) ? 'none' : whenKeyless;
  const endsAll = !wantsKey(desired) && !desired.onlyNarrows;

  const goOn = (error: unknown, leavesExposed: boolean): undefined => {
    if (!isAboutOneCall(asFailure(error))) throw error;
    unread.push(asFailure(error).with({ leavesExposed }));
  };

  const at = new Date();
  const others: SeenKey[] = [];
  const strangers = await unrecorded(desired, status, search, context).catch((error) =>
    goOn(error, endsAll && search === 'thorough'),
  );
  const records = [...(status.keys ?? []), ...(strangers ?? [])];
  const isNew = ({ accessKey }: BackingKey): boolean => !records.some(({ accessKeyId }) => accessKeyId === accessKey);
  for (const record of [
    ...records,
    ...backingKeys.filter(isNew).map(({ accessKey }): KeyRecord => ({ accessKeyId: accessKey })),
  ]) {
    const entry = backingKeys.find(({ accessKey }) => accessKey === record.accessKeyId);
    if (record.accessKeyId === current?.accessKeyId && record.parent === current.parent) continue;
    const ring = keyringOn(backend, desired.owner, record.parent);
    const isOver = overlapEnd(record, desired, at) <= at.getTime();
    const found = await ring.read(record.accessKeyId, entry?.secretKey, record.brought).catch((error: unknown) => {
      goOn(error, true);
      const surelyEnds = endsAll || (current !== undefined && isOver && !desired.onlyNarrows);
      return surelyEnds && !record.brought ? UNREAD : undefined;
    });
    if (!found || (record.brought && !hasRights(found) && (record.parent ?? !found.isOnRing))) continue;
    if (entry && !found.isOnRing) continue;
    if (entry && found.hasSecret !== false) {
      // One that got into the backing Secret just before a crash, or that a restore has lost, is not recorded yet.
      const known = { isBacking: true, expiresAt: entry.expiresAt, issuedAt: at.toISOString() };
      others.push({ ...known, ...record, found, backing: entry });
      continue;
    }
    const isEnding = !record.brought && ((!current && !desired.exchange) || isOver);
    const dependents = isEnding ? await ring.dependentsOf?.(record.accessKeyId).catch(() => []) : [];
    const isTiers =
      !current && desired.secret !== undefined && (await context.tiers.needing(record.accessKeyId)) !== undefined;
    others.push({ ...record, found, dependents, isTiers });
  }
  const sharedPolicy = endsAll && search === 'thorough' ? keyringOn(backend, desired.owner).sharedPolicy : undefined;
  const hasSharedPolicy = (await sharedPolicy?.exist().catch((error) => goOn(error, false))) ?? false;
  return {
    secret: isStranger ? { ...secret, owner: 'other' } : secret,
    current,
    others,
    backing,
    isBackingUnread,
    unlisted: together(unread),
    hasSharedPolicy,
    server: backend,
    mostKeys: backend.capabilities.keysAtOnce ?? LIMITS.keysAtOnce,
    mayReplaceLost: !mode.isOneRun || mode.replacesKeys === true,
    at,
  };
}
