import type { Bucket } from '../../../schemas/kinds/bucket/bucket.ts';
import { formatBytes, parseBytes } from '../../../schemas/values/quantity.ts';
import type { Limits } from '../../../schemas/kinds/object-store/sharing.ts';
import type { Demand } from '../../tenancy/team-rules.ts';

export function demandsOf({ spec: { quota, objectLockConfiguration: retention } }: Bucket, limits: Limits): Demand[] {
  const days = retention?.days ?? (retention?.years ?? 0) * 365;
  return [
    { name: 'buckets', amount: 1, most: limits.buckets, isSummed: true },
    {
      name: 'totalQuota',
      amount: quota ? parseBytes(quota.size) : Infinity,
      most: limits.totalQuota === undefined ? undefined : parseBytes(limits.totalQuota),
      isSummed: true,
      field: 'quota',
      show: (bytes) => (bytes === 0 ? '0' : formatBytes(bytes)),
      refusal: quota ? undefined : 'sets sharing.limits.totalQuota, so each Bucket needs a quota: add one',
    },
    { name: 'maxRetentionDays', amount: days, most: limits.maxRetentionDays, field: 'objectLockConfiguration' },
    {
      name: 'complianceDays',
      amount: retention?.mode === 'Compliance' ? days : 0,
      most: limits.allowCompliance ? undefined : 0,
      field: 'objectLockConfiguration',
      refusal: 'does not set sharing.limits.allowCompliance: use Governance',
    },
  ];
}
