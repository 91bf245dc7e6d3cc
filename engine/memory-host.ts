import { isDeepStrictEqual as equal } from 'node:util';
import pLimit, { type LimitFunction } from 'p-limit';
import type { Failure } from '../failures/failure.ts';
import { ITEM_KINDS, type Item, type ItemKind } from '../schemas/items/all.ts';
import { ANY } from '../schemas/items/descriptor.ts';
import { defined } from '../schemas/json.ts';
import { storeKeyOf } from '../schemas/kinds.ts';
import { FINALIZER, idOf, isLeaving, keyOf, type KubeObject } from '../schemas/resource.ts';
import type { ItemStatus } from '../schemas/status.ts';
import type { Cache } from './cache.ts';
import { GraceClock } from './grace-clock.ts';
import type { Inputs } from './inputs.ts';
import type { ItemHost } from './item-host.ts';
import { cachesOf, indexOver, type ItemIndex } from './item-index.ts';
import type { Mode } from './mode.ts';
import { stateOf, usesOf } from './order.ts';
import { checkItem, reconcileItem, type Checked } from './reconcile-item.ts';
import type { Action, ConnectionSecrets, Notice } from './reconciler.ts';
import { Relations } from './relations.ts';
import type { OpenStore } from './server-session.ts';
import type { ObjectStore } from '../schemas/object-store.ts';

/** What a cluster would have around the items. */
export interface Environment {
  mode: Mode;
  parallelism: number;
  settleMs: number;
  /** By key. Their backends may be real or rehearsed. */
  stores: Map<string, OpenStore>;
  /** A store that nothing is due on, and whose items may still claim a name on the same server. */
  unopenedStore?(key: string): ObjectStore | undefined;
  namespace(name: string | undefined): KubeObject | undefined;
  inputsIn(namespace: string | undefined): Inputs;
  secretsOf(item: Item): ConnectionSecrets | undefined;
  /** Told of each new status, before the write that it is the intent of. */
  saved?(item: Item): void;
}

/** All that the reconciles of one item have come to. */
export interface ItemOutcome {
  /** As it is now, or as it last was if it is gone. */
  item: Item;
  isGone: boolean;
  actions: Action<ItemStatus>[];
  unconfirmed: Action<ItemStatus>[];
  notices: Notice[];
  failure?: Failure;
  /** To be kept out of whatever is shown of the failure. */
  secrets: string[];
}

const MOST_ROUNDS = 8;

const untried = (item: Item): ItemOutcome => ({
  item,
  isGone: false,
  ...{ actions: [], unconfirmed: [], notices: [], secrets: [] },
});

/** Runs the worker's own reconcile over items that are kept in memory. */
export class MemoryHost {
  readonly #environment: Environment;
  readonly #items: Record<ItemKind, Cache<Item>>;
  readonly #outcomes = new Map<string, ItemOutcome>();
  readonly #due = new Set<string>();
  readonly #index: ItemIndex;
  readonly #relations: Relations;
  readonly #limit: LimitFunction;

  constructor(items: Iterable<Item>, environment: Environment) {
    this.#environment = environment;
    this.#limit = pLimit(environment.parallelism);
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
    const resultOf = (item: Item): Promise<T> => {
      const earlier = (): Item[] => this.#usedBy(item, true).flatMap((used) => byId.get(idOf(used)) ?? []);
      const result = started.get(item) ?? Promise.all(earlier().map(resultOf)).then(() => work(item));
      started.set(item, result);
      return result;
    };
    return Promise.all(items.map(resultOf));
  }

  usesOthers(item: Item): boolean {
    return this.#usedBy(item, true).length > 0;
  }

  usesOnlyReady(item: Item): boolean {
    return this.#usedBy(item).every((used) => stateOf(used) === 'Ready');
  }

  /** Once more, from where its last reconcile left it. */
  reconcile(item: Item, manner: Pick<ItemHost, 'onlyWrites' | 'inBulk'> = {}): Promise<ItemOutcome> {
    const outcome = this.#outcomes.get(idOf(item)) ?? untried(item);
    this.#outcomes.set(idOf(item), outcome);
    return this.#limit(async () => {
      const host = this.#hostOf(outcome, this.#environment.stores.get(storeKeyOf(item)));
      outcome.secrets = host.inputs.secrets;
      outcome.failure = await reconcileItem({ ...host, ...manner });
      outcome.isGone = isLeaving(item) && !outcome.item.metadata.finalizers?.includes(FINALIZER);
      if (outcome.isGone) this.#items[item.kind as ItemKind].remove(keyOf(item));
      // Others come after the last try, so to them nothing is Pending.
      else if (outcome.failure && !this.#environment.mode.inCluster)
        this.#update(outcome, { status: { ...outcome.item.status, phase: 'Failed' } });
      return outcome;
    });
  }

  /** As a worker would, until all is at rest: those that are due, and those that they wake. In the order of kinds. */
  async settle(due: Item[]): Promise<ItemOutcome[]> {
    for (const item of due) this.#due.add(idOf(item));
    for (let round = 0; round < MOST_ROUNDS && this.#due.size > 0; round++) {
      const changes: boolean[] = [];
      const advance = async (kind: ItemKind, leaving: boolean): Promise<void> => {
        const all = [...this.#items[kind].all()];
        const taken = all.filter((item) => isLeaving(item) === leaving && this.#due.delete(idOf(item)));
        changes.push(...(await Promise.all(taken.map((item) => this.#advance(item)))));
      };
      for (const kind of ITEM_KINDS) await advance(kind, false);
      for (const kind of ITEM_KINDS.toReversed()) await advance(kind, true);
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

  /** `orAny`: a name that no item has may be the alias of any. */
  #usedBy(item: Item, orAny = false): Item[] {
    return usesOf(item).flatMap(({ kind, reference }) => {
      const named = reference === ANY ? [] : this.#index.referredTo(item, kind, reference);
      return reference === ANY || (orAny && named.length === 0) ? this.#index.onStore(kind, storeKeyOf(item)) : named;
    });
  }

  #update(outcome: ItemOutcome, change: object): void {
    outcome.item = { ...outcome.item, ...change };
    this.#items[outcome.item.kind as ItemKind].put(outcome.item);
  }

  #hostOf(outcome: ItemOutcome, open: OpenStore | undefined): ItemHost {
    const { item } = outcome;
    const { metadata } = item;
    const environment = this.#environment;
    const ledger = open?.ledger;
    return {
      item,
      mode: environment.mode,
      settleMs: environment.settleMs,
      store: open?.store,
      clusterId: open?.clusterId,
      namespace: (name) => environment.namespace(name),
      inputs: environment.inputsIn(metadata.namespace),
      relations: this.#relations,
      grace: new GraceClock(Infinity),
      connectionSecrets: environment.secretsOf(item),
      open: () => Promise.resolve((open as OpenStore).session),
      ledgerOf: ledger && (() => ledger),
      setFinalizer: (wanted) =>
        Promise.resolve(this.#update(outcome, { metadata: { ...metadata, finalizers: wanted ? [FINALIZER] : [] } })),
      publish: (status, verdict) => {
        this.#update(outcome, { status: defined({ ...status, ...verdict, observedGeneration: metadata.generation }) });
        return Promise.resolve(environment.saved?.(outcome.item));
      },
      recheckAt: () => undefined,
      announce: (notice) => Promise.resolve(void outcome.notices.push(notice)),
      mention: () => undefined,
      performed: (action, isConfirmed) => (isConfirmed ? outcome.actions : outcome.unconfirmed).push(action),
    };
  }
}
