// What lists of grants allow, compared and combined. Undefined stands for all the rights of a user.
import { ALL_BUCKETS, type KeyGrant, type KeyGrants, type LockRight } from './contract/keyring.ts';
import { canonicalPolicy } from '../s3-documents/policy.ts';
import { defined, stableJson, type JsonObject } from '../schemas/values/json.ts';
import type { Access } from '../schemas/keys/keys.ts';
import { grouped } from '../schemas/values/maps.ts';

export const includesAccess = (wide: Access, narrow: Access): boolean => wide === 'ReadWrite' || wide === narrow;

/** A whole policy as one grant. `isWithin` holds between two such grants only if their policies mean the same. */
export function policyAsGrant(policy: JsonObject): KeyGrant {
  return { bucket: stableJson(canonicalPolicy(policy)), access: 'ReadWrite', policy };
}

const bucketOf = ({ bucket, bucketId }: KeyGrant): string => bucketId ?? bucket;

const coversKeys = (wide: KeyGrant, narrow: KeyGrant): boolean =>
  [ALL_BUCKETS, bucketOf(narrow)].includes(bucketOf(wide)) && (narrow.prefix ?? '').startsWith(wide.prefix ?? '');

const coversAccess = (wide: KeyGrant, narrow: KeyGrant): boolean =>
  coversKeys(wide, narrow) && includesAccess(wide.access, narrow.access);

function coversLock(wide: LockRight | undefined, narrow: LockRight | undefined): boolean {
  if (!wide || !narrow) return !narrow;
  const endsInTime = wide.until === undefined || (narrow.until !== undefined && narrow.until <= wide.until);
  return endsInTime && (!wide.governanceOnly || narrow.governanceOnly === true);
}

/** Finds the grants that may have objects in common with a given grant. A key on Garage can have thousands. */
function neighboursAmong(grants: KeyGrant[]): (grant: KeyGrant) => KeyGrant[] {
  const byBucket = grouped(grants.map((grant) => [bucketOf(grant), grant]));
  return (grant) =>
    grant.bucket === ALL_BUCKETS ? grants : [bucketOf(grant), ALL_BUCKETS].flatMap((id) => byBucket.get(id) ?? []);
}

function commonLock(one: LockRight | undefined, other: LockRight | undefined): LockRight | undefined {
  if (!one || !other) return undefined;
  const [until] = [one.until, other.until].sort();
  return defined({ until, governanceOnly: one.governanceOnly ?? other.governanceOnly });
}

function overlapOf(one: KeyGrant, other: KeyGrant): KeyGrant[] {
  const access = includesAccess(one.access, other.access) ? other.access : one.access;
  const inner = coversKeys(one, other) ? other : coversKeys(other, one) ? one : undefined;
  if (!inner || !includesAccess(other.access, access)) return [];
  const keepVersions = access === 'Read' ? undefined : (one.keepVersions ?? other.keepVersions);
  return [defined({ ...inner, access, keepVersions, lock: commonLock(one.lock, other.lock) })];
}

/** The buckets where `grants` could destroy a version that `bounds` keep. */
export function unkeptBy(grants: KeyGrant[], bounds: KeyGrant[]): string[] {
  const isKept = (part: KeyGrant): boolean =>
    part.access === 'Read' || grants.some((grant) => grant.keepVersions && coversKeys(grant, part));
  const keeping = bounds.filter(({ keepVersions }) => keepVersions);
  const parts = keeping.flatMap((bound) =>
    grants.flatMap((grant) => overlapOf(grant, { ...bound, access: 'ReadWrite' })),
  );
  return [...new Set(parts.filter((part) => !isKept(part)).map(({ bucket }) => bucket))];
}

/** The grants, less the right to write in each that reaches any object of `barred`. */
export function withoutWritesTo(grants: KeyGrant[], barred: KeyGrant[]): KeyGrant[] {
  return grants.flatMap((grant) => {
    if (!barred.some((other) => coversKeys(grant, other) || coversKeys(other, grant))) return grant;
    return grant.access === 'Write'
      ? []
      : defined({ ...grant, access: 'Read', keepVersions: undefined, lock: undefined });
  });
}

export function isWithin(grants: KeyGrants, bounds: KeyGrants): boolean {
  if (!bounds || !grants) return !bounds;
  const near = neighboursAmong(bounds);
  const isCovered = (grant: KeyGrant): boolean =>
    near(grant).some((bound) => coversAccess(bound, grant)) &&
    near(grant).some((bound) => coversKeys(bound, grant) && coversLock(bound.lock, grant.lock));
  return grants.every(isCovered) && unkeptBy(grants, bounds).length === 0;
}

const makesNeedless = (wide: KeyGrant, narrow: KeyGrant): boolean =>
  coversAccess(wide, narrow) && coversLock(wide.lock, narrow.lock) && (wide.keepVersions ?? !narrow.keepVersions);

/** The grants, less any that another grant makes needless. */
export function simplified(grants: KeyGrant[]): KeyGrant[] {
  const near = neighboursAmong(grants);
  const dropped = new Set<KeyGrant>();
  for (const grant of grants.toReversed())
    if (near(grant).some((other) => other !== grant && !dropped.has(other) && makesNeedless(other, grant)))
      dropped.add(grant);
  return [...new Set(grants)].filter((grant) => !dropped.has(grant));
}

/** For a server where Write deletes, and which so has one grant for Read and Write together. */
export function withLevelsJoined(grants: KeyGrant[]): KeyGrant[] {
  const near = neighboursAmong(grants);
  return grants.map((grant) =>
    near(grant).some(({ access }) => access !== grant.access) ? { ...grant, access: 'ReadWrite' } : grant,
  );
}

/** What both allow. */
export function commonGrants(had: KeyGrants, wanted: KeyGrants): KeyGrants {
  if (!had || !wanted) return had ?? wanted;
  const near = neighboursAmong(wanted);
  return simplified(had.flatMap((one) => near(one).flatMap((other) => overlapOf(one, other))));
}

/** The grants that stay as they are. Unlike a grant that is cut down to a prefix, they never need more room than they had. */
export function unchangedGrants(had: KeyGrants, wanted: KeyGrants): KeyGrant[] {
  if (!had || !wanted) return had ?? [];
  const near = neighboursAmong(wanted);
  return had.filter((grant) => isWithin([grant], near(grant)));
}
