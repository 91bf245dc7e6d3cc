import equal from 'fast-deep-equal';
import type { LifecycleRule } from '../../../schemas/lifecycle.ts';
import type { BucketSettings, Setting } from '../../../backends/backend.ts';
import { allowsAnyone } from '../../../s3-documents/policy.ts';

/** Whether `rule` deletes nothing that `earlier` did not already. */
function isNoSooner(rule: LifecycleRule, earlier: LifecycleRule): boolean {
  const atLeast = <T>(now: T | undefined, was: T | undefined): boolean =>
    now === undefined || (was !== undefined && was !== null && now !== null && now >= was);
  const [old, oldBefore] = [rule.noncurrentVersionExpiration, earlier.noncurrentVersionExpiration];
  const sparesAsMany = (['noncurrentDays', 'newerNoncurrentVersions'] as const).every(
    (field) => (old?.[field] ?? 0) >= (oldBefore?.[field] ?? 0),
  );
  return (
    earlier.status === 'Enabled' &&
    equal(rule.filter, earlier.filter) &&
    atLeast(rule.expiration?.days, earlier.expiration?.days) &&
    atLeast(rule.expiration?.date, earlier.expiration?.date) &&
    (!old || (oldBefore !== undefined && sparesAsMany))
  );
}

function expiryRisk(before: LifecycleRule[] = [], after: LifecycleRule[] = []): string | undefined {
  const deleting = after.filter(
    (rule) =>
      rule.status === 'Enabled' && (rule.expiration?.days ?? rule.expiration?.date ?? rule.noncurrentVersionExpiration),
  );
  const sooner = deleting.filter((rule) => !before.some((earlier) => isNoSooner(rule, earlier)));
  return sooner.length > 0
    ? `a new or shorter expiry deletes objects (rule ${sooner.map((rule) => rule.id).join(', ')})`
    : undefined;
}

type Judge<S extends Setting> = (
  before: BucketSettings[S] | undefined,
  after: BucketSettings[S] | undefined,
) => string | undefined;

const RISKS: { [S in Setting]?: Judge<S> } = {
  policy: (_before, after) =>
    allowsAnyone(after) ? 'the bucket becomes public: anyone can use it without a key' : undefined,
  lifecycle: expiryRisk,
  retention: (_before, after) =>
    after?.mode === 'Compliance'
      ? 'compliance retention: nobody, not even root, can delete locked objects early'
      : undefined,
  versioning: (_before, after) => (after ? undefined : 'overwritten and deleted objects are no longer kept'),
  encryption: (_before, after) => (after ? undefined : 'new objects are no longer encrypted'),
};

export function riskOf<S extends Setting>(
  setting: S,
  before: BucketSettings[S] | undefined,
  after: BucketSettings[S] | undefined,
): string | undefined {
  return RISKS[setting]?.(before, after);
}
