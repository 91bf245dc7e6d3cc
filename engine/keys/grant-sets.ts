// What lists of grants allow, compared and combined. Undefined stands for all the rights of a user.
import type { KeyGrant, KeyGrants } from '../../backends/keyring.ts';
import type { Access } from '../../schemas/keys.ts';

export const includesAccess = (wide: Access, narrow: Access): boolean => wide === 'ReadWrite' || wide === narrow;

const coversKeys = (wide: KeyGrant, narrow: KeyGrant): boolean =>
  (wide.bucketId ?? wide.bucket) === (narrow.bucketId ?? narrow.bucket) &&
  (narrow.prefix ?? '').startsWith(wide.prefix ?? '');

const covers = (wide: KeyGrant, narrow: KeyGrant): boolean =>
  coversKeys(wide, narrow) && includesAccess(wide.access, narrow.access);

export function isWithin(grants: KeyGrants, bounds: KeyGrants): boolean {
  return !bounds || (grants?.every((grant) => bounds.some((bound) => covers(bound, grant))) ?? false);
}

/** The grants and one more, less any that another covers. */
export function withGrant(grants: KeyGrant[], grant: KeyGrant): KeyGrant[] {
  return isWithin([grant], grants) ? grants : [...grants.filter((other) => !covers(grant, other)), grant];
}

function overlapOf(one: KeyGrant, other: KeyGrant): KeyGrant[] {
  const access = includesAccess(one.access, other.access) ? other.access : one.access;
  if (!includesAccess(other.access, access)) return [];
  if (coversKeys(one, other)) return [{ ...other, access }];
  return coversKeys(other, one) ? [{ ...one, access }] : [];
}

/** What both allow. */
export function commonGrants(had: KeyGrants, wanted: KeyGrants): KeyGrants {
  if (!had || !wanted) return had ?? wanted;
  return had.flatMap((one) => wanted.flatMap((other) => overlapOf(one, other))).reduce(withGrant, []);
}

/** Those that stay as they are. Unlike a grant that is cut down to a prefix, they never need more room than they had. */
export function unchangedGrants(had: KeyGrants, wanted: KeyGrants): KeyGrant[] {
  return had?.filter((grant) => isWithin([grant], wanted)) ?? [];
}
