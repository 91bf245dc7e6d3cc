import { Accountant, type Account, type AccountingHost } from '../../engine/accounting/accountant.ts';
import { resourceOf } from '../../engine/accounting/holdings.ts';
import { entriesOf, Ledger } from '../../engine/accounting/ledger.ts';
import type { ServerSession } from '../../engine/server-session.ts';
import { asFailure, Failure } from '../../failures/failure.ts';
import { ITEM_KINDS, type Item, type ItemKind } from '../../schemas/items/all.ts';
import { storeKeyOf } from '../../schemas/kinds.ts';
import { shorten } from '../../schemas/limits.ts';
import type { ObjectStore } from '../../schemas/object-store.ts';
import { keyOf, objectKey } from '../../schemas/resource.ts';
import { pauseOf } from '../../engine/admission.ts';
import { condition, type Condition } from '../../schemas/status.ts';
import { TERMS, type ClusterView } from './cluster-view.ts';
import type { Dispatcher } from './dispatcher.ts';
import type { Services } from './services.ts';
import type { WorkerSettings } from './settings.ts';
import { permissionFor } from '../../engine/sharing.ts';

const KEYS_ACCOUNTED = 'KeysAccounted';
/** The kind that a store is queued as, for its keys to be counted. */
const ACCOUNTING = 'KeyAccounting';
const MOST_NAMED = 5;
const LONGEST_REST_MS = 20_000;

function listOf(texts: string[]): string {
  const more = texts.length > MOST_NAMED ? `, and ${texts.length - MOST_NAMED} more` : '';
  return texts.slice(0, MOST_NAMED).join(', ') + more;
}

/** A store has it only while something is amiss. */
function conditionFor({ orphans, unknown, failure }: Account): Condition | undefined {
  if (orphans.length > 0) {
    const keys = listOf(orphans.map((entry) => `${entry.keys?.join(' and ')} of ${resourceOf(entry)}`));
    const message = `keys whose resource is gone are switched off: apply it again, or delete them on the server: ${keys}`;
    return condition(KEYS_ACCOUNTED, false, 'OrphanedKeys', shorten(message));
  }
  const doubt = (reason: string, message: string): Condition => ({
    type: KEYS_ACCOUNTED,
    status: 'Unknown',
    reason,
    message: shorten(message),
  });
  if (failure) return doubt(failure.reason, `keys are not accounted for: ${failure.toVerdict([]).message}`);
  if (unknown.length === 0) return undefined;
  const whose = 'are left alone, and may be those of another cluster or store, or of tenantry apply';
  return doubt('UnknownKeys', `generated keys that no resource here has ${whose}: ${listOf(unknown)}`);
}

interface StoreAccount {
  accountant: Accountant;
  /** Missing until the first count. */
  last?: { condition: Condition | undefined };
  /** The uids of the items that have stray keys. */
  strays: Set<string | undefined>;
}

/** What the worker knows of each store's keys. */
export class Accounts {
  readonly #view: ClusterView;
  readonly #settings: WorkerSettings;
  readonly #ledgers = new WeakMap<ServerSession, Ledger>();
  readonly #stores = new Map<string, StoreAccount>();

