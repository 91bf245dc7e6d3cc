import { defined } from '../schemas/values/json.ts';
import { KINDS, type Kind } from '../schemas/kinds/definitions.ts';
import { API_VERSION } from '../schemas/resource.ts';

/** One kind, as the Kubernetes API serves it. */
export interface ApiResource {
  apiVersion: string;
  kind: string;
  plural: string;
}

const core = (kind: string): ApiResource => ({ apiVersion: 'v1', kind, plural: `${kind.toLowerCase()}s` });

export const CORE = {
  Secret: core('Secret'),
  ConfigMap: core('ConfigMap'),
  Namespace: core('Namespace'),
  Event: core('Event'),
  PersistentVolumeClaim: core('PersistentVolumeClaim'),
};
export const LEASES: ApiResource = { apiVersion: 'coordination.k8s.io/v1', kind: 'Lease', plural: 'leases' };

export function ours(kind: Kind): ApiResource {
  return { apiVersion: API_VERSION, kind, plural: KINDS[kind].plural };
}

export function pathOf({ apiVersion, plural }: ApiResource, namespace?: string, name?: string): string {
  const scope = namespace ? `/namespaces/${encodeURIComponent(namespace)}` : '';
  return `${apiVersion === 'v1' ? '/api' : '/apis'}/${apiVersion}${scope}/${plural}${name ? `/${encodeURIComponent(name)}` : ''}`;
}

export function asMetadataOnly(list: boolean): string {
  return `application/json;as=PartialObjectMetadata${list ? 'List' : ''};g=meta.k8s.io;v=v1`;
}

export function withQuery(path: string, query: Record<string, string | undefined>): string {
  return `${path}?${new URLSearchParams(defined(query) as Record<string, string>).toString()}`;
}
