import type { Static } from '@sinclair/typebox';
import { constrained, distinct, exactlyOne, list, object, optional, text, type Problem } from './builders.ts';
import { LIMITS } from './limits.ts';
import { External, rootSecret, Sharing } from './object-store.ts';
import { ourTier, TenantBucket, TenantTier } from './operator-spellings.ts';
import { PolicyEntry } from './policy.ts';
import { PoolReport } from './pool-report.ts';
import type { Resource } from './resource.ts';
import { serverFields } from './servers.ts';
import { checkStartup, serverCount } from './startup-checks.ts';
import { Condition, Phase, summaryFields } from './status.ts';
import { targetOf, targetsOverlap } from './tier.ts';
import { UserEntry } from './user.ts';

/** A Tenant's lists, with the kind that each entry becomes, in the order that they depend on each other. */
export const ITEM_LISTS = { tiers: 'Tier', policies: 'Policy', users: 'User', buckets: 'Bucket' } as const;
export type ItemList = keyof typeof ITEM_LISTS;
export type ItemKind = (typeof ITEM_LISTS)[ItemList];
export const ITEM_LIST_NAMES = Object.keys(ITEM_LISTS) as ItemList[];

function checkOverlaps(entries: TenantTier[]): Problem[] {
  const tiers = entries.map(ourTier);
  const described = tiers.filter((tier) => tier[tier.type]?.bucket !== undefined);
  return described.flatMap((tier, index) => {
    const other = described
      .slice(0, index)
      .find((earlier) => earlier.name !== tier.name && targetsOverlap(targetOf(earlier), targetOf(tier)));
    const position = tiers.indexOf(tier);
    const path = entries[position]?.[tier.type] ? [position, tier.type, 'prefix'] : [position, 'prefix'];
    return other
      ? [{ path, message: `overlaps the prefix of tier ${other.name}: give each tier a prefix of its own` }]
      : [];
  });
}

const spec = object('The storage to keep, and what is in it.', {
  external: optional(External),
  credsSecret: optional(rootSecret),
  sharing: optional(Sharing),
  tiers: optional(
    constrained(
      list('Remote stores that objects move to.', TenantTier, LIMITS.tenantTiers),
      distinct('name'),
      checkOverlaps,
      {
        message: 'two tiers have one name: rename or remove one',
        cel: 'self.all(a, self.exists_one(b, a.name == b.name))',
      },
    ),
  ),
  policies: optional(constrained(list('Named policies.', PolicyEntry, LIMITS.tenantItems), distinct('name'))),
  users: optional(constrained(list('Users.', UserEntry, LIMITS.tenantItems), distinct('name'))),
  buckets: optional(
    constrained(list('Buckets, under their exact names.', TenantBucket, LIMITS.tenantItems), distinct('name')),
  ),
  ...serverFields,
});
export type TenantSpec = Static<typeof spec>;

export function countItems(tenant: TenantSpec): number {
  return ITEM_LIST_NAMES.reduce((count, name) => count + (tenant[name]?.length ?? 0), 0);
}

function checkServerFields(tenant: TenantSpec): Problem[] {
  if (tenant.pools || !tenant.external) return [];
  return Object.entries(tenant)
    .filter(([field, value]) => field in serverFields && value !== undefined)
    .map(([field]) => ({ path: [field], message: 'applies only to a Tenant with pools: remove it' }));
}

export const TenantSpec = constrained(
  spec,
  exactlyOne('pools', 'external'),
  {
    field: 'credsSecret',
    message: 'an external server needs credsSecret: name the Secret with its root key',
    cel: '!has(self.external) || has(self.credsSecret)',
    holds: ({ external, credsSecret }) => !external || credsSecret !== undefined,
  },
  checkServerFields,
  checkStartup,
  {
    message: `holds more than the limit of ${LIMITS.tenantItems} items: move some into resources of their own`,
    cel: `${ITEM_LIST_NAMES.map((name) => `(has(self.${name}) ? size(self.${name}) : 0)`).join(' + ')} <= ${LIMITS.tenantItems}`,
    holds: (tenant) => countItems(tenant) <= LIMITS.tenantItems,
  },
  {
    field: 'encryption',
    message: 'each server would keep different keys: use backend: vault with more than one server',
    holds: (tenant) =>
      !tenant.encryption?.enabled || tenant.encryption.backend === 'vault' || serverCount(tenant.pools) <= 1,
  },
  {
    field: 'tls',
    message: 'the servers share one port for clients and each other: set enableInternodeHttps: true',
    holds: (tenant) =>
      (tenant.tls?.mode ?? 'disabled') === 'disabled' ||
      tenant.tls?.enableInternodeHttps === true ||
      serverCount(tenant.pools) <= 1,
  },
);

const ItemReport = object('The state of one item.', {
  name: text('Its name in the spec.'),
  phase: Phase,
  reason: text('Why, in one word.'),
  message: optional(text('Why, for people. Left out when Ready, or when the status would grow too large.')),
  conditions: optional(list('For tiers: Ready, Registered, CredentialsInSync and Transitioning.', Condition, 16)),
  lastError: optional(text('For tiers: the error of the last attempt.')),
  observedSecretResourceVersion: optional(text('For tiers: the version of the Secret whose key the server has.')),
});
export type ItemReport = Static<typeof ItemReport>;

const reports = optional(list('One entry for each item.', ItemReport, 2 * LIMITS.tenantItems));

export const TenantStatus = object(
  'The state of the servers and of every item. With pools, conditions add Provisionable and ImageCurrent.',
  {
    ...summaryFields,
    pools: optional(list('One entry for each pool.', PoolReport, 64)),
    provisioning: optional(
      object('The items.', { tiers: reports, policies: reports, users: reports, buckets: reports }),
    ),
  },
);
export type TenantStatus = Static<typeof TenantStatus>;

export type Tenant = Resource<TenantSpec, TenantStatus>;
