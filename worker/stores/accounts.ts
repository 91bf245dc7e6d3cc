import { Accountant, type KeyCount, type AccountingHost } from '../../engine/keys/accounting/accountant.ts';
import { resourceOf, type LedgerEntry } from '../../engine/keys/accounting/holdings.ts';
import { entriesOf, Ledger } from '../../engine/keys/accounting/ledger.ts';
import { TierRecords } from '../../engine/keys/accounting/tier-records.ts';
import type { ServerSession } from '../../engine/store/server-session.ts';
import { asFailure, Failure, together } from '../../failures/failure.ts';
import { ITEM_KINDS, type Item, type ItemKind } from '../../schemas/kinds/items.ts';
import { isInStoreNamespace, storeKeyOf } from '../../schemas/kinds/definitions.ts';
import { shorten } from '../../schemas/validation/limits.ts';
import {
  MOST_RETAINED_SHOWN,
  TAKE_OVER_ANNOTATION,
  type ObjectStore,
  type RetainedBucket,
} from '../../schemas/kinds/object-store/object-store.ts';
import { keyOf, namespaceOf, objectKey } from '../../schemas/resource.ts';
import { pauseOf } from '../../engine/loop/admission.ts';
import { condition, type Condition } from '../../schemas/status.ts';
import { TERMS, type ClusterView } from '../controllers/cluster-view.ts';
import { paceOf } from '../controllers/pace.ts';
import type { Services } from '../controllers/services.ts';
import type { WorkerSettings } from '../controllers/settings.ts';
import { permissionFor } from '../../engine/tenancy/sharing.ts';
import { isDeepStrictEqual as equal } from 'node:util';
import { isGoing } from './store-going.ts';
import { asList } from '../../schemas/values/json.ts';
import { getOrAdd } from '../../schemas/values/maps.ts';

const KEYS_ACCOUNTED = 'KeysAccounted';
/** The kind that a store is queued as, for its keys to be counted. */
const ACCOUNTING = 'KeyAccounting';
const MOST_NAMED = 5;
const LONGEST_REST_MS = 20_000;
/** Another cluster answers at each of its counts, and may miss two. */
const COUNTS_OF_PATIENCE = 3;

function listOf(texts: string[]): string {
  const more = texts.length > MOST_NAMED ? `, and ${texts.length - MOST_NAMED} more` : '';
  return texts.slice(0, MOST_NAMED).join(', ') + more;
}

/** A store has this condition only while something is amiss. */
function conditionFor({ orphans, unknown, mayReplace = [], failure }: KeyCount): Condition | undefined {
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
  if (mayReplace.length > 0)
    return doubt(
      'UnknownKeys',
      `cluster ${listOf(mayReplace)} has no id, so nothing tells whether it is lost or at work. If this one replaces it, ` +
        `annotate the Tenant or ObjectStore with ${TAKE_OVER_ANNOTATION}=${mayReplace.length === 1 ? mayReplace[0] : '<that uid>'}. ` +
        `Until then, generated keys that no resource here has go on working: ${listOf(unknown)}`,
    );
  const whose = 'are left alone, and may be those of another cluster or store, or of tenantry apply';
  return doubt('UnknownKeys', `generated keys that no resource here has ${whose}: ${listOf(unknown)}`);
}

interface StoreAccount {
  accountant: Accountant;
  /** Missing until the first count. */
  last?: { condition: Condition | undefined };
  /** Missing until they have been counted. */
  retained?: RetainedBucket[];
  /** The uids of the items that have stray keys. */
  strays: Set<string | undefined>;
}

/** What the worker knows of each store's keys. */
export class Accounts {
  readonly #view: ClusterView;
  readonly #settings: WorkerSettings;
  readonly #ledgers = new WeakMap<ServerSession, Ledger>();
  readonly #tierRecords = new WeakMap<ServerSession, TierRecords>();
  readonly #stores = new Map<string, StoreAccount>();

