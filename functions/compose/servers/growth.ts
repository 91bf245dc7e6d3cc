import { contains } from '../../../schemas/values/json.ts';
import type { Pool } from '../../../schemas/tenant/servers.ts';
import { checkSharedParity } from '../../../schemas/tenant/startup-checks.ts';
import { formatProblems } from '../../../schemas/validation/validate.ts';
import { KEY_FOLDER_VARIABLE, keyFolder, KMS_BACKEND_VARIABLE } from './pods/environment.ts';
import { imageFor } from './pods/image.ts';
import type { Layout } from './layout.ts';
import { isJoining, joiningDigestOf } from './stages.ts';
import { claims } from './pods/stateful-set.ts';
import { sizeAbove } from './pods/volumes.ts';
import {
  poolOf,
  variableOf,
  volumesOf,
  type ClaimTemplate,
  type PodTemplate,
  type StatefulSet,
  type Workload,
} from './pods/workload.ts';

const withoutScheme = (volumes: string): string => volumes.replace(/^https?:\/\//, '');

const withoutSize = ({ metadata, spec }: ClaimTemplate): unknown => ({
  metadata,
  spec: { ...spec, resources: undefined },
});

function refuseReshape(layout: Layout, running: PodTemplate): string | undefined {
  const inService = (entry: string): boolean => !layout.retired.includes(layout.poolIn(entry) ?? '');
  const before = volumesOf(running).filter(inService).map(withoutScheme);
  const after = layout.volumes().map(withoutScheme);
  const changed = before.findIndex((volumes, index) => volumes !== after[index]);
  if (changed < 0) return undefined;
  const was = before[changed] ?? '';
  if (was.startsWith('/') && after.length > 1)
    return 'spec.pools: RustFS cannot add a pool to one server with one volume: use a new Tenant';
  if (after.includes(was))
    return 'spec.pools: pools cannot be reordered: restore the order, and add new pools at the end';
  const pool = layout.pools[changed];
  return `${pool ? layout.fieldOf(pool) : 'spec.pools'}: servers, volumesPerServer and path cannot change (it runs on ${was}): restore them, and add a pool to grow`;
}

function refuseEdit(layout: Layout, pool: Pool, set: StatefulSet, workload: Workload): string | undefined {
  const field = `${layout.fieldOf(pool)}.persistence`;
  const recreate = `restore it, or delete StatefulSet ${set.metadata.name} with --cascade=orphan`;
  const wanted = claims(layout, pool);
  if (!contains(set.spec.volumeClaimTemplates, wanted.map(withoutSize))) {
    return `${field}: Kubernetes cannot change a StatefulSet's claims, persistent logs included: ${recreate}`;
  }
  for (const template of wanted) {
    const size = sizeAbove(template, set, workload);
    const sizeField = template.metadata.name === 'logs' ? 'spec.logging.storageSize' : field;
    if (size) return `${sizeField}: volumes cannot shrink: use ${size} or more`;
  }
  if ((set.spec.podManagementPolicy ?? 'Parallel') !== (layout.tenant.spec.podManagementPolicy ?? 'Parallel')) {
    return `spec.podManagementPolicy: Kubernetes cannot change it: ${recreate}`;
  }
  const keys = variableOf(set.spec.template, KEY_FOLDER_VARIABLE);
  if (keys !== undefined && keys !== keyFolder(layout, pool)) {
    return `spec.encryption: objects may be encrypted with the keys in ${keys}: ${recreate}`;
  }
  const { enabled, backend } = layout.tenant.spec.encryption ?? {};
  if (variableOf(set.spec.template, KMS_BACKEND_VARIABLE) === 'vault' && !(enabled && backend === 'vault')) {
    return `spec.encryption: objects may be encrypted with keys in Vault: ${recreate}`;
  }
  return undefined;
}

/** A new pool with a decommissioned pool's name would get that pool's volume claims, which are already formatted. */
function refuseReuse({ tenant: { spec, status }, retired }: Layout): string | undefined {
  const isNew = (name: string): boolean => status?.pools?.every((pool) => pool.name !== name) ?? false;
  const reused = spec.pools?.find(({ name }) => retired.includes(name) && isNew(name));
  return (
    reused &&
    `spec.pools: the volume claims of the decommissioned pool ${reused.name} still exist: choose another name, or remove the pool, delete its claims and add it again`
  );
}

/** Pods that were left without a StatefulSet, as in a move from the operator, still tell their own pool's shape. */
function refuseOrphans(layout: Layout, workload: Workload): string | undefined {
  const after = layout.volumes().map(withoutScheme);
  for (const pool of layout.pools.filter(({ name }) => !workload.setOf(name))) {
    const pod = workload
      .podsOf(pool.name)
      .find((candidate) => !candidate.metadata.deletionTimestamp && !joiningDigestOf(candidate));
    const was = pod && volumesOf(pod).find((entry) => entry.startsWith('/') || layout.poolIn(entry) === pool.name);
    if (was && !after.includes(withoutScheme(was)))
      return `${layout.fieldOf(pool)}: its pods run on ${was}: make servers, volumesPerServer, path and the chart's clusterDomain match that`;
  }
  return undefined;
}

/** Why the spec cannot be applied to the servers that exist, if it cannot. A pool that is still joining holds no data. */
export function refusePoolChange(layout: Layout, workload: Workload): string | undefined {
  const sets = workload.sets.filter((set) => !isJoining(set) && !layout.retired.includes(poolOf(set)));
  const poolFor = (set: StatefulSet): Pool | undefined => layout.pools.find(({ name }) => name === poolOf(set));
  const removed = sets.find((set) => !poolFor(set));
  if (removed) {
    return `spec.pools: pool ${poolOf(removed)} cannot be removed, because objects are spread over it: restore it, and decommission it with poolLifecycle`;
  }
  const { spec } = layout.tenant;
  const isGrowing = layout.pools.some(({ name }) => !sets.some((set) => poolOf(set) === name));
  const parity = checkSharedParity(
    { ...spec, image: imageFor(layout.tenant, workload) },
    isGrowing ? (spec.pools ?? []) : [],
  );
  if (spec.pools && layout.pools.length === 0)
    return 'spec.pools: every pool that is listed was decommissioned: restore the others';
  return [
    ...sets.map(
      (set) => refuseReshape(layout, set.spec.template) ?? refuseEdit(layout, poolFor(set) as Pool, set, workload),
    ),
    refuseOrphans(layout, workload),
    refuseReuse(layout),
    formatProblems(parity.map(({ path, message }) => ({ path: ['spec', ...path], message }))),
  ].find(Boolean);
}
