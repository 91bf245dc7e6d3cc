import type { Static } from '@sinclair/typebox';
import { constrained, flag, list, object, oneOf, optional, text, textMap, type Rule } from './builders.ts';
import { StoreDecommission, StoreServers } from './decommission.ts';
import { caReference, dnsLabel, endpoint, region } from './fields.ts';
import { keyPairReference } from './key-pair.ts';
import type { Resource } from './resource.ts';
import { workerStatusFields } from './status.ts';

export const BACKENDS = ['rustfs', 'minio', 'garage'] as const;
export type BackendName = (typeof BACKENDS)[number];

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

export const External = constrained(object('A server that already exists.', serverFields), adminEndpointForGarage);

export const rootSecret = keyPairReference(
  "A Secret with the server's root key: accesskey and secretkey, or token for Garage.",
);

const LabelRequirement = constrained(
  object('A condition on one label.', {
    key: text('The label.', { maxLength: 317 }),
    operator: oneOf('How to compare.', ['In', 'NotIn', 'Exists', 'DoesNotExist']),
    values: optional(list('For In and NotIn.', text('A value.', { maxLength: 63 }), 1000, 1)),
  }),
  {
    field: 'values',
    message: 'set values for In and NotIn, and for no other operator',
    cel: "has(self.values) == (self.operator in ['In', 'NotIn'])",
    holds: ({ operator, values }) => (values !== undefined) === operator.endsWith('In'),
  },
);

export const Sharing = object('Which other namespaces may create Buckets here. Nobody by default.', {
  namespaces: optional(list('Namespaces, by name.', dnsLabel('A namespace.'), 10_000)),
  namespaceSelector: optional(
    object('Namespaces, by label. An empty selector matches all.', {
      matchLabels: optional(textMap('Labels that a namespace must have.')),
      matchExpressions: optional(list('Conditions that must all hold.', LabelRequirement, 64)),
    }),
  ),
  allowAnonymous: optional(flag('Whether their Buckets may allow anonymous access. Default false.')),
});
export type Sharing = Static<typeof Sharing>;

export const ObjectStoreSpec = constrained(
  object('How to reach a server.', {
    ...serverFields,
    credsSecret: rootSecret,
    sharing: optional(Sharing),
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

export const ObjectStoreStatus = object('Whether the worker can use the server.', {
  ...workerStatusFields,
  decommission: optional(list('Pools that are being emptied, or were.', StoreDecommission, 32)),
  serverId: optional(text('The server that last answered.')),
  earlierServerId: optional(text('The server that an item is about if its status, from version 0.1, names none.')),
});
export type ObjectStoreStatus = Static<typeof ObjectStoreStatus>;

export type ObjectStore = Resource<ObjectStoreSpec, ObjectStoreStatus>;
