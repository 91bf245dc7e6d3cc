// What the files and a record together say of one store's items.
import type { Backend } from '../../backends/backend.ts';
import { reconcilerOf } from '../../engine/kinds/reconcilers.ts';
import { entryOf, idOfEntry, itemIn, statusIn } from '../../engine/record/entries.ts';
import { RecordFile, storesWithRecord } from '../../engine/record/record.ts';
import { asFailure } from '../../failures/failure.ts';
import { annotated } from '../../functions/compose/children.ts';
import type { Item } from '../../schemas/items/all.ts';
import { FINALIZER, idOf, PROVE_ANNOTATION } from '../../schemas/resource.ts';
import { claimsSomething } from '../../schemas/status.ts';
import type { StoreRecord } from './store-record.ts';
import type { Store } from './workspace.ts';
import { recordOfWorker, storesAtWork } from '../../engine/record/workers.ts';

export interface Recalled {
  /** Those of the files, each with its status. */
  declared: Item[];
  /** By id, as the last run had them. */
  earlier: Map<string, Item>;
  leaving: Item[];
  /** Resources of their own that other files may have. They are left alone, and keep their claims. */
  elsewhere: Item[];
  /** Those that left the files, each with the other store that has it too. */
  shared: Map<Item, string>;
}

interface Terms {
  serverId: string;
  prune: boolean | undefined;
  /** The stores whose claims the engine sees for itself. */
  inThisRun: string[];
  /** Those that have used the server. */
  clusters: string[];
}

const claimsOf = (item: Item): string[] =>
  reconcilerOf(item)
    .namesOf(item)
    .map((name) => `${item.kind} ${name}`);

/** `--prove` is a request that stays, as an annotation that was set by hand would. */
function withProofRequest(item: Item, request: string | undefined): Item {
  const written = item.metadata.annotations?.[PROVE_ANNOTATION] ?? '';
  return request === undefined ? item : annotated(item, { [PROVE_ANNOTATION]: `${written} ${request}` });
}

function asLeaving(item: Item): Item {
  const metadata = { ...item.metadata, finalizers: [FINALIZER], deletionTimestamp: new Date().toISOString() };
  return { ...item, metadata };
}

function asAtRest(item: Item): Item {
  const { status = {} } = item;
  const isUsable = status.owned && (reconcilerOf(item).isUsable?.(status) ?? true);
  return { ...item, status: { ...status, phase: isUsable ? 'Ready' : 'Failed' } };
}

/** The records of the server's other stores: those of `apply`, and those of workers that are at work. */
async function otherRecords(backend: Backend, clusters: string[]): Promise<[string, RecordFile][]> {
  const files = (await storesWithRecord(backend)).map((key): [string, RecordFile] => [
    key,
    new RecordFile(backend, key),
  ]);
  for (const cluster of clusters)
    for (const key of await storesAtWork(backend, cluster)) files.push([key, recordOfWorker(backend, cluster, key)]);
  return files;
}

/** By claim, the other store that has it. */
async function claimsOfOthers(
  backend: Backend,
  { clusters, inThisRun, serverId }: Terms,
): Promise<Map<string, string>> {
  const claims = new Map<string, string>();
  for (const [key, file] of await otherRecords(backend, clusters)) {
    if (inThisRun.includes(key)) continue;
    try {
      const { entries = [] } = file.contentsOf(await file.read(), await file.readSealKey()) ?? {};
      const owned = entries.filter(({ status, isMigrating }) => status.owned && !isMigrating);
      for (const claim of owned.flatMap((entry) => claimsOf(itemIn(entry, serverId)))) claims.set(claim, key);
    } catch (error) {
      // Or anyone who may write objects could keep a removed user's key working.
      if (asFailure(error).reason !== 'UnusableRecord') throw error;
    }
  }
  return claims;
}

/** For `migrate`, which has its own account of what it has moved. Nothing is removed, and each item adopts. */
export function recallForMigration({ items }: Store, record: StoreRecord, step: 'moves' | 'names'): Recalled {
  // An earlier manifest had them, and they have been deleted at the destination since.
  const ids = new Set(items.map(idOf));
  for (const id of step === 'names' && record.isFirst ? record.entries.map(idOfEntry) : [])
    if (!ids.has(id)) record.forget(id);
  for (const item of items) {
    const entry = record.entryFor(item);
    if (step === 'moves') record.note(item, { adopts: true, isMigrating: entry ? entry.isMigrating : true });
    else if (entry) record.put({ ...entry, inTenant: entryOf(item).inTenant, isMigrating: undefined });
  }
  return { declared: step === 'moves' ? items : [], earlier: new Map(), leaving: [], elsewhere: [], shared: new Map() };
}

export async function recall({ items, isTenant, server }: Store, record: StoreRecord, terms: Terms): Promise<Recalled> {
  const { serverId, prune } = terms;
  const { entries } = record;
  const earlier = new Map(entries.map((entry) => [idOfEntry(entry), itemIn(entry, serverId)]));
  const declared = items.map((written) => {
    const entry = record.entryFor(written);
    const status = entry && claimsSomething(entry.status) ? statusIn(entry, serverId) : written.status;
    const item = withProofRequest({ ...written, status }, record.settings.proofRequest);
    record.note(item, { adopts: record.isFirst || entry?.adopts });
    return item;
  });

  const ids = new Set(items.map(idOf));
  const missing = entries.filter((entry) => !ids.has(idOfEntry(entry)) && !entry.isMigrating);
  const [gone, elsewhere]: [Item[], Item[]] = [[], []];
  for (const entry of missing) {
    const item = itemIn(entry, serverId);
    if (prune || (entry.inTenant && isTenant)) gone.push(item);
    else if (claimsSomething(entry.status)) elsewhere.push(asAtRest(item));
  }

  const claims = gone.length > 0 ? await claimsOfOthers(server, terms) : undefined;
  const shared = new Map<Item, string>();
  for (const item of gone) {
    const others = claimsOf(item).map((claim) => claims?.get(claim));
    if (others[0] === undefined || others.includes(undefined)) continue;
    shared.set(item, others[0]);
    record.forget(idOf(item));
  }
  return { declared, earlier, elsewhere, shared, leaving: gone.filter((item) => !shared.has(item)).map(asLeaving) };
}
