import { isDeepStrictEqual as equal } from 'node:util';
import { inputKey, type InputKind } from '../../schemas/inputs.ts';
import { inputsOf, isInStoreNamespace, storeKeyOf } from '../../schemas/kinds/definitions.ts';
import { descriptorOf, ITEM_KINDS, type Item } from '../../schemas/kinds/items.ts';
import { ANY } from '../../schemas/kinds/descriptor.ts';
import type { ObjectStore } from '../../schemas/kinds/object-store/object-store.ts';
import { FINALIZER, GROUP, isLeaving, keyOf, type KubeObject } from '../../schemas/resource.ts';
import type { Priority } from '../queue/lane.ts';
import { TERMS, type ClusterView } from './cluster-view.ts';
import { handlesOf, referencesOf, usesOf } from '../../engine/relations/order.ts';
import { needsFinalizer } from '../../engine/kinds/reconcilers.ts';
import { askedOfPools } from '../../schemas/kinds/object-store/asked-of-pools.ts';
import { useOfRemote } from '../../engine/keys/of-tiers/tier-keys.ts';

export type Wake = (object: KubeObject, priority: Priority) => void;

/** What a person can change. Our own status writes leave it the same. */
export function intentOf(object: KubeObject | undefined): string {
  const { uid, generation, deletionTimestamp, annotations = {} } = object?.metadata ?? {};
  const requests = Object.entries(annotations).filter(([name]) => name.startsWith(`${GROUP}/`));
  return JSON.stringify([uid, generation, deletionTimestamp, requests]);
}

/** Whether the status already says Ready for this spec and these inputs. */
export function isAtRest(item: Item, view: ClusterView): boolean {
  const { metadata, status } = item;
  const isCurrent = inputsOf(item).every(
    (input) => status?.inputs?.[inputKey(input)] === view.versionOf(metadata.namespace, input),
  );
  return (
    status?.phase === 'Ready' &&
    status.observedGeneration === metadata.generation &&
    !metadata.deletionTimestamp &&
    isCurrent
  );
}

/** For an item that was not being watched. What it follows may have changed meanwhile, or an upgrade may ask for a finalizer. */
export function canWaitForResync(item: Item, view: ClusterView): boolean {
  const lacksFinalizer = needsFinalizer(item) && !item.metadata.finalizers?.includes(FINALIZER);
  return isAtRest(item, view) && referencesOf(item, true).length === 0 && !lacksFinalizer;
}

function concernsStore(
  view: ClusterView,
  store: ObjectStore,
  before: Item | undefined,
  after: Item | undefined,
): boolean {
  // The store may be waiting out a Retry-After, and the item may have access to close.
  const startsWaiting = after?.status?.owned && after.status.phase === 'Pending' && before?.status?.phase !== 'Pending';
  if (startsWaiting && store.status?.phase === 'Pending') return true;
  const askedBy = (item: Item | undefined): unknown => item && askedOfPools(store, [item]);
  if (!equal(askedBy(before), askedBy(after))) return true;
  const hasFinalizer = store.metadata.finalizers?.includes(FINALIZER) ?? false;
  return hasFinalizer !== view.hasItems(TERMS.needs(keyOf(store))) || (isLeaving(store) && !after);
}

/** The items that may have been kept in use by this one. */
function usedBy(view: ClusterView, item: Item): Item[] {
  const kinds = ITEM_KINDS.filter((kind) => descriptorOf(item).refersTo?.[kind]);
  const leaving = kinds.flatMap((kind) => view.items[kind].cache.find(TERMS.leaving(storeKeyOf(item))));
  const followed = usesOf(item, true).flatMap(({ kind, reference }) =>
    reference === ANY ? [] : view.index.referredTo(item, kind, reference),
  );
  return [...leaving, ...followed.filter(({ status }) => status?.reason === 'InUse')];
}

function onItemChange(view: ClusterView, wake: Wake, before: Item | undefined, after: Item | undefined): void {
  const item = (after ?? before) as Item;
  if (after && intentOf(before) !== intentOf(after)) wake(after, before ? 'change' : 'normal');
  const store = view.stores.cache.get(storeKeyOf(item));
  if (store && concernsStore(view, store, before, after)) wake(store, 'change');
  const mayFreeSomething = !after || (after.status?.phase === 'Ready' && !equal(before?.status, after.status));
  for (const used of mayFreeSomething ? usedBy(view, item) : []) wake(used, 'normal');
}

