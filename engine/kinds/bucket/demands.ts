import { quotaBytesOf, type Bucket } from '../../../schemas/kinds/bucket/bucket.ts';
import { formatBytes, parseBytes } from '../../../schemas/values/quantity.ts';
import type { Limits } from '../../../schemas/kinds/object-store/sharing.ts';
import type { Demand, Held, HeldOnServer } from '../../tenancy/team-rules.ts';
import type { Size } from '../../../backends/contract/backend.ts';
import type { Retained } from '../../keys/accounting/team-buckets.ts';
import type { Allotment } from '../../tenancy/allotment.ts';
import { unlessDenied } from '../../../failures/overlook.ts';

export function demandsOf({ spec }: Bucket, limits: Limits): Demand[] {
  const [quota, retention] = [quotaBytesOf(spec), spec.objectLockConfiguration];
  const days = retention?.days ?? (retention?.years ?? 0) * 365;
  return [
    { name: 'buckets', amount: 1, most: limits.buckets, isSummed: true },
    {
      name: 'totalQuota',
      amount: quota ?? Infinity,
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

function heldByRetained(retained: Pick<Retained, 'bucketId' | 'quota'>[], sizes?: Map<string, Size>): Allotment {
  const amounts = retained.map(({ bucketId, quota = 0 }) => Math.max(quota, sizes?.get(bucketId)?.bytes ?? 0));
  return { buckets: retained.length, totalQuota: amounts.reduce((sum, one) => sum + one, 0) };
}

/**
 * What a namespace has on a server that its Buckets' specs do not show.
 * Retained buckets count, and so do the bytes by which a bucket has outgrown a quota that was lowered.
 */
export async function heldOnServer(item: Bucket, here: Bucket[], server: HeldOnServer): Promise<Held> {
  const takesBack = ({ metadata, status }: Bucket, { markedFor }: Retained): boolean =>
    metadata.name === markedFor && status?.bucketName === undefined;
  const all = await server.retained();
  const own = all.filter((retained) => takesBack(item, retained));
  const retained = all.filter((one) => !own.includes(one) && !here.some((other) => takesBack(other, one)));

  const ids = [...retained.map(({ bucketId }) => bucketId), ...here.flatMap(({ status }) => status?.bucketId ?? [])];
  const needsSizes = server.limits.totalQuota !== undefined && ids.length > 0;
  // If the root key may not ask for usage, the quotas alone count.
  const sizes = needsSizes ? await server.backend.bucketSizes?.(ids).catch(unlessDenied) : undefined;
  const excess = here.map((other) => {
    const bytes = sizes?.get(other.status?.bucketId ?? '')?.bytes ?? 0;
    return Math.max(bytes - server.allotted(other, 'totalQuota'), 0);
  });
  const { buckets = 0, totalQuota = 0 } = heldByRetained(retained, sizes);
  return {
    own: heldByRetained(own),
    besides: { buckets, totalQuota: excess.reduce((sum, one) => sum + one, totalQuota) },
    retained: retained.map(({ bucket }) => bucket),
  };
}
