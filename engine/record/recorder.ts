import type { Backend } from '../../backends/contract/backend.ts';
import { SharedRead } from '../../concurrency/shared-read.ts';
import { transient } from '../../failures/failure.ts';
import type { Item } from '../../schemas/kinds/items.ts';
import { defined, stableJson } from '../../schemas/values/json.ts';
import type { ObjectStore } from '../../schemas/kinds/object-store/object-store.ts';
import { idOf, TENANT_LABEL } from '../../schemas/resource.ts';
import { claimsSomething, type ItemStatus } from '../../schemas/status.ts';
import { HEARTBEAT_PREFIX } from '../store/cluster-guard.ts';
import { entryOf, idOfEntry, inOrder, itemIn, statusIn, type RecordEntry } from './entries.ts';
import { liveHold, newSealKey, RecordFile, type Contents, type SealKey, type Snapshot } from './record.ts';
import { recordOfWorker, signKeyOf, type SignOfLife } from './workers.ts';
import { unlessReason } from '../../failures/overlook.ts';

/** A burst of new items shares one read. */
const REUSE_MS = 5000;
/** Beyond this, only a Tenant's entries are recorded. `apply` adopts the others. */
const MOST_ENTRIES = 10_000;

/** The record of `apply`, while it has entries that the cluster has yet to take. */
interface Applied {
  snapshot: Snapshot;
  sealKey: SealKey;
  contents: Contents;
  byId: Map<string, RecordEntry>;
}

export interface RecorderHost {
  store: ObjectStore;
  serverId: string;
  /** The items on the store. */
  items: Item[];
  /** How long a Tenant's entry gets to become a resource. */
  graceMs: number;
  /** For an entry that left the Tenant on its way from `apply` to here: has the next count of keys end its access. */
  leftGit(item: Item): Promise<void>;
}

const namesOf = ({ name, naming }: { name?: string; naming?: string }): string => `${name} ${naming}`;

/** A worker does without a record that it may not read, or cannot believe. */
const unlessUnusable = unlessReason('AccessDenied', 'UnusableRecord');

/** A worker's side of the records of one store, by which a Tenant can come from `apply`, and go back there. */
export class Recorder {
  readonly #backend: Backend;
  readonly #bucket: string;
  readonly #storeKey: string;
  readonly #own: RecordFile;
  readonly #ofApply: RecordFile;
  readonly #applied = new SharedRead(() => this.#readApplied().catch(unlessUnusable), REUSE_MS);
  /** By id, when an entry of the record of `apply` was first found without a resource. */
  readonly #missingSince = new Map<string, number>();
  /** The ids of the items that have been given their status from the record of `apply`. */
  readonly #given = new Set<string>();
  /**
   * The record of `apply` has had nothing for this worker since it took the store, so an item with a status need not read
   * it.
   */
  #isSettled = false;
  #hasBucket = false;
  #written: string | undefined;

  /** `cluster`: its id, or else the uid of its kube-system. */
  constructor(backend: Backend, storeKey: string, cluster: string) {
    this.#backend = backend;
    this.#bucket = HEARTBEAT_PREFIX + cluster;
    this.#storeKey = storeKey;
    this.#own = recordOfWorker(backend, cluster, storeKey);
    this.#ofApply = new RecordFile(backend, storeKey);
  }

  /** Whether an entry of the record of `apply` is still to be settled. */
  get isWaiting(): boolean {
    return this.#missingSince.size > 0 || this.#given.size > 0;
  }

  /** The status that `apply` has left, which is newer than any that the item has. Throws while a run of `apply` is going on. */
  async statusFor(item: Item, serverId: string): Promise<ItemStatus | undefined> {
    const { status = {} } = item;
    const [id, isKnown] = [idOf(item), claimsSomething(status)];
    if (isKnown && (this.#isSettled || this.#given.has(id))) return undefined;
    // An item that has a status does not wait for the record, since it may have access to close.
    const applied = await this.#applied.recent().catch((error: unknown) => {
      if (!isKnown) throw error;
    });
    if (applied && liveHold(applied.snapshot)) {
      if (isKnown) return undefined;
      throw transient('HeldByAnother', 'waiting for a run of tenantry apply to end');
    }
    const entry = applied?.byId.get(id);
    if (!entry) return undefined;
    this.#given.add(id);
    if (namesOf(entry.spec) !== namesOf(item.spec)) return undefined;
    return statusIn(entry, serverId);
  }

  async showLife(sign: SignOfLife): Promise<void> {
    const isFirst = !this.#hasBucket;
    this.#hasBucket = false;
    await this.#backend.records.put(this.#bucket, signKeyOf(this.#storeKey), JSON.stringify(sign), isFirst);
    this.#hasBucket = true;
  }

