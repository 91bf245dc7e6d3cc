import { asFailure, type Failure } from '../../failures/failure.ts';
import { shorten } from '../../schemas/validation/limits.ts';
import { parseBytes } from '../../schemas/values/quantity.ts';
import { objectKey, type KubeObject } from '../../schemas/resource.ts';
import {
  claimSizes,
  isSmallerThan,
  REFUSAL_ANNOTATION,
  requestOf,
  SIZES_ANNOTATION,
} from '../../schemas/tenant/volume-growth.ts';
import { parentKeyOf } from '../controllers/cluster-view.ts';
import type { Services } from '../controllers/services.ts';
import type { KubeClient } from '../../kube/client.ts';
import type { Informer } from '../../kube/informer.ts';
import { patchClaim, setOf, type Volumes } from './claims.ts';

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
export function addVolumeGrowth({ client, dispatcher }: Services, volumes: Volumes): void {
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
