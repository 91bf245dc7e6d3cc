import { againstPruning } from '../../schemas/pruning.ts';
import { MANAGED_BY_LABEL, MANAGED_BY_US, objectKey, type KubeObject } from '../../schemas/resource.ts';
import { SERVER_LABEL } from '../../schemas/server-labels.ts';
import type { Dispatcher } from '../controllers/dispatcher.ts';
import type { Services } from '../controllers/services.ts';
import { patchClaim, setOf, type Volumes } from './claims.ts';

const storeOf = ({ metadata }: KubeObject): string =>
  objectKey(metadata.namespace, metadata.labels?.[SERVER_LABEL] ?? '');

/** A claim whose StatefulSet has gone is the one at risk. One that the operator made is ours once a pool of ours has it. */
function isOurs(claim: KubeObject, volumes: Volumes): boolean {
  const isMadeByUs = claim.metadata.labels?.[MANAGED_BY_LABEL] === MANAGED_BY_US[MANAGED_BY_LABEL];
  return isMadeByUs || setOf(volumes, claim) !== undefined;
}

/** Keeps GitOps tools from pruning the claims of pools. Labels stay as they are, since backups select by them. */
export function addClaimProtection({ client, view }: Services, dispatcher: Dispatcher, volumes: Volumes): void {
  const { sets, claims } = volumes;
  dispatcher.register('PersistentVolumeClaim', {
    cache: claims.cache,
    foreign: true,
    storeOf,
    laneOf: () => 'volumes',
    async reconcile(claim) {
      const annotations = againstPruning(claim.metadata);
      if (Object.keys(annotations).length === 0 || !isOurs(claim, volumes)) return undefined;
      const metadata = { resourceVersion: claim.metadata.resourceVersion, annotations };
      claims.learn(await patchClaim(client, 'protect', claim, { metadata }));
      return undefined;
    },
  });
  const wakeAll = (): void => [...claims.cache.all()].forEach((claim) => dispatcher.wake(claim, 'normal'));
  wakeAll();
  view.shard.onOpen(wakeAll);
  sets.cache.onChange((before) => before ?? wakeAll());
  claims.cache.onChange((_before, claim) => claim && dispatcher.wake(claim, 'normal'));
}