  /** Lets `apply` have the store at once. */
  letGo(): Promise<void> {
    this.#isSettled = false;
    this.#given.clear();
    this.#applied.forget();
    return this.#backend.records.remove(this.#bucket, signKeyOf(this.#storeKey));
  }

  /** Records the items' statuses, and takes those items out of the record of `apply`. */
  async update(host: RecorderHost): Promise<void> {
    const { store, serverId } = host;
    const held = host.items.filter(({ status = {} }) => claimsSomething(status) && status.serverId === serverId);
    const own = held.filter(({ metadata }) => metadata.namespace === store.metadata.namespace);
    const kept = own.length > MOST_ENTRIES ? own.filter(({ metadata }) => metadata.labels?.[TENANT_LABEL]) : own;
    const entries = inOrder(kept.map(entryOf));
    await this.#write(defined({ entries, tiers: store.status?.tiers })).catch(unlessUnusable);
    await this.#takeFromApply(host, new Set(held.map(idOf).filter((id) => this.#given.has(id)))).catch(unlessUnusable);
  }

  async #readApplied(): Promise<Applied | undefined> {
    const snapshot = await this.#ofApply.read();
    if (!snapshot.stored) return undefined;
    const sealKey = await this.#ofApply.readSealKey();
    const contents = this.#ofApply.contentsOf(snapshot, sealKey);
    // What `migrate` has moved is adopted by its spec.
    if (!contents?.isApplied || sealKey === undefined) return undefined;
    const entries = contents.entries.filter(
      ({ status, isMigrating, hasLeft }) => claimsSomething(status) && !isMigrating && !hasLeft,
    );
    return { snapshot, sealKey, contents, byId: new Map(entries.map((entry) => [idOfEntry(entry), entry])) };
  }

  async #write(contents: Contents): Promise<void> {
    const json = stableJson(contents);
    if (json === this.#written) return;
    const { stored } = await this.#own.read();
    if (stored ?? contents.entries.length > 0) {
      const text = this.#own.textOf(contents, await this.#sealKey());
      if (text !== stored?.text) await this.#own.write(text, stored);
    }
    this.#written = json;
  }

  async #sealKey(): Promise<SealKey> {
    const found = await this.#own.readSealKey();
    if (found !== undefined) return found;
    const key = newSealKey();
    await this.#own.writeSealKey(key);
    return (await this.#own.readSealKey()) ?? key;
  }

  /** Entries that stayed would give an old status to a resource that gets the same name months later. */
  async #takeFromApply(host: RecorderHost, held: Set<string>): Promise<void> {
    const applied = await this.#applied.fresh();
    this.#isSettled = !applied || (!liveHold(applied.snapshot) && applied.byId.size === 0);
    if (!applied || liveHold(applied.snapshot)) {
      if (!applied) this.#given.clear();
      return this.#missingSince.clear();
    }
    for (const id of this.#given) if (!applied.byId.has(id)) this.#given.delete(id);
    const lost = this.#lostAmong(applied, host);
    for (const entry of lost) await host.leftGit(itemIn(entry, host.serverId));
    const { snapshot, sealKey, contents } = applied;
    const entries = contents.entries.filter((entry) => !held.has(idOfEntry(entry)) && !lost.includes(entry));
    if (entries.length === contents.entries.length) return;
    // `takenOver` is cleared, so that `apply` reads our record again for the entries that go, even if ours has not changed.
    const rest = defined({ ...contents, entries, takenOver: undefined });
    await this.#ofApply.write(this.#ofApply.textOf(rest, sealKey), snapshot.stored);
    this.#applied.forget();
    this.#isSettled = entries.length === 0;
  }

  /** The entries that the Tenant had under `apply`, and has not had here for the whole grace. */
  #lostAmong({ byId }: Applied, { store, items, graceMs }: RecorderHost): RecordEntry[] {
    const present = new Set(items.map(idOf));
    const isTenant = store.metadata.labels?.[TENANT_LABEL] !== undefined;
    const missing = new Map([...byId].filter(([id, { inTenant }]) => isTenant && inTenant && !present.has(id)));
    for (const id of this.#missingSince.keys()) if (!missing.has(id)) this.#missingSince.delete(id);
    for (const id of missing.keys()) if (!this.#missingSince.has(id)) this.#missingSince.set(id, performance.now());
    const isLost = (id: string): boolean => performance.now() - (this.#missingSince.get(id) ?? Infinity) >= graceMs;
    return [...missing].flatMap(([id, entry]) => (isLost(id) ? entry : []));
  }
}
