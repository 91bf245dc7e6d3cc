import { namedInputs, type NamedInput } from '../../functions/compose/named-inputs.ts';
import type { ComposeOptions } from '../../functions/compose/observed.ts';
import type { Problem } from '../../schemas/validation/builders.ts';
import { inputKey, type InputKind } from '../../schemas/inputs.ts';
import { GROUP, isLeaving, keyOf, objectKey, type KubeObject } from '../../schemas/resource.ts';
import { summarize } from '../../schemas/status.ts';
import { countItems, type Tenant, type TenantStatus } from '../../schemas/tenant/tenant.ts';
import { validateResource } from '../../schemas/validation/validate.ts';
import { parentKeyOf, TERMS } from '../controllers/cluster-view.ts';
import { type Services, informerOf } from '../controllers/services.ts';
import { intentOf } from '../controllers/wake-ups.ts';
import { transient, type Failure } from '../../failures/failure.ts';
import { CORE, ours } from '../../kube/api.ts';
import { Informer } from '../../kube/informer.ts';
import { ObjectWriter } from '../../kube/writes.ts';
import { Children } from './children.ts';
import { compose } from '../../functions/compose/compose.ts';
import { finalize } from '../../functions/compose/finalize.ts';
import { SERVER_PARTS } from '../../functions/compose/selected-inputs.ts';
import { SERVER_LABEL, tenantKeyOf } from '../../schemas/tenant/server-labels.ts';

const FINALIZER = `${GROUP}/children`;

/**
 * Changes to children are gathered for a time that grows with the Tenant, because so does the cost of storing its
 * status. While items are still Pending, a sync has only progress to tell.
 */
function gatherMs(items: number, isUnderWay: boolean): number {
  return 20 + (isUnderWay ? Math.min(items * 8, 10_000) : Math.min(items, 2000));
}

/** With Kubernetes' own finalizers, the garbage collector decides what becomes of the children. */
function isOursToDelete({ metadata: { finalizers = [] } }: Tenant): boolean {
  return finalizers.includes(FINALIZER) && !finalizers.includes('orphan') && !finalizers.includes('foregroundDeletion');
}

/** A failure to apply the children takes the place of the verdict of `compose()`. */
function withFailure(status: TenantStatus, failure: Failure, tenant: Tenant, now: Date): TenantStatus {
  const others = status.conditions?.filter(({ type }) => !['Ready', 'Reconciling', 'Stalled'].includes(type)) ?? [];
  const summary = summarize(
    failure.toVerdict([]),
    others,
    tenant.status?.conditions,
    tenant.metadata.generation ?? 0,
    now,
  );
  return { ...status, cause: undefined, ...summary };
}

/** What follows from a Tenant's spec alone. */
interface Known {
  intent: string;
  problems: Problem[];
  inputs: NamedInput[];
  reads: Set<string>;
  size: number;
}

/** The built-in host: gives Tenants to `compose()`, and applies what it answers. */
class Driver {
  readonly tenants: Informer<Tenant>;
  readonly children: Children;
  /** The pods and volume claims of RustFS servers, by Tenant. No other pod or claim is watched. */
  readonly parts: Informer[];
  /** By Tenant, from its last sync. */
  readonly known = new Map<string, Known>();
  readonly #services: Services;
  readonly #options: ComposeOptions;

  constructor(services: Services, options: ComposeOptions) {
    const termsOf = (tenant: Tenant): string[] => [TERMS.inNamespace(tenant.metadata.namespace)];
    // A Tenant's store has its name.
    const keeps = (tenant: Tenant): boolean => services.view.shard.keeps(keyOf(tenant));
    this.tenants = informerOf(services, ours('Tenant'), { termsOf, keeps });
    this.children = new Children(services);
    const ofServers = { labelSelector: SERVER_LABEL, termsOf: (part: KubeObject) => [tenantKeyOf(part)] };
    this.parts = SERVER_PARTS.map((resource) => informerOf(services, resource, ofServers));
    this.#services = services;
    this.#options = options;
  }

