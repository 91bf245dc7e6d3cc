import equal from 'fast-deep-equal';
import type { BucketSpec, BucketStatus } from '../../../schemas/bucket.ts';
import { condition } from '../../../schemas/status.ts';
import { tiersNamedBy } from '../../../s3-documents/lifecycle.ts';
import { permanent, transient, type Failure } from '../../../failures/failure.ts';
import type { Context, Reconciler } from '../../reconciler.ts';
import { CONNECTION, observeConnection } from './connection.ts';
import { identityOf, resolveBucket, type DesiredBucket } from './desired.ts';
import { isOurs, locate } from './locate.ts';
import { OBJECT_LOCK, planBucket, type ObservedBucket } from './plan.ts';
import { readSettings, settingsInPlay } from './settings.ts';

async function findMissingTier({ settings }: DesiredBucket, context: Context): Promise<Failure | undefined> {
  for (const tier of tiersNamedBy(settings.lifecycle)) {
    const declared = context.declared('Tier', tier);
    if (declared === 'Ready') continue;
    if (declared) return transient('WaitingForTier', `lifecycle is waiting for tier ${tier}, which is ${declared}`);
    if ((await context.backend.tiers?.list(true))?.some(({ name }) => name === tier)) continue;
    const message = `lifecycle is waiting for tier ${tier}, which is neither declared nor on the server: declare it, or correct storageClass`;
    // In a cluster the Tier may simply not have been applied yet.
    return context.stateless ? permanent('WaitingForTier', message) : transient('WaitingForTier', message);
  }
  return undefined;
}

async function observeBucket(desired: DesiredBucket, status: BucketStatus, context: Context): Promise<ObservedBucket> {
  const { buckets, settings: api, capabilities } = context.backend;
  const location = await locate(desired, status, buckets);
  const { name, bucket, conflict } = location;
  if (conflict || bucket?.names.includes(name) === false)
    return { ...location, settings: {}, connection: { is: 'unmanaged' } };

  const inPlay = settingsInPlay(desired, status);
  const settings = bucket ? await readSettings(api, name, inPlay) : {};
  const wouldSuspend = settings.versioning && !desired.settings.versioning;
  const lockMatters = desired.objectLock !== undefined || status.managed?.includes(OBJECT_LOCK) || wouldSuspend;
  return {
    ...location,
    settings,
    objectLock:
      bucket && lockMatters && !capabilities.lacks.includes('object lock')
        ? await buckets.hasObjectLock(name)
        : undefined,
    missingTier: equal(settings.lifecycle, desired.settings.lifecycle)
      ? undefined
      : await findMissingTier(desired, context),
    connection: await observeConnection(desired, status, bucket && name, context),
  };
}

export const bucketReconciler: Reconciler<BucketSpec, BucketStatus, DesiredBucket, ObservedBucket> = {
  resolve: resolveBucket,
  claim: ({ name }, { bucketName }) => ({ name: bucketName ?? name }),
  namesOf({ metadata, spec, status }) {
    // A Bucket in another namespace can never get an exact name, so it must not be able to block one.
    const isLocal = (spec.storeRef.namespace ?? metadata.namespace) === metadata.namespace;
    const name = status?.bucketName ?? (spec.naming === 'Exact' && isLocal ? spec.name : undefined);
    return name === undefined ? [] : [name];
  },
  observe: observeBucket,
  plan: planBucket,

  describe({ ownerMark, bucketId }, { reason }, clusterId) {
    if (!clusterId)
      return {
        conditions: [
          condition('Reclaimable', false, 'NoClusterId', 'CLUSTER_ID is not set, so nothing is marked or reclaimed'),
        ],
      };
    const marked = bucketId !== undefined && ownerMark !== undefined && reason !== 'OwnedByAnother';
    return { conditions: [condition('Reclaimable', marked, marked ? 'Reconciled' : reason)] };
  },

  toRemove({ spec, status }) {
    const name = status?.bucketName ?? spec.name;
    const hasKey = spec.connectionSecret !== undefined || status?.managed?.includes(CONNECTION);
    if (spec.deletionPolicy === 'Delete') return `bucket ${name}`;
    return hasKey ? `the key for bucket ${name}` : undefined;
  },

  async remove(item, { backend, clusterId, grant, connectionSecrets }) {
    const { spec, status = {} } = item;
    const desired = identityOf(item, clusterId);
    const { name, bucket, conflict } = await locate(desired, status, backend.buckets);
    if (conflict || (bucket && !isOurs(desired, status, bucket))) return;
    if (status.managed?.includes(CONNECTION)) await backend.bucketKeys.revoke(bucket?.id ?? status.bucketId ?? name);
    if (status.connectionSecret) await connectionSecrets?.remove(status.connectionSecret);
    if (bucket && spec.deletionPolicy === 'Delete' && grant !== 'none') await backend.buckets.remove(bucket);
  },
};
