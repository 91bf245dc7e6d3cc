import type { Backend } from '../../../backends/contract/backend.ts';
import type { GeneratedKeys } from '../../../backends/contract/keyring.ts';
import { asFailure, together, type Failure } from '../../../failures/failure.ts';
import type { Item, ItemKind } from '../../../schemas/kinds/items.ts';
import { idOf, isLookedAfter, keyOf } from '../../../schemas/resource.ts';
import { reconcilerOf } from '../../kinds/reconcilers.ts';
import { resourceOf, type LedgerEntry, type Leftover, type Terms } from './holdings.ts';
import { hasOwner, hasLeftWith, isAtWorkHere, isOnItsWay, recordedKeys, wentWithItsStore } from './owners.ts';
import { isSwitchedOff } from './entry-names.ts';
import { accountingOf, entriesOf, type Ledger } from './ledger.ts';
import { runsPools, Succession } from './succession.ts';
import { storeKeyOf } from '../../../schemas/kinds/definitions.ts';
import type { ObjectStore } from '../../../schemas/kinds/object-store/object-store.ts';
import type { Permission } from '../../tenancy/sharing.ts';
import { stillInUse, type TierUses } from '../of-tiers/tier-keys.ts';
import { asList } from '../../../schemas/values/json.ts';
import { getOrAdd } from '../../../schemas/values/maps.ts';

/** One store in its cluster, for the length of one count. */
export interface AccountingHost {
  backend: Backend;
  ledger: Ledger;
  clusterId: string | undefined;
  serverId: string;
  /** The items on the store. */
  items(): Item[];
  /** The resource that an entry names, if that is on the store. */
  itemOf(entry: LedgerEntry): Item | undefined;
  /** The items of the cluster's other stores, as far as they are at hand. */
  otherItems(): Item[];
  /** Asks the cluster itself, for those of any store. */
  fetchItems(kind: ItemKind, isWanted: (item: Item) => boolean): Promise<Item[]>;
  store: ObjectStore;
  permissionOf(namespace: string): Permission;
  /** Asks the cluster itself whether the store, its Tenant or its namespace is being deleted. */
  isStoreGoing(): Promise<boolean>;
  watches(namespace: string): boolean;
  /** `keys`: generated keys that are on the server. */
  tiers(keys: string[]): TierUses;
  /** Throws if writing is no longer allowed. */
  beforeWrite(): Promise<void>;
  /** `hasLeft`: its resource is there, and names another store. */
  closed(entry: LedgerEntry, what: string, hasLeft?: boolean): Promise<void>;
}

export interface KeyCount {
  /** Items that have a key on the server which their status lacks. Their own reconcile ends it. */
  withStrayKeys: Item[];
  /** Keys of ours whose resource is gone, and that have no rights now. */
  orphans: LedgerEntry[];
  /** Generated keys that neither a resource nor the ledger knows. They may be anyone's. */
  unknown: string[];
  /** Clusters without an id that may have made those, and that this one may be replacing. */
  mayReplace?: string[];
  /** Something will be switched off at a later count, unless its resource comes back. */
  isWaiting?: boolean;
  failure?: Failure;
}

const QUIET_COUNTS = 30;

function keysOnServer(item: Item, listed: GeneratedKeys, backend: Backend): string[] {
  const rings = reconcilerOf(item).accounting?.keyringsOf?.(item) ?? [];
  return rings.flatMap(({ owner, parent }) => listed.get(backend.keyring?.(owner, parent).name ?? '') ?? []);
}

/** Compares the keys on a server with the resources that they were made for, since either side can be lost or restored. */
export class Accountant {
  readonly #graceMs: number;
  readonly #succession = new Succession();
  /** By the name of its entry, when a holding was first found without a resource. */
  #missingSince = new Map<string, number>();
  #quietCounts = 0;
  #unknown: Set<string> | undefined;

  /** `graceMs`: how long a resource gets to come back, as in a restore that is under way. */
  constructor(graceMs: number) {
    this.#graceMs = graceMs;
  }