  async sync(tenant: Tenant): Promise<Failure | undefined> {
    const { client, events } = this.#services;
    const writer = new ObjectWriter(client, this.tenants, tenant);
    const isOurs = !isLeaving(tenant) || isOursToDelete(tenant);
    await writer.setFinalizer(FINALIZER, isOurs);
    if (!isOurs) return undefined;

    const { inputs, problems } = this.#knownOf(tenant);
    const related = await this.#read(tenant, inputs);
    const parts = this.parts.flatMap(({ cache }) => cache.find(keyOf(tenant)));
    const observed = { tenant, children: this.children.of(tenant), related: [...related, ...parts], problems };
    const now = new Date();
    const options = {
      ...this.#options,
      certManager: this.children.informers.get('Certificate')?.served,
      gatewayApi: this.children.informers.get('HTTPRoute')?.served,
    };
    const response = isLeaving(tenant) ? finalize(observed, now) : compose(observed, now, options);
    if ('finalized' in response && response.finalized)
      return writer.setFinalizer(FINALIZER, false).then(() => undefined);

    const failure = await this.children.makeMatch(tenant, observed.children, response.children);
    if (failure?.severity === 'stale') return failure;
    const status = failure ? withFailure(response.status, failure, tenant, now) : response.status;
    await writer.setStatus(status);
    const { phase, reason = '', message = '' } = status;
    if (phase !== tenant.status?.phase && phase !== 'Pending')
      events.record(tenant, { type: phase === 'Ready' ? 'Normal' : 'Warning', reason, message });
    return failure ?? (phase === 'Pending' ? transient('Progressing', message) : undefined);
  }

  #knownOf(tenant: Tenant): Known {
    const earlier = this.known.get(keyOf(tenant));
    if (earlier?.intent === intentOf(tenant)) return earlier;
    const problems = validateResource('Tenant', tenant);
    const inputs = namedInputs(tenant, problems);
    const reads = new Set(inputs.map(inputKey));
    const known = { intent: intentOf(tenant), problems, inputs, reads, size: countItems(tenant.spec) };
    this.known.set(keyOf(tenant), known);
    return known;
  }

  async #read({ metadata: { namespace } }: Tenant, inputs: NamedInput[]): Promise<KubeObject[]> {
    const { client, view } = this.#services;
    const related: KubeObject[] = [];
    for (const { kind, name, content } of inputs) {
      const object = content
        ? await client.find(CORE[kind], namespace, name)
        : view.inputs[kind].cache.get(objectKey(namespace, name));
      if (object) related.push(object);
    }
    return related;
  }
}

/** Adds Tenants to what a worker reconciles. */
export async function addDriver(services: Services, options: ComposeOptions, signal: AbortSignal): Promise<void> {
  const { dispatcher } = services;
  const driver = new Driver(services, options);
  const { cache } = driver.tenants;
  services.view.shard.follow(driver.tenants);
  await Promise.all([driver.tenants, driver.children, ...driver.parts].map((watcher) => watcher.start(signal)));
  dispatcher.register<Tenant>('Tenant', {
    cache,
    storeOf: keyOf,
    laneOf: () => 'tenants',
    reconcile: (tenant) => driver.sync(tenant),
  });
  for (const tenant of cache.all()) dispatcher.wake(tenant, 'normal');

  const wakeSoon = (tenant: Tenant | undefined): void => {
    if (!tenant) return;
    const isUnderWay = tenant.status?.phase === 'Pending' && services.view.hasItems(TERMS.pending(keyOf(tenant)));
    dispatcher.wake(tenant, 'normal', gatherMs(driver.known.get(keyOf(tenant))?.size ?? 0, isUnderWay));
  };
  cache.onChange((before, after) => {
    if (after && intentOf(before) !== intentOf(after)) dispatcher.wake(after, 'change');
    if (before && !after) driver.known.delete(keyOf(before));
  });
  services.view.shard.onOpen((storeKey) => wakeSoon(cache.get(storeKey)));
  for (const informer of driver.parts)
    informer.cache.onChange((before, after) => wakeSoon(cache.get(tenantKeyOf((after ?? before) as KubeObject))));
  for (const informer of driver.children.informers.values()) {
    informer.cache.onChange((before, after) => wakeSoon(cache.get(parentKeyOf((before ?? after) as KubeObject))));
  }
  for (const kind of Object.keys(services.view.inputs) as InputKind[]) {
    services.view.inputs[kind].cache.onChange((before, after) => {
      const { namespace, name } = ((after ?? before) as KubeObject).metadata;
      const readers = cache
        .find(TERMS.inNamespace(namespace))
        .filter((tenant) => driver.known.get(keyOf(tenant))?.reads.has(inputKey({ kind, name })));
      readers.forEach(wakeSoon);
    });
  }
}
