import type { Static, TArray, TString } from '@sinclair/typebox';
import { described, integer, list, object, oneOf, optional, text } from '../../validation/builders.ts';
import { sharedStoreRef } from '../../fields.ts';
import { LIMITS } from '../../validation/limits.ts';
import { BACKENDS, MOST_RETAINED_SHOWN } from '../object-store/object-store.ts';
import { API_VERSION, type KubeObject } from '../../resource.ts';
import { Sharing } from '../object-store/sharing.ts';
import { Phase } from '../../status.ts';

const names = (description: string): TArray<TString> => list(description, text('Its name.'), LIMITS.tenantItems);

export const StoreOfferStatus = object(
  'What a shared store gives this namespace. The worker writes it, for teams that cannot read the store.',
  {
    storeRef: described('What to put in a Bucket or AccessKey.', sharedStoreRef),
    backend: oneOf('The kind of server.', BACKENDS),
    phase: described("The store's.", Phase),
    features: names('What the backend has, and the store allows. A server of backend s3 may lack some.'),
    tiers: names('The Ready tiers, for storageClass in lifecycle rules.'),
    eventTargets: names('The targets that notifications may name.'),
    limits: Sharing.properties.limits,
    defaults: Sharing.properties.defaults,
    used: object('What counts against the limits.', {
      buckets: integer('Buckets, and retained buckets.'),
      accessKeys: integer('AccessKeys.'),
      totalQuota: text('Their quotas, added up.'),
      retainedBuckets: optional(
        list(
          'Buckets on the server whose Bucket is gone. Each counts until it is deleted.',
          text('Its name.'),
          MOST_RETAINED_SHOWN,
        ),
      ),
    }),
  },
);
export type StoreOfferStatus = Static<typeof StoreOfferStatus>;

export interface StoreOffer extends KubeObject {
  status: StoreOfferStatus;
}

/** It has no spec, and belongs in no file. */
export const STORE_OFFER = { apiVersion: API_VERSION, kind: 'StoreOffer', plural: 'storeoffers' };

export const OFFER_COLUMNS = {
  Backend: '.status.backend',
  Phase: '.status.phase',
  Tiers: '.status.tiers',
  Buckets: '.status.used.buckets',
  'Most buckets': '.status.limits.buckets',
  Quota: '.status.used.totalQuota',
  'Most quota': '.status.limits.totalQuota',
};
