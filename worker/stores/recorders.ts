import { pauseOf } from '../../engine/loop/admission.ts';
import { Recorder, type RecorderHost } from '../../engine/record/recorder.ts';
import type { ServerSession } from '../../engine/store/server-session.ts';
import { asFailure, type Failure } from '../../failures/failure.ts';
import { ITEM_KINDS, type Item } from '../../schemas/kinds/items.ts';
import { storeKeyOf } from '../../schemas/kinds/definitions.ts';
import { isStoreClosing, type ObjectStore } from '../../schemas/kinds/object-store/object-store.ts';
import { isPaused, keyOf } from '../../schemas/resource.ts';
import { TERMS, type ClusterView } from '../controllers/cluster-view.ts';
import { paceOf } from '../controllers/pace.ts';
import type { Services } from '../controllers/services.ts';
import { clusterNameOf } from '../../engine/store/cluster-guard.ts';
import { getOrAdd } from '../../schemas/values/maps.ts';

/** The kind that a store is queued as, for its record to be written. */
const RECORDING = 'Recording';
/** Changes that come together share one write. */
export const GATHER_MS = 10_000;
/** With a very short resync, the sign of life would otherwise be most of what the worker writes. */
const LEAST_PERIOD_MS = 20_000;
const PERIODS_PER_TAKEOVER = 3;

/** A store that this worker has shown to be at work on. */
interface AtWork {
  recorder: Recorder;
  session: ServerSession;
  shownAt: number;
  hasChanged: boolean;
}

/** For each store, the worker's side of its records. */
export class Recorders {
  readonly atWork = new Map<string, AtWork>();
  readonly #bySession = new WeakMap<ServerSession, Recorder>();
  readonly #view: ClusterView;
  readonly #clusterId: string | undefined;

  constructor(view: ClusterView, clusterId: string | undefined) {
    this.#view = view;
    this.#clusterId = clusterId;
  }

  of(storeKey: string, session: ServerSession): Recorder {
    const cluster = clusterNameOf(this.#clusterId, this.#view.namespace('kube-system')?.metadata.uid);
    return getOrAdd(this.#bySession, session, () => new Recorder(session.backend, storeKey, cluster));
  }
}

async function hostFor(store: ObjectStore, session: ServerSession, services: Services): Promise<RecorderHost> {
  const { view, accounts, settings } = services;
  return {
    store,
    serverId: await session.enter(),
    items: view.findItems(TERMS.onStore(keyOf(store))),
    graceMs: Math.min(settings.resyncMs, 60_000),
    leftGit: (item) => accounts.ledgerOf(keyOf(store), session).note(item, store),
  };
}

/** The record of a store that is being deleted stays as it was, since its items go with it. */
async function letGo(key: string, store: ObjectStore | undefined, services: Services): Promise<void> {
  const { atWork } = services.recorders;
  const work = atWork.get(key);
  if (!work) return;
  if (store && !isStoreClosing(store)) await work.recorder.update(await hostFor(store, work.session, services));
  await work.recorder.letGo();
  atWork.delete(key);
}

async function record(store: ObjectStore, services: Services): Promise<void> {
  const { sessions, recorders, settings } = services;
  const key = keyOf(store);
  if (isPaused(store) || isStoreClosing(store)) return letGo(key, store, services);
  if (store.status?.phase !== 'Ready' || pauseOf(store)) return;
  const session = await sessions.open(store);
  await session.enter();
  const known = recorders.atWork.get(key);
  const work =
    known?.session === session
      ? known
      : { recorder: recorders.of(key, session), session, shownAt: -Infinity, hasChanged: true };
  recorders.atWork.set(key, work);

  const periodMs = Math.max(paceOf(store, settings).resyncMs, LEAST_PERIOD_MS);
  if (performance.now() - work.shownAt >= periodMs / 2) {
    await work.recorder.showLife({ takeoverMs: PERIODS_PER_TAKEOVER * periodMs });
    work.shownAt = performance.now();
  }
  if (!work.hasChanged && !work.recorder.isWaiting) return;
  work.hasChanged = false;
  await work.recorder.update(await hostFor(store, session, services)).catch((error: unknown) => {
    work.hasChanged = true;
    throw error;
  });
}

/** Shows `tenantry apply` that each store is a worker's, and keeps the statuses that it would go on from. */
export function addRecording(services: Services): void {
  const { view, dispatcher, recorders, settings } = services;
  const wake = dispatcher.addChore<ObjectStore>(RECORDING, {
    cache: view.stores.cache,
    storeOf: keyOf,
    laneOf: (store) => `record ${keyOf(store)}`,
    reconcile: (store): Promise<Failure | undefined> => record(store, services).then(() => undefined, asFailure),
  });
  const stateOf = (store: ObjectStore | undefined): string =>
    store ? `${store.status?.phase} ${store.status?.serverId} ${isPaused(store)} ${isStoreClosing(store)}` : '';
  view.stores.cache.onChange((before, after) => {
    // If this fails, the sign of life runs out by itself.
    if (before && !after)
      void letGo(keyOf(before), undefined, services).catch(() => recorders.atWork.delete(keyOf(before)));
    else if (stateOf(before) !== stateOf(after)) wake(after);
  });
  for (const kind of ITEM_KINDS)
    view.items[kind].cache.onChange((before, after) => {
      const key = storeKeyOf((after ?? before) as Item);
      const work = recorders.atWork.get(key);
      if (!work || work.hasChanged) return;
      work.hasChanged = true;
      wake(view.stores.cache.get(key), Math.min(GATHER_MS, settings.resyncMs));
    });
}
