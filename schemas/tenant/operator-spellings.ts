import type { Static, TSchema } from '@sinclair/typebox';
import { BucketEntry } from '../kinds/bucket/bucket.ts';
import {
  constrained,
  described,
  flag,
  list,
  object,
  oneOf,
  optional,
  type Check,
  type Rule,
} from '../validation/builders.ts';
import { defined } from '../values/json.ts';
import { Lifecycle, LifecycleRule } from '../kinds/bucket/lifecycle.ts';
import { LIMITS } from '../validation/limits.ts';
import { TIER_TYPES, TierEntry, type TierType } from '../kinds/tier/tier.ts';

// A Tenant's entries also take the RustFS operator's spellings. The items that they become have ours alone.

type Constraint<T> = Rule<T> | Check<T>;

/** The rules of `schema`, for values that `toOurs` respells. In CEL they are waived where `unless` holds. */
function rulesOf<Theirs, Ours>(
  schema: TSchema,
  toOurs: (value: Theirs) => Ours,
  unless?: string,
): Constraint<Theirs>[] {
  return ((schema.rules ?? []) as Constraint<Ours>[]).map((rule) => {
    if (typeof rule === 'function') return (value: Theirs) => rule(toOurs(value));
    const { cel, holds } = rule;
    return {
      ...rule,
      cel: cel && unless ? `${unless} || (${cel})` : cel,
      holds: holds && ((value: Theirs) => holds(toOurs(value))),
    };
  });
}

const FLAT_TYPES = ['S3', 'RustFS', 'MinIO'] as const;
const FLAT_FIELDS = ['endpoint', 'bucket', 'prefix', 'region'] as const;
const IS_FLAT = `self.type in [${FLAT_TYPES.map((type) => `'${type}'`).join(', ')}]`;
const isFlat = (type: string): boolean => FLAT_TYPES.some((flat) => flat === type);

const remote = TierEntry.properties.s3.properties;
const flatField = <S extends TSchema>(schema: S): S =>
  described(
    `With type S3, RustFS or MinIO: ${schema.description?.replace(/^./, (first) => first.toLowerCase())}`,
    schema,
  );

const tier = object('A remote store that objects move to.', {
  ...TierEntry.properties,
  type: oneOf(
    "The kind of remote. The block of the same name describes it; the RustFS operator's S3, RustFS and MinIO have no block.",
    [...TIER_TYPES, ...FLAT_TYPES],
  ),
  endpoint: optional(flatField(remote.endpoint)),
  bucket: optional(flatField(remote.bucket)),
  prefix: flatField(remote.prefix),
  region: flatField(remote.region),
  force: optional(flag("The RustFS operator's name for adopt.")),
});
export type TenantTier = Static<typeof tier>;

export function ourTier({ endpoint, bucket, prefix, region, force, ...entry }: TenantTier): TierEntry {
  const type = entry.type.toLowerCase() as TierType;
  const block = isFlat(entry.type) ? { [type]: defined({ endpoint, bucket, prefix, region }) } : {};
  return { ...entry, type, ...block, ...(force ? { adopt: true } : {}) };
}

const hasAny = (fields: readonly string[]): string => fields.map((field) => `has(self.${field})`).join(' || ');

export const TenantTier = constrained(
  tier,
  {
    field: 'type',
    message: 'S3, RustFS and MinIO take endpoint and bucket beside type, and no block: for a block, use lower case',
    cel: `!(${IS_FLAT}) || (has(self.endpoint) && has(self.bucket) && !(${hasAny(TIER_TYPES)}))`,
    holds: (entry) =>
      !isFlat(entry.type) || Boolean(entry.endpoint && entry.bucket && TIER_TYPES.every((type) => !entry[type])),
  },
  {
    field: 'type',
    message: 'move endpoint, bucket, prefix and region into the block that is named after type',
    cel: `${IS_FLAT} || !(${hasAny(FLAT_FIELDS)})`,
    holds: (entry) => isFlat(entry.type) || FLAT_FIELDS.every((field) => entry[field] === undefined),
  },
  {
    field: 'force',
    message: 'force and adopt are one setting, and they differ: remove one',
    holds: ({ force, adopt }) => force === undefined || adopt === undefined || force === adopt,
  },
  ...rulesOf(TierEntry, ourTier, IS_FLAT),
);

