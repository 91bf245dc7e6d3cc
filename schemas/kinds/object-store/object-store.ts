import { Type, type Static } from '@sinclair/typebox';
import {
  constrained,
  flag,
  list,
  object,
  oneOf,
  optional,
  text,
  type Problem,
  type Rule,
} from '../../validation/builders.ts';
import { StoreDecommission, StoreServers } from './decommission.ts';
import { caReference, endpoint, region } from '../../fields.ts';
import { keyPairReference } from '../../keys/key-pair.ts';
import { CLOSING_ANNOTATION, GROUP, type Resource } from '../../resource.ts';
import { workerStatusFields } from '../../status.ts';
import { Sharing } from './sharing.ts';
import { StsSettings } from '../../keys/sts.ts';
import { duration } from '../../values/duration.ts';
import { acceptRisks, type Risk } from './risks.ts';

export const BACKENDS = ['rustfs', 'minio', 'garage', 's3'] as const;
export type BackendName = (typeof BACKENDS)[number];

export const publicEndpoint = optional(
  endpoint('The S3 endpoint as clients outside the cluster reach it, for generated Secrets.'),
);

const serverFields = {
  backend: oneOf('The kind of server. s3 is any other that has the standard S3 API.', BACKENDS),
  endpoint: endpoint('The S3 endpoint.'),
  adminEndpoint: optional(endpoint("Garage's admin API. Required for garage, refused for the others.")),
  iamEndpoint: optional(endpoint('For s3: the standard IAM API. Without it the store has buckets, and gives no keys.')),
  hostStyle: optional(flag("For s3: put a bucket's name in the host, and not in the path. Default false.")),
  region: optional(region('The region to sign requests for. Default us-east-1, or garage for Garage.')),
  caSecret: optional(caReference("A Secret with the CA that signed the server's certificate.")),
  resync: optional(
    duration("How often its items are checked for drift, if less often than the worker's RESYNC. Default 15m for s3."),
  ),
};

const adminEndpointForGarage: Rule<{ backend: BackendName; adminEndpoint?: string }> = {
  field: 'adminEndpoint',
  message: 'set adminEndpoint if, and only if, backend is garage',
  cel: "has(self.adminEndpoint) == (self.backend == 'garage')",
  holds: ({ backend, adminEndpoint }) => (adminEndpoint !== undefined) === (backend === 'garage'),
};

const onlyForS3 = (
  field: 'iamEndpoint' | 'hostStyle',
): Rule<{ backend: BackendName; iamEndpoint?: string; hostStyle?: boolean }> => ({
  field,
  message: 'applies only to backend s3: remove it',
  cel: `!has(self.${field}) || self.backend == 's3'`,
  holds: (server) => server[field] === undefined || server.backend === 's3',
});
const serverRules = [adminEndpointForGarage, onlyForS3('iamEndpoint'), onlyForS3('hostStyle')];

export const External = constrained(
  object('A server that already exists.', { ...serverFields, publicEndpoint }),
  ...serverRules,
);

/** Plain S3 has no quotas, so these would bound nothing. */
export function quotaProblems(backend: BackendName | undefined, sharing: Sharing | undefined): Problem[] {
  const paths = [
    ...(sharing?.limits?.totalQuota === undefined ? [] : [['sharing', 'limits', 'totalQuota']]),
    ...(sharing?.defaults?.quota === undefined ? [] : [['sharing', 'defaults', 'quota']]),
  ];
  const message = 'backend s3 has no quotas: remove it, and bound teams with limits.buckets';
  return backend === 's3' ? paths.map((path) => ({ path, message })) : [];
}

export const rootSecret = keyPairReference(
  "A Secret with the server's root key: accesskey and secretkey, or token for Garage.",
);

export const ObjectStoreSpec = constrained(
  object('How to reach a server.', {
    ...serverFields,
    credsSecret: rootSecret,
    sharing: optional(Sharing),
    acceptRisks,
    publicEndpoint,
    servers: optional(StoreServers),
  }),
  ...serverRules,
  ({ backend, sharing }) => quotaProblems(backend, sharing),
  {
    field: 'servers',
    message: 'only RustFS has pools that Tenantry can empty: remove it',
    holds: ({ backend, servers }) => backend === 'rustfs' || servers === undefined,
  },
);
export type ObjectStoreSpec = Static<typeof ObjectStoreSpec>;

const RetainedBucket = object('A bucket that has outlived its Bucket.', {
  namespace: text('The namespace that made it.'),
  bucket: text('Its name on the server.'),
  bucketId: text("The server's id for it."),
  quota: optional(Type.Integer({ description: 'Its quota, in bytes.', format: 'int64' })),
});
export type RetainedBucket = Static<typeof RetainedBucket>;
/** More retained buckets would not fit in a status. Those that are not shown count against limits all the same. */
export const MOST_RETAINED_SHOWN = 4000;

