import { createHash } from 'node:crypto';
import { isDeepStrictEqual as equal } from 'node:util';
import pLimit from 'p-limit';
import { asDesired, CHILD_KINDS } from '../../functions/compose/children.ts';
import { isItem, type ItemKind } from '../../schemas/kinds/items.ts';
import { contains } from '../../schemas/values/json.ts';
import { API_VERSION, GROUP, keyOf, ownerReferenceTo, TENANT_LABEL, type KubeObject } from '../../schemas/resource.ts';
import type { Tenant } from '../../schemas/tenant/tenant.ts';
import { childTerms, TERMS } from '../controllers/cluster-view.ts';
import { type Services, informerOf } from '../controllers/services.ts';
import { asFailure, permanent, type Failure } from '../../failures/failure.ts';
import { pathOf } from '../../kube/api.ts';
import type { KubeClient } from '../../kube/client.ts';
import { Informer } from '../../kube/informer.ts';

const APPLIED = `${GROUP}/applied`;
const PARALLEL_WRITES = 8;

const controllerOf = ({ metadata }: KubeObject): string | undefined =>
  metadata.ownerReferences?.find((owner) => owner.controller)?.uid;
const digestOf = (object: KubeObject): string =>
  createHash('sha256').update(JSON.stringify(object)).digest('hex').slice(0, 16);
const versionOf = ({ metadata }: KubeObject): string => `${metadata.generation ?? metadata.resourceVersion}`;

/** A Tenant's children in the cluster: watches, applies and prunes them. */
export class Children {
  readonly informers = new Map<string, Informer>();
  readonly #ownInformers: Informer[] = [];
  readonly #client: KubeClient;
  /** By uid, the version that our last apply left, for objects that the API server respells. */
  readonly #applied = new Map<string | undefined, string>();

  constructor(services: Services) {
    const { client, view } = services;
    this.#client = client;
    for (const resource of CHILD_KINDS) {
      const { kind, apiVersion } = resource;
      const shared =
        apiVersion === API_VERSION &&
        ((kind === 'ObjectStore' ? view.stores : view.items[kind as ItemKind]) as unknown as Informer);
      const options = { labelSelector: TENANT_LABEL, optional: resource.needs !== undefined, termsOf: childTerms };
      const informer = shared || informerOf(services, resource, options);
      if (!shared) this.#ownInformers.push(informer);
      informer.cache.onChange((before, after) => after ?? this.#applied.delete(before?.metadata.uid));
      this.informers.set(kind, informer);
    }
  }

  async start(signal: AbortSignal): Promise<void> {
    await Promise.all(this.#ownInformers.map((informer) => informer.start(signal)));
  }

  /**
   * The children that the Tenant owns, and the servers that an earlier Tenant of its name left as orphans, whose shape it
   * must keep.
   */
  of(tenant: Tenant): KubeObject[] {
    const labelled = [...this.informers.values()].flatMap(({ cache }) => cache.find(TERMS.childOf(keyOf(tenant))));
    const orphansCount = !tenant.metadata.deletionTimestamp;
    return labelled.filter(
      (child) =>
        controllerOf(child) === tenant.metadata.uid || (orphansCount && !isItem(child) && !controllerOf(child)),
    );
  }

  /** Tries every child, and resolves to the first failure. */
  async makeMatch(tenant: Tenant, observed: KubeObject[], desired: KubeObject[]): Promise<Failure | undefined> {
    const name = (child: KubeObject): string => `${child.kind} ${child.metadata.name}`;
    const unclaimed = new Map(observed.map((child) => [name(child), child]));
    const writes: (() => Promise<void>)[] = [];
    for (const child of desired) {
      const existing = unclaimed.get(name(child));
      unclaimed.delete(name(child));
      // Before any write: items must not end up on a store that is someone else's.
      const conflict = existing ? undefined : await this.#conflictOver(tenant, child);
      if (conflict) return conflict;
      if (!existing || !this.#isCurrent(child, existing)) writes.push(() => this.#apply(tenant, child));
    }
    for (const child of unclaimed.values()) {
      if (controllerOf(child) && !child.metadata.deletionTimestamp)
        writes.push(() => this.#client.delete(this.#informer(child).resource, child));
    }
    const failures = await pLimit(PARALLEL_WRITES).map(writes, (write) => write().then(() => undefined, asFailure));
    return failures.find((failure) => failure?.severity === 'permanent') ?? failures.find(Boolean);
  }

  #informer({ kind }: KubeObject): Informer {
    return this.informers.get(kind) as Informer;
  }

  #isCurrent(desired: KubeObject, existing: KubeObject): boolean {
    if (existing.metadata.deletionTimestamp) return true;
    if (!controllerOf(existing)) return false;
    if (isItem(desired)) return equal(desired.spec, existing.spec);
    if (equal(desired, asDesired(existing))) return true;
    const untouched = this.#applied.get(existing.metadata.uid) === versionOf(existing);
    return existing.metadata.annotations?.[APPLIED] === digestOf(desired) && (untouched || contains(existing, desired));
  }

  /** Checked first, because a server-side apply would take over whatever has the name. */
  async #conflictOver(tenant: Tenant, child: KubeObject): Promise<Failure | undefined> {
    const { resource, cache } = this.#informer(child);
    const { namespace, name } = child.metadata;
    // Only the caches of our own kinds hold objects without our label.
    const holder =
      child.apiVersion === API_VERSION ? cache.get(keyOf(child)) : await this.#client.find(resource, namespace, name);
    if (!holder || controllerOf(holder) === tenant.metadata.uid) return undefined;
    const isOurOrphan = !controllerOf(holder) && holder.metadata.labels?.[TENANT_LABEL] === tenant.metadata.name;
    if (isOurOrphan) return undefined;
    return permanent(
      'ChildConflict',
      `${child.kind} ${name} exists and is not this Tenant's: delete it, with --cascade=orphan if it has pods`,
    );
  }

  async #apply(tenant: Tenant, child: KubeObject): Promise<void> {
    const informer = this.#informer(child);
    const { kind, metadata } = child;
    const annotations = isItem(child) ? undefined : { ...metadata.annotations, [APPLIED]: digestOf(child) };
    const { resource, cache } = informer;
    // Creating costs the API server less than applying, and an item's spec is one field, which any later apply takes.
    const how =
      isItem(child) && !cache.get(keyOf(child))
        ? { method: 'POST', path: `${pathOf(resource, metadata.namespace)}?fieldManager=tenantry` }
        : {
            method: 'PATCH',
            path: `${pathOf(resource, metadata.namespace, metadata.name)}?fieldManager=tenantry&force=true`,
            contentType: 'application/apply-patch+yaml',
          };
    const result = await this.#client.request({
      operation: `apply ${kind} ${metadata.name}`,
      ...how,
      body: { ...child, metadata: { ...metadata, annotations, ownerReferences: [ownerReferenceTo(tenant)] } },
    });
    if (!isItem(child)) this.#applied.set(result.metadata.uid, versionOf(result));
    informer.learn(result);
  }
}
