import type { Backend, RecordApi } from '../../../backends/contract/backend.ts';
import type { Item, ItemKind } from '../../../schemas/kinds/items.ts';
import { idOf, namespaceOf } from '../../../schemas/resource.ts';
import { clusterNameOf, HEARTBEAT_PREFIX } from '../../store/cluster-guard.ts';
import { digestOf } from '../../../schemas/values/digest.ts';
import { RECONCILERS, reconcilerOf } from '../../kinds/reconcilers.ts';
import { isEntryName, LEDGERS, LET_GO, OFF, parseEntry, QUESTION, RAN_POOLS } from './entry-names.ts';
import { OtherClusters, type Declarer, type Namesake } from './other-clusters.ts';
import { RollCall } from './roll-call.ts';
import { Handovers, type Records } from './handovers.ts';
import { resourceOf, type LedgerEntry, type Holding } from './holdings.ts';
import type { ObjectStore } from '../../../schemas/kinds/object-store/object-store.ts';
import { isOrphaned } from '../../../schemas/kinds/definitions.ts';
import { unlessRefused } from '../../../failures/overlook.ts';
import { TeamBuckets, type Retained, type BucketLookup } from './team-buckets.ts';
import type { KeyStatus } from '../../../schemas/keys/keys.ts';
import { asList } from '../../../schemas/values/json.ts';
import { getOrAdd } from '../../../schemas/values/maps.ts';
import type { Reconciler } from '../../loop/reconciler.ts';

/** Three resyncs of the default length. */
const PATIENCE_MS = 180_000;

export function entryFor(item: Item, holding: Holding): LedgerEntry {
  return { kind: item.kind, namespace: namespaceOf(item), name: item.metadata.name, ...holding };
}

/** An entry is read from the server, so its kind may be one that we do not know. */
export function accountingOf({ kind }: LedgerEntry): Reconciler['accounting'] {
  return (RECONCILERS[kind as ItemKind] as Reconciler | undefined)?.accounting;
}

function byName(item: Item, holdings: Holding[]): Map<string, LedgerEntry> {
  const entries = holdings.map((holding) => entryFor(item, holding));
  return new Map(entries.map((entry) => [digestOf(entry), entry]));
}

function accessOf(item: Item, { metadata }: ObjectStore): Holding[] {
  const holdings = reconcilerOf(item).accounting?.accessOf?.(item) ?? [];
  return holdings.map((holding) => ({ ...holding, storeUid: metadata.uid ?? '' }));
}

/** By name. */
export function entriesOf(item: Item, store: ObjectStore): Map<string, LedgerEntry> {
  const holdings = reconcilerOf(item).accounting?.holdingsOf?.(item) ?? [];
  return byName(item, [...holdings, ...(isOrphaned(item) ? [] : accessOf(item, store))]);
}

/**
 * Which resource each key, and all other access, was given for. A key's name does not tell, not even which cluster's it
 * is. The ledger is kept on the server, so it outlives the cluster, and a restore of the server brings it back with the keys.
 */
export class Ledger {
  readonly teamBuckets: TeamBuckets;
  readonly #records: RecordApi;
  readonly #bucket: string;
  readonly #prefix: string;
  readonly #handovers: Handovers;
  readonly #others: OtherClusters;
  #names = new Set<string>();
  #hasBucket = false;
  /** Only the entries that had to be read from the server. An entry never changes. */
  readonly #entries = new Map<string, LedgerEntry | undefined>();
  /** The names of those entries, by resource. After a restore every resource asks. */
  readonly #namesOf = new Map<string, Set<string>>();