const TierUse = object('A tier that keeps objects on this store.', {
  name: text('Its name on its own server.'),
  namespace: text("Its Tier's namespace."),
  resource: text("Its Tier's name."),
  bucket: text('Its remote bucket.'),
  folder: text('Empty, or with a slash at the end.'),
  accessKeyId: optional(text('The key that it uses.')),
  secret: optional(text('The Secret that has that key.')),
});
export type TierUse = Static<typeof TierUse>;
export const MOST_TIER_USES = 1000;

export const ObjectStoreStatus = object(
  'Whether the worker can use the server. Conditions add Reclaimable, and VersionTested or KeysIsolated.',
  {
    ...workerStatusFields,
    decommission: optional(list('Pools that are being emptied, or were.', StoreDecommission, 32)),
    shard: optional(Type.Integer({ description: 'The shard whose worker writes to the server. Missing is 0.' })),
    serverId: optional(text('The server that last answered.')),
    sts: optional(StsSettings),
    serverVersion: optional(text('Its release, or else what its build calls itself. Several, during an upgrade.')),
    workerVersion: optional(text('The version of Tenantry that last checked it.')),
    account: optional(
      text("For s3: the account of the root key. Another's is refused while resources have keys here."),
    ),
    iamEndpoint: optional(
      text('For s3: where its keys were made. It outlasts the field of the spec for as long as any is left.'),
    ),
    duplicate: optional(
      object(
        "Set once another cluster's heartbeat has gone on under this cluster's id. Then only a person ends the wait.",
        {
          clusterId: text('The id that both have.'),
          holder: text("The uid of the other cluster's kube-system."),
          endpoint: text('Where that was seen.'),
        },
      ),
    ),
    retainedBuckets: optional(
      list(
        "Other namespaces' buckets whose Bucket is gone. Each counts against its namespace's limits.",
        RetainedBucket,
        MOST_RETAINED_SHOWN,
      ),
    ),
    tiers: optional(
      list('Those that would outlast their Tier, or have. Their objects and keys are spared.', TierUse, MOST_TIER_USES),
    ),
    signIn: optional(
      object("For pools: what the store's identity providers ask of its Tenant.", {
        origins: list(
          'The origins of their issuers, which the servers must be allowed to call.',
          text('An origin.'),
          1000,
        ),
        restartAt: optional(text('When a provider last asked for a restart that is still to come.')),
      }),
    ),
    earlierServerId: optional(text('The server that an item is about if its status, from version 0.1, names none.')),
  },
);
export type ObjectStoreStatus = Static<typeof ObjectStoreStatus>;

export type ObjectStore = Resource<ObjectStoreSpec, ObjectStoreStatus>;

/** It is being deleted, or its Tenant is. */
export function isStoreClosing({ metadata }: ObjectStore): boolean {
  return metadata.deletionTimestamp !== undefined || metadata.annotations?.[CLOSING_ANNOTATION] === 'true';
}

/** The time until which a store is paused, at most, while its Tenant's items follow it to a new address. */
export const SWITCHING_ANNOTATION = `${GROUP}/switching-until`;

/**
 * On a store or its Tenant, when another cluster has the same cluster id. Set to the uid that `ClusterIdConflict` names, it
 * lets this cluster take over once the other is silent.
 */
export const TAKE_OVER_ANNOTATION = `${GROUP}/take-over`;

/** On a resource or its store: the names of the tiers whose key may end, though moved objects then cannot be read. */
export const CUT_OFF_TIER_ANNOTATION = `${GROUP}/cut-off-tier`;

/** `iamEndpoint` was removed from the spec, and keys that were made with it still exist. */
export function hasWithdrawnKeys({ spec, status }: ObjectStore): boolean {
  return spec.backend === 's3' && spec.iamEndpoint === undefined && status?.iamEndpoint !== undefined;
}

/**
 * The store's spec, with the `iamEndpoint` that it had before. The keys that were made with it could not be ended without
 * it.
 */
export function withEarlierIam(store: ObjectStore): ObjectStoreSpec {
  const isSameServer = store.status?.serverId === `at ${URL.parse(store.spec.endpoint)?.origin}`;
  return hasWithdrawnKeys(store) && isSameServer
    ? { ...store.spec, iamEndpoint: store.status?.iamEndpoint }
    : store.spec;
}

export const acceptsRisk = ({ spec }: ObjectStore, risk: Risk): boolean => spec.acceptRisks?.includes(risk) ?? false;
