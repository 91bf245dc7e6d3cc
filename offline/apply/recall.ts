// What the files and a record together say of one store's items.
import { reconcilerOf } from '../../engine/kinds/reconcilers.ts';
import { entryOf, idOfEntry, itemIn, statusIn, type RecordEntry } from '../../engine/record/entries.ts';
import { together, permanent, type Failure } from '../../failures/failure.ts';
import { annotated } from '../../functions/compose/children.ts';
import type { Item } from '../../schemas/kinds/items.ts';
import { FINALIZER, idOf, namespaceOf, PROVE_ANNOTATION } from '../../schemas/resource.ts';
import { claimsSomething } from '../../schemas/status.ts';
import type { StoreRecord } from './store-record.ts';
import type { Store } from '../workspace.ts';
import { claimsOf, sharersOf, unsharedPart, type Surroundings } from './other-stores.ts';
import { storeKeyOf } from '../../schemas/kinds/definitions.ts';

export interface Recalled {
  /** The items in the files, each with its status. */
  declared: Item[];
  /** By id, as the last run had them. */
  earlier: Map<string, Item>;
  leaving: Item[];
  /** Resources of their own that other files may have. They are left alone, and keep their claims. */
  elsewhere: Item[];
  /** The items that left the files, and stay for as long as another store has them. `isNew`: they left since the last run. */
  shared: { item: Item; store: string; isNew: boolean }[];
}

interface Terms extends Surroundings {
  prune: boolean | undefined;
}

/** The edits that an API server would refuse, because the resource would lose track of what it has on the server. */
function changedField(before: Item, after: Item): string | undefined {
  if (storeKeyOf(before) !== storeKeyOf(after)) return 'storeRef';
  const [was, is] = [before, after].map((item) => claimsOf({ ...item, status: undefined }).join());
  return before.spec.name !== after.spec.name && was !== is ? 'name' : undefined;
}

/** `declared`: the resource of the entry's name in the files, on whichever store. */
function whyNotEdited(entry: RecordEntry, declared: Item | undefined): Failure | undefined {
  const field = declared && claimsSomething(entry.status) && changedField(itemIn(entry, ''), declared);
  if (!field) return undefined;
  const fix = 'put it back, or give the resource another metadata.name too, and remove the old one with --prune';
  return permanent('Immutable', `spec.${field} of ${idOfEntry(entry)} cannot change: ${fix}`);
}

/** Under another cluster id, a leaving bucket would look like someone else's, and be left as it is. */
function whyNotRemoved({ kind, metadata, status = {} }: Item, clusterId: string | undefined): Failure | undefined {
  const markedFor = 'ownerMark' in status ? status.ownerMark?.split('.').at(-1) : undefined;
  if (clusterId === undefined || markedFor === undefined || markedFor === clusterId) return undefined;
  return permanent(
    'OwnedByAnother',
    `${kind} ${metadata.name} is to be removed, and bears the mark of cluster id ${markedFor}: pass --cluster-id ${markedFor}`,
  );
}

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

/** For `migrate`, which has its own account of what it has moved. Nothing is removed, and each item adopts. */
export function recallForMigration(
  { items }: Store,
  record: StoreRecord,
  step: 'moves' | 'names',
  serverId: string,
): Recalled {
  // Entries that the files lack are from an earlier manifest, and have been deleted at the destination since.
  const ids = new Set(items.map(idOf));
  for (const id of step === 'names' && record.isFirst ? record.entries.map(idOfEntry) : [])
    if (!ids.has(id)) record.forget(id);
  // Without its status, a change that waits for a restart would be saved anew by each run, and never be seen to load.
  const resumed = (item: Item): Item => {
    const entry = record.entryFor(item);
    return entry && 'savedAt' in entry.status ? { ...item, status: statusIn(entry, serverId) } : item;
  };
  const declared = step === 'moves' ? items.map(resumed) : [];
  for (const item of step === 'moves' ? declared : items) {
    const entry = record.entryFor(item);
    if (step === 'moves') record.note(item, { adopts: true, isMigrating: entry ? entry.isMigrating : true });
    else if (entry) record.put({ ...entry, inTenant: entryOf(item).inTenant, isMigrating: undefined });
  }
  return { declared, earlier: new Map(), leaving: [], elsewhere: [], shared: [] };
}

