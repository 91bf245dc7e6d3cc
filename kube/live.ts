import type { ConnectionSecrets } from '../schemas/keys/connection-secrets.ts';
import { asFailure } from '../failures/failure.ts';
import type { Claim } from '../schemas/claims/claim.ts';
import type { InputKind } from '../schemas/inputs.ts';
import { ITEM_KINDS, type Item } from '../schemas/kinds/items.ts';
import type { Kind } from '../schemas/kinds/definitions.ts';
import type { ObjectStore } from '../schemas/kinds/object-store/object-store.ts';
import type { KubeObject } from '../schemas/resource.ts';
import type { Tenant } from '../schemas/tenant/tenant.ts';
import { CORE, ours, type ApiResource } from './api.ts';
import { isNotFound, KubeClient, loadKubeConfig, namespaceIn } from './client.ts';
import { connectionSecretsOf } from './connection-secrets.ts';
import { UserError } from '../failures/user-error.ts';
import { STORE_OFFER, type StoreOffer, type StoreOfferStatus } from '../schemas/kinds/store-offer/store-offer.ts';
import { unless } from '../failures/overlook.ts';
import { getOrAdd } from '../schemas/values/maps.ts';

export interface ClusterOptions {
  kubeconfig?: string;
  context?: string;
}

export interface Resources {
  tenants: Tenant[];
  stores: ObjectStore[];
  items: Item[];
  /** Those that the worker has taken up, where they were asked for. */
  claims?: Claim[];
}

const PAGE = 2000;

export const isForbidden = (error: unknown): boolean => asFailure(error).details.httpStatus === 403;

/** A cluster, as a command reads it once. */
export class LiveCluster {
  readonly client: KubeClient;
  /** The namespace of the kubeconfig's context. */
  readonly namespace: string;
  readonly #inputs = new Map<string, Promise<KubeObject | undefined>>();

  constructor({ kubeconfig, context }: ClusterOptions) {
    const config = loadKubeConfig(kubeconfig, context);
    this.client = new KubeClient(config);
    this.namespace = namespaceIn(config);
  }

  async list<T = KubeObject>(resource: ApiResource, namespace?: string, labelSelector?: string): Promise<T[]> {
    const { apiVersion, kind } = resource;
    const all: T[] = [];
    for await (const { items } of this.client.pages<T>(resource, { namespace, labelSelector, pageSize: PAGE }))
      for (const item of items) all.push({ apiVersion, kind, ...item });
    return all;
  }

  listOurs<T>(kind: Kind, namespace?: string): Promise<T[]> {
    return this.#listInstalled(ours(kind), namespace);
  }

  async offers(namespace: string): Promise<StoreOfferStatus[]> {
    return (await this.#listInstalled<StoreOffer>(STORE_OFFER, namespace)).map(({ status }) => status);
  }

  async #listInstalled<T>(resource: ApiResource, namespace: string | undefined): Promise<T[]> {
    const all = await this.list<T>(resource, namespace).catch(unless(isNotFound));
    if (all) return all;
    throw new UserError(`this cluster has no ${resource.kind} kind: install or upgrade Tenantry, or check --context`);
  }

  /** A plan is made before an upgrade too, when the cluster lacks the kinds that are new, and so has none of them. */
  async #itemsOf(kind: Kind): Promise<Item[]> {
    return (await this.list<Item>(ours(kind)).catch(unless(isNotFound))) ?? [];
  }

  /** In every namespace. */
  async resources(): Promise<Resources> {
    const [tenants, stores, items] = await Promise.all([
      this.listOurs<Tenant>('Tenant'),
      this.listOurs<ObjectStore>('ObjectStore'),
      Promise.all(ITEM_KINDS.map((kind) => this.#itemsOf(kind))),
    ]);
    return { tenants, stores, items: items.flat() };
  }

  namespaces(): Promise<KubeObject[]> {
    return this.list(CORE.Namespace);
  }

  input(namespace: string | undefined, kind: InputKind, name: string): Promise<KubeObject | undefined> {
    return getOrAdd(this.#inputs, `${kind} ${namespace}/${name}`, () => this.client.find(CORE[kind], namespace, name));
  }

  secretsOf(item: KubeObject): ConnectionSecrets {
    return connectionSecretsOf(this.client, item);
  }
}
