import { itemChildren } from '../../functions/compose/provisioning.ts';
import type { KubeObject } from '../../schemas/resource.ts';
import type { Tenant } from '../../schemas/tenant/tenant.ts';
import { validateResource } from '../../schemas/validation/validate.ts';
import { defined } from '../../schemas/values/json.ts';

/** The Tenant, or for a server with more than one Tenant can hold, its store and items. */
export function asResources(tenant: Tenant): KubeObject[] {
  if (validateResource('Tenant', tenant).length === 0) return [tenant];
  const { external, credsSecret, sharing, acceptRisks } = tenant.spec;
  const store = { ...tenant, kind: 'ObjectStore', spec: defined({ ...external, credsSecret, sharing, acceptRisks }) };
  return [
    store,
    ...itemChildren(tenant).map((item) => ({ ...item, metadata: { ...tenant.metadata, name: item.metadata.name } })),
  ];
}