/**
 * A new resource that has the same name on the server as a leaving resource goes on from its status, so nothing is closed
 * in between.
 */
function passOn({ items, claims }: Store, record: StoreRecord, leaving: RecordEntry[]): void {
  const isMarked = ({ status }: RecordEntry): boolean => 'ownerMark' in status;
  const free = leaving.filter((entry) => entry.status.owned && !isMarked(entry));
  const byClaim = new Map(free.map((entry) => [claimsOf(itemIn(entry, ''))[0], entry]));
  for (const item of items.filter((declared) => !record.entryFor(declared))) {
    const entry = byClaim.get(claims.get(idOf(item)) ?? '');
    if (!entry) continue;
    record.forget(idOfEntry(entry));
    record.put({ ...entry, namespace: namespaceOf(item), name: item.metadata.name });
  }
}

async function departures(
  store: Store,
  record: StoreRecord,
  gone: RecordEntry[],
  terms: Terms,
): Promise<Pick<Recalled, 'leaving' | 'shared'>> {
  const sharers = gone.length > 0 ? await sharersOf(store, terms) : undefined;
  const found: Pick<Recalled, 'leaving' | 'shared'> = { leaving: [], shared: [] };
  for (const entry of gone) {
    const item = itemIn(entry, terms.serverId);
    const refusal = whyNotRemoved(item, store.clusterId);
    if (refusal) throw refusal;
    const [sharer, ...more] = claimsOf(item).map((claim) => sharers?.get(claim));
    const isShared = sharer !== undefined && !more.includes(undefined);
    const ours = isShared ? unsharedPart(item, sharer) : item;
    if (ours) found.leaving.push(asLeaving(ours));
    else if (sharer) {
      found.shared.push({ item, store: sharer.store, isNew: !entry.hasLeft });
      record.put({ ...entry, hasLeft: true });
    }
  }
  return found;
}

/** Throws if the files ask for something that would lose track of an item. */
export async function recall(store: Store, record: StoreRecord, terms: Terms): Promise<Recalled> {
  const { serverId, prune, stores } = terms;
  const inFiles = new Map([...stores.values()].flatMap(({ items }) => items.map((item) => [idOf(item), item])));
  const refusal = together(record.entries.map((entry) => whyNotEdited(entry, inFiles.get(idOfEntry(entry)))));
  if (refusal) throw refusal;

  const isMissing = (entry: RecordEntry): boolean => !inFiles.has(idOfEntry(entry)) && !entry.isMigrating;
  const isGone = (entry: RecordEntry): boolean =>
    isMissing(entry) && Boolean(prune || entry.hasLeft || (entry.inTenant && store.isTenant));
  passOn(store, record, record.entries.filter(isGone));

  const { entries } = record;
  const { leaving, shared } = await departures(store, record, entries.filter(isGone), terms);
  const elsewhere = entries.filter((entry) => isMissing(entry) && !isGone(entry) && claimsSomething(entry.status));
  const declared = store.items.map((written) => {
    const entry = record.entryFor(written);
    const status = entry && claimsSomething(entry.status) ? statusIn(entry, serverId) : written.status;
    const item = withProofRequest({ ...written, status }, record.settings.proofRequest);
    record.note(item, { adopts: record.isFirst || entry?.adopts });
    return item;
  });
  return {
    declared,
    leaving,
    shared,
    earlier: new Map(entries.map((entry) => [idOfEntry(entry), itemIn(entry, serverId)])),
    elsewhere: elsewhere.map((entry) => asAtRest(itemIn(entry, serverId))),
  };
}