  constructor(view: ClusterView, settings: WorkerSettings) {
    this.#view = view;
    this.#settings = settings;
    view.stores.cache.onChange((before, after) => before && !after && this.#stores.delete(keyOf(before)));
  }

  of(storeKey: string): StoreAccount {
    const account: StoreAccount = this.#stores.get(storeKey) ?? {
      accountant: new Accountant(this.#settings.resyncMs / 2),
      strays: new Set(),
    };
    this.#stores.set(storeKey, account);
    return account;
  }

  /** Until the first count, what the status says. */
  conditionOf(store: ObjectStore): Condition | undefined {
    const { last } = this.#stores.get(keyOf(store)) ?? {};
    return last ? last.condition : store.status?.conditions?.find(({ type }) => type === KEYS_ACCOUNTED);
  }

  hasStrayKeys(item: Item): boolean {
    return this.#stores.get(storeKeyOf(item))?.strays.has(item.metadata.uid) ?? false;
  }

  ledgerOf(storeKey: string, session: ServerSession): Ledger {
    const uid = this.#view.namespace('kube-system')?.metadata.uid;
    const ledger =
      this.#ledgers.get(session) ?? new Ledger(session.backend.records, storeKey, this.#settings.clusterId, uid);
    this.#ledgers.set(session, ledger);
    return ledger;
  }
}

async function hostFor(store: ObjectStore, services: Services, dispatcher: Dispatcher): Promise<AccountingHost> {
  const { view, sessions, accounts, events, settings } = services;
  const session = await sessions.open(store);
  const serverId = await session.enter();
  const others = (): ObjectStore[] =>
    [...view.stores.cache.all()].filter(
      (other) => other.status?.serverId === serverId && keyOf(other) !== keyOf(store),
    );
  return {
    backend: session.backend,
    ledger: accounts.ledgerOf(keyOf(store), session),
    clusterId: settings.clusterId,
    serverId,
    items: () => view.findItems(TERMS.onStore(keyOf(store))),
    otherItems: () => others().flatMap((other) => view.findItems(TERMS.onStore(keyOf(other)))),
    fetchItems: (kind, isWanted) => view.items[kind].fetch(isWanted),
    store,
    permissionOf: (namespace) => permissionFor(store, namespace, view.namespace(namespace)),
    watches: (namespace) => settings.namespaces.length === 0 || settings.namespaces.includes(namespace),
    beforeWrite: () => session.beforeWrite(serverId),
    async closed(entry, what, hasLeft) {
      const why = hasLeft
        ? 'has left this store, and may no longer have it'
        : 'is gone. Applying that again undoes this';
      const message = `switched off ${what}, because ${resourceOf(entry)} ${why}`;
      await events.recordNow(store, { type: 'Warning', reason: 'OrphanedKeys', message });
      // It may have come back just now.
      const item = view.items[entry.kind as ItemKind].cache.get(objectKey(entry.namespace, entry.name));
      if (item) dispatcher.wake(item, 'change');
    },
  };
}

async function countKeys(store: ObjectStore, services: Services, dispatcher: Dispatcher): Promise<Failure | undefined> {
  if (store.status?.phase !== 'Ready' || pauseOf(store)) return undefined;
  const known = services.accounts.of(keyOf(store));
  const counting = hostFor(store, services, dispatcher).then((host) => known.accountant.count(host));
  const result = await counting.catch(asFailure);
  // An outage is the store's own news.
  if (result instanceof Failure && result.severity !== 'permanent') return result;
  const account: Account =
    result instanceof Failure ? { withStrayKeys: [], orphans: [], unknown: [], failure: result } : result;

  if (account.isWaiting)
    dispatcher.wake({ ...store, kind: ACCOUNTING }, 'normal', services.settings.resyncMs / 2 + 100);
  known.strays = new Set(account.withStrayKeys.map(({ metadata }) => metadata.uid));
  for (const item of account.withStrayKeys) dispatcher.wake(item, 'normal');
  if (account.failure && account.failure.severity !== 'permanent') return account.failure;
  const earlier = services.accounts.conditionOf(store);
  known.last = { condition: conditionFor(account) };
  if (earlier?.message !== known.last.condition?.message) dispatcher.wake(store, 'normal');
  return account.failure;
}

/** Counts each store's keys at every resync, and soon after an item with keys has gone or come back. */
export function addAccounting(services: Services, dispatcher: Dispatcher): void {
  const { view, settings } = services;
  dispatcher.register<ObjectStore>(ACCOUNTING, {
    cache: view.stores.cache,
    foreign: true,
    storeOf: keyOf,
    laneOf: (store) => `keys ${keyOf(store)}`,
    // With a very short resync, counting would be most of what the worker and the server do.
    restAfter: (tookMs) => Math.min(20 * tookMs, LONGEST_REST_MS),
    reconcile: (store) => countKeys(store, services, dispatcher),
  });
  const wake = (store: ObjectStore | undefined, delayMs = 0): void =>
    store && dispatcher.wake({ ...store, kind: ACCOUNTING }, 'normal', delayMs);
  const stateOf = (store: ObjectStore | undefined): string =>
    `${store?.status?.phase} ${store?.status?.serverId} ${store?.spec.resync}`;
  for (const store of view.stores.cache.all()) wake(store);
  view.shard.onOpen((storeKey) => wake(view.stores.cache.get(storeKey)));
  view.stores.cache.onChange((before, after) => stateOf(before) !== stateOf(after) && wake(after));
  // Many that go together share one count.
  const soon = Math.min(settings.retryMs, settings.resyncMs / 4);
  for (const kind of ITEM_KINDS)
    view.items[kind].cache.onChange((before, after) => {
      const store = view.stores.cache.get(storeKeyOf((after ?? before) as Item));
      const hasGone = store && before && !after && entriesOf(before, store).size > 0;
      // The condition may advise deleting a key that is in use again.
      const mayBeBack = store && after?.status?.owned && !before?.status?.owned && services.accounts.conditionOf(store);
      if (hasGone || mayBeBack) wake(store, soon);
    });
}
