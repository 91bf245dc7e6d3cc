// The keys of a resource besides the one in its Secret: older ones, backing keys, and strays that no status has.
import { UNLISTED_KEYS, type FoundKey } from '../../backends/contract/keyring.ts';
import { asFailure, Failure } from '../../failures/failure.ts';
import type { KeyRecord, KeyStatus } from '../../schemas/keys/keys.ts';
import type { Context } from '../loop/context.ts';
import type { DesiredKey } from './desired.ts';
import type { BackingKey } from '../../schemas/keys/sts.ts';
import { keyringOn } from './keyrings.ts';

export interface SeenKey extends KeyRecord {
  found: FoundKey;
  /** Its entry in the backing Secret, if that has its secret. */
  backing?: BackingKey;
  /** The service accounts that would be deleted with it. They are only named, so a failure to list them holds up nothing. */
  dependents?: string[];
  /** A tier uses it. Known only while the Secret has no key. */
  isTiers?: boolean;
}

/** What the Secrets have told. */
export interface Known {
  current: KeyRecord | undefined;
  backingKeys: BackingKey[];
  at: Date;
}

/** `quick` and `thorough` look on the server for keys that no status has. */
export type Search = 'none' | 'quick' | 'thorough';

const endsAll = ({ secret, brought, onlyNarrows }: DesiredKey): boolean => !secret && !brought && !onlyNarrows;

/** When a key that is not the current one must end. A key that never got into the Secret has no overlap. */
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

async function unrecorded(
  desired: DesiredKey,
  status: KeyStatus,
  search: Search,
  { backend, ledger }: Context,
): Promise<KeyRecord[]> {
  const earlier = ledger?.hasStrayKeys ? [undefined, ...(status.keys ?? []).map(({ parent }) => parent)] : [];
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

/** A key that cannot be read is taken to have every right. */
const UNREAD: FoundKey = { enabled: true, grants: undefined, hasOtherRights: true, isOnRing: true };

/** A refusal of one call, which says nothing of how the others will fare. */
function isAboutOneCall({ details }: Failure): boolean {
  return details.code === UNLISTED_KEYS || (details.httpStatus !== undefined && details.retryAfterMs === undefined);
}

/** A brought key that has lost all that we gave it is only its owner's again. */
const isHandedBack = ({ brought, parent }: KeyRecord, found: FoundKey): boolean =>
  Boolean(brought && !hasRights(found) && (parent ?? !found.isOnRing));

/** Notes a refusal of one call, and throws any other error. */
type GoOn = (error: unknown, leavesExposed: boolean) => undefined;

/** For a key that `tenantry sts` does not use: what its end would affect. */
async function withDependents(
  key: SeenKey,
  desired: DesiredKey,
  { current, at }: Known,
  context: Context,
): Promise<SeenKey> {
  const { accessKeyId, parent, brought } = key;
  const isEnding = !brought && ((!current && !desired.exchange) || overlapEnd(key, desired, at) <= at.getTime());
  const ring = keyringOn(context.backend, desired.owner, parent);
  const dependents = isEnding ? await ring.dependentsOf?.(accessKeyId).catch(() => []) : [];
  const isTiers = !current && desired.secret !== undefined && (await context.tiers.needing(accessKeyId)) !== undefined;
  return { ...key, dependents, isTiers };
}

/** Undefined for a key that is gone, or is not ours any more. */
async function readOther(
  record: KeyRecord,
  desired: DesiredKey,
  known: Known,
  context: Context,
  goOn: GoOn,
): Promise<SeenKey | undefined> {
  const { current, backingKeys, at } = known;
  const backing = backingKeys.find(({ accessKey }) => accessKey === record.accessKeyId);
  const ring = keyringOn(context.backend, desired.owner, record.parent);
  const found = await ring.read(record.accessKeyId, backing?.secretKey, record.brought).catch((error: unknown) => {
    goOn(error, true);
    const isOver = current !== undefined && overlapEnd(record, desired, at) <= at.getTime() && !desired.onlyNarrows;
    return (endsAll(desired) || isOver) && !record.brought ? UNREAD : undefined;
  });
  if (!found || isHandedBack(record, found) || (backing && !found.isOnRing)) return undefined;
  if (!backing || found.hasSecret === false) return withDependents({ ...record, found }, desired, known, context);
  // A key that got into the backing Secret just before a crash, or that a restore has lost, has no record yet.
  return { isBacking: true, expiresAt: backing.expiresAt, issuedAt: at.toISOString(), ...record, found, backing };
}

export async function observeOthers(
  desired: DesiredKey,
  status: KeyStatus,
  known: Known,
  search: Search,
  context: Context,
): Promise<{ others: SeenKey[]; hasSharedPolicy: boolean; unread: Failure[] }> {
  const unread: Failure[] = [];
  const goOn: GoOn = (error, leavesExposed) => {
    if (!isAboutOneCall(asFailure(error))) throw error;
    unread.push(asFailure(error).with({ leavesExposed }));
  };
  const clearsKeyring = endsAll(desired) && search === 'thorough';
  const strays = await unrecorded(desired, status, search, context).catch((error) => goOn(error, clearsKeyring));
  const records = [...(status.keys ?? []), ...(strays ?? [])];
  for (const { accessKey } of known.backingKeys)
    if (!records.some(({ accessKeyId }) => accessKeyId === accessKey)) records.push({ accessKeyId: accessKey });

  const others: SeenKey[] = [];
  for (const record of records) {
    const isCurrent = record.accessKeyId === known.current?.accessKeyId && record.parent === known.current.parent;
    const key = isCurrent ? undefined : await readOther(record, desired, known, context, goOn);
    if (key) others.push(key);
  }
  const sharedPolicy = clearsKeyring ? keyringOn(context.backend, desired.owner).sharedPolicy : undefined;
  const hasSharedPolicy = (await sharedPolicy?.exist().catch((error) => goOn(error, false))) ?? false;
  return { others, hasSharedPolicy, unread };
}
