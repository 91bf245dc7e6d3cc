import { constrained, distinct, list, type Problem } from '../../validation/builders.ts';
import { named } from '../../inputs.ts';
import { LIMITS } from '../../validation/limits.ts';
import { ourTier, TenantTier } from '../../tenant/operator-spellings.ts';
import { targetOf, targetsOverlap, TierSpec, TierStatus } from './tier.ts';
import type { Descriptor } from '../descriptor.ts';
import { bareAddress } from '../../values/url-secrets.ts';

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

export const tier = {
  plural: 'tiers',
  spec: TierSpec,
  status: TierStatus,
  columns: { Tier: '.spec.name', Type: '.spec.type' },
  list: 'tiers' as const,
  entries: constrained(
    list('Remote stores that objects move to.', TenantTier, LIMITS.tenantTiers),
    distinct('name'),
    checkOverlaps,
    {
      message: 'two tiers have one name: rename or remove one',
      cel: 'self.all(a, self.exists_one(b, a.name == b.name))',
    },
  ),
  specOf: ourTier,
  resourceName: (name) => name.toLowerCase(),
  recorded(spec) {
    const { type: _type, endpoint, ...target } = targetOf(spec);
    const { type } = spec;
    return { type, [type]: { ...target, endpoint: bareAddress(endpoint) }, credsSecret: spec.credsSecret };
  },
  inputs: ({ credsSecret }) => named('Secret', credsSecret?.name),
  shown: {
    conditions: ['Registered', 'CredentialsInSync', 'Transitioning'],
    perishable: ['CredentialsInSync'],
    fields: ['lastError', 'observedSecretResourceVersion'],
  },
} satisfies Descriptor<TierSpec, TenantTier>;
