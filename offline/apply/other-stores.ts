// What a server's other stores have, so that a run removes nothing of theirs.
import type { Holding } from '../../engine/keys/accounting/holdings.ts';
import { reconcilerOf } from '../../engine/kinds/reconcilers.ts';
import { itemIn } from '../../engine/record/entries.ts';
import { RecordFile, storesWithRecord } from '../../engine/record/record.ts';
import { recordOfWorker, storesAtWork } from '../../engine/record/workers.ts';
import { leadToOneServer } from '../../engine/store/same-server.ts';
import { asFailure } from '../../failures/failure.ts';
import { withSpec, type Item } from '../../schemas/kinds/items.ts';
import type { Store } from '../workspace.ts';

export interface Surroundings {
  serverId: string;
  /** The stores of this run, by key. */
  stores: Map<string, Store>;
  /** The clusters that have used the server. */
  clusters: string[];
}

/** Another store that has the same user, policy or bucket. Its item is missing until it has been applied. */
export interface Sharer {
  store: string;
  item?: Item;
}

export function claimsOf(item: Item): string[] {
  return reconcilerOf(item)
    .ownership.namesOf(item)
    .map((name) => `${item.kind} ${name}`);
}

async function itemsIn(file: RecordFile, serverId: string): Promise<Item[]> {
  try {
    const { entries = [] } = file.contentsOf(await file.read(), await file.readSealKey()) ?? {};
    const owned = entries.filter(({ status, isMigrating, hasLeft }) => status.owned && !isMigrating && !hasLeft);
    return owned.map((entry) => itemIn(entry, serverId));
  } catch (error) {
    // A record that cannot be believed shields nothing, or anyone who may write objects could keep a key working.
    if (asFailure(error).reason !== 'UnusableRecord') throw error;
    return [];
  }
}

/** The other stores that have each claim. They come from the records of `apply`, and of the workers that are at work. */
export async function sharersOf(
  own: Store,
  { serverId, stores, clusters }: Surroundings,
): Promise<Map<string, Sharer>> {
  const { server } = own;
  const files = (await storesWithRecord(server)).map((key): [string, RecordFile] => [key, new RecordFile(server, key)]);
  for (const cluster of clusters)
    for (const key of await storesAtWork(server, cluster)) files.push([key, recordOfWorker(server, cluster, key)]);

  const sharers = new Map<string, Sharer>();
  for (const [key, file] of files) {
    const inThisRun = stores.get(key);
    // The engine itself sees the stores of this run that lead to the same server.
    if (leadToOneServer(own.store, inThisRun?.store)) continue;
    const items = await itemsIn(file, serverId);
    const recorded = new Map(items.flatMap((item) => claimsOf(item).map((claim) => [claim, item] as const)));
    for (const claim of inThisRun?.claims.values() ?? recorded.keys())
      sharers.set(claim, { store: key, item: recorded.get(claim) });
  }
  return sharers;
}

function holdingsOf(item: Item): Holding[] {
  const { accounting } = reconcilerOf(item);
  return [...(accounting?.holdingsOf?.(item) ?? []), ...(accounting?.accessOf?.(item) ?? [])];
}

/** The item, with only the access that the other store would never end. Undefined if there is none. */
export function unsharedPart(item: Item, { item: theirs }: Sharer): Item | undefined {
  if (!theirs) return undefined;
  const theirParts = holdingsOf(theirs).flatMap(({ part }) => part ?? []);
  const isShared = ({ part }: Holding): boolean => part === undefined || theirParts.includes(part);
  if (holdingsOf(item).every(isShared)) return undefined;
  const managed = item.status?.managed?.filter((entry) => !theirParts.includes(entry));
  const isOrphan = 'deletionPolicy' in item.spec && item.spec.deletionPolicy === 'Orphan';
  const rest = withSpec(item, { deletionPolicy: isOrphan ? 'Orphan' : undefined });
  return { ...rest, status: { ...item.status, managed } };
}
