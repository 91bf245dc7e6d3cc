import type { Size } from '../../backends/contract/backend.ts';
import { bucketUsage, type Usage } from '../../engine/kinds/bucket/usage.ts';
import type { ObjectStore } from '../../schemas/kinds/object-store/object-store.ts';
import { keyOf } from '../../schemas/resource.ts';
import { aligned } from '../../text/terminal.ts';
import type { Bucket } from '../../schemas/kinds/bucket/bucket.ts';

const UNITS = ['B', 'KiB', 'MiB', 'GiB', 'TiB', 'PiB'];

export function rounded(bytes: number): string {
  const power = Math.min(Math.floor(Math.log2(Math.max(bytes, 1)) / 10), UNITS.length - 1);
  return `${Number((bytes / 1024 ** power).toFixed(1))} ${UNITS[power]}`;
}

function row(what: string, size: Size | undefined, quota?: number): string[] {
  const share = size && quota ? ` (${Math.floor((100 * size.bytes) / quota)}%)` : '';
  return [
    what,
    size ? rounded(size.bytes) : 'not counted yet',
    `${size?.objects ?? ''}`,
    quota ? rounded(quota) + share : '',
  ];
}

export function usageTable(store: ObjectStore, buckets: Bucket[], usage: Usage): string {
  const all = bucketUsage(buckets, store, usage).sort((a, b) => (a.bucket < b.bucket ? -1 : 1));
  const rows = [[`ObjectStore ${keyOf(store)}`, 'SIZE', 'OBJECTS', 'QUOTA']];
  for (const namespace of [...new Set(all.map((one) => one.namespace))].sort()) {
    const own = all.filter((one) => one.namespace === namespace);
    const sum = (unit: keyof Size): number => own.reduce((total, { size }) => total + (size?.[unit] ?? 0), 0);
    const total = own.some(({ size }) => size) ? { bytes: sum('bytes'), objects: sum('objects') } : undefined;
    rows.push(
      row(`  namespace ${namespace}`, total),
      ...own.map(({ bucket, size, quota, isRetained }) =>
        row(`    ${bucket}${isRetained ? ' (retained)' : ''}`, size, quota),
      ),
    );
  }
  rows.push(...(usage.tiers ?? []).map((size) => row(`  tier ${size.name}`, size)));
  return aligned(rows).join('\n');
}
