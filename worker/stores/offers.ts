import { isDeepStrictEqual as equal } from 'node:util';
import { withDefaults } from '../../engine/tenancy/allotment.ts';
import { termsOffered, usedOf } from '../../engine/tenancy/offer.ts';
import { permissionFor } from '../../engine/tenancy/sharing.ts';
import { asFailure, transient, type Failure } from '../../failures/failure.ts';
import { ITEM_KINDS, type Item } from '../../schemas/kinds/items.ts';
import { storeKeyOf } from '../../schemas/kinds/definitions.ts';
import type { ObjectStore } from '../../schemas/kinds/object-store/object-store.ts';
import { isLeaving, keyOf, namespaceOf, objectKey, type KubeObject } from '../../schemas/resource.ts';
import { STORE_OFFER, type StoreOffer, type StoreOfferStatus } from '../../schemas/kinds/store-offer/store-offer.ts';
import { Informer } from '../../kube/informer.ts';
import { TERMS } from '../controllers/cluster-view.ts';
import { type Services, informerOf } from '../controllers/services.ts';
import { saving } from '../../kube/client.ts';

/** The queue's name for the work of making the offers that a store lacks. */
const OFFERING = 'Offering';
/** Many changes that come together share one write. */
const GATHER_MS = 1000;
const LONGEST_NAME = 253;

type Offers = Informer<StoreOffer>;

const offerName = ({ metadata }: ObjectStore): string =>
  `${metadata.namespace}.${metadata.name}`.slice(0, LONGEST_NAME).replace(/[-.]+$/, '');
const storeOf = ({ status: { storeRef } }: StoreOffer): string => objectKey(storeRef.namespace, storeRef.name);

function isOffered(store: ObjectStore, namespace: KubeObject, { view }: Services): boolean {
  const { name } = namespace.metadata;
  return view.watches(name) && !isLeaving(namespace) && permissionFor(store, name, namespace).startsWith('shared');
}

async function statusIn(namespace: string, store: ObjectStore, services: Services): Promise<StoreOfferStatus> {
  const { view, sessions } = services;
  // Why a store cannot be opened is in its own status, and its phase is in the offer.
  const session = await sessions.open(store).catch(() => undefined);
  const terms = termsOffered(store, session?.backend, view.index.onStore('Tier', keyOf(store)));
  const items = view.findItems(TERMS.inNamespace(namespace)).map((item) => withDefaults(item, store));
  return { ...terms, used: usedOf(store, namespace, items) };
}

async function write(namespace: string, store: ObjectStore, services: Services, offers: Offers): Promise<void> {
  const [name, status] = [offerName(store), await statusIn(namespace, store, services)];
  const existing = offers.cache.get(objectKey(namespace, name));
  if (equal(existing?.status, status)) return;
  const { apiVersion, kind } = STORE_OFFER;
  const body = { apiVersion, kind, metadata: existing?.metadata ?? { name }, status };
  offers.learn(
    await services.client.request(saving(`write ${kind} ${namespace}/${name}`, STORE_OFFER, namespace, body)),
  );
}

async function addMissing(store: ObjectStore, services: Services, offers: Offers): Promise<Failure | undefined> {
  if (!store.spec.sharing) return undefined;
  if (!offers.served) return transient('Progressing', 'waiting for the CRD of StoreOffer');
  const lacking = [...services.view.namespaces.cache.all()]
    .filter((namespace) => isOffered(store, namespace, services))
    .map(({ metadata }) => metadata.name)
    .filter((namespace) => !offers.cache.get(objectKey(namespace, offerName(store))));
  let failure: unknown;
  // One namespace's refusal, by a quota or a webhook, holds up no other.
  for (const namespace of lacking)
    await write(namespace, store, services, offers).catch((error: unknown) => (failure ??= error));
  if (failure) throw asFailure(failure);
  return undefined;
}

async function updateOrWithdraw(existing: StoreOffer, services: Services, offers: Offers): Promise<undefined> {
  const { view, client } = services;
  const store = view.stores.cache.get(storeOf(existing));
  const namespace = view.namespace(existing.metadata.namespace);
  const stands =
    store && offerName(store) === existing.metadata.name && (!namespace || isOffered(store, namespace, services));
  if (stands) await write(namespaceOf(existing), store, services, offers);
  else await client.delete(STORE_OFFER, existing);
  return undefined;
}

function wakeOnChanges({ view, dispatcher }: Services, offers: Offers): void {
  const wakeStore = (store: ObjectStore | undefined): void => {
    if (store?.spec.sharing) dispatcher.wake({ ...store, kind: OFFERING }, 'normal', GATHER_MS);
  };
  const wakeOffer = (existing: StoreOffer): void => dispatcher.wake(existing, 'normal', GATHER_MS);
  const wakeIn = (namespace: string): void => offers.cache.find(TERMS.inNamespace(namespace)).forEach(wakeOffer);
  const wakeAllOf = (storeKey: string): void => {
    wakeStore(view.stores.cache.get(storeKey));
    offers.cache.find(storeKey).forEach(wakeOffer);
  };
  [...view.stores.cache.all()].forEach(wakeStore);
  [...offers.cache.all()].forEach(wakeOffer);
  view.shard.onOpen(wakeAllOf);
  view.stores.cache.onChange((before, after) => wakeAllOf(keyOf((after ?? before) as ObjectStore)));
  view.namespaces.cache.onChange((_before, after) => {
    [...view.stores.cache.all()].forEach(wakeStore);
    if (after) wakeIn(after.metadata.name);
  });
  offers.cache.onChange((before, after) =>
    after ? wakeOffer(after) : wakeStore(view.stores.cache.get(storeOf(before as StoreOffer))),
  );
  for (const kind of ITEM_KINDS)
    view.items[kind].cache.onChange((before, after) => {
      const item = (after ?? before) as Item;
      if (kind === 'Tier') wakeAllOf(storeKeyOf(item));
      // It counts against the stores that it has left too.
      else if (!equal(before?.status?.allotted, after?.status?.allotted)) wakeIn(namespaceOf(item));
    });
}

/** Keeps a StoreOffer in each namespace that a store is shared with. Without their CRD, or the right to them, all else goes on. */
export function addOffers(services: Services, signal: AbortSignal): void {
  const { view, dispatcher } = services;
  const termsOf = (one: StoreOffer): string[] => [storeOf(one), TERMS.inNamespace(one.metadata.namespace)];
  const offers: Offers = informerOf(services, STORE_OFFER, { optional: true, termsOf });
  const common = { foreign: true as const, laneOf: () => 'offers' };
  dispatcher.register<ObjectStore>(OFFERING, {
    ...common,
    cache: view.stores.cache,
    storeOf: keyOf,
    reconcile: (store) => addMissing(store, services, offers),
  });
  dispatcher.register(STORE_OFFER.kind, {
    ...common,
    cache: offers.cache,
    storeOf,
    reconcile: (existing) => updateOrWithdraw(existing, services, offers),
  });
  void offers.start(signal).then(() => wakeOnChanges(services, offers));
}
