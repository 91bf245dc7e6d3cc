import type { Logger } from 'pino';
import { inputKey, named, type InputKind } from '../../schemas/inputs.ts';
import { inputsOf, storeKeyOf } from '../../schemas/kinds/definitions.ts';
import { byKind, descriptorOf, ITEM_KINDS, type Item, type ItemKind } from '../../schemas/kinds/items.ts';
import type { ObjectStore } from '../../schemas/kinds/object-store/object-store.ts';
import { FINALIZER, objectKey, TENANT_LABEL, type KubeObject } from '../../schemas/resource.ts';
import { CORE, ours } from '../../kube/api.ts';
import type { KubeClient } from '../../kube/client.ts';
import { Informer } from '../../kube/informer.ts';
import { Shard } from '../shards/shard.ts';
import type { WorkerSettings } from './settings.ts';
import { INDEX_TERMS } from '../../engine/relations/index-terms.ts';
import { indexOver, indexTermsOf, type ItemIndex } from '../../engine/relations/item-index.ts';
import { inputsIn } from '../stores/store-sessions.ts';
import { storesOf } from '../../engine/tenancy/allotment.ts';

/** Index terms. Stores and inputs are given by their `namespace/name` keys. */
export const TERMS = {
  ...INDEX_TERMS,
  reads: (namespace: string | undefined, input: string) => ['reads', objectKey(namespace, input)].join(' '),
  leaving: (store: string) => `leaving ${store}`,
  inUse: 'in use',
  pending: (store: string) => `pending ${store}`,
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
  return [
    ...indexTermsOf(item),
    ...inputs.map((input) => TERMS.reads(namespace, inputKey(input))),
    ...(deletionTimestamp && finalizers?.includes(FINALIZER) ? [TERMS.leaving(store)] : []),
    ...((item.status?.phase ?? 'Pending') === 'Pending' ? [TERMS.pending(store)] : []),
    ...(item.status?.reason === 'InUse' ? [TERMS.inUse] : []),
    ...childTerms(item),
  ];
}

function storeTerms(store: ObjectStore): string[] {
  return [
    ...inputsOf(store).map((input) => TERMS.reads(store.metadata.namespace, inputKey(input))),
    ...childTerms(store),
  ];
}

/** Each resolves once its caches are full. */
interface Filling {
  items: Promise<unknown>;
  /** Secrets, ConfigMaps and namespaces: all that it takes to open a store. */
  others: Promise<unknown>;
}

/** What the worker knows of the cluster without asking. Of Secrets and ConfigMaps, that is names and versions. */
export class ClusterView {
  readonly stores: Informer<ObjectStore>;
  readonly items: Record<ItemKind, Informer<Item>>;
  readonly inputs: Record<InputKind, Informer>;
  readonly namespaces: Informer;
  readonly shard: Shard;
  readonly index: ItemIndex;
  readonly #namespaces: string[];

  constructor(client: KubeClient, { namespaces, shard }: WorkerSettings, log: Logger) {
    this.#namespaces = namespaces;
    const keeps = (item: Item): boolean =>
      this.shard.count === 1 || storesOf(item).some((store) => this.shard.keeps(store));
    const item = (kind: ItemKind): Informer<Item> =>
      new Informer(client, ours(kind), { namespaces, termsOf: itemTerms, keeps }, log);
    const input = (kind: InputKind): Informer =>
      new Informer(client, CORE[kind], { namespaces, metadataOnly: [] }, log);
    this.stores = new Informer(client, ours('ObjectStore'), { namespaces, termsOf: storeTerms }, log);
    this.shard = new Shard(shard, this.stores.cache);
    this.items = byKind(item);
    const caches = byKind((kind) => this.items[kind].cache);
    this.index = indexOver(caches, {
      store: (key) => this.stores.cache.get(key),
      inputsIn: (namespace) => inputsIn(client, namespace),
    });
    this.inputs = { Secret: input('Secret'), ConfigMap: input('ConfigMap') };
    this.namespaces = new Informer(
      client,
      CORE.Namespace,
      { namespaces: [], metadataOnly: ['labels', 'deletionTimestamp'] },
      log,
    );
  }

  /** Resolves once the stores are known, which say which items are ours. Gives the filling of the other caches. */
  async start(signal: AbortSignal): Promise<Filling> {
    await this.stores.start(signal);
    for (const informer of Object.values(this.items)) this.shard.follow(informer);
    const fill = (informers: Pick<Informer, 'start'>[]): Promise<unknown> =>
      Promise.all(informers.map((informer) => informer.start(signal)));
    return { items: fill(Object.values(this.items)), others: fill([...Object.values(this.inputs), this.namespaces]) };
  }

  watches(namespace: string): boolean {
    return this.#namespaces.length === 0 || this.#namespaces.includes(namespace);
  }

  /** Asks the API server for what the cache lacks: one resource, or all of a kind. False if its namespace is not watched. */
  async refresh(kind: ItemKind, key?: string): Promise<boolean> {
    if (key === undefined) return this.items[kind].addAllMissing().then(() => true);
    const [namespace = '', name = ''] = key.split('/');
    if (this.watches(namespace)) await this.items[kind].addMissing(namespace, name);
    return this.watches(namespace);
  }

  findItems(term: string): Item[] {
    return ITEM_KINDS.flatMap((kind) => this.items[kind].cache.find(term));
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