  async count(cluster: AccountingHost): Promise<KeyCount> {
    const host: AccountingHost = {
      ...cluster,
      items: () => cluster.items().filter(isLookedAfter),
      fetchItems: (kind, isWanted) => cluster.fetchItems(kind, (item) => isLookedAfter(item) && isWanted(item)),
    };
    const { backend, ledger, serverId } = host;
    const failures: Failure[] = [];
    const orElse = (error: unknown): undefined => void failures.push(asFailure(error));
    // Listed before the items are looked at, so that whatever is listed has reached a status.
    const names = await ledger.list().catch(orElse);
    const ranPools = runsPools(host.store) && host.clusterId === undefined;
    if (names) await ledger.signIn(ranPools, () => host.beforeWrite()).catch(orElse);
    const settled = (items: Item[]): Item[] => items.filter(({ status }) => status?.serverId === serverId);
    const held = new Map(settled(host.items()).flatMap((item) => [...entriesOf(item, host.store)]));
    const unheld = await this.#readUnheld(names ?? [], held, host);

    const entries = [...held.values(), ...unheld.values()];
    const parents = entries.flatMap(({ parent }) => parent ?? []);
    // Listing keys is costly on MinIO. A store that has none, and had none, is seldom listed.
    const isAboutKeys = entries.some(({ storeUid }) => storeUid === undefined);
    const hasKeys = isAboutKeys || this.#unknown?.size !== 0 || ++this.#quietCounts % QUIET_COUNTS === 0;
    const listed: GeneratedKeys =
      (hasKeys ? await backend.generatedKeys?.([...new Set(parents)]) : undefined) ?? new Map<string, string[]>();
    const items = settled(host.items());
    const withStrayKeys = items.filter((item) =>
      keysOnServer(item, listed, backend).some((accessKey) => !recordedKeys(item).includes(accessKey)),
    );

    // An item that owns nothing yet may find its earlier keyring among the entries that were just read.
    const rings = new Set([...unheld.values()].filter(({ keyring }) => keyring).map(resourceOf));
    withStrayKeys.push(...host.items().filter((item) => !item.status?.owned && rings.has(idOf(item))));

    const orphans = await this.#settleAll(unheld, new Set([...listed.values()].flat()), host, failures);
    if (names) await this.#addAll(held, host).catch(orElse);
    const known = new Set([
      ...[...items, ...settled(host.otherItems())].flatMap((item) => keysOnServer(item, listed, backend)),
      ...orphans.flatMap(({ keys = [] }) => keys),
    ]);
    const unknown = [...listed.values()].flat().filter((accessKey) => !known.has(accessKey));
    // A key that the last count did not see may be on its way into a status.
    const lasting = unknown.filter((accessKey) => this.#unknown?.has(accessKey) ?? true);
    this.#unknown = new Set(unknown);
    const predecessors = names && (await this.#succession.look(lasting, host).catch(orElse));
    // What was refused for a stranger's key may now find that key in our ledger.
    if (predecessors?.hasTakenOver) withStrayKeys.push(...host.items().filter(({ status }) => !status?.owned));
    return {
      withStrayKeys,
      orphans: orphans.filter((entry) => entry.isOff),
      isWaiting: predecessors?.hasTakenOver === true || orphans.some((entry) => !entry.isOff && !entry.hasLeft),
      unknown: lasting.sort(),
      mayReplace: predecessors?.inDoubt,
      failure: together(failures),
    };
  }

  async #addAll(held: Map<string, LedgerEntry>, host: AccountingHost): Promise<void> {
    for (const [name, entry] of await host.ledger.lacking(held)) {
      await host.beforeWrite();
      await host.ledger.add(name, entry);
      // Its item may have become Orphan since the count began, and have taken the entry out already.
      const item = host.itemOf(entry);
      const stillHas = item && isLookedAfter(item) && entriesOf(item, host.store).has(name);
      if (entry.storeUid !== undefined && !stillHas) await host.ledger.remove(name);
    }
  }

  async #readUnheld(
    names: string[],
    held: Map<string, LedgerEntry>,
    host: AccountingHost,
  ): Promise<Map<string, LedgerEntry>> {
    const unheld = new Map<string, LedgerEntry>();
    for (const name of names.filter((listed) => !held.has(listed))) {
      const entry = await host.ledger.read(name);
      if (entry && host.watches(entry.namespace)) unheld.set(name, entry);
    }
    return unheld;
  }

