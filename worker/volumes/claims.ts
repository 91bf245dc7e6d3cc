import { MANAGED_BY_LABEL, MANAGED_BY_US, objectKey, TENANT_LABEL, type KubeObject } from '../../schemas/resource.ts';
import { POOL_LABEL, SERVER_LABEL, tenantKeyOf } from '../../schemas/tenant/server-labels.ts';
import { informerOf, type Services } from '../controllers/services.ts';
import { CORE, pathOf } from '../../kube/api.ts';
import type { KubeClient } from '../../kube/client.ts';
import { Informer } from '../../kube/informer.ts';
import { asFailure, type Failure } from '../../failures/failure.ts';
import { shorten } from '../../schemas/validation/limits.ts';
import { parseBytes } from '../../schemas/values/quantity.ts';
import {
  claimSizes,
  isSmallerThan,
  REFUSAL_ANNOTATION,
  requestOf,
  SIZES_ANNOTATION,
} from '../../schemas/tenant/volume-growth.ts';
import { parentKeyOf } from '../controllers/cluster-view.ts';
import { againstPruning } from '../../schemas/pruning.ts';

const SETS = { apiVersion: 'apps/v1', kind: 'StatefulSet', plural: 'statefulsets' };

/** Our StatefulSets, and the volume claims of all RustFS servers: the operator's bear the same label. */
interface Volumes {
  sets: Informer;
  claims: Informer;
}

export async function addVolumeChores(services: Services, signal: AbortSignal): Promise<void> {
  const termsOf = (claim: KubeObject): string[] => [tenantKeyOf(claim)];
  const sets = informerOf(services, SETS, { labelSelector: TENANT_LABEL });
  const claims = informerOf(services, CORE.PersistentVolumeClaim, { labelSelector: SERVER_LABEL, termsOf });
  await Promise.all([sets.start(signal), claims.start(signal)]);
  addVolumeGrowth(services, { sets, claims });
  addClaimProtection(services, { sets, claims });
}

function setOf({ sets }: Volumes, { metadata: { namespace, labels = {} } }: KubeObject): KubeObject | undefined {
  return sets.cache.get(objectKey(namespace, `${labels[SERVER_LABEL]}-${labels[POOL_LABEL]}`));
}

function patchClaim(client: KubeClient, verb: string, { metadata }: KubeObject, body: object): Promise<KubeObject> {
  return client.request({
    operation: `${verb} claim ${metadata.name}`,
    method: 'PATCH',
    path: pathOf(CORE.PersistentVolumeClaim, metadata.namespace, metadata.name),
    contentType: 'application/merge-patch+json',
    body,
  });
}

/** Asks for `size`. A refusal is written on the claim, where the Tenant's status finds it. */
async function grow(client: KubeClient, claim: KubeObject, size: string): Promise<KubeObject> {
  const { resourceVersion, annotations } = claim.metadata;
  try {
    const metadata = { resourceVersion, annotations: { [REFUSAL_ANNOTATION]: null } };
    return await patchClaim(client, 'grow', claim, { metadata, spec: { resources: { requests: { storage: size } } } });
  } catch (error) {
    const failure = asFailure(error);
    if (failure.severity !== 'permanent') throw failure;
    const refusal = shorten(`${size}: ${failure.message}`);
    if (annotations?.[REFUSAL_ANNOTATION] === refusal) return claim;
    return patchClaim(client, 'grow', claim, { metadata: { annotations: { [REFUSAL_ANNOTATION]: refusal } } });
  }
}

async function growClaims(client: KubeClient, claims: Informer, set: KubeObject): Promise<Failure | undefined> {
  let failure: Failure | undefined;
  for (const [name, size] of claimSizes(set)) {
    const claim = claims.cache.get(objectKey(set.metadata.namespace, name));
    if (!claim || !isSmallerThan(claim, size) || parseBytes(requestOf(claim.spec)) >= parseBytes(size)) continue;
    await grow(client, claim, size).then(
      (result) => claims.learn(result),
      (error: unknown) => (failure ??= asFailure(error)),
    );
  }
  return failure;
}

/** Grows the claims of pools to the sizes that their StatefulSets are annotated with, under every host. */
function addVolumeGrowth({ client, dispatcher }: Services, volumes: Volumes): void {
  const { sets, claims } = volumes;
  const wake = dispatcher.addChore('StatefulSet', {
    cache: sets.cache,
    storeOf: parentKeyOf,
    laneOf: () => 'volumes',
    reconcile: (set) => growClaims(client, claims, set),
  });
  const requestedSizesOf = (set: KubeObject | undefined): string =>
    `${set?.metadata.generation} ${set?.metadata.annotations?.[SIZES_ANNOTATION]}`;
  sets.cache.onChange((before, after) => requestedSizesOf(before) !== requestedSizesOf(after) && wake(after));
  claims.cache.onChange((_before, claim) => claim && wake(setOf(volumes, claim)));
}

/**
 * A volume claim whose StatefulSet has gone is at risk of being pruned. A claim that the RustFS operator made is ours once
 * a pool of ours uses it.
 */
function isOurs(claim: KubeObject, volumes: Volumes): boolean {
  const isMadeByUs = claim.metadata.labels?.[MANAGED_BY_LABEL] === MANAGED_BY_US[MANAGED_BY_LABEL];
  return isMadeByUs || setOf(volumes, claim) !== undefined;
}

/** Keeps GitOps tools from pruning the claims of pools. Labels stay as they are, since backups select by them. */
function addClaimProtection({ client, dispatcher }: Services, volumes: Volumes): void {
  const { sets, claims } = volumes;
  const wake = dispatcher.addChore('PersistentVolumeClaim', {
    cache: claims.cache,
    storeOf: tenantKeyOf,
    laneOf: () => 'volumes',
    async reconcile(claim) {
      const annotations = againstPruning(claim.metadata);
      if (Object.keys(annotations).length === 0 || !isOurs(claim, volumes)) return undefined;
      const metadata = { resourceVersion: claim.metadata.resourceVersion, annotations };
      claims.learn(await patchClaim(client, 'protect', claim, { metadata }));
      return undefined;
    },
  });
  sets.cache.onChange((before, after) => {
    if (after && !before) for (const claim of claims.cache.find(tenantKeyOf(after))) wake(claim);
  });
  claims.cache.onChange((_before, claim) => wake(claim));
}
