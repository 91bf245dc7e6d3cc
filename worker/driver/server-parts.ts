import { SERVER_PARTS } from '../../functions/compose/selected-inputs.ts';
import { keyOf, type KubeObject } from '../../schemas/resource.ts';
import { SERVER_LABEL, tenantKeyOf } from '../../schemas/tenant/server-labels.ts';
import type { Tenant } from '../../schemas/tenant/tenant.ts';
import { type Services, informerOf } from '../controllers/services.ts';
import { Informer } from '../../kube/informer.ts';

/** The pods and claims of RustFS servers, by Tenant. No other pod or claim is watched. */
export class ServerParts {
  readonly #informers: Informer[];

  constructor(services: Services) {
    const options = { labelSelector: SERVER_LABEL, termsOf: (part: KubeObject) => [tenantKeyOf(part)] };
    this.#informers = SERVER_PARTS.map((resource) => informerOf(services, resource, options));
  }

  async start(signal: AbortSignal): Promise<void> {
    await Promise.all(this.#informers.map((informer) => informer.start(signal)));
  }

  of(tenant: Tenant): KubeObject[] {
    return this.#informers.flatMap(({ cache }) => cache.find(keyOf(tenant)));
  }

  onChange(listener: (tenantKey: string) => void): void {
    for (const { cache } of this.#informers)
      cache.onChange((before, after) => listener(tenantKeyOf((after ?? before) as KubeObject)));
  }
}
