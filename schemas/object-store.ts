import { Type, type Static } from '@sinclair/typebox';
import { constrained, list, object, oneOf, optional, text, type Rule } from './builders.ts';
import { StoreDecommission, StoreServers } from './decommission.ts';
import { caReference, endpoint, region } from './fields.ts';
import { keyPairReference } from './key-pair.ts';
import type { Resource } from './resource.ts';
import { workerStatusFields } from './status.ts';
import { Sharing } from './sharing.ts';
import { StsSettings } from './sts.ts';

export const BACKENDS = ['rustfs', 'minio', 'garage'] as const;
export type BackendName = (typeof BACKENDS)[number];

export const publicEndpoint = optional(
  endpoint('The S3 endpoint as clients outside the cluster reach it, for generated Secrets.'),
);

const serverFields = {
  backend: oneOf('The kind of server.', BACKENDS),
  endpoint: endpoint('The S3 endpoint.'),
  adminEndpoint: optional(endpoint("Garage's admin API. Required for garage, refused for the others.")),
  region: optional(region('The region to sign requests for. Default us-east-1, or garage for Garage.')),
  caSecret: optional(caReference("A Secret with the CA that signed the server's certificate.")),
};

const adminEndpointForGarage: Rule<{ backend: BackendName; adminEndpoint?: string }> = {
  field: 'adminEndpoint',
  message: 'set adminEndpoint if, and only if, backend is garage',
  cel: "has(self.adminEndpoint) == (self.backend == 'garage')",
  holds: ({ backend, adminEndpoint }) => (adminEndpoint !== undefined) === (backend === 'garage'),
};

export const External = constrained(
  object('A server that already exists.', { ...serverFields, publicEndpoint }),
  adminEndpointForGarage,
);

export const rootSecret = keyPairReference(
  "A Secret with the server's root key: accesskey and secretkey, or token for Garage.",
);

export const ObjectStoreSpec = constrained(
  object('How to reach a server.', {
    ...serverFields,
    credsSecret: rootSecret,
    sharing: optional(Sharing),
    publicEndpoint,
    servers: optional(StoreServers),
  }),
  adminEndpointForGarage,
  {
    field: 'servers',
    message: 'only RustFS has pools that Tenantry can empty: remove it',
    holds: ({ backend, servers }) => backend === 'rustfs' || servers === undefined,
  },
);
export type ObjectStoreSpec = Static<typeof ObjectStoreSpec>;

export const ObjectStoreStatus = object(
  'Whether the worker can use the server. Conditions add Reclaimable and VersionTested.',
  {
    ...workerStatusFields,
    decommission: optional(list('Pools that are being emptied, or were.', StoreDecommission, 32)),
    shard: optional(Type.Integer({ description: 'The shard whose worker writes to the server. Missing is 0.' })),
    serverId: optional(text('The server that last answered.')),
    sts: optional(StsSettings),
    serverVersion: optional(text('Its release, or else what its build calls itself. Several, during an upgrade.')),
    earlierServerId: optional(text('The server that an item is about if its status, from version 0.1, names none.')),
  },
);
export type ObjectStoreStatus = Static<typeof ObjectStoreStatus>;

export type ObjectStore = Resource<ObjectStoreSpec, ObjectStoreStatus>;
