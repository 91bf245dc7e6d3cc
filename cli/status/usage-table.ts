import type { Size } from '../../backends/contract/backend.ts';
import { aligned } from '../../text/terminal.ts';
import { teamTotals, type StoreUsage } from './usage-report.ts';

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

function usageTable({ store, buckets, tiers = [], mayLackBucketsOf: team }: StoreUsage): string {
  const all = buckets.toSorted((a, b) => (a.bucket < b.bucket ? -1 : 1));
  const rows = [[`ObjectStore ${store}`, 'SIZE', 'OBJECTS', 'QUOTA']];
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
  rows.push(...tiers.map((size) => row(`  tier ${size.name}`, size)));
  const doubt = team ? [`  Namespace ${team} may have retained more buckets here: tenantry audit lists them.`] : [];
  return [...aligned(rows), ...doubt].join('\n');
}

function totalsTable(stores: StoreUsage[]): string {
  const rows = teamTotals(stores).map(({ team, bytes, objects, retainedBytes, complete }) => [
    `  namespace ${team}`,
    (complete ? '' : 'at least ') + rounded(bytes),
    `${objects}`,
    retainedBytes > 0 ? rounded(retainedBytes) : '',
  ]);
  return aligned([['All stores', 'SIZE', 'OBJECTS', 'RETAINED'], ...rows]).join('\n');
}

/** A table for each store that answered, and the totals if there are several stores. */
export function usageTables(stores: StoreUsage[]): string {
  const tables = stores
    .filter(({ error }) => !error)
    .map((one) =>
      one.hasNoSizes ? `ObjectStore ${one.store}: plain S3 does not tell what its buckets hold` : usageTable(one),
    );
  return [...tables, ...(stores.length > 1 ? [totalsTable(stores)] : [])].map((table) => `${table}\n\n`).join('');
}
