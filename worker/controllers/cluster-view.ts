import type { Logger } from 'pino';
import { inputKey, named, type InputKind } from '../../schemas/inputs.ts';
import { inputsOf, storeKeyOf } from '../../schemas/kinds.ts';
import { byKind, descriptorOf, ITEM_KINDS, nameOf, type Item, type ItemKind } from '../../schemas/items/all.ts';
import type { ObjectStore } from '../../schemas/object-store.ts';
import { FINALIZER, objectKey, TENANT_LABEL, type KubeObject } from '../../schemas/resource.ts';
import { CORE, ours } from '../kube/api.ts';
import type { KubeClient } from '../kube/client.ts';
import { Informer } from '../kube/informer.ts';
import { reconcilerOf } from '../../engine/kinds/reconcilers.ts';
import { handleOf, referencesOf } from '../../engine/order.ts';
import type { Reference } from '../../engine/reconciler.ts';
import { Shard } from '../shards/shard.ts';
import type { WorkerSettings } from './settings.ts';

/** Index terms. Stores and inputs are given by their `namespace/name` keys. */
export const TERMS = {
  onStore: (store: string) => `store ${store}`,
  reads: (namespace: string | undefined, input: string) => ['reads', objectKey(namespace, input)].join(' '),
  claims: (name: string) => ['claims', name].join(' '),
  /** Items that need the store in order to be deleted. */
  needs: (store: string) => `needs ${store}`,
  leaving: (store: string) => `leaving ${store}`,
  pending: (store: string) => `pending ${store}`,
  follows: (handle: string) => ['follows', handle].join(' '),
  inNamespace: (namespace: string | undefined) => `in ${namespace}`,
  childOf: (tenant: string) => `child ${tenant}`,
};

/** The key of the Tenant that a child is labelled with, which is also its store's. */
export function parentKeyOf({ metadata: { namespace, labels } }: KubeObject): string {
  return objectKey(namespace, labels?.[TENANT_LABEL] ?? '');
}

export function childTerms(child: KubeObject): string[] {
  return child.metadata.labels?.[TENANT_LABEL] === undefined ? [] : [TERMS.childOf(parentKeyOf(child))];
}

function itemTerms(item: Item): string[] {
  const { namespace, finalizers, deletionTimestamp } = item.metadata;
  const store = storeKeyOf(item);
  const inputs = [...inputsOf(item), ...named('Secret', descriptorOf(item).writesSecret?.(item))];
  const holds = finalizers?.includes(FINALIZER);
  return [
    TERMS.onStore(store),
    TERMS.inNamespace(namespace),
    ...inputs.map((input) => TERMS.reads(namespace, inputKey(input))),
    ...reconcilerOf(item)
      .namesOf(item)
      .map((name) => TERMS.claims(name)),
    ...(holds ? [TERMS.needs(store)] : []),
    ...(holds && deletionTimestamp ? [TERMS.leaving(store)] : []),
    ...((item.status?.phase ?? 'Pending') === 'Pending' ? [TERMS.pending(store)] : []),
    handleOf(item, item.kind, { name: nameOf(item) }),
    ...referencesOf(item, true).map(TERMS.follows),
    ...childTerms(item),
  ];
}

function storeTerms(store: ObjectStore): string[] {
  return [
    ...inputsOf(store).map((input) => TERMS.reads(store.metadata.namespace, inputKey(input))),
    ...childTerms(store),
  ];
}

/** What the worker knows of the cluster without asking. Of Secrets and ConfigMaps, that is names and versions. */
export class ClusterView {
  readonly stores: Informer<ObjectStore>;
  readonly items: Record<ItemKind, Informer<Item>>;
  readonly inputs: Record<InputKind, Informer>;
  readonly namespaces: Informer;
  readonly shard: Shard;

  constructor(client: KubeClient, { namespaces, shard }: WorkerSettings, log: Logger) {
    const keeps = (item: Item): boolean => this.shard.keeps(storeKeyOf(item));
    const item = (kind: ItemKind): Informer<Item> =>
      new Informer(client, ours(kind), { namespaces, termsOf: itemTerms, keeps }, log);
    const input = (kind: InputKind): Informer =>
      new Informer(client, CORE[kind], { namespaces, metadataOnly: [] }, log);
    this.stores = new Informer(client, ours('ObjectStore'), { namespaces, termsOf: storeTerms }, log);
    this.shard = new Shard(shard, this.stores.cache);
    this.items = byKind(item);
    this.inputs = { Secret: input('Secret'), ConfigMap: input('ConfigMap') };
    this.namespaces = new Informer(
      client,
      CORE.Namespace,
      { namespaces: [], metadataOnly: ['labels', 'deletionTimestamp'] },
      log,
    );
  }

  async start(signal: AbortSignal): Promise<void> {
    // First, because the stores say which items are ours.
    await this.stores.start(signal);
    for (const informer of Object.values(this.items)) this.shard.follow(informer);
    const informers = [...Object.values(this.items), ...Object.values(this.inputs), this.namespaces];
    await Promise.all(informers.map((informer) => informer.start(signal)));
  }

  findItems(term: string): Item[] {
    return ITEM_KINDS.flatMap((kind) => this.items[kind].cache.find(term));
  }

  /** On the store of `near`. */
  referredTo(near: Item, kind: ItemKind, reference: Reference): Item[] {
    const { cache } = this.items[kind];
    if ('name' in reference) return cache.find(handleOf(near, kind, reference));
    const item = cache.get(reference.resource);
    return item && storeKeyOf(item) === storeKeyOf(near) ? [item] : [];
  }

  hasItems(term: string): boolean {
    return ITEM_KINDS.some((kind) => this.items[kind].cache.has(term));
  }

  namespace(name: string | undefined): KubeObject | undefined {
    return this.namespaces.cache.get(objectKey('', name ?? ''));
  }

  /** Empty for an input that does not exist. */
  versionOf(namespace: string | undefined, { kind, name }: { kind: InputKind; name: string }): string {
    return this.inputs[kind].cache.get(objectKey(namespace, name))?.metadata.resourceVersion ?? '';
  }
}
