import { againstPruning } from '../../schemas/pruning.ts';
import { MANAGED_BY_LABEL, MANAGED_BY_US, type KubeObject } from '../../schemas/resource.ts';
import { tenantKeyOf } from '../../schemas/tenant/server-labels.ts';
import type { Services } from '../controllers/services.ts';
import { patchClaim, setOf, type Volumes } from './claims.ts';

/**
 * A volume claim whose StatefulSet has gone is at risk of being pruned. A claim that the RustFS operator made is ours once
 * a pool of ours uses it.
 */
function isOurs(claim: KubeObject, volumes: Volumes): boolean {
  const isMadeByUs = claim.metadata.labels?.[MANAGED_BY_LABEL] === MANAGED_BY_US[MANAGED_BY_LABEL];
  return isMadeByUs || setOf(volumes, claim) !== undefined;
}

/** Keeps GitOps tools from pruning the claims of pools. Labels stay as they are, since backups select by them. */
export function addClaimProtection({ client, dispatcher }: Services, volumes: Volumes): void {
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
