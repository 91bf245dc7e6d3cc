import { SETTLE_MS } from '../../engine/loop/converge.ts';
import type { ItemHost } from '../../engine/loop/item-host.ts';
import { storeKeyOf } from '../../schemas/kinds/definitions.ts';
import type { Item } from '../../schemas/kinds/items.ts';
import { FINALIZER } from '../../schemas/resource.ts';
import { connectionSecretsOf } from '../../kube/connection-secrets.ts';
import { ObjectWriter } from '../../kube/writes.ts';
import { publish } from './publish.ts';
import type { Services } from './services.ts';
import { inputsIn } from '../stores/store-sessions.ts';
import { isAtRest } from './wake-ups.ts';
import { paceOf } from './pace.ts';
import { isStoreGoing } from '../stores/store-going.ts';

/** Kubernetes, as the engine sees it while it reconciles one item. */
export function hostOf(item: Item, isAfterChange: boolean, services: Services): ItemHost {
  const { client, view, dispatcher, accounts, bucketSizes, events, settings } = services;
  const writer = new ObjectWriter(client, view.items[item.kind], item);
  const store = view.stores.cache.get(storeKeyOf(item));
  return {
    item,
    store,
    namespace: (name) => view.namespace(name),
    clusterId: settings.clusterId,
    inputs: inputsIn(client, item.metadata.namespace),
    relations: services.relations,
    grace: services.grace,
    connectionSecrets: connectionSecretsOf(client, item),
    checkSts: services.checkSts,
    settleMs: SETTLE_MS,
    hasStrayKeys: accounts.hasStrayKeys(item),
    ledgerOf: (session) => accounts.ledgerOf(storeKeyOf(item), session),
    statusFromApply: (session, serverId) => services.recorders.of(storeKeyOf(item), session).statusFor(item, serverId),
    open: (ready) => services.sessions.open(ready),
    inBulk: (session, serverId) =>
      isAfterChange || !isAtRest(item, view) ? undefined : services.resyncReads.of(storeKeyOf(item), session, serverId),
    refresh: (kind, key) => view.refresh(kind, key),
    isStoreGoing: () => isStoreGoing(client, item),
    setFinalizer: (wanted) => writer.setFinalizer(FINALIZER, wanted),
    publish: (status, verdict, conditions) =>
      publish(writer, events, item.kind === 'Bucket' ? bucketSizes.addTo(status, store) : status, verdict, conditions),
    recheckAt(time) {
      const delayMs = Math.max(time - Date.now(), 1);
      if (delayMs < 2 * paceOf(store, settings).resyncMs) dispatcher.wake(item, 'normal', delayMs);
    },
    recordEvent: (event) => events.recordNow(item, event),
    queueEvent(event) {
      if (event.reason === 'DriftRepaired') services.metrics.driftRepairs.inc({ kind: item.kind });
      events.record(item, event);
    },
  };
}
