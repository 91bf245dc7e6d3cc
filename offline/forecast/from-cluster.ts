import { SERVER_LABEL } from '../../schemas/tenant/server-labels.ts';
import { RehearsedSecrets } from '../rehearsal/secrets.ts';
import { CHILD_KINDS } from '../../functions/compose/children.ts';
import { selectedInputs } from '../../functions/compose/selected-inputs.ts';
import { unless } from '../../failures/overlook.ts';
import { isNotFound } from '../../kube/client.ts';
import { CLAIMS, STORAGE_CLASSES, type Claim } from '../../schemas/claims/claim.ts';
import type { LiveClaims } from './claims.ts';
import { isLeaving, TENANT_LABEL } from '../../schemas/resource.ts';
import { LiveCluster, type ClusterOptions } from '../../kube/live.ts';
import type { Present } from './present.ts';
import { byId } from './revision.ts';

const STATEFUL_SETS = CHILD_KINDS.filter(({ kind }) => kind === 'StatefulSet');

export async function presentInCluster(options: ClusterOptions): Promise<Present> {
  const cluster = new LiveCluster(options);
  const [{ tenants, stores, items }, namespaces] = await Promise.all([cluster.resources(), cluster.namespaces()]);
  return {
    objects: byId([...tenants, ...stores, ...items, ...namespaces]),
    input: (namespace, kind, name) => cluster.input(namespace, kind, name),
    secrets: new RehearsedSecrets((item, name) => cluster.secretsOf(item).read(name)),
    async serversOf(tenant) {
      const { namespace, name } = tenant.metadata;
      const sets = STATEFUL_SETS.map((kind) => cluster.list(kind, namespace, `${TENANT_LABEL}=${name}`));
      const parts = selectedInputs(tenant).map((kind) => cluster.list(kind, namespace, `${SERVER_LABEL}=${name}`));
      const [children, related] = await Promise.all([Promise.all(sets), Promise.all(parts)]);
      return { children: children.flat(), related: related.flat() };
    },
  };
}

export async function claimsInCluster(options: ClusterOptions): Promise<LiveClaims> {
  const cluster = new LiveCluster(options);
  // The change may be the one that installs their CRD.
  const [classes, claims = []] = await Promise.all([
    cluster.list(STORAGE_CLASSES),
    cluster.list<Claim>(CLAIMS).catch(unless(isNotFound)),
  ]);
  return { classes, claims: claims.filter((claim) => !isLeaving(claim)) };
}
