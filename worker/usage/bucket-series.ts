import type { BucketUsage } from '../../engine/kinds/bucket/usage.ts';

export interface StoreRows {
  store: string;
  rows: BucketUsage[];
}

interface Series {
  name: string;
  help: string;
  isSummed?: boolean;
  valueOf(row: BucketUsage): number | undefined;
}

const LINES_AT_ONCE = 1000;

const SERIES: Series[] = [
  ...(['bytes', 'objects'] as const).flatMap((unit): Series[] => {
    const counted = `${unit}, as the server last counted them.`;
    const valueOf = ({ size }: BucketUsage): number | undefined => size?.[unit];
    return [
      { name: `tenantry_bucket_${unit}`, help: `A Bucket's ${counted}`, valueOf },
      { name: `tenantry_namespace_${unit}`, help: `A namespace's ${counted}`, valueOf, isSummed: true },
    ];
  }),
  { name: 'tenantry_bucket_quota_bytes', help: "A Bucket's quota.", valueOf: ({ quota }) => quota },
];

/** Stores of one name in two namespaces can give the same labels, and then count together. */
function valuesOf(series: Series, stores: StoreRows[]): Map<string, number> {
  const values = new Map<string, number>();
  for (const { store, rows } of stores) {
    for (const row of rows) {
      const value = series.valueOf(row);
      if (value === undefined) continue;
      const bucket = series.isSummed ? '' : `,bucket=${JSON.stringify(row.bucket)}`;
      const labels = `namespace="${row.namespace}",store="${store}"${bucket}`;
      values.set(labels, (values.get(labels) ?? 0) + value);
    }
  }
  return values;
}

/** The gauges that grow with the Buckets, piece by piece. In prom-client they would take more memory than the cache. */
export function* bucketSeries(stores: StoreRows[]): Generator<string> {
  for (const series of SERIES) {
    let lines = [`\n# HELP ${series.name} ${series.help}\n# TYPE ${series.name} gauge\n`];
    for (const [labels, value] of valuesOf(series, stores)) {
      if (lines.push(`${series.name}{${labels}} ${value}\n`) < LINES_AT_ONCE) continue;
      yield lines.join('');
      lines = [];
    }
    yield lines.join('');
  }
}
