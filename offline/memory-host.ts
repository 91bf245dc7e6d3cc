import { isDeepStrictEqual as equal } from 'node:util';
import { Batches } from '../concurrency/batches.ts';
import type { Failure } from '../failures/failure.ts';
import { ITEM_KINDS, type Item, type ItemKind } from '../schemas/kinds/items.ts';
import { ANY } from '../schemas/kinds/descriptor.ts';
import { defined, stableJson } from '../schemas/values/json.ts';
import { storeKeyOf } from '../schemas/kinds/definitions.ts';
import { FINALIZER, idOf, isLeaving, isLookedAfter, keyOf, type KubeObject } from '../schemas/resource.ts';
import type { ItemStatus } from '../schemas/status.ts';
import type { Cache } from '../kube/cache.ts';
import { GraceClock } from '../engine/loop/grace-clock.ts';
import type { Inputs } from '../engine/loop/inputs.ts';
import type { ItemHost } from '../engine/loop/item-host.ts';
import { cachesOf, indexOver, type ItemIndex } from '../engine/relations/item-index.ts';
import type { Mode } from '../engine/loop/context.ts';
import { usesOf } from '../engine/relations/order.ts';
import { checkItem, reconcileItem, type Checked } from '../engine/loop/reconcile-item.ts';
import type { Action, ItemEvent } from '../engine/loop/action.ts';
import type { ConnectionSecrets } from '../schemas/keys/connection-secrets.ts';
import { Relations } from '../engine/relations/relations.ts';
import type { OpenStore } from '../engine/store/server-session.ts';
import type { ObjectStore, TierUse } from '../schemas/kinds/object-store/object-store.ts';
import { getOrAdd } from '../schemas/values/maps.ts';
import type { Keeper } from './apply/keeper.ts';

/** What a cluster would have around the items. */
export interface Environment {
  /** By default, the worker's. */
  modeOf?(item: Item): Mode;
  parallelism: number;
  settleMs: number;
  /** By key. Their backends may be real or rehearsed. */
  stores: Map<string, OpenStore>;
  /** A store that nothing is due on, and whose items may still claim a name on the same server. */
  unopenedStore?(key: string): ObjectStore | undefined;
  namespace(name: string | undefined): KubeObject | undefined;
  /** `reader`: the item that they are for, if any. */
  inputsIn(namespace: string | undefined, reader?: Item): Inputs;
  secretsOf(item: Item): ConnectionSecrets | undefined;
  /** Makes statuses outlast the host. */
  keeper?: Keeper;
}

/** All that the reconciles of one item have come to. */
export interface ItemOutcome {
  /** As it is now, or as it last was if it is gone. */
  item: Item;
  isGone: boolean;
  actions: Action<ItemStatus>[];
  unconfirmed: Action<ItemStatus>[];
  events: ItemEvent[];
  failure?: Failure;
  /** When time alone will call for another reconcile. */
  recheckAt?: number;
  /** To be kept out of whatever is shown of the failure. */
  secrets: string[];
}

const MOST_ROUNDS = 8;

const untried = (item: Item): ItemOutcome => ({
  item,
  isGone: false,
  actions: [],
  unconfirmed: [],
  events: [],
  secrets: [],
});

/** Runs the worker's own reconcile over items that are kept in memory. */
export class MemoryHost {
  readonly #environment: Environment;
  readonly #items: Record<ItemKind, Cache<Item>>;
  readonly #outcomes = new Map<string, ItemOutcome>();
  readonly #due = new Set<string>();
  readonly #index: ItemIndex;
  readonly #relations: Relations;
  /** By store. */
  readonly #batches = new Map<string, Batches>();

