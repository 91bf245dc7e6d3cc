import type { Wanted } from '../../backends/contract/bulk.ts';
import type { Item, ItemKind } from '../../schemas/kinds/items.ts';

const READS: Record<ItemKind, 'buckets' | 'identities' | undefined> = {
  Tier: undefined,
  EventTarget: undefined,
  Policy: 'identities',
  User: 'identities',
  Group: 'identities',
  Bucket: 'buckets',
  AccessKey: 'identities',
};

/** How much of a server it takes to look at these. */
export function wantedBy(items: Iterable<Item>): Wanted {
  const wanted = { buckets: 0, identities: 0 };
  for (const { kind, spec } of items) {
    const part = READS[kind];
    if (part) wanted[part]++;
    if ('connectionSecret' in spec) wanted.identities++;
  }
  return wanted;
}
