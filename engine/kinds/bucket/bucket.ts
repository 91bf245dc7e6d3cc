import type { Bucket, BucketStatus } from '../../../schemas/kinds/bucket/bucket.ts';
import { isInStoreNamespace } from '../../../schemas/kinds/definitions.ts';
import { condition, NO_CLUSTER_ID } from '../../../schemas/status.ts';
import type { Reconciler } from '../../loop/reconciler.ts';
import { resolveBucket, resolveClosing, type DesiredBucket } from './desired.ts';
import { beyondPermission, withheldFeatures } from './permission.ts';
import { observeBucket, portable, type ObservedBucket } from './observe.ts';
import { planBucket } from './plan.ts';
import { leavesOpen, planRemoval, toClose, toRemove } from './removal.ts';
import { surveyBuckets } from './survey.ts';
import { demandsOf, heldOnServer } from './demands.ts';
import { bucketAccounting } from './accounting.ts';

export const bucketReconciler: Reconciler<Bucket, BucketStatus, DesiredBucket, ObservedBucket> = {
  forTeams: {
    exceeds: beyondPermission,
    withheld: withheldFeatures,
    demands: demandsOf,
    heldOnServer,
    withDefaults: (spec, { defaults }) => ({
      ...defaults,
      ...spec,
      ...(spec.quota && { quota: { ...defaults?.quota, ...spec.quota } }),
    }),
  },

  accounting: bucketAccounting,
  resolve: resolveBucket,
  resolveClosing,
  observe: observeBucket,
  plan: planBucket,

  describe({ ownerMark, bucketId }, { reason }, clusterId) {
    if (!clusterId) return { conditions: [NO_CLUSTER_ID] };
    const marked = bucketId !== undefined && ownerMark !== undefined && reason !== 'OwnedByAnother';
    return { conditions: [condition('Reclaimable', marked, marked ? 'Reconciled' : reason)] };
  },

  survey: surveyBuckets,

  ownership: {
    claim: ({ name }, { bucketName }) => ({ name: bucketName ?? name }),
    namesOf(bucket) {
      const { spec, status } = bucket;
      // A Bucket in another namespace may be refused an exact name, so it blocks one only once it has it.
      const name =
        status?.bucketName ?? (spec.naming === 'Exact' && isInStoreNamespace(bucket) ? spec.name : undefined);
      return name === undefined ? [] : [name];
    },
    keysIn: ({ keys = [] }) => keys.map(({ accessKeyId }) => accessKeyId),
    portable,
  },

  removal: {
    toRemove,
    toClose,
    leavesOpen,
    plan: planRemoval,
  },
};