/** A tier's remote, and the key that it uses, may be items on any store. */
function onTierChange(view: ClusterView, wake: Wake, before: Item | undefined, after: Item | undefined): void {
  const [was, is] = [before, after].map((tier) => (tier?.kind === 'Tier' ? useOfRemote(tier) : undefined));
  if (equal(was, is)) return;
  const remotes = [was, is].flatMap((use) => (use ? view.index.claiming('Bucket', use.bucket) : []));
  const stores = remotes.flatMap((remote) => view.index.store(storeKeyOf(remote)) ?? []);
  for (const one of [...stores, ...remotes, ...view.findItems(TERMS.inUse)]) wake(one, 'normal');
}

function isOnAnotherServer({ status }: Item, { status: { serverId, earlierServerId } = {} }: ObjectStore): boolean {
  return (status?.serverId ?? earlierServerId ?? serverId) !== serverId;
}

function healthOf({ status: { phase, reason, inputs, serverId, sts } = {} }: ObjectStore): unknown[] {
  return [phase, reason, inputs, serverId, sts];
}

function onStoreChange(
  view: ClusterView,
  wake: Wake,
  before: ObjectStore | undefined,
  after: ObjectStore | undefined,
): void {
  const differs = (partOf: (store: ObjectStore) => unknown): boolean =>
    !equal(before && partOf(before), after && partOf(after));
  const isEdited = differs(intentOf);
  if (after && (isEdited || differs(({ status }) => status?.shard))) wake(after, 'change');
  if (differs(({ status }) => status?.tiers)) for (const item of view.findItems(TERMS.inUse)) wake(item, 'normal');
  if (!isEdited && !differs(healthOf)) return;

  const store = (after ?? before) as ObjectStore;
  const termsChanged = differs(({ spec }) => spec.acceptRisks) || differs(({ spec }) => spec.iamEndpoint);
  const [stsChanged, sharingChanged] = [differs(({ status }) => status?.sts), differs(({ spec }) => spec.sharing)];
  const dependsOnSharing = (item: Item): boolean => !isInStoreNamespace(item) || referencesOf(item, true).length > 0;
  for (const item of view.findItems(TERMS.onStore(keyOf(store)))) {
    const isAffected =
      termsChanged ||
      isOnAnotherServer(item, store) ||
      (stsChanged && 'serviceAccounts' in item.spec) ||
      (sharingChanged && dependsOnSharing(item));
    wake(item, isAffected || !isAtRest(item, view) ? 'normal' : 'routine');
  }
}

/** Connects each change in the cluster to the objects that must look at it. */
export function wakeOnChanges(view: ClusterView, wake: Wake): void {
  for (const kind of ITEM_KINDS)
    view.items[kind].cache.onChange((before, after) => onItemChange(view, wake, before, after));
  view.items.Tier.cache.onChange((before, after) => onTierChange(view, wake, before, after));
  view.stores.cache.onChange((before, after) => onStoreChange(view, wake, before, after));
  view.shard.onOpen((storeKey) => {
    const store = view.stores.cache.get(storeKey);
    if (store) wake(store, 'change');
    for (const item of view.findItems(TERMS.onStore(storeKey)))
      wake(item, canWaitForResync(item, view) ? 'routine' : 'normal');
  });
  for (const kind of Object.keys(view.inputs) as InputKind[]) {
    view.inputs[kind].cache.onChange((before, after) => {
      const { namespace, name } = ((after ?? before) as KubeObject).metadata;
      const term = TERMS.reads(namespace, inputKey({ kind, name }));
      for (const reader of [...view.stores.cache.find(term), ...view.findItems(term)])
        wake(reader, before ? 'change' : 'normal');
    });
  }
  view.namespaces.cache.onChange((before, after) => {
    if (!after || (equal(before?.metadata.labels, after.metadata.labels) && !after.metadata.deletionTimestamp)) return;
    // With its labels a namespace can lose its permission, and so what it has shared with others.
    const items = view.findItems(TERMS.inNamespace(after.metadata.name));
    const followers = items.flatMap(handlesOf).flatMap((handle) => view.findItems(TERMS.follows(handle)));
    for (const item of [...items, ...followers]) wake(item, 'normal');
  });
}
