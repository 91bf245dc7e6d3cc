// A bucket that is a tier's remote holds the only copy of what has moved there.
import { permanent, together, type Failure } from '../../../failures/failure.ts';
import type { LifecycleRule } from '../../../schemas/kinds/bucket/lifecycle.ts';
import type { TierInUse } from '../tier/remotes.ts';

/** An object in one of these cannot be read until it has been restored. */
const ARCHIVES = ['GLACIER', 'DEEP_ARCHIVE'];

/** A tier's objects have no tags, and each has one version. */
function reaches({ status, filter, expiration, transitions = [] }: LifecycleRule, { folder }: TierInUse): boolean {
  const prefix = filter?.prefix ?? filter?.and?.prefix ?? '';
  const overlaps = folder.startsWith(prefix) || prefix.startsWith(folder);
  const expires = (expiration?.days ?? expiration?.date) !== undefined;
  const archives = transitions.some(({ storageClass }) => ARCHIVES.includes(storageClass));
  const needsTag = (filter?.tag ?? filter?.and?.tags) !== undefined;
  return status !== 'Disabled' && overlaps && !needsTag && (expires || archives);
}

export const sparesTiers = (rule: LifecycleRule, tiers: TierInUse[]): boolean =>
  !tiers.some((tier) => reaches(rule, tier));

/** `fix`: what to do about the rule. */
export function harmToTiers(rules: LifecycleRule[], tiers: TierInUse[], fix: string): Failure | undefined {
  return together(
    rules.flatMap((rule) =>
      tiers
        .filter((tier) => reaches(rule, tier))
        .map(({ title, folder }) => {
          const where = folder ? `under ${folder}` : 'in the whole bucket';
          return permanent(
            'InUse',
            `lifecycle rule ${rule.id} would take the only copies that ${title} keeps ${where}: ${fix}`,
          );
        }),
    ),
  );
}