const { transitions, noncurrentVersionTransitions } = LifecycleRule.properties;
const rule = object("A lifecycle rule: S3's fields, in camelCase.", {
  ...LifecycleRule.properties,
  transition: optional(described('Short for transitions with one entry.', transitions.items)),
  noncurrentVersionTransition: optional(
    described('Short for noncurrentVersionTransitions with one entry.', noncurrentVersionTransitions.items),
  ),
});

function ourRule({ transition, noncurrentVersionTransition, ...rest }: Static<typeof rule>): LifecycleRule {
  return {
    ...rest,
    ...(transition && { transitions: [transition] }),
    ...(noncurrentVersionTransition && { noncurrentVersionTransitions: [noncurrentVersionTransition] }),
  };
}

const TenantRule = constrained(
  rule,
  ...(['transition', 'noncurrentVersionTransition'] as const).map((field): Rule<Static<typeof rule>> => ({
    field,
    message: `${field}s is set too: move this into that list`,
    holds: (value) => !value[field] || !value[`${field}s`],
  })),
  ...rulesOf(LifecycleRule, ourRule),
);

const STATES = ['Present', 'Absent'] as const;
const IS_ABSENT = "(has(self.state) && self.state == 'Absent')";

const ourRules = Lifecycle.properties.rules;
const lifecycle = object('When objects move to a tier or expire. Set rules or configMapKeyRef, or state: Absent.', {
  ...Lifecycle.properties,
  rules: optional(
    constrained(
      list(ourRules.description ?? '', TenantRule, LIMITS.lifecycleRules),
      ...rulesOf(ourRules, (rules: Static<typeof rule>[]) => rules),
    ),
  ),
  state: optional(oneOf('Default Present. Absent is the same as an empty list of rules.', STATES)),
});

function ourLifecycle({ state, ...rest }: Static<typeof lifecycle>): Lifecycle {
  if (state === 'Absent') return { rules: [] };
  return rest.rules ? { ...rest, rules: rest.rules.map(ourRule) } : rest;
}

const TenantLifecycle = constrained(
  lifecycle,
  {
    field: 'state',
    message: 'Absent removes all rules: remove rules and configMapKeyRef, or set state: Present',
    cel: `!${IS_ABSENT} || (!has(self.configMapKeyRef) && (!has(self.rules) || size(self.rules) == 0))`,
    holds: ({ state, rules, configMapKeyRef }) => state !== 'Absent' || !(rules?.length || configMapKeyRef),
  },
  ...rulesOf(Lifecycle, ourLifecycle, IS_ABSENT),
);

const ourRetention = BucketEntry.properties.objectLockConfiguration;
const retention = object(ourRetention.description ?? '', {
  ...ourRetention.properties,
  mode: optional(ourRetention.properties.mode),
  state: optional(oneOf('Default Present, which needs mode. Absent removes a default that Tenantry set.', STATES)),
});

const TenantRetention = constrained(
  retention,
  {
    field: 'state',
    message: 'Absent takes no mode, days or years: remove them, or set state: Present',
    cel: `!${IS_ABSENT} || !(${hasAny(['mode', 'days', 'years'])})`,
    holds: ({ state, mode, days, years }) => state !== 'Absent' || (mode ?? days ?? years) === undefined,
  },
  {
    field: 'mode',
    message: 'is required: add Governance or Compliance',
    cel: `${IS_ABSENT} || has(self.mode)`,
    holds: ({ state, mode }) => state === 'Absent' || mode !== undefined,
  },
  // Absent has no period, so the rule about days and years is given one that passes.
  ...rulesOf(
    ourRetention,
    (value: Static<typeof retention>) => (value.state === 'Absent' ? { days: 1 } : value),
    IS_ABSENT,
  ),
);

const bucket = object('A bucket and its settings.', {
  ...BucketEntry.properties,
  objectLockConfiguration: optional(TenantRetention),
  lifecycle: optional(TenantLifecycle),
});
export type TenantBucket = Static<typeof bucket>;

export function ourBucket(entry: TenantBucket): BucketEntry {
  if (!entry.lifecycle && !entry.objectLockConfiguration) return entry as BucketEntry;
  const { state: _state, mode, ...period } = entry.objectLockConfiguration ?? {};
  return defined({
    ...entry,
    objectLockConfiguration: mode && { mode, ...period },
    lifecycle: entry.lifecycle && ourLifecycle(entry.lifecycle),
  });
}

// No rule of a bucket reads a respelt field, beyond asking whether it is there.
export const TenantBucket = constrained(bucket, ...rulesOf(BucketEntry, (entry: TenantBucket) => entry));
