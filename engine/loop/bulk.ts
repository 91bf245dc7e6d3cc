import type { Wanted } from '../../backends/contract/bulk.ts';
import { descriptorOf, type Item } from '../../schemas/kinds/items.ts';

/** How much of a server it takes to look at these items. */
export function wantedBy(items: Iterable<Item>): Wanted {
  const wanted = { buckets: 0, identities: 0, keys: 0 };
  for (const item of items) {
    const descriptor = descriptorOf(item);
    if (descriptor.bulkRead) wanted[descriptor.bulkRead]++;
    if ('connectionSecret' in item.spec) wanted.identities++;
    if (descriptor.writesSecret?.(item)) wanted.keys++;
  }
  return wanted;
}
