// What a namespace other than the store's may have of a bucket. It all follows from each setting's `forTeams`.
import type { Feature } from '../../../backends/contract/capabilities.ts';
import type { Failure } from '../../../failures/failure.ts';
import type { Bucket, BucketSpec } from '../../../schemas/kinds/bucket/bucket.ts';
import { storeKeyOf } from '../../../schemas/kinds/definitions.ts';
import type { Sharing } from '../../../schemas/kinds/object-store/sharing.ts';
import { notSharedYet, type Permission } from '../../tenancy/sharing.ts';
import { closedField, notShared, openAmong, sharedPermission, type FieldAccess } from '../../tenancy/sharing.ts';
import { isSuffixed } from './naming.ts';
import { SETTINGS } from './settings/all.ts';
import type { BucketSetting, Origin, Restriction, SettingField } from './settings/setting.ts';

const OWN_FIELDS: FieldAccess<Omit<BucketSpec, SettingField>> = {
  name: 'open',
  storeRef: 'open',
  naming: 'open',
  region: 'open',
  objectLock: 'open',
  connectionSecret: 'open',
  sharedWith: 'open',
  deletionPolicy: 'open',
  adopt: 'closed',
  pinned: 'closed',
};

export function restrictionOf({ forTeams }: BucketSetting): Restriction<unknown> | undefined {
  return typeof forTeams === 'object' ? forTeams : undefined;
}

/** The store's `sharing`, as far as it holds for a namespace with this permission. */
function termsOf(permission: Permission, sharing: Sharing = {}): Sharing {
  return permission === 'none' ? {} : { ...sharing, allowAnonymous: permission === 'shared with anonymous' };
}

const OPEN_FIELDS = [
  ...openAmong(OWN_FIELDS),
  ...SETTINGS.flatMap(({ forTeams, fields }) => (forTeams === 'closed' ? [] : fields)),
];

export function mayNameExactly(permission: Permission, sharing: Sharing | undefined): boolean {
  return permission === 'own' || termsOf(permission, sharing).allow?.includes('naming') === true;
}

/** What a Bucket asks that its namespace was not given. */
export function beyondPermission(bucket: Bucket, permission: Permission, sharing?: Sharing): Failure | undefined {
  const closed = closedField(bucket, permission, OPEN_FIELDS);
  if (permission === 'own' || permission === 'none') return closed;
  if (bucket.spec.naming === 'Exact' && !mayNameExactly(permission, sharing))
    return notShared(
      'naming',
      "Exact is only for the store's own namespace, unless its sharing.allow has naming: remove it",
    );
  // Grants name their bucket, so a name that has been one team's must never become another's.
  if (bucket.spec.naming === 'Exact' && isSuffixed(bucket.spec.name))
    return notShared(
      'name',
      'a name that ends in 16 hex digits may have been generated for someone else: choose another',
    );
  if (bucket.spec.naming === 'Exact' && bucket.spec.deletionPolicy === 'Delete')
    return notShared('deletionPolicy', "a team's bucket with an exact name is never deleted: use Retain");
  if (bucket.spec.deletionPolicy === 'Orphan')
    return notShared('deletionPolicy', "Orphan is only for the store's own namespace: use Retain");
  const terms = termsOf(permission, sharing);
  const [refusal] = SETTINGS.flatMap((setting) => restrictionOf(setting)?.refusal(bucket.spec, terms) ?? []);
  return (
    closed ??
    (refusal && notSharedYet(refusal.field, `ObjectStore ${storeKeyOf(bucket)} ${refusal.why}, or ask its owner`))
  );
}

/** The spec, less the settings that the namespace may not have. */
export function allowedSpec(spec: BucketSpec, permission: Permission, sharing?: Sharing): BucketSpec {
  if (permission === 'own') return spec;
  const isRefused = (setting: BucketSetting): boolean =>
    setting.forTeams === 'closed' || restrictionOf(setting)?.refusal(spec, termsOf(permission, sharing)) !== undefined;
  const refused: string[] = SETTINGS.filter(isRefused).flatMap(({ fields }) => fields);
  return Object.fromEntries(Object.entries(spec).filter(([field]) => !refused.includes(field))) as BucketSpec;
}

/** For each feature that a team may be refused, the one field that asks for it. */
const ASKED_BY: [Feature, Partial<BucketSpec>][] = [
  ['anonymous access', { anonymous: 'Download' }],
  ['bucket policies', { policy: {} }],
  ['websites', { website: {} }],
  ['notifications', { notifications: [] }],
  ['aliases', { aliases: [] }],
  ['replication', { replication: [] }],
];

export function withheldFeatures(sharing: Sharing): Feature[] {
  const isRefused = (asked: Partial<BucketSpec>): boolean =>
    Object.keys(allowedSpec(asked as BucketSpec, sharedPermission(sharing), sharing)).length === 0;
  return ASKED_BY.filter(([, asked]) => isRefused(asked)).map(([feature]) => feature);
}

/** A value on the server, less what the namespace may not have. */
export function allowedValue(
  setting: BucketSetting,
  value: unknown,
  { permission, sharing }: { permission: Permission; sharing?: Sharing },
  origin: Origin,
): unknown {
  const restriction = permission === 'own' ? undefined : restrictionOf(setting);
  return restriction ? restriction.allowed(value, termsOf(permission, sharing), origin) : value;
}

/** The settings in a spec that give access, which a team has only by the store's leave. */
export function restrictedIn(spec: BucketSpec): BucketSetting[] {
  return SETTINGS.filter((setting) => restrictionOf(setting)?.refusal(spec, {}));
}
