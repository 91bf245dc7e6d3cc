import { isDeepStrictEqual as equal } from 'node:util';
import { inputKey, type InputKind } from '../../schemas/inputs.ts';
import { inputsOf, storeKeyOf } from '../../schemas/kinds/definitions.ts';
import { descriptorOf, ITEM_KINDS, type Item, type ItemKind } from '../../schemas/kinds/items.ts';
import { ANY } from '../../schemas/kinds/descriptor.ts';
import type { ObjectStore } from '../../schemas/kinds/object-store/object-store.ts';
import { FINALIZER, GROUP, keyOf, type KubeObject } from '../../schemas/resource.ts';
import type { Priority } from '../queue/lane.ts';
import { TERMS, type ClusterView } from './cluster-view.ts';
import { handlesOf, referencesOf, usesOf } from '../../engine/relations/order.ts';
import { needsFinalizer } from '../../engine/kinds/reconcilers.ts';
import { useOfRemote } from '../../engine/keys/tiers/tier-keys.ts';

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

function onItemChange(view: ClusterView, wake: Wake, before: Item | undefined, after: Item | undefined): void {
  const item = (after ?? before) as Item;
  if (after && intentOf(before) !== intentOf(after)) wake(after, before ? 'change' : 'normal');

  const storeKey = storeKeyOf(item);
  const store = view.stores.cache.get(storeKey);
  // The store may be waiting out a Retry-After, and the item may have access to close.
  const startsWaiting = after?.status?.owned && after.status.phase === 'Pending' && before?.status?.phase !== 'Pending';
  if (startsWaiting && store?.status?.phase === 'Pending') wake(store, 'change');
  const isHeld = store?.metadata.finalizers?.includes(FINALIZER) ?? false;
  if (store && (isHeld !== view.hasItems(TERMS.needs(storeKey)) || (store.metadata.deletionTimestamp && !after)))
    wake(store, 'change');

  const mayFreeSomething = !after || (after.status?.phase === 'Ready' && !equal(before?.status, after.status));
  for (const kind of mayFreeSomething ? (Object.keys(descriptorOf(item).refersTo ?? {}) as ItemKind[]) : []) {
    for (const blocked of view.items[kind].cache.find(TERMS.leaving(storeKey))) wake(blocked, 'normal');
  }
  for (const { kind, reference } of mayFreeSomething ? usesOf(item, true) : []) {
    if (reference === ANY) continue;
    for (const used of view.index.referredTo(item, kind, reference))
      if (used.status?.reason === 'InUse') wake(used, 'normal');
  }
}

/** A tier's remote, and the key that it uses, may be items on any store. */
function onTierChange(view: ClusterView, wake: Wake, before: Item | undefined, after: Item | undefined): void {
  const [was, is] = [before, after].map((tier) => tier && useOfRemote(tier));
  if (equal(was, is)) return;
  const remotes = [was, is].flatMap((use) => (use ? view.index.claiming('Bucket', use.bucket) : []));
  const stores = remotes.flatMap((remote) => view.index.store(storeKeyOf(remote)) ?? []);
  for (const one of [...stores, ...remotes, ...view.findItems(TERMS.inUse)]) wake(one, 'normal');
}

function onStoreChange(
  view: ClusterView,
  wake: Wake,
  before: ObjectStore | undefined,
  after: ObjectStore | undefined,
): void {
  const edited = intentOf(before) !== intentOf(after);
  if (after && (edited || before?.status?.shard !== after.status?.shard)) wake(after, 'change');
  if (!equal(before?.status?.tiers, after?.status?.tiers))
    for (const item of view.findItems(TERMS.inUse)) wake(item, 'normal');
  const healthOf = ({ phase, reason, inputs, serverId, sts }: ObjectStore['status'] = {}): unknown => [
    phase,
    reason,
    inputs,
    serverId,
    sts,
  ];
  if (!edited && equal(healthOf(before?.status), healthOf(after?.status))) return;
  const store = (after ?? before) as ObjectStore;
  const termsOf = (one: ObjectStore | undefined): unknown => [one?.spec.acceptRisks, one?.spec.iamEndpoint];
  const termsChanged = !equal(termsOf(before), termsOf(after));
  const sharingChanged = !equal(before?.spec.sharing, after?.spec.sharing);
  for (const item of view.findItems(TERMS.onStore(keyOf(store)))) {
    const hasMoved =
      (item.status?.serverId ?? store.status?.earlierServerId ?? store.status?.serverId) !== store.status?.serverId;
    const isAffected =
      hasMoved ||
      termsChanged ||
      ('serviceAccounts' in item.spec && !equal(before?.status?.sts, after?.status?.sts)) ||
      (sharingChanged && (item.metadata.namespace !== store.metadata.namespace || referencesOf(item, true).length > 0));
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
