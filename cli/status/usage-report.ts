// What `status --usage` found, for programs and spreadsheets.
import type { TierSize } from '../../backends/contract/tiers.ts';
import type { BucketUsage } from '../../engine/kinds/bucket/usage.ts';
import { toCsv, type Cell } from '../../text/csv.ts';
import { getOrAdd } from '../../schemas/values/maps.ts';

export interface StoreUsage {
  /** As `namespace/name`. */
  store: string;
  buckets: BucketUsage[];
  tiers?: TierSize[];
  /** Why its sizes could not be read. */
  error?: string;
  /** Its kind of server does not tell them. */
  hasNoSizes?: boolean;
  /** Some of its buckets may be missing, of any team. */
  mayLackBuckets?: boolean;
  /** A team that may have retained more buckets there than are listed. */
  mayLackBucketsOf?: string;
}

export interface TeamTotal {
  team: string;
  buckets: number;
  bytes: number;
  objects: number;
  /** The part of `bytes` that is in retained buckets. */
  retainedBytes: number;
  /** Every bucket of the team has been counted. Otherwise the figures are the least that it uses. */
  complete: boolean;
}

const byText = <T>(entries: T[], textOf: (entry: T) => string): T[] =>
  entries.toSorted((a, b) => (textOf(a) < textOf(b) ? -1 : 1));

/** A team is a namespace. */
export function teamTotals(stores: StoreUsage[]): TeamTotal[] {
  const totals = new Map<string, TeamTotal>();
  const complete = !stores.some(({ mayLackBuckets }) => mayLackBuckets);
  const totalOf = (team: string): TeamTotal =>
    getOrAdd(totals, team, () => ({ team, buckets: 0, bytes: 0, objects: 0, retainedBytes: 0, complete }));
  for (const { mayLackBucketsOf: team } of stores) if (team) totalOf(team).complete = false;
  const counted = new Set<string>();
  // Two stores can lead to one server, and a bucket that one has retained can have a Bucket on the other.
  const all = stores.flatMap(({ buckets }) => buckets);
  for (const { namespace: team, place, size, isRetained } of all.toSorted((a, b) => rankOf(a) - rankOf(b))) {
    if (counted.has(place)) continue;
    counted.add(place);
    const total = totalOf(team);
    total.buckets++;
    total.bytes += size?.bytes ?? 0;
    total.objects += size?.objects ?? 0;
    total.retainedBytes += isRetained ? (size?.bytes ?? 0) : 0;
    total.complete &&= size !== undefined;
  }
  return byText([...totals.values()], ({ team }) => team);
}

const rankOf = ({ isRetained }: BucketUsage): number => (isRetained ? 1 : 0);

interface BucketRow {
  team: string;
  store: string;
  bucket: string;
  retained: boolean;
  /** Null until the server has counted it. */
  bytes: number | null;
  objects: number | null;
  quotaBytes: number | null;
}

function bucketRows(stores: StoreUsage[]): BucketRow[] {
  const rows = stores.flatMap(({ store, buckets }) =>
    buckets.map(({ namespace, bucket, isRetained = false, size, quota }) => ({
      team: namespace,
      store,
      bucket,
      retained: isRetained,
      bytes: size?.bytes ?? null,
      objects: size?.objects ?? null,
      quotaBytes: quota ?? null,
    })),
  );
  return byText(rows, ({ team, store, bucket }) => `${team} ${store} ${bucket}`);
}

export function usageJson(stores: StoreUsage[]): string {
  const report = {
    teams: teamTotals(stores),
    buckets: bucketRows(stores),
    tiers: stores.flatMap(({ store, tiers = [] }) =>
      tiers.map(({ name, bytes, objects }) => ({ store, tier: name, bytes, objects })),
    ),
    errors: stores.flatMap(({ store, error }) => (error ? [{ store, message: error }] : [])),
  };
  return `${JSON.stringify(report, undefined, 2)}\n`;
}

const COLUMNS = ['type', 'team', 'store', 'name', 'bytes', 'objects', 'retainedBytes', 'quotaBytes', 'complete'];

export function usageCsv(stores: StoreUsage[]): string {
  const rows: Record<string, Cell | null>[] = [
    ...teamTotals(stores).map((total) => ({ ...total, type: 'team' })),
    ...bucketRows(stores).map((row) => ({
      ...row,
      type: row.retained ? 'retained' : 'bucket',
      name: row.bucket,
      retainedBytes: row.retained ? row.bytes : 0,
      complete: row.bytes !== null,
    })),
    ...stores.flatMap(({ store, tiers = [] }) =>
      tiers.map((tier) => ({ ...tier, type: 'tier', store, complete: true })),
    ),
  ];
  return toCsv([COLUMNS, ...rows.map((row) => COLUMNS.map((column) => row[column] ?? undefined))]);
}