  /**
   * `clusterUid`: that of its kube-system, which stands in for a missing id.
   * `patienceMs`: how long another cluster gets to show that it is at work.
   */
  constructor(
    records: RecordApi,
    storeKey: string,
    clusterId: string | undefined,
    clusterUid?: string,
    patienceMs = PATIENCE_MS,
  ) {
    const cluster = clusterNameOf(clusterId, clusterUid);
    this.#records = records;
    this.#bucket = HEARTBEAT_PREFIX + cluster;
    this.#prefix = `${LEDGERS}${storeKey}/`;
    const rollCall = new RollCall(records, `${cluster}.${digestOf(storeKey)}`, patienceMs);
    this.#others = new OtherClusters(records, [cluster, ...asList(clusterUid)], rollCall);
    const inBucket: Records = {
      list: (prefix) => records.list(this.#bucket, prefix),
      get: (key) => this.#lookUp(key),
      put: (key, text) => this.#put(key, text),
      remove: (key) => records.remove(this.#bucket, key),
    };
    this.teamBuckets = new TeamBuckets(inBucket, storeKey);
    this.#handovers = new Handovers(
      inBucket,
      (entry) =>
        accountingOf(entry)?.isHandedOver?.(entry, clusterId === undefined ? [cluster, ''] : [cluster]) ?? false,
    );
  }

  /** Before a write that gives access. */
  async note(item: Item, store: ObjectStore): Promise<void> {
    const { issuing }: KeyStatus = item.status ?? {};
    for (const [name, entry] of entriesOf(item, store)) {
      // A restore of the server takes the key and its entry away together, perhaps since the last list.
      if (issuing) this.#names.delete(name);
      await this.add(name, entry).catch(unlessRefused);
    }
    await this.teamBuckets.note(item).catch(unlessRefused);
  }

  async retainedIn(namespace: string, lookup: BucketLookup): Promise<Retained[]> {
    const records = await this.teamBuckets.recordsIn(namespace).catch(unlessRefused);
    return this.teamBuckets.retainedAmong(records ?? [], lookup);
  }

  async forgetAccessOf(item: Item, store: ObjectStore): Promise<void> {
    for (const name of byName(item, accessOf(item, store)).keys()) await this.remove(name).catch(unlessRefused);
  }

  forget(item: Item, holding: Holding): Promise<void> {
    return this.remove(digestOf(entryFor(item, holding)));
  }

  /** Whether a resource of the item's name had it. */
  async had(item: Item, holding: Holding): Promise<boolean> {
    return (await this.#lookUp(this.#prefix + digestOf(entryFor(item, holding)))) !== undefined;
  }

  /** As the server says now. */
  async has(name: string): Promise<boolean> {
    return (await this.#records.get(this.#bucket, this.#prefix + name)) !== undefined;
  }

  /** For a keyring that was ever handed over, the entry of the last resource to have it, on whichever store. */
  async handedOver(keyring: string): Promise<LedgerEntry | undefined> {
    const key = await this.#handovers.entryKeyOf(keyring);
    return key ? parseEntry(await this.#lookUp(key)) : undefined;
  }

  #lookUp(key: string): Promise<string | undefined> {
    return this.#records.get(this.#bucket, key).catch(unlessRefused);
  }

  /** What a resource of the item's name had, as far as the last count found that with no resource to hold it. */
  leftBy(item: Item): Holding[] {
    return [...(this.#namesOf.get(idOf(item)) ?? [])].flatMap((name) => this.#entries.get(name) ?? []);
  }

  #remember(name: string, entry: LedgerEntry | undefined): void {
    this.#entries.set(name, entry);
    if (entry) getOrAdd(this.#namesOf, resourceOf(entry), () => new Set()).add(name);
  }

  #forget(name: string): void {
    const entry = this.#entries.get(name);
    this.#entries.delete(name);
    if (!entry) return;
    const names = this.#namesOf.get(resourceOf(entry));
    names?.delete(name);
    if (names?.size === 0) this.#namesOf.delete(resourceOf(entry));
  }

  async list(): Promise<string[]> {
    const keys = await this.#records.list(this.#bucket, this.#prefix);
    this.#names = new Set(keys.map((key) => key.slice(this.#prefix.length)));
    for (const name of this.#entries.keys()) if (!this.#names.has(name)) this.#forget(name);
    return [...this.#names].filter(isEntryName);
  }

  /** After a list: answers other clusters' questions, and tells a successor whether the server's pods run here. */
  async signIn(runsPools: boolean, beforeWrite: () => Promise<void>): Promise<void> {
    const isDue = (name: string): boolean => name.startsWith(QUESTION) || (name === RAN_POOLS && !runsPools);
    for (const name of [...this.#names].filter(isDue)) {
      await beforeWrite();
      await this.remove(name);
    }
    if (!runsPools || this.#names.size === 0 || this.#names.has(RAN_POOLS)) return;
    await beforeWrite();
    await this.#put(this.#prefix + RAN_POOLS, '');
    this.#names.add(RAN_POOLS);
  }

  /** The other clusters that declare any of these entries' access too. */
  declarersOf(entries: LedgerEntry[], backend: Backend): Promise<Declarer[]> {
    const shareable = entries.filter((entry) => accountingOf(entry)?.isShareable);
    return this.#others.declaring(shareable, backend);
  }

  /** Other clusters no longer take the entry for a reason to keep its access, while our counts go on watching it. */
  async letGo(name: string, entry: LedgerEntry): Promise<void> {
    if (name.endsWith(LET_GO)) return;
    await this.add(name + LET_GO, entry);
    await this.remove(name);
  }

  namesakes(backend: Backend): Promise<Namesake[]> {
    return this.#others.namesakes(this.#prefix, backend);
  }

  /** Moves a lost cluster's entries here, where they are like those of our own resources that have gone. */
  async takeOver({ cluster, names }: Namesake, beforeWrite: () => Promise<void>): Promise<void> {
    for (const name of names) {
      const entry = parseEntry(await this.#records.get(HEARTBEAT_PREFIX + cluster, this.#prefix + name));
      await beforeWrite();
      if (entry) await this.add(name, entry);
      await this.#records.remove(HEARTBEAT_PREFIX + cluster, this.#prefix + name);
    }
  }

  /** Undefined for one that is gone, or that is not an entry. */
  async read(name: string): Promise<LedgerEntry | undefined> {
    if (!this.#entries.has(name))
      this.#remember(name, parseEntry(await this.#records.get(this.#bucket, this.#prefix + name)));
    return this.#entries.get(name);
  }

  /** Of all the entries that resources have now, those that `add` may have to write for. */
  async lacking(held: Map<string, LedgerEntry>): Promise<[string, LedgerEntry][]> {
    const listed = [...held].filter(([name]) => this.#names.has(name));
    await this.#handovers.review(new Map(listed.map(([name, entry]) => [this.#prefix + name, entry])));
    return [...held].filter(
      ([name, entry]) => !this.#names.has(name) || this.#handovers.mayNeedPointer(this.#prefix + name, entry),
    );
  }

  async add(name: string, entry: LedgerEntry): Promise<void> {
    await this.#handovers.pointTo(this.#prefix + name, entry);
    if (this.#names.has(name)) return;
    await this.#put(this.#prefix + name, JSON.stringify(entry));
    this.#names.add(name);
  }

  async #put(key: string, text: string): Promise<void> {
    const put = (mayBeFirst: boolean): Promise<void> => this.#records.put(this.#bucket, key, text, mayBeFirst);
    // The bucket may have been deleted since it was listed.
    await (this.#hasBucket || this.#names.size > 0 ? put(false).catch(() => put(true)) : put(true));
    this.#hasBucket = true;
  }

  async remove(name: string): Promise<void> {
    this.#names.delete(name);
    this.#forget(name);
    await this.#records.remove(this.#bucket, this.#prefix + name);
  }

  /** Keys are switched off once. Whoever gives them rights again after that means to. */
  async markSwitchedOff(name: string, entry: LedgerEntry, keys: string[]): Promise<void> {
    await this.remove(name + OFF);
    await this.add(name + OFF, { ...entry, keys });
    await this.remove(name);
  }
}
