import type { Failure } from '../../../failures/failure.ts';
import type { Bucket, BucketSpec } from '../../../schemas/bucket.ts';
import { storeKeyOf } from '../../../schemas/kinds.ts';
import type { Grant } from '../../reconciler.ts';
import { SETTINGS } from './settings/all.ts';
import { closedField, notShared } from '../../sharing.ts';

/** Besides those that each setting opens. Any other field is for the store's own namespace. */
const OPEN_FIELDS: (keyof BucketSpec)[] = [
  'name',
  'storeRef',
  'naming',
  'region',
  'objectLock',
  'connectionSecret',
  'sharedWith',
  'deletionPolicy',
];

export function openFields(spec: BucketSpec, grant: Grant, allowed: string[] = []): string[] {
  return [...OPEN_FIELDS, ...allowed, ...SETTINGS.flatMap((setting) => setting.openTo?.(grant, spec) ?? [])];
}

/** What a Bucket asks that its namespace was not given. */
export function beyondGrant(bucket: Bucket, grant: Grant, allowed?: string[]): Failure | undefined {
  const { spec } = bucket;
  const refusal = closedField(bucket, grant, openFields(spec, grant, allowed));
  if (grant === 'own' || grant === 'none') return refusal;
  if (spec.naming === 'Exact') return notShared('naming', "Exact is only for the store's own namespace: remove it");
  if (refusal?.details.path?.[1] !== 'anonymous') return refusal;
  return notShared(
    'anonymous',
    `ObjectStore ${storeKeyOf(bucket)} does not set sharing.allowAnonymous: use Private, or ask its owner`,
  );
}