  constructor(view: ClusterView, settings: WorkerSettings) {
    this.#view = view;
    this.#settings = settings;
    view.stores.cache.onChange((before, after) => before && !after && this.#stores.delete(keyOf(before)));
  }

  of(storeKey: string): StoreAccount {
    const graceMs = this.#settings.resyncMs / 2;
    return getOrAdd(this.#stores, storeKey, () => ({ accountant: new Accountant(graceMs), strays: new Set() }));
  }

  /** Until the first count, what the status says. */
  conditionOf(store: ObjectStore): Condition | undefined {
    const { last } = this.#stores.get(keyOf(store)) ?? {};
    return last ? last.condition : store.status?.conditions?.find(({ type }) => type === KEYS_ACCOUNTED);
  }

  /** Until the first count, what the status says. */
  retainedOn(store: ObjectStore): RetainedBucket[] | undefined {
    const retained = this.#stores.get(keyOf(store))?.retained ?? store.status?.retainedBuckets;
    return retained?.length ? retained : undefined;
  }

  hasStrayKeys(item: Item): boolean {
    return this.#stores.get(storeKeyOf(item))?.strays.has(item.metadata.uid) ?? false;
  }

  ledgerOf(storeKey: string, session: ServerSession): Ledger {
    const uid = this.#view.namespace('kube-system')?.metadata.uid;
    const { resyncMs } = paceOf(this.#view.stores.cache.get(storeKey), this.#settings);
    const patienceMs = COUNTS_OF_PATIENCE * Math.max(resyncMs, LONGEST_REST_MS);
    const { clusterId } = this.#settings;
    return getOrAdd(
      this.#ledgers,
      session,
      () => new Ledger(session.backend.records, storeKey, clusterId, uid, patienceMs),
    );
  }

  tierRecordsOf(session: ServerSession): TierRecords {
    return getOrAdd(this.#tierRecords, session, () => new TierRecords(session.backend.records));
  }
}

async function hostFor(store: ObjectStore, services: Services): Promise<AccountingHost> {
  const { view, dispatcher, sessions, accounts, events, settings } = services;
  const session = await sessions.open(store);
  const serverId = await session.enter();
  const others = (): ObjectStore[] =>
    [...view.stores.cache.all()].filter(
      (other) => other.status?.serverId === serverId && keyOf(other) !== keyOf(store),
    );
  const named = ({ kind, namespace, name }: LedgerEntry): Item | undefined =>
    view.index.named(kind as ItemKind, objectKey(namespace, name));
  return {
    backend: session.backend,
    ledger: accounts.ledgerOf(keyOf(store), session),
    clusterId: settings.clusterId,
    serverId,
    items: () => view.findItems(TERMS.onStore(keyOf(store))),
    itemOf: (entry) => asList(named(entry)).find((item) => storeKeyOf(item) === keyOf(store)),
    otherItems: () => others().flatMap((other) => view.findItems(TERMS.onStore(keyOf(other)))),
    async fetchItems(kind, isWanted) {
      const found = await view.items[kind].fetch(isWanted);
      const isMissing = (item: Item): boolean =>
        storeKeyOf(item) === keyOf(store) && !view.items[kind].cache.get(keyOf(item));
      if (found.some(isMissing)) await view.refresh(kind);
      return found;
    },
    store,
    permissionOf: (namespace) => permissionFor(store, namespace, view.namespace(namespace)),
    tiers: (keys) => services.relations.tiersBehind(store, undefined, keys),
    isStoreGoing: () => isGoing(services.client, namespaceOf(store), store.metadata.name),
    watches: (namespace) => view.watches(namespace),
    beforeWrite: () => session.beforeWrite(serverId),
    async closed(entry, what, hasLeft) {
      const why = hasLeft
        ? 'has left this store, and may no longer have it'
        : 'is gone. Applying that again undoes this';
      const message = `switched off ${what}, because ${resourceOf(entry)} ${why}`;
      await events.recordNow(store, { type: 'Warning', reason: 'OrphanedKeys', message });
      // It may have come back just now.
      const item = named(entry);
      if (item) dispatcher.wake(item, 'change');
    },
  };
}

async function countKeys(store: ObjectStore, services: Services): Promise<Failure | undefined> {
  const { dispatcher, accounts, settings } = services;
  if (store.status?.phase !== 'Ready' || pauseOf(store)) return undefined;
  const known = accounts.of(keyOf(store));
  const counting = hostFor(store, services).then((host) => known.accountant.count(host));
  const result = await counting.catch(asFailure);
  // The store's own status reports an outage.
  if (result instanceof Failure && result.severity !== 'permanent') return result;
  const account: KeyCount =
    result instanceof Failure ? { withStrayKeys: [], orphans: [], unknown: [], failure: result } : result;

  if (account.isWaiting) dispatcher.wake({ ...store, kind: ACCOUNTING }, 'normal', settings.resyncMs / 2 + 100);
  known.strays = new Set(account.withStrayKeys.map(({ metadata }) => metadata.uid));
  for (const item of account.withStrayKeys) dispatcher.wake(item, 'normal');
  if (account.failure && account.failure.severity !== 'permanent') return account.failure;
  const earlier = accounts.conditionOf(store);
  known.last = { condition: conditionFor(account) };
  if (earlier?.message !== known.last.condition?.message) dispatcher.wake(store, 'normal');
  return account.failure;
}

/** Finds the buckets that other namespaces have left on the store, for its status. */
async function countRetained(store: ObjectStore, services: Services): Promise<Failure | undefined> {
  const { view, dispatcher, sessions, accounts, relations } = services;
  const isShared = store.spec.sharing !== undefined || accounts.retainedOn(store) !== undefined;
  if (!isShared || store.status?.phase !== 'Ready' || pauseOf(store)) return undefined;
  const session = await sessions.open(store);
  const serverId = await session.enter();
  const items = view.index.onStore('Bucket', keyOf(store)).filter(({ status }) => status?.serverId === serverId);
  const found = await accounts
    .ledgerOf(keyOf(store), session)
    .teamBuckets.count(items, relations.lookup(keyOf(store), session.backend), () => session.beforeWrite(serverId));
  const retained = found.slice(0, MOST_RETAINED_SHOWN).map(({ markedFor: _name, ...shown }) => shown);
  accounts.of(keyOf(store)).retained = retained;
  if (!equal(retained, store.status.retainedBuckets ?? [])) dispatcher.wake(store, 'normal');
  return undefined;
}

/** Counts each store's keys at every resync, and soon after an item with keys has gone or come back. */
export function addAccounting(services: Services): void {
  const { view, dispatcher, accounts, settings } = services;
  const wake = dispatcher.addChore<ObjectStore>(ACCOUNTING, {
    cache: view.stores.cache,
    storeOf: keyOf,
    laneOf: (store) => `keys ${keyOf(store)}`,
    // With a very short resync, counting would be most of what the worker and the server do.
    restAfter: (tookMs) => Math.min(20 * tookMs, LONGEST_REST_MS),
    reconcile: async (store) =>
      together([await countKeys(store, services), await countRetained(store, services).catch(asFailure)]),
  });
  const stateOf = (store: ObjectStore | undefined): string =>
    `${store?.status?.phase} ${store?.status?.serverId} ${store?.spec.resync} ${store?.metadata.annotations?.[TAKE_OVER_ANNOTATION]}`;
  view.stores.cache.onChange((before, after) => stateOf(before) !== stateOf(after) && wake(after));
  // Many that go together share one count.
  const soon = Math.min(settings.retryMs, settings.resyncMs / 4);
  for (const kind of ITEM_KINDS)
    view.items[kind].cache.onChange((before, after) => {
      const store = view.stores.cache.get(storeKeyOf((after ?? before) as Item));
      if (!store) return;
      const hasGone = before && !after && (entriesOf(before, store).size > 0 || !isInStoreNamespace(before));
      // The condition may advise deleting a key that is in use again.
      const mayBeBack =
        after?.status?.owned && !before?.status?.owned && (accounts.conditionOf(store) ?? accounts.retainedOn(store));
      if (hasGone || mayBeBack) wake(store, soon);
    });
}
