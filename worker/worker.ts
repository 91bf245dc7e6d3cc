import { setTimeout as sleep } from 'node:timers/promises';
import { GraceClock } from '../engine/loop/grace-clock.ts';
import { Relations } from '../engine/relations/relations.ts';
import { reconcileItem } from '../engine/loop/reconcile-item.ts';
import { ITEM_KINDS } from '../schemas/kinds/items.ts';
import { NO_CLUSTER_ID } from '../schemas/status.ts';
import { TERMS } from './controllers/cluster-view.ts';
import { Dispatcher } from './controllers/dispatcher.ts';
import { hostOf } from './controllers/item-host.ts';
import { untilResync } from './controllers/schedule.ts';
import type { Basics, Services } from './controllers/services.ts';
import { reconcileStore } from './stores/store-controller.ts';
import { StoreSessions, type Identity } from './stores/store-sessions.ts';
import { canWaitForResync, wakeOnChanges } from './controllers/wake-ups.ts';
import type { ObjectStore } from '../schemas/kinds/object-store/object-store.ts';
import { keyOf } from '../schemas/resource.ts';
import { storeKeyOf } from '../schemas/kinds/definitions.ts';
import { EventRecorder } from '../kube/events.ts';
import { observeUsage } from './usage/metrics.ts';
import { watchVolumes } from './volumes/claims.ts';
import { addClaimProtection } from './volumes/protection.ts';
import { addVolumeGrowth } from './volumes/volume-growth.ts';
import { referencesOf } from '../engine/relations/order.ts';
import type { LeaderLease } from '../kube/lease.ts';
import { inAllShards, inOtherShards } from './shards/other-shards.ts';
import { Transfers } from './shards/transfer.ts';
import { Accounts, addAccounting } from './stores/accounts.ts';
import { ResyncReads } from './controllers/resync-reads.ts';
import { observeAudit } from './usage/audit-metrics.ts';
import { BucketSizes } from './usage/bucket-sizes.ts';
import { observeHealth } from './usage/health-metrics.ts';
import { stsCheck } from './stores/sts-check.ts';
import { paceOf, type Pace } from './controllers/pace.ts';
import { readMarksEarly } from './stores/early-marks.ts';
import { addOffers } from './stores/offers.ts';
import { addRecording, Recorders } from './stores/recorders.ts';

async function identify({ view, settings }: Basics, signal: AbortSignal): Promise<Identity | undefined> {
  const { clusterId, takeoverMs } = settings;
  // Without a cluster id too, since keys are then named after the uid.
  while (!signal.aborted) {
    const uid = view.namespace('kube-system')?.metadata.uid;
    if (uid) return clusterId ? { clusterId, uid, takeoverMs } : undefined;
    // A new API server creates it within moments.
    await sleep(100);
  }
  return undefined;
}

/** Resolves once every cache is full. */
async function fillCaches(basics: Basics, signal: AbortSignal): Promise<StoreSessions> {
  const { view, settings } = basics;
  const filling = await view.start(signal);
  const opening = filling.others.then(async () => new StoreSessions(basics, await identify(basics, signal)));
  // Without a cluster id, buckets have no marks.
  const stopLooking = settings.clusterId === undefined ? undefined : readMarksEarly(view, opening);
  const [sessions] = await Promise.all([opening, filling.items]);
  stopLooking?.();
  return sessions;
}

/** Fills the caches and registers the controllers. The queue is not started. */
export async function prepareWorker(
  basics: Basics,
  leaseOf: (shard: number) => LeaderLease,
  signal: AbortSignal,
): Promise<Services> {
  const { client, view, metrics, settings, log } = basics;
  const sessions = await fillCaches(basics, signal);
  const paceOn = (storeKey: string): Pace => paceOf(view.stores.cache.get(storeKey), settings);
  const dispatcher = new Dispatcher(settings, view.shard, metrics, log, paceOn);
  const index = {
    ...view.index,
    inOtherShards: inOtherShards(view, settings.resyncMs),
    inAllShards: inAllShards(view, settings.resyncMs),
  };
  const relations = new Relations(index, (item) =>
    dispatcher.wake(item, referencesOf(item, true).length > 0 ? 'change' : 'normal'),
  );
  const grace = new GraceClock(settings.deletionGraceMs);
  const services = {
    ...basics,
    dispatcher,
    sessions,
    resyncReads: new ResyncReads(view, settings),
    checkSts: settings.sts && stsCheck(settings.sts),
    accounts: new Accounts(view, settings),
    recorders: new Recorders(view, settings.clusterId),
    bucketSizes: new BucketSizes({ ...basics, sessions }),
    relations,
    grace,
    events: new EventRecorder(client, log),
  };

  const transfers = new Transfers(services, leaseOf);
  dispatcher.register<ObjectStore>('ObjectStore', {
    cache: view.stores.cache,
    storeOf: keyOf,
    whileClosed: (store) => transfers.advance(store),
    // A lane of its own: the heartbeat must not wait behind the store's items.
    laneOf: (store) => `check ${keyOf(store)}`,
    reconcile: (store) => reconcileStore(store, services),
    mayHaveToClose: (store) => view.findItems(TERMS.pending(keyOf(store))).some(({ status }) => status?.owned),
    beats: settings.clusterId !== undefined,
  });
  for (const store of view.stores.cache.all()) dispatcher.wake(store, 'normal');

  for (const kind of ITEM_KINDS) {
    const { cache } = view.items[kind];
    dispatcher.register(kind, {
      cache,
      storeOf: storeKeyOf,
      reconcile: (item, isAfterChange) =>
        reconcileItem(hostOf(item, isAfterChange, services)).finally(() => {
          if (!cache.get(keyOf(item))) relations.stopWaiting(item);
        }),
      mayHaveToClose: ({ status }, isAfterChange) => isAfterChange && status?.owned === true,
    });
    cache.onChange((before, after) => {
      relations.changed(before, after);
      if (before && !after) grace.forget(before);
    });
    for (const item of cache.all()) {
      // The cluster id may be new, and then buckets must be marked without waiting for the resync.
      const lacksMark =
        settings.clusterId !== undefined &&
        item.status?.conditions?.some(({ reason }) => reason === NO_CLUSTER_ID.reason);
      if (canWaitForResync(item, view) && !lacksMark)
        dispatcher.wake(item, 'routine', untilResync(`${kind} ${keyOf(item)}`, paceOn(storeKeyOf(item)).resyncMs));
      else dispatcher.wake(item, 'normal');
    }
  }
  // Nothing is awaited between the look at the caches above and this, or a change in between would be missed.
  wakeOnChanges(view, (object, priority) => dispatcher.wake(object, priority));
  dispatcher.sweepEvery(settings.resyncMs, signal);
  addAccounting(services);
  addRecording(services);
  const volumes = await watchVolumes(services, signal);
  addVolumeGrowth(services, volumes);
  addClaimProtection(services, volumes);
  addOffers(services, signal);
  metrics.observe(dispatcher);
  observeUsage(services);
  observeAudit(services);
  observeHealth(services);
  return services;
}
