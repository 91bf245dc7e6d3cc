import type { Logger } from 'pino';
import type { Bucket } from '../../schemas/bucket.ts';
import { inputKey, inputsOf, named, type InputKind } from '../../schemas/inputs.ts';
import type { Item } from '../../schemas/kinds.ts';
import type { ObjectStore } from '../../schemas/object-store.ts';
import { FINALIZER, TENANT_LABEL, type KubeObject } from '../../schemas/resource.ts';
import { ITEM_LISTS, type ItemKind } from '../../schemas/tenant.ts';
import { CORE, objectKey, ours, storeKeyOf } from '../kube/api.ts';
import type { KubeClient } from '../kube/client.ts';
import { Informer } from '../kube/informer.ts';
import { RECONCILERS } from '../../engine/kinds/reconcilers.ts';

export const ITEM_KINDS: ItemKind[] = Object.values(ITEM_LISTS);

/** Index terms. Stores and inputs are given by their `namespace/name` keys. */
export const TERMS = {
  onStore: (store: string) => `store ${store}`,
  reads: (namespace: string | undefined, input: string) => `reads ${namespace}/${input}`,
  claims: (name: string) => `claims ${name}`,
  /** Items that need the store in order to be deleted. */
  needs: (store: string) => `needs ${store}`,
  leaving: (store: string) => `leaving ${store}`,
  inNamespace: (namespace: string | undefined) => `in ${namespace}`,
  childOf: (tenant: string) => `child ${tenant}`,
};

export function childTerms({ metadata: { namespace, labels } }: KubeObject): string[] {
  const tenant = labels?.[TENANT_LABEL];
  return tenant === undefined ? [] : [TERMS.childOf(objectKey(namespace, tenant))];
}

function itemTerms(item: Item): string[] {
  const kind = item.kind as ItemKind;
  const { namespace, finalizers, deletionTimestamp } = item.metadata;
  const store = storeKeyOf(item);
  const inputs = [...inputsOf(kind, item.spec), ...named('Secret', (item as Bucket).spec.connectionSecret?.name)];
  const holds = finalizers?.includes(FINALIZER);
  return [
    TERMS.onStore(store),
    TERMS.inNamespace(namespace),
    ...inputs.map((input) => TERMS.reads(namespace, inputKey(input))),
    ...RECONCILERS[kind].namesOf(item).map((name) => TERMS.claims(name)),
    ...(holds ? [TERMS.needs(store)] : []),
    ...(holds && deletionTimestamp ? [TERMS.leaving(store)] : []),
    ...childTerms(item),
  ];
}

function storeTerms(store: ObjectStore): string[] {
  return [
    ...inputsOf('ObjectStore', store.spec).map((input) => TERMS.reads(store.metadata.namespace, inputKey(input))),
    ...childTerms(store),
  ];
}

/** What the worker knows of the cluster without asking. Of Secrets and ConfigMaps, that is names and versions. */
export class ClusterView {
  readonly stores: Informer<ObjectStore>;
  readonly items: Record<ItemKind, Informer<Item>>;
  readonly inputs: Record<InputKind, Informer>;
  readonly namespaces: Informer;

  constructor(client: KubeClient, namespaces: string[], log: Logger) {
    const item = (kind: ItemKind): Informer<Item> =>
      new Informer(client, ours(kind), { namespaces, termsOf: itemTerms }, log);
    const input = (kind: InputKind): Informer =>
      new Informer(client, CORE[kind], { namespaces, metadataOnly: [] }, log);
    this.stores = new Informer(client, ours('ObjectStore'), { namespaces, termsOf: storeTerms }, log);
    this.items = { Tier: item('Tier'), Policy: item('Policy'), User: item('User'), Bucket: item('Bucket') };
    this.inputs = { Secret: input('Secret'), ConfigMap: input('ConfigMap') };
    this.namespaces = new Informer(
      client,
      CORE.Namespace,
      { namespaces: [], metadataOnly: ['labels', 'deletionTimestamp'] },
      log,
    );
  }

  async start(signal: AbortSignal): Promise<void> {
    const informers = [this.stores, ...Object.values(this.items), ...Object.values(this.inputs), this.namespaces];
    await Promise.all(informers.map((informer) => informer.start(signal)));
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
