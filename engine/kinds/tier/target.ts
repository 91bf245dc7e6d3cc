import type { Backend } from '../../../backends/contract/backend.ts';
import type { TierApi } from '../../../backends/contract/tiers.ts';
import { unsupported } from '../../../backends/contract/capabilities.ts';
import { permanent, type Failure } from '../../../failures/failure.ts';
import { tiersNamedBy } from '../../../s3-documents/lifecycle.ts';
import { folderOf, type TierTarget } from '../../../schemas/kinds/tier/tier.ts';
import { bareAddress } from '../../../schemas/values/url-secrets.ts';

export function tiersOf({ tiers, capabilities }: Backend): TierApi {
  if (!tiers) throw unsupported(capabilities, 'tiers');
  return tiers;
}

/** The buckets with a lifecycle rule that moves objects to the tier. Each costs a call, so they come one by one. */
export async function* bucketsThatName(tier: string, { buckets, settings }: Backend): AsyncGenerator<string, void> {
  for (const bucket of await buckets.list()) {
    if (tiersNamedBy(await settings.lifecycle?.read(bucket)).includes(tier)) yield bucket;
  }
}

const originOf = (endpoint: string): string =>
  URL.canParse(endpoint) ? new URL(endpoint).origin : bareAddress(endpoint);

/** How `actual` differs from `wanted`, in words. Optional fields that `wanted` leaves out do not count. */
export function difference(wanted: TierTarget, actual: TierTarget): string | undefined {
  const pairs = [
    ['type', wanted.type, actual.type],
    ['endpoint', originOf(wanted.endpoint || actual.endpoint), originOf(actual.endpoint)],
    ['bucket', wanted.bucket, actual.bucket],
    ['prefix', folderOf(wanted), folderOf(actual)],
    ['region', wanted.region || actual.region, actual.region],
    ['storageClass', wanted.storageClass || actual.storageClass, actual.storageClass],
  ];
  const differing = pairs.filter(([, a, b]) => a !== b);
  return differing.map(([field, a, b]) => `${field} "${b}", not "${a}"`).join('; ') || undefined;
}

export function targetChanged(name: string, how: string): Failure {
  const advice =
    'Objects already moved depend on it, so it is never replaced: restore the target, or add a tier with a new name';
  return permanent('TargetChanged', `tier ${name} was registered with ${how}. ${advice}`);
}
