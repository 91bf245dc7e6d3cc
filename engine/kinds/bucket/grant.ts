import type { Failure } from '../../../failures/failure.ts';
import type { Bucket, BucketSpec } from '../../../schemas/bucket.ts';
import { storeKeyOf } from '../../../schemas/kinds.ts';
import type { Grant } from '../../reconciler.ts';
import { SETTINGS } from './settings/all.ts';
import { closedField, notShared } from '../../sharing.ts';
import type { Sharing } from '../../../schemas/sharing.ts';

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

/** For the fields that a store can open. */
const WAYS_OUT = new Map([
  ['anonymous', 'does not set sharing.allowAnonymous: use Private'],
  ['website', 'neither has website in sharing.allow nor sets sharing.allowAnonymous: remove it'],
  ['notifications', 'does not have notifications in sharing.allow: remove them'],
]);

export function openFields(spec: BucketSpec, grant: Grant, { allow = [] }: Sharing = {}): string[] {
  return [...OPEN_FIELDS, ...allow, ...SETTINGS.flatMap((setting) => setting.openTo?.(grant, spec) ?? [])];
}

/** What a Bucket asks that its namespace was not given. */
export function beyondGrant(bucket: Bucket, grant: Grant, sharing?: Sharing): Failure | undefined {
  const { spec } = bucket;
  const refusal = closedField(bucket, grant, openFields(spec, grant, sharing));
  if (grant === 'own' || grant === 'none') return refusal;
  if (spec.naming === 'Exact') return notShared('naming', "Exact is only for the store's own namespace: remove it");
  const field = String(refusal?.details.path?.[1]);
  const wayOut = WAYS_OUT.get(field);
  return wayOut ? notShared(field, `ObjectStore ${storeKeyOf(bucket)} ${wayOut}, or ask its owner`) : refusal;
}