  constructor(items: Iterable<Item>, environment: Environment) {
    this.#environment = environment;
    this.#items = cachesOf(items);
    this.#index = indexOver(this.#items, {
      store: (key) => environment.stores.get(key)?.store ?? environment.unopenedStore?.(key),
      inputsIn: (namespace) => environment.inputsIn(namespace),
    });
    this.#relations = new Relations(this.#index, (item) => this.#due.add(idOf(item)));
    for (const kind of ITEM_KINDS)
      this.#items[kind].onChange((before, after) => this.#relations.changed(before, after));
  }

  check(item: Item, open: OpenStore): Promise<Checked> {
    return checkItem(this.#hostOf(untried(item), open), open);
  }

  /** Runs `work` for all of them at once, except that each waits for those that it uses. */
  inOrder<T>(items: Item[], work: (item: Item) => Promise<T>): Promise<T[]> {
    const byId = new Map(items.map((item) => [idOf(item), item]));
    const started = new Map<Item, Promise<T>>();
    const usedBy = (item: Item): Item[] => this.#usedBy(item).flatMap((used) => byId.get(idOf(used)) ?? []);
    const resultOf = (item: Item): Promise<T> =>
      getOrAdd(started, item, () => Promise.all(usedBy(item).map(resultOf)).then(() => work(item)));
    return Promise.all(items.map(resultOf));
  }

  usesOthers(item: Item): boolean {
    return this.#usedBy(item).length > 0;
  }

  /** Whether something that the item follows or waits for has changed since its last reconcile began. */
  isDue(item: Item): boolean {
    return this.#due.has(idOf(item));
  }

  /** The tiers that keep objects on the store, for a later run that lacks their files. */
  async tiersBehind(store: ObjectStore): Promise<TierUse[] | undefined> {
    const { all } = await this.#relations.tiersBehind(store).toRemember();
    return all.length > 0 ? all.toSorted((a, b) => (stableJson(a) < stableJson(b) ? -1 : 1)) : undefined;
  }

  /** Once more, from where its last reconcile left it. */
  reconcile(item: Item, manner: Pick<ItemHost, 'onlyWrites' | 'inBulk' | 'beforeWrite'> = {}): Promise<ItemOutcome> {
    const outcome = getOrAdd(this.#outcomes, idOf(item), () => untried(item));
    const { keeper, parallelism } = this.#environment;
    const batches = getOrAdd(
      this.#batches,
      storeKeyOf(item),
      () => new Batches(parallelism, async () => keeper?.save()),
    );
    return batches.run(async (waitForSave) => {
      this.#due.delete(idOf(item));
      const host = this.#hostOf(outcome, this.#environment.stores.get(storeKeyOf(item)));
      outcome.secrets = host.inputs.secrets;
      const beforeWrite = async (): Promise<void> => {
        if (keeper && !keeper.isSaved(outcome.item)) await waitForSave();
        await keeper?.beforeWrite(item);
        await manner.beforeWrite?.();
      };
      outcome.failure = await reconcileItem({ ...host, ...manner, beforeWrite });
      outcome.isGone = isLeaving(item) && !outcome.item.metadata.finalizers?.includes(FINALIZER);
      if (outcome.isGone) {
        this.#items[item.kind].remove(keyOf(item));
        keeper?.forget(item);
      } else if (outcome.failure && host.mode?.isOneRun) {
        // Others come after the last try, so to them nothing is Pending.
        this.#update(outcome, { status: { ...outcome.item.status, phase: 'Failed' } });
      }
      return outcome;
    });
  }

  /** As a worker would, until all is at rest: those that are due, and those that they wake. In the order of kinds. */
  async settle(due: Item[]): Promise<ItemOutcome[]> {
    for (const item of due) this.#due.add(idOf(item));
    for (let round = 0; round < MOST_ROUNDS && this.#due.size > 0; round++) {
      const changes: boolean[] = [];
      const advance = async (kind: ItemKind, isNext: (item: Item) => boolean): Promise<void> => {
        const taken = [...this.#items[kind].all()].filter((item) => isNext(item) && this.#due.delete(idOf(item)));
        changes.push(...(await Promise.all(taken.map((item) => this.#advance(item)))));
      };
      // Kubernetes removes these before a key can get a grant on them.
      await advance('Bucket', (item) => !isLookedAfter(item));
      for (const kind of ITEM_KINDS) await advance(kind, (item) => !isLeaving(item));
      for (const kind of ITEM_KINDS.toReversed()) await advance(kind, isLeaving);
      if (!changes.includes(true)) break;
      for (const [id, { failure, isGone }] of this.#outcomes) if (failure && !isGone) this.#due.add(id);
    }
    return [...this.#outcomes.values()];
  }

  /** Resolves to whether anything changed. */
  async #advance(item: Item): Promise<boolean> {
    const actionsBefore = this.#outcomes.get(idOf(item))?.actions.length ?? 0;
    const { isGone, actions, item: after } = await this.reconcile(item);
    return isGone || actions.length > actionsBefore || !equal(item.status, after.status);
  }

  /** A name that no item has may be the alias of any. */
  #usedBy(item: Item): Item[] {
    return usesOf(item).flatMap(({ kind, reference }) => {
      const named = reference === ANY ? [] : this.#index.referredTo(item, kind, reference);
      return reference === ANY || named.length === 0 ? this.#index.onStore(kind, storeKeyOf(item)) : named;
    });
  }

  #update(outcome: ItemOutcome, change: object): void {
    outcome.item = { ...outcome.item, ...change };
    this.#items[outcome.item.kind].put(outcome.item);
  }

  #hostOf(outcome: ItemOutcome, open: OpenStore | undefined): ItemHost {
    const { item } = outcome;
    const { metadata } = item;
    const environment = this.#environment;
    const ledger = open?.ledger;
    return {
      item,
      mode: environment.modeOf?.(item),
      settleMs: environment.settleMs,
      store: open?.store,
      clusterId: open?.clusterId,
      namespace: (name) => environment.namespace(name),
      inputs: environment.inputsIn(metadata.namespace, item),
      relations: this.#relations,
      grace: new GraceClock(Infinity),
      connectionSecrets: environment.secretsOf(item),
      open: () => Promise.resolve((open as OpenStore).session),
      ledgerOf: ledger && (() => ledger),
      setFinalizer: (wanted) =>
        Promise.resolve(this.#update(outcome, { metadata: { ...metadata, finalizers: wanted ? [FINALIZER] : [] } })),
      publish: (status, verdict) => {
        this.#update(outcome, {
          status: defined({ ...status, ...verdict, observedGeneration: metadata.generation }),
        });
        return Promise.resolve(environment.keeper?.note(outcome.item));
      },
      recheckAt: (time) => (outcome.recheckAt = time),
      recordEvent: (event) => Promise.resolve(void outcome.events.push(event)),
      queueEvent: () => undefined,
      performed: (action, isConfirmed) => (isConfirmed ? outcome.actions : outcome.unconfirmed).push(action),
    };
  }
}
