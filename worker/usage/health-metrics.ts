// What the alerts need to tell a store that fails from what only waits for it, and "all is well" from "we cannot look".
import { storeKeyOf } from '../../schemas/kinds/definitions.ts';
import { isItem, type Item } from '../../schemas/kinds/items.ts';
import type { ObjectStore } from '../../schemas/kinds/object-store/object-store.ts';
import { keyOf, type KubeObject } from '../../schemas/resource.ts';
import type { ItemStatus } from '../../schemas/status.ts';
import { TERMS, type ClusterView } from '../controllers/cluster-view.ts';
import type { Services } from '../controllers/services.ts';
import { isReady, measuredStores } from './meters.ts';

/** A store with one of these reasons has not failed: a person or a rollout has put it on hold. */
const ON_HOLD = ['Paused', 'Progressing'];

const statusOf = (object: KubeObject): ItemStatus => (object.status as ItemStatus | undefined) ?? {};
const storeKeyFor = (object: KubeObject): string => (isItem(object) ? storeKeyOf(object) : keyOf(object));

const isOnHold = (store: ObjectStore): boolean =>
  !isReady(store) && ON_HOLD.includes(store.status?.reason ?? 'Progressing');
const isFailing = (store: ObjectStore): boolean => !isReady(store) && !isOnHold(store);

/** The status repeats the trouble of its store, and so says nothing of the item itself. */
const repeatsStore = ({ status }: Item): boolean =>
  status?.cause?.isOfStore === true || ['WaitingForStore', 'ClusterIdConflict'].includes(status?.reason ?? '');

/** An item whose store does not exist waits for nothing that has an alert, and so counts as in trouble itself. */
export function waitsForStore(object: KubeObject, view: ClusterView): boolean {
  const store = view.stores.cache.get(storeKeyFor(object));
  if (!store) return false;
  if (isItem(object)) return !isReady(store) || repeatsStore(object);
  // A Tenant fails with its store. A store on hold has no alert of its own, and must not stay so unnoticed.
  return isFailing(store);
}

export function observeHealth(services: Services): void {
  const { metrics, view, dispatcher } = services;
  const perStore = (name: string, help: string, holds: (store: ObjectStore) => boolean): void =>
    metrics.gauge(name, help, ['namespace', 'store'], async (filled) => {
      for (const store of await measuredStores(services))
        filled.labels(...keyOf(store).split('/')).set(Number(holds(store)));
    });
  perStore('tenantry_store_failing', '1 while the worker cannot use the store, unless it is paused.', isFailing);
  perStore(
    'tenantry_store_on_hold',
    '1 while the store is paused or starting, so that a failure would not show.',
    isOnHold,
  );
  perStore(
    'tenantry_store_items_seen',
    "1 while the statuses of the store's items are about those items, and not about the store.",
    (store) => isReady(store) && !view.findItems(TERMS.onStore(keyOf(store))).some(repeatsStore),
  );
  metrics.gauge(
    'tenantry_items_not_ready',
    'Resources that are not Ready, less those that only wait for their store.',
    ['namespace', 'store', 'kind'],
    async (filled) => {
      for (const object of (await metrics.leads()) ? dispatcher.objects() : [])
        if (statusOf(object).phase !== 'Ready' && !waitsForStore(object, view))
          filled.labels(...storeKeyFor(object).split('/'), object.kind).inc();
    },
  );
}
