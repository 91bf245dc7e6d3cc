import { counted } from '../../schemas/values/counted.ts';
import type { StoreOfferStatus } from '../../schemas/kinds/store-offer/store-offer.ts';
import { colors, printable } from '../../text/terminal.ts';
import { parseBytes } from '../../schemas/values/quantity.ts';
import { rounded } from '../status/usage-table.ts';

const share = (used: number | string, most: number | string | undefined): string =>
  most === undefined ? `${used}, with no limit` : `${used} of ${most}`;

/** Quotas in mixed units add up to a long number. */
const readable = (size: string): string => (/\d{5}/.test(size) ? rounded(parseBytes(size)) : size);

function retentionIn({ limits: { maxRetentionDays, allowCompliance } = {} }: StoreOfferStatus): string {
  const days = maxRetentionDays === undefined ? [] : [`at most ${counted(maxRetentionDays, 'day')}`];
  return [...days, ...(allowCompliance ? [] : ['not Compliance'])].join(', ');
}

function describeOffer(offer: StoreOfferStatus): string {
  const { storeRef, backend, phase, features, tiers, eventTargets, limits, defaults, used } = offer;
  const rows = {
    storeRef: `{ name: ${storeRef.name}, namespace: ${storeRef.namespace} }`,
    buckets: share(used.buckets, limits?.buckets),
    'access keys': share(used.accessKeys, limits?.accessKeys),
    'total quota': share(readable(used.totalQuota), limits?.totalQuota),
    retained: used.retainedBuckets?.join(', '),
    retention: retentionIn(offer),
    defaults: defaults && JSON.stringify(defaults),
    tiers: tiers.join(', ') || 'none',
    'event targets': eventTargets.join(', '),
    features: features.join(', ') + (backend === 's3' ? '; as far as the server has them' : ''),
  };
  const lines = Object.entries(rows).flatMap(([name, value]) =>
    value ? printable(`  ${name.padEnd(15)}${value}`) : [],
  );
  const title = colors.bold(printable(`${storeRef.namespace}/${storeRef.name}`));
  return [`${title}  ${backend}  ${phase}`, ...lines].join('\n');
}

export function describeOffers(offers: StoreOfferStatus[], namespace: string): string {
  const none = `No store is shared with namespace ${namespace}. Only the platform team can add it to a store's sharing. Its own stores are in tenantry status.`;
  return offers.map(describeOffer).join('\n\n') || none;
}
