import { isDeepStrictEqual as equal } from 'node:util';
import { KeyedLock } from '../../concurrency/keyed-lock.ts';
import { permanent, type Failure } from '../../failures/failure.ts';
import { storeKeyOf } from '../../schemas/kinds/definitions.ts';
import type { Item, ItemKind } from '../../schemas/kinds/items.ts';
import { keyOf, idOf, isLeaving } from '../../schemas/resource.ts';
import type { Phase } from '../../schemas/status.ts';
import { storesOf } from '../tenancy/allotment.ts';
import { reconcilerOf } from '../kinds/reconcilers.ts';
import { handlesOf, kindsThatUse, stateOf } from './order.ts';
import type { Claim } from '../loop/reconciler.ts';
import type { Found, Neighbours, Reference } from './neighbours.ts';
import type { ItemIndex } from './item-index.ts';
import { leadToOneServer, serverKeyOf } from '../store/same-server.ts';
import type { Backend } from '../../backends/contract/backend.ts';
import type { BucketLookup } from '../keys/accounting/team-buckets.ts';
import { tierUses, type TierUses } from '../keys/of-tiers/tier-keys.ts';
import type { ObjectStore } from '../../schemas/kinds/object-store/object-store.ts';
import { isFromKubernetes } from '../../failures/classify.ts';
import type { KeyStatus } from '../../schemas/keys/keys.ts';
import { unless } from '../../failures/overlook.ts';
import { getOrAdd } from '../../schemas/values/maps.ts';

export interface Successor {
  item: Item;
  /** False while it has yet to take the name over. */
  hasIt: boolean;
}

const namesOf = (item: Item): string[] => reconcilerOf(item).ownership.namesOf(item);
const isPassingOn = (item: Item): boolean => isLeaving(item) && reconcilerOf(item).ownership.inherit !== undefined;

/** All that decides whether another item may use this one, or have its name. */
const standingOf = (item: Item): unknown[] => [stateOf(item), isLeaving(item), item.status?.owned, namesOf(item)];
/** A status without `usage`. No follower needs a Bucket's size, and each new size would wake all of its AccessKeys. */
const followedIn = ({ status }: Item): unknown => status && { ...status, usage: undefined };
const limitsTopic = ({ kind, metadata }: Item, store: string): string =>
  `${kind} ${store} limits of ${metadata.namespace}`;
/** The topic names no server, because a needless wake-up does no harm. */
const nameTopic = (kind: string, name: string): string => `${kind} ${name}`;

/** How the items on one server relate: who has a name, and who waits for whom. */
export class Relations {
  readonly #index: ItemIndex;
  readonly #wake: (item: Item) => void;
  readonly #locks = new KeyedLock();
  /** For each name that someone looked at and could not use, the items to wake when that may have changed. */
  readonly #waiting = new Map<string, Map<string, Item>>();
  /** By the id of each waiting item, the names that it waits for. */
  readonly #awaited = new Map<string, Set<string>>();
  /** The uids of the items that follow something which has changed. */
  readonly #followedChanged = new Set<string | undefined>();

  constructor(index: ItemIndex, wake: (item: Item) => void) {
    this.#index = index;
    this.#wake = wake;
  }

