import { isDeepStrictEqual as equal } from 'node:util';
import type { LifecycleRule } from '../schemas/kinds/bucket/lifecycle.ts';

/** Whether `rule` deletes nothing that `other` does not. */
function isNoSooner(rule: LifecycleRule, other: LifecycleRule): boolean {
  const atLeast = <T>(now: T | undefined, was: T | undefined): boolean =>
    now === undefined || (was !== undefined && was !== null && now !== null && now >= was);
  const [old, oldBefore] = [rule.noncurrentVersionExpiration, other.noncurrentVersionExpiration];
  const sparesAsMany = (['noncurrentDays', 'newerNoncurrentVersions'] as const).every(
    (field) => (old?.[field] ?? 0) >= (oldBefore?.[field] ?? 0),
  );
  return (
    other.status === 'Enabled' &&
    equal(rule.filter, other.filter) &&
    atLeast(rule.expiration?.days, other.expiration?.days) &&
    atLeast(rule.expiration?.date, other.expiration?.date) &&
    atLeast(rule.delMarkerExpiration?.days, other.delMarkerExpiration?.days) &&
    (!rule.expiration?.expiredObjectAllVersions || other.expiration?.expiredObjectAllVersions === true) &&
    (!old || (oldBefore !== undefined && sparesAsMany))
  );
}

/** Whether `rule` deletes some object sooner than any of `others` would. All the rules must be canonical. */
export function deletesMore(rule: LifecycleRule, others: LifecycleRule[] = []): boolean {
  const { status, expiration, noncurrentVersionExpiration, delMarkerExpiration } = rule;
  const deletes =
    status === 'Enabled' &&
    (expiration?.days ?? expiration?.date ?? noncurrentVersionExpiration ?? delMarkerExpiration);
  return Boolean(deletes) && !others.some((other) => isNoSooner(rule, other));
}

export function removesOldVersions({
  status,
  expiration,
  noncurrentVersionExpiration,
  delMarkerExpiration,
}: LifecycleRule): boolean {
  const removes = noncurrentVersionExpiration ?? delMarkerExpiration ?? expiration?.expiredObjectAllVersions;
  return status !== 'Disabled' && Boolean(removes);
}
