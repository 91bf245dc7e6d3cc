import { isDeepStrictEqual as equal } from 'node:util';
import pLimit from 'p-limit';
import type { Failure } from '../../failures/failure.ts';
import { byKind, ITEM_KINDS, type Item, type ItemKind } from '../../schemas/items/all.ts';
import { defined } from '../../schemas/json.ts';
import { storeKeyOf } from '../../schemas/kinds.ts';
import type { ObjectStore } from '../../schemas/object-store.ts';
import { FINALIZER, keyOf, type KubeObject } from '../../schemas/resource.ts';
import type { ItemStatus } from '../../schemas/status.ts';
import { Cache } from '../cache.ts';
import { GraceClock } from '../deletion.ts';
import type { Inputs } from '../inputs.ts';
import type { ItemHost } from '../item-host.ts';
import { reconcilerOf } from '../kinds/reconcilers.ts';
import type { Mode } from '../mode.ts';
import { handleOf, handlesOf, referencesOf } from '../order.ts';
import { Peers } from '../peers.ts';
import { reconcileItem } from '../reconcile-item.ts';
import type { Action, Notice } from '../reconciler.ts';
import type { ServerSession } from '../server-session.ts';
import type { RehearsedSecrets } from './secrets.ts';

/** A store that has been checked. Its session's backend writes nothing. */
export interface OpenStore {
  store: ObjectStore;
  session: ServerSession;
  clusterId: string | undefined;
}

/** The cluster around the items. */
export interface Stage {
  mode: Mode;
  parallelism: number;
  stores: Map<string, OpenStore>;
  secrets: RehearsedSecrets;
  namespace(name: string | undefined): KubeObject | undefined;
  inputsIn(namespace: string | undefined): Inputs;
}

/** What the worker would do about one item. */
export interface Performance {
  /** As it would end, or as it last was if it would be gone. */
  item: Item;
  isGone: boolean;
  actions: Action<ItemStatus>[];
  notices: Notice[];
  failure?: Failure;
}

const MOST_ROUNDS = 8;

export const idOf = (object: KubeObject): string => `${object.kind} ${keyOf(object)}`;
const isLeaving = ({ metadata }: Item): boolean => metadata.deletionTimestamp !== undefined;

function termsOf(item: Item): string[] {
  return [
    `on ${storeKeyOf(item)}`,
    `in ${item.metadata.namespace}`,
    ...reconcilerOf(item)
      .namesOf(item)
      .map((name) => `claims ${name}`),
    ...handlesOf(item),
    ...referencesOf(item, true).map((handle) => `follows ${handle}`),
  ];
}

/** Runs the worker's own reconcile over items in memory, each after the kinds that it uses, until they rest. */
export class Rehearsal {
  readonly #stage: Stage;
  readonly #items = byKind(() => new Cache<Item>(termsOf));
  readonly #performances = new Map<string, Performance>();
  readonly #due = new Set<string>();
  readonly #peers: Peers;

  constructor(items: Iterable<Item>, stage: Stage) {
    this.#stage = stage;
    for (const item of items) this.#items[item.kind as ItemKind].put(item);
    const find = (kind: ItemKind, term: string): Item[] => this.#items[kind].find(term);
    this.#peers = new Peers(
      {
        claiming: (kind, name) => find(kind, `claims ${name}`),
        onStore: (kind, store) => find(kind, `on ${store}`),
        inNamespace: (kind, namespace) => find(kind, `in ${namespace}`),
        referredTo: (near, kind, reference) => find(kind, handleOf(near, kind, reference)),
        following: (handle) => ITEM_KINDS.flatMap((kind) => find(kind, `follows ${handle}`)),
        anyToRemove: (kind, store) => find(kind, `on ${store}`).some((item) => isLeaving(item)),
        inputsIn: (namespace) => stage.inputsIn(namespace),
      },
      (item) => this.#due.add(idOf(item)),
    );
    for (const kind of ITEM_KINDS) this.#items[kind].onChange((before, after) => this.#peers.changed(before, after));
  }

  /** Of those that are due, and of those that they wake, by kind and key. */
  async run(due: Iterable<Item>): Promise<Map<string, Performance>> {
    for (const item of due) this.#due.add(idOf(item));
    for (let round = 0; round < MOST_ROUNDS && this.#due.size > 0; round++) {
      const progress = [];
      for (const kind of ITEM_KINDS) progress.push(await this.#runAll(kind, false));
      for (const kind of ITEM_KINDS.toReversed()) progress.push(await this.#runAll(kind, true));
      if (!progress.includes(true)) break;
      // The worker tries again whatever failed.
      for (const [id, { failure, isGone }] of this.#performances) if (failure && !isGone) this.#due.add(id);
    }
    return this.#performances;
  }

  /** Resolves to whether anything changed. */
  async #runAll(kind: ItemKind, leaving: boolean): Promise<boolean> {
    const due = [...this.#items[kind].all()].filter(
      (item) => isLeaving(item) === leaving && this.#due.delete(idOf(item)),
    );
    return (await pLimit(this.#stage.parallelism).map(due, (item) => this.#runOne(item))).includes(true);
  }

  async #runOne(item: Item): Promise<boolean> {
    const performance = this.#performances.get(idOf(item)) ?? { item, isGone: false, actions: [], notices: [] };
    this.#performances.set(idOf(item), performance);
    const actionsBefore = performance.actions.length;
    performance.failure = await reconcileItem(this.#hostOf(item, performance));
    performance.isGone = isLeaving(item) && !performance.item.metadata.finalizers?.includes(FINALIZER);
    if (performance.isGone) this.#items[item.kind as ItemKind].remove(keyOf(item));
    return (
      performance.isGone || performance.actions.length > actionsBefore || !equal(item.status, performance.item.status)
    );
  }

  #hostOf(item: Item, performance: Performance): ItemHost {
    const { mode, stores, secrets } = this.#stage;
    const open = stores.get(storeKeyOf(item));
    const update = (change: object): Promise<void> => {
      this.#items[item.kind as ItemKind].put((performance.item = { ...performance.item, ...change }));
      return Promise.resolve();
    };
    return {
      item,
      mode,
      store: open?.store,
      clusterId: open?.clusterId,
      namespace: (name) => this.#stage.namespace(name),
      inputs: this.#stage.inputsIn(item.metadata.namespace),
      peers: this.#peers,
      grace: new GraceClock(Infinity),
      connectionSecrets: secrets.of(item),
      settleMs: 0,
      open: () => Promise.resolve((open as OpenStore).session),
      setFinalizer: (wanted) => update({ metadata: { ...item.metadata, finalizers: wanted ? [FINALIZER] : [] } }),
      publish: (status, verdict) =>
        update({ status: defined({ ...status, ...verdict, observedGeneration: item.metadata.generation }) }),
      recheckAt: () => undefined,
      announce: (notice) => Promise.resolve(void performance.notices.push(notice)),
      mention: () => undefined,
      performed: (action) => performance.actions.push(action),
    };
  }
}