  /** To be told of every change to an item. */
  changed(before: Item | undefined, after: Item | undefined): void {
    const versions = [before, after].filter((item) => item !== undefined);
    const differs = (partOf: (item: Item) => unknown): boolean =>
      !equal(before && partOf(before), after && partOf(after));
    if (differs(({ status }) => status?.allotted))
      for (const item of versions) for (const store of storesOf(item)) this.#release(limitsTopic(item, store));
    if (before && differs(({ metadata }) => metadata.uid)) this.#followedChanged.delete(before.metadata.uid);
    const isEdited = differs(({ metadata }) => metadata.generation);
    // An edited item is reconciled again, and then waits for what it still needs.
    if (before && isEdited) this.stopWaiting(before);
    const isStandingChanged = differs(standingOf);
    for (const item of isStandingChanged && this.#waiting.size > 0 ? versions : [])
      for (const name of namesOf(item)) this.#release(nameTopic(item.kind, name));
    if (!isStandingChanged && !isEdited && !differs(followedIn)) return;
    for (const follower of versions.flatMap((item) => this.#followersOf(item))) {
      this.#followedChanged.add(follower.metadata.uid);
      this.#wake(follower);
    }
  }

  #followersOf(item: Item): Item[] {
    return handlesOf(item).flatMap((handle) => this.#index.following(handle));
  }

  /** Whether something that the item follows has changed since this was last asked. */
  hasFollowedChanged({ metadata }: Item): boolean {
    return this.#followedChanged.delete(metadata.uid);
  }

  neighboursOf(item: Item): Neighbours {
    return {
      find: (kind, reference) => this.#find(item, kind, reference),
      findOnAnyStore: (kind, key) => this.#index.named(kind, key),
      declared: (kind, name) => this.declared(item, kind, name),
      namesakes: (kind, name) =>
        this.#index.claiming(kind, name).filter((other) => other.status?.owned && keyOf(other) !== keyOf(item)),
      followers: () => this.#followersOf(item),
      hasSuccessor: async (name) => (await this.successorOf(item, name)) !== undefined,
      keyringHolder: (keyring, serverId) => this.#keyringHolder(item, keyring, serverId),
    };
  }

  #find<Kind extends ItemKind>(asker: Item, kind: Kind, reference: Reference): Found<Kind> | undefined {
    const candidates = this.#index.referredTo(asker, kind, reference);
    const item = candidates.find((candidate) => !isLeaving(candidate)) ?? candidates[0];
    return item && { item, state: stateOf(item), names: namesOf(item) };
  }

  /** What it takes to tell which of the teams' buckets on a store are retained. */
  lookup(store: string, backend: Backend): BucketLookup {
    const isHere = (item: Item): boolean =>
      storeKeyOf(item) === store || leadToOneServer(this.#index.store(store), this.#index.store(storeKeyOf(item)));
    return {
      backend,
      bucketNamed: (key) => this.#index.named('Bucket', key),
      isOwned: (bucket) =>
        this.#index.claiming('Bucket', bucket).some((item) => isHere(item) && this.#holds(item, bucket)),
    };
  }

  tiersBehind(store: ObjectStore, item?: Item, keys?: string[]): TierUses {
    return tierUses(store, this.#index, item, keys);
  }

  /** `work` gets the other items of its kind and namespace, one item at a time. If it fails, the item waits for them. */
  withNeighbours(item: Item, work: (others: Item[]) => Promise<Failure | undefined>): Promise<Failure | undefined> {
    const topic = limitsTopic(item, storeKeyOf(item));
    return this.#locks.hold(topic, async () => {
      const all = this.#index.inNamespace(item.kind, item.metadata.namespace);
      const failure = await work(all.filter((other) => keyOf(other) !== keyOf(item)));
      if (failure) this.#waitFor(item, topic);
      return failure;
    });
  }

  declared(asker: Item, kind: ItemKind, name: string): Phase | undefined {
    // Another store's resource counts only while it works, so that its troubles hold up nothing here.
    const counts = (other: Item): boolean => storeKeyOf(other) === storeKeyOf(asker) || stateOf(other) === 'Ready';
    const claimants = this.#index.claiming(kind, name).filter((other) => this.#shareServer(asker, other));
    const holder = this.#first(claimants.filter(counts), name);
    const state = holder && stateOf(holder);
    if (state !== 'Ready') this.#waitFor(asker, nameTopic(kind, name));
    return state;
  }

  usersAreLeaving(item: Item): boolean {
    return kindsThatUse(item.kind).some((kind) => this.#index.anyToRemove(kind, storeKeyOf(item)));
  }

  /** `work` gets the deleted resource that still has the name, if there is one. */
  async withClaim(
    item: Item,
    { name, lock }: Claim,
    work: (predecessor: Item | undefined) => Promise<void>,
  ): Promise<void> {
    const isHeld = this.#holds(item, name);
    const far = (await this.#index.inOtherShards?.(item.kind, storeKeyOf(item), isHeld)) ?? [];
    return this.#holding(item, lock === undefined ? [name] : [name, lock], () => {
      const others = this.#rivals(item, name, far);
      const winner = this.#first([item, ...others], name) ?? item;
      if (winner === item)
        return work(isHeld ? undefined : others.find((other) => isPassingOn(other) && this.#holds(other, name)));
      this.#waitFor(item, nameTopic(item.kind, name));
      throw permanent(
        'NameConflict',
        `${name} is already claimed by ${item.kind} ${keyOf(winner)}: rename or delete one of the two resources`,
      );
    });
  }

  withNames<T>(item: Item, work: () => Promise<T>): Promise<T> {
    return this.#holding(item, namesOf(item).toSorted(), work);
  }

  /** The resource that has, or is about to get, a name that `item` is giving up. */
  async successorOf(item: Item, name: string): Promise<Successor | undefined> {
    if (!reconcilerOf(item).ownership.inherit) {
      const winner = this.#first([item, ...this.#rivals(item, name, [])], name) ?? item;
      return winner === item ? undefined : { item: winner, hasIt: true };
    }
    // A renamed Tenant has another store for the same server.
    const isOnSameServer = (other: Item): boolean =>
      this.#shareServer(item, other) || (other.status?.serverId ?? '') === item.status?.serverId;
    const kind = item.kind;
    // Asked first, so that nothing is awaited between the two looks at our own items.
    const far = (await this.#index.inOtherShards?.(kind, storeKeyOf(item))) ?? [];
    const holder = [...this.#index.claiming(kind, name), ...far].find(
      (other) => keyOf(other) !== keyOf(item) && !isLeaving(other) && this.#holds(other, name) && isOnSameServer(other),
    );
    if (holder) return { item: holder, hasIt: true };
    const claimants = this.#rivals(item, name, far);
    const next = claimants.find((other) => !isLeaving(other)) ?? (await this.#wanting(item, name));
    if (next) this.#waitFor(item, nameTopic(item.kind, name));
    return next && { item: next, hasIt: false };
  }

  async #keyringHolder(item: Item, keyring: string, serverId: string): Promise<Item | undefined> {
    const far = (await this.#index.inOtherShards?.(item.kind, storeKeyOf(item))) ?? [];
    const hasIt = ({ owned, serverId: server, keyring: ring }: KeyStatus = {}): boolean =>
      owned === true && server === serverId && ring === keyring;
    const candidates = [...this.#index.withKeyring(item.kind, keyring), ...far];
    return candidates.find((other) => keyOf(other) !== keyOf(item) && hasIt(other.status));
  }

  /** Among the resources whose name is still only in their Secret. */
  async #wanting(item: Item, name: string): Promise<Item | undefined> {
    const reconciler = reconcilerOf(item);
    for (const other of reconciler.ownership.wantedName ? this.#index.onStore(item.kind, storeKeyOf(item)) : []) {
      if (keyOf(other) === keyOf(item) || isLeaving(other) || stateOf(other) === 'Ready') continue;
      // Only a Secret that was read, or is known to be missing, shows that the name is not wanted.
      const wanted = await reconciler.ownership
        .wantedName?.(other, this.#index.inputsIn(other.metadata.namespace))
        .catch(unless((failure) => !isFromKubernetes(failure)));
      if (wanted === name) return other;
    }
    return undefined;
  }

  #holding<T>(item: Item, [lock, ...more]: string[], work: () => Promise<T>): Promise<T> {
    if (lock === undefined) return work();
    const store = this.#index.store(storeKeyOf(item));
    const topic = `${store ? serverKeyOf(store) : storeKeyOf(item)} ${nameTopic(item.kind, lock)}`;
    return this.#locks.hold(topic, () => this.#holding(item, more, work));
  }

  /** What it has on a server that its store no longer leads to does not count. */
  #holds(item: Item, name: string): boolean {
    const { owned, serverId } = item.status ?? {};
    const present = this.#index.store(storeKeyOf(item))?.status?.serverId ?? serverId;
    return owned === true && (serverId ?? present) === present && namesOf(item).includes(name);
  }

  /** Whoever already has the name on the server comes first, then the older resource. */
  #first(items: Item[], name: string): Item | undefined {
    const seniority = (item: Item): string =>
      `${Number(isPassingOn(item))} ${this.#holds(item, name) ? 0 : 1} ${item.metadata.creationTimestamp} ${keyOf(item)}`;
    return items.toSorted((a, b) => (seniority(a) < seniority(b) ? -1 : 1))[0];
  }

  /** The other items that claim the name on the item's server. `far`: the items of other shards. */
  #rivals(item: Item, name: string, far: Item[]): Item[] {
    const all = [...this.#index.claiming(item.kind, name), ...far.filter((other) => namesOf(other).includes(name))];
    return all.filter((other) => keyOf(other) !== keyOf(item) && this.#shareServer(item, other));
  }

  #shareServer(item: Item, other: Item): boolean {
    const [store, another] = [storeKeyOf(item), storeKeyOf(other)];
    return store === another || leadToOneServer(this.#index.store(store), this.#index.store(another));
  }

  #release(topic: string): void {
    for (const waiter of [...(this.#waiting.get(topic)?.values() ?? [])]) {
      this.stopWaiting(waiter);
      this.#wake(waiter);
    }
  }

  /** Also for an item that went while it was being reconciled, which `changed` was told of too early. */
  stopWaiting(item: Item): void {
    for (const topic of this.#awaited.get(idOf(item)) ?? []) {
      const waiters = this.#waiting.get(topic);
      waiters?.delete(idOf(item));
      if (waiters?.size === 0) this.#waiting.delete(topic);
    }
    this.#awaited.delete(idOf(item));
  }

  #waitFor(item: Item, topic: string): void {
    const id = idOf(item);
    getOrAdd(this.#waiting, topic, () => new Map()).set(id, item);
    getOrAdd(this.#awaited, id, () => new Set()).add(topic);
  }
}
