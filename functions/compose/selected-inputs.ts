import { SERVER_LABEL } from '../../schemas/tenant/server-labels.ts';
import type { Tenant } from '../../schemas/tenant/tenant.ts';
import type { ChildKind } from './children.ts';

/** What Kubernetes makes from a Tenant's StatefulSets. compose() reads them, and they are never its children. */
export const SERVER_PARTS: ChildKind[] = [
  { apiVersion: 'v1', kind: 'Pod', plural: 'pods' },
  { apiVersion: 'v1', kind: 'PersistentVolumeClaim', plural: 'persistentvolumeclaims' },
];

export interface SelectedInput extends ChildKind {
  labels: Record<string, string>;
}

/** The objects of the Tenant's namespace that compose() needs to see, by label. */
export function selectedInputs({ metadata, spec }: Tenant): SelectedInput[] {
  // An invalid Tenant may have no spec.
  return spec?.pools ? SERVER_PARTS.map((kind) => ({ ...kind, labels: { [SERVER_LABEL]: metadata.name } })) : [];
}
