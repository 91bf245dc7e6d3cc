import { objectKey, TENANT_LABEL, type KubeObject } from '../../schemas/resource.ts';
import { POOL_LABEL, SERVER_LABEL, tenantKeyOf } from '../../schemas/tenant/server-labels.ts';
import { type Services, informerOf } from '../controllers/services.ts';
import { CORE, pathOf } from '../../kube/api.ts';
import type { KubeClient } from '../../kube/client.ts';
import { Informer } from '../../kube/informer.ts';

const SETS = { apiVersion: 'apps/v1', kind: 'StatefulSet', plural: 'statefulsets' };

/** Our StatefulSets, and the volume claims of all RustFS servers: the operator's bear the same label. */
export interface Volumes {
  sets: Informer;
  claims: Informer;
}

export async function watchVolumes(services: Services, signal: AbortSignal): Promise<Volumes> {
  const termsOf = (claim: KubeObject): string[] => [tenantKeyOf(claim)];
  const sets = informerOf(services, SETS, { labelSelector: TENANT_LABEL });
  const claims = informerOf(services, CORE.PersistentVolumeClaim, { labelSelector: SERVER_LABEL, termsOf });
  await Promise.all([sets.start(signal), claims.start(signal)]);
  return { sets, claims };
}

export function setOf({ sets }: Volumes, { metadata: { namespace, labels = {} } }: KubeObject): KubeObject | undefined {
  return sets.cache.get(objectKey(namespace, `${labels[SERVER_LABEL]}-${labels[POOL_LABEL]}`));
}

export function patchClaim(
  client: KubeClient,
  verb: string,
  { metadata }: KubeObject,
  body: object,
): Promise<KubeObject> {
  return client.request({
    operation: `${verb} claim ${metadata.name}`,
    method: 'PATCH',
    path: pathOf(CORE.PersistentVolumeClaim, metadata.namespace, metadata.name),
    contentType: 'application/merge-patch+json',
    body,
  });
}
