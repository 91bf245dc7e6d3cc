import type { Static, TOptional } from '@sinclair/typebox';
import { constrained, exactlyOne, list, object, optional, text, type Problem } from './builders.ts';
import { byList, ITEM_KINDS, ITEMS, type Descriptors, type ItemKind } from './items/all.ts';
import { LIMITS } from './limits.ts';
import { External, publicEndpoint, rootSecret } from './object-store.ts';
import { PoolReport } from './pool-report.ts';
import type { Resource } from './resource.ts';
import { serverFields } from './servers.ts';
import { checkStartup, serverCount } from './startup-checks.ts';
import { Condition, Phase, summaryFields } from './status.ts';
import { Sharing } from './sharing.ts';

type Lists = { [K in ItemKind as Descriptors[K]['list']]: TOptional<Descriptors[K]['entries']> };

const spec = object('The storage to keep, and what is in it.', {
  external: optional(External),
  credsSecret: optional(rootSecret),
  sharing: optional(Sharing),
  publicEndpoint,
  ...(byList((kind) => optional(ITEMS[kind].entries)) as unknown as Lists),
  ...serverFields,
});
export type TenantSpec = Static<typeof spec>;

export function countItems(tenant: TenantSpec): number {
  return ITEM_KINDS.reduce((count, kind) => count + (tenant[ITEMS[kind].list]?.length ?? 0), 0);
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
    cel: `${Object.values(ITEMS)
      .map(({ list }) => `(has(self.${list}) ? size(self.${list}) : 0)`)
      .join(' + ')} <= ${LIMITS.tenantItems}`,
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
  message: optional(
    text('Why, for people. Left out when there is nothing to tell, or when the status would grow too large.'),
  ),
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
      object(
        'The items.',
        byList(() => reports),
      ),
    ),
  },
);
export type TenantStatus = Static<typeof TenantStatus>;

export type Tenant = Resource<TenantSpec, TenantStatus>;