  async #settleAll(
    unheld: Map<string, LedgerEntry>,
    listed: Set<string>,
    host: AccountingHost,
    failures: Failure[],
  ): Promise<Orphan[]> {
    const earlier = this.#missingSince;
    this.#missingSince = new Map([...unheld.keys()].map((name) => [name, earlier.get(name) ?? performance.now()]));
    const resources = new Set([...unheld.values()].map(resourceOf));
    const isWanted = (item: Item): boolean => item.status?.serverId === host.serverId || resources.has(idOf(item));
    const count: Count = {
      ...host,
      listed,
      everywhere: onceEach((kind) => host.fetchItems(kind, isWanted)),
      ownerOf: bucketOwners(host),
    };

    const orphans: Orphan[] = [];
    for (const [name, entry] of unheld) {
      const settling = isSwitchedOff(name) ? this.#follow(name, entry, listed, host) : this.#settle(name, entry, count);
      const orphan = await settling.catch((error: unknown) => void failures.push(asFailure(error)));
      if (orphan) orphans.push(orphan);
    }
    return orphans;
  }

  /** Keys that were switched off are reported until they are deleted, or their resource is back. */
  async #follow(
    name: string,
    entry: LedgerEntry,
    listed: Set<string>,
    host: AccountingHost,
  ): Promise<Orphan | undefined> {
    const keys = entry.keys?.filter((accessKey) => listed.has(accessKey)) ?? [];
    if (keys.length > 0 && !hasOwner(entry, host.items(), host)) return { ...entry, keys, isOff: true };
    return forget(name, host);
  }

  async #settle(name: string, entry: LedgerEntry, host: Count): Promise<Orphan | undefined> {
    const { backend, ledger, clusterId } = host;
    const kind = entry.kind as ItemKind;
    const accounting = accountingOf(entry);
    const isAwaited = (): boolean => isOnItsWay(name, entry, host.items(), host.store);
    if (!accounting || isAwaited()) return undefined;
    if (wentWithItsStore(entry, host.store) || hasOwner(entry, host.items(), host)) return forget(name, host);

    const { keys, closings, members } = await accounting.findLeftover(entry, backend, clusterId);
    if (keys.length + closings.length === 0) return forget(name, host);
    if (performance.now() - (this.#missingSince.get(name) ?? Infinity) < this.#graceMs) return { ...entry, keys };
    const everywhere = await host.everywhere(kind);
    // An item that was left as Orphan may have taken the entry out since it was read.
    if (isAwaited() || !(await ledger.has(name))) return undefined;
    // A store outlasts its items while it is being deleted, and that takes nobody's access away.
    if (entry.storeUid !== undefined && (await host.isStoreGoing())) return undefined;
    const mayOwn = everywhere.filter(
      (item) => storeKeyOf(item) === keyOf(host.store) || isAtWorkHere(item, host.listed),
    );
    if (hasOwner(entry, mayOwn, host)) return forget(name, host);
    const left = everywhere.find((item) => hasLeftWith(entry, item, host.store));
    if ((await ledger.declarersOf([entry], backend)).length > 0) {
      await host.beforeWrite();
      await ledger.letGo(name, entry);
      return undefined;
    }
    await spareTiers(keys, members ?? asList(entry.user ?? entry.brought), host);
    if (left) return this.#holdToTerms(entry, left, host);

    await close(closings, entry, host);
    if (keys.length === 0) return forget(name, host);
    await host.beforeWrite();
    await ledger.markSwitchedOff(name, entry, keys);
    return { ...entry, keys, isOff: true };
  }

  /** A resource that has gone to another store keeps what it has here, for as long as it could have it if it had stayed. */
  async #holdToTerms(entry: LedgerEntry, item: Item, host: Count): Promise<Orphan> {
    const { backend, clusterId, store, ownerOf } = host;
    const terms = {
      item,
      sharing: store.spec.sharing,
      ownerOf,
      permissionOf: (name: string) => host.permissionOf(name),
    };
    const { keys = [], closings = [] } =
      (await reconcilerOf(item).accounting?.findLeftover(entry, backend, clusterId, terms)) ?? {};
    await close(closings, entry, host, true);
    return { ...entry, keys, hasLeft: true };
  }
}

type Orphan = LedgerEntry & { isOff?: boolean; hasLeft?: boolean };

/** What the entries of one count share. */
interface Count extends AccountingHost, Pick<Terms, 'ownerOf'> {
  /** The generated keys on the server. */
  listed: Set<string>;
  everywhere(kind: ItemKind): Promise<Item[]>;
}

async function forget(name: string, host: AccountingHost): Promise<undefined> {
  await host.beforeWrite();
  await host.ledger.remove(name);
}

async function close(all: Leftover['closings'], entry: LedgerEntry, host: Count, hasLeft?: boolean): Promise<void> {
  for (const closing of all) {
    await host.beforeWrite();
    await closing.run();
    await host.closed(entry, closing.what, hasLeft);
  }
}

function onceEach(fetch: (kind: ItemKind) => Promise<Item[]>): (kind: ItemKind) => Promise<Item[]> {
  const fetched = new Map<ItemKind, Promise<Item[]>>();
  return (kind) => getOrAdd(fetched, kind, () => fetch(kind));
}

function bucketOwners(host: AccountingHost): Terms['ownerOf'] {
  const all = onceEach((kind) => host.fetchItems(kind, ({ status }) => status?.owned === true));
  return async (name) => {
    const marks = (await host.backend.buckets.findByName(name))?.marks ?? [];
    const named = (await all('Bucket'))
      .filter((item) => item.kind === 'Bucket')
      .filter(({ status }) => status?.bucketName === name);
    return named.find(({ status }) => marks.every((mark) => mark === status?.ownerMark));
  };
}

/** Throws while a tier uses one of the holding's keys. */
async function spareTiers(generated: string[], others: string[], host: AccountingHost): Promise<void> {
  for (const accessKey of [...generated, ...others]) {
    const tier = await host.tiers(generated).needing(accessKey);
    if (tier) throw stillInUse(tier, accessKey);
  }
}
