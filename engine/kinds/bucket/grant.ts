import { permanent, type Failure } from '../../../failures/failure.ts';
import type { Bucket, BucketSpec } from '../../../schemas/bucket.ts';
import { storeKeyOf } from '../../../schemas/kinds.ts';
import { namespaceOf } from '../../../schemas/resource.ts';
import type { Grant } from '../../reconciler.ts';
import { SETTINGS } from './settings/all.ts';

/** Besides those that each setting opens. Any other field is for the store's own namespace. */
const OPEN_FIELDS: (keyof BucketSpec)[] = [
  'name',
  'storeRef',
  'naming',
  'region',
  'objectLock',
  'connectionSecret',
  'deletionPolicy',
];

/** What a Bucket asks that its namespace was not given. */
export function beyondGrant(bucket: Bucket, grant: Grant): Failure | undefined {
  const { spec } = bucket;
  const store = `ObjectStore ${storeKeyOf(bucket)}`;
  const refusal = (field: string, message: string): Failure => permanent('NotShared', message, ['spec', field]);
  if (grant === 'own') return undefined;
  if (grant === 'none')
    return refusal(
      'storeRef',
      `${store} is not shared with namespace ${namespaceOf(bucket)}: ask its owner to add it to sharing`,
    );
  if (spec.naming === 'Exact') return refusal('naming', "Exact is only for the store's own namespace: remove it");

  const open: string[] = [...OPEN_FIELDS, ...SETTINGS.flatMap((setting) => setting.openTo?.(grant, spec) ?? [])];
  const [closed] = Object.entries(spec).find(([field, value]) => value && !open.includes(field)) ?? [];
  if (closed === 'anonymous')
    return refusal(closed, `${store} does not set sharing.allowAnonymous: use Private, or ask its owner`);
  return closed === undefined
    ? undefined
    : refusal(closed, "only a Bucket in the store's own namespace may set it: remove it");
}
