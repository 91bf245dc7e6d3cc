import type { BucketUsage } from '../../engine/kinds/bucket/usage.ts';
import { getOrAdd } from '../../schemas/values/maps.ts';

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

/** Labels must not repeat, as they would for one bucket under two Buckets, or two stores of one name. */
function distinct(stores: StoreRows[]): StoreRows[] {
  const seen = new Map<string, Set<string>>();
  const isFirst = (store: string, { namespace, bucket }: BucketUsage): boolean => {
    const buckets = getOrAdd(seen, `${store} ${namespace}`, () => new Set<string>());
    const isNew = !buckets.has(bucket);
    buckets.add(bucket);
    return isNew;
  };
  return stores.map(({ store, rows }) => ({ store, rows: rows.filter((row) => isFirst(store, row)) }));
}

function* valuesOf(series: Series, stores: StoreRows[]): Generator<[labels: string, value: number]> {
  const sums = new Map<string, number>();
  for (const { store, rows } of stores) {
    for (const row of rows) {
      const [labels, value] = [`namespace="${row.namespace}",store="${store}"`, series.valueOf(row)];
      if (value === undefined) continue;
      if (series.isSummed) sums.set(labels, (sums.get(labels) ?? 0) + value);
      else yield [`${labels},bucket=${JSON.stringify(row.bucket)}`, value];
    }
  }
  yield* sums;
}

/** One gauge as text, piece by piece. In prom-client, so many series would take more memory than the cache. */
export function* gaugeText(
  name: string,
  help: string,
  values: Iterable<[labels: string, value: number]>,
): Generator<string> {
  let lines = [`\n# HELP ${name} ${help}\n# TYPE ${name} gauge\n`];
  for (const [labels, value] of values) {
    if (lines.push(`${name}{${labels}} ${value}\n`) < LINES_AT_ONCE) continue;
    yield lines.join('');
    lines = [];
  }
  yield lines.join('');
}

/** The gauges that grow with the Buckets. */
export function* bucketSeries(all: StoreRows[]): Generator<string> {
  const stores = distinct(all);
  for (const series of SERIES) yield* gaugeText(series.name, series.help, valuesOf(series, stores));
}
