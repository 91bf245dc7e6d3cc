import type { Problem } from '../../schemas/validation/builders.ts';
import { inputKey } from '../../schemas/inputs.ts';
import type { KubeObject } from '../../schemas/resource.ts';
import type { Tenant, TenantStatus } from '../../schemas/tenant/tenant.ts';
import { getOrAdd } from '../../schemas/values/maps.ts';

export interface Observed {
  tenant: Tenant;
  /** The children that exist, with their status. */
  children: KubeObject[];
  /** The objects that `namedInputs(tenant)` names and `selectedInputs(tenant)` selects. */
  related: KubeObject[];
  /** What is wrong with the Tenant, from a caller that has already validated it. */
  problems?: Problem[];
}

export interface ComposeOptions {
  /** Leave user and group ids to the platform, and default `hostUsers` to false. */
  openshift?: boolean;
  /** Default `cluster.local`. */
  clusterDomain?: string;
  /** Whether the host can create cert-manager Certificates. Default true. */
  certManager?: boolean;
  /** Whether the host can create HTTPRoutes. Default true. */
  gatewayApi?: boolean;
}

export interface Desired {
  children: KubeObject[];
  status: TenantStatus;
  resyncAfterSeconds: number;
}

/** Objects of one namespace, by kind and name. */
export class Lookup {
  readonly all: KubeObject[];
  readonly #byKind = new Map<string, Map<string, KubeObject>>();

  constructor(objects: KubeObject[]) {
    this.all = objects;
    for (const object of objects)
      getOrAdd(this.#byKind, object.kind, () => new Map()).set(object.metadata.name, object);
  }

  get(kind: string, name: string): KubeObject | undefined {
    return this.#byKind.get(kind)?.get(name);
  }

  ofKind(kind: string): KubeObject[] {
    return [...(this.#byKind.get(kind)?.values() ?? [])];
  }

  secretValue(name: string, key: string): string | undefined {
    const encoded = this.get('Secret', name)?.data?.[key];
    return encoded ? Buffer.from(encoded, 'base64').toString() : undefined;
  }
}

export function keyOf(object: KubeObject): string {
  return inputKey({ kind: object.kind, name: object.metadata.name });
}
