import { contains, isObject } from '../../../schemas/json.ts';
import { parseBytes } from '../../../schemas/quantity.ts';
import type { Pool } from '../../../schemas/servers.ts';
import type { Tenant } from '../../../schemas/tenant.ts';
import { inOrder } from '../children.ts';
import type { ComposeOptions, Lookup } from '../observed.ts';
import { KEY_FOLDER_VARIABLE, keyFolder, VOLUMES_VARIABLE } from './environment.ts';
import { Layout } from './layout.ts';
import { claims, type Claim, type StatefulSet } from './stateful-set.ts';

function variableOf(set: StatefulSet, name: string): string | undefined {
  const container = set.spec.template.spec.containers.find((entry) => entry.name === 'rustfs');
  return container?.env?.find((variable) => variable.name === name)?.value;
}

const withoutScheme = (volumes: string): string => volumes.replace(/^https?:\/\//, '');

/** The API server rewrites 1024Gi as 1Ti. */
function comparable({ metadata, spec }: Claim): unknown {
  const requests = isObject(spec.resources) && isObject(spec.resources.requests) ? spec.resources.requests : {};
  return { metadata, spec: { ...spec, resources: parseBytes(String(requests.storage)) || 0 } };
}

function refuseReshape(layout: Layout, pool: Pool, set: StatefulSet): string | undefined {
  const field = `spec.pools[${layout.pools.indexOf(pool)}]`;
  const before = (variableOf(set, VOLUMES_VARIABLE) ?? '').split(' ').filter(Boolean).map(withoutScheme);
  const after = layout.volumes().map(withoutScheme);
  const changed = before.findIndex((volumes, index) => volumes !== after[index]);
  if (changed >= 0) {
    const was = before[changed] ?? '';
    if (was.startsWith('/') && after.length > 1)
      return 'spec.pools: RustFS cannot add a pool to one server with one volume: use a new Tenant';
    if (after.includes(was))
      return 'spec.pools: pools cannot be reordered: restore the order, and add new pools at the end';
    return `spec.pools[${changed}]: servers, volumesPerServer and path cannot change (it runs on ${was}): restore them, and add a pool to grow`;
  }
  const recreate = `restore it, or delete StatefulSet ${set.metadata.name} with --cascade=orphan`;
  if (!contains(set.spec.volumeClaimTemplates?.map(comparable), claims(layout, pool).map(comparable))) {
    return `${field}.persistence: Kubernetes cannot change a StatefulSet's claims, persistent logs included: ${recreate}`;
  }
  if ((set.spec.podManagementPolicy ?? 'Parallel') !== (layout.tenant.spec.podManagementPolicy ?? 'Parallel')) {
    return `spec.podManagementPolicy: Kubernetes cannot change it: ${recreate}`;
  }
  const keys = variableOf(set, KEY_FOLDER_VARIABLE);
  if (keys !== undefined && keys !== keyFolder(layout, pool)) {
    return `spec.encryption: objects may be encrypted with the keys in ${keys}: ${recreate}`;
  }
  return undefined;
}

/** Why the spec cannot be applied to the StatefulSets that exist, if it cannot. */
export function refusePoolChange(tenant: Tenant, existing: Lookup, options: ComposeOptions): string | undefined {
  const sets = inOrder(existing.ofKind('StatefulSet')).filter(
    (set) => !set.metadata.deletionTimestamp,
  ) as StatefulSet[];
  const layout = new Layout(tenant, options);
  const poolOf = (set: StatefulSet): Pool | undefined =>
    layout.pools.find((pool) => layout.name(pool.name) === set.metadata.name);
  const removed = sets.find((set) => !poolOf(set));
  if (removed) {
    const name = removed.metadata.name.slice(layout.name('').length);
    return `spec.pools: pool ${name} cannot be removed, because objects are spread over it: restore it`;
  }
  return sets.map((set) => refuseReshape(layout, poolOf(set) as Pool, set)).find(Boolean);
}
