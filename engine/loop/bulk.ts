import type { Wanted } from '../../backends/contract/bulk.ts';
import { ITEMS, type Item } from '../../schemas/kinds/items.ts';

/** How much of a server it takes to look at these items. */
export function wantedBy(items: Iterable<Item>): Wanted {
  const wanted = { buckets: 0, identities: 0 };
  for (const { kind, spec } of items) {
    const part = ITEMS[kind].bulkRead;
    if (part) wanted[part]++;
    if ('connectionSecret' in spec) wanted.identities++;
  }
  return wanted;
}
