import type { Static } from '@sinclair/typebox';
import { constrained, distinct, integer, list, object, oneOf, optional, text } from '../../validation/builders.ts';
import { dnsLabel } from '../../fields.ts';
import { GeneratedSecret } from '../../tenant/generated-secrets.ts';

const requestId = text('Any text. A new one tries again after a failure.', { minLength: 1, maxLength: 128 });
const action = oneOf('Cancel stops the move, and the pool takes new objects again.', ['Start', 'Cancel']);

/** In a Tenant. The fields are the RustFS operator's. */
export const PoolLifecycle = object('Pools to empty and take out of service.', {
  pvcRetentionPolicy: optional(oneOf('Claims are never deleted.', ['Retain'])),
  decommissionRequests: optional(
    constrained(
      list(
        'At most one for each pool. They run one at a time.',
        object("A request to move a pool's objects to the other pools.", {
          poolName: dnsLabel('The pool.'),
          requestId,
          action,
          requestedAt: optional(text('For your records.', { maxLength: 64 })),
          cancelRequestedAt: optional(text('For your records.', { maxLength: 64 })),
          reason: optional(text('For your records.', { maxLength: 1024 })),
        }),
        32,
      ),
      distinct('poolName'),
    ),
  ),
});

const volumes = text("The pool's entry in RUSTFS_VOLUMES.", { maxLength: 1024 });

const DecommissionRequest = object('A request to empty a pool.', { volumes, requestId, action });
export type DecommissionRequest = Static<typeof DecommissionRequest>;

/** In an ObjectStore. */
export const StoreServers = object('What a Tenant with pools tells the worker about its RustFS servers.', {
  revision: optional(text('Changes when the servers have restarted, so that the store is checked at once.')),
  queueDir: optional(text('A folder that every server has, where events wait for a target that names no queue.')),
  decommission: optional(list('Pools to empty. Even an empty list has progress reported.', DecommissionRequest, 32)),
  generate: optional(
    object('Secrets to make for servers that have no volumes yet, named <store>-generated-root and -rpc.', {
      secrets: list('Which. One that exists is left as it is.', GeneratedSecret, 2),
      pools: list('The pools that are to use them.', dnsLabel("A pool's name."), 32),
    }),
  ),
});
export type StoreServers = Static<typeof StoreServers>;

const count = (description: string): ReturnType<typeof integer> => integer(description, 0, Number.MAX_SAFE_INTEGER);

const progressFields = {
  phase: oneOf('How far it has come.', ['Pending', 'Running', 'Complete', 'Canceled', 'Failed']),
  requestId: optional(text('The request that this is about.')),
  message: optional(text('What it waits for, or why it failed.')),
  startedAt: optional(text('When the server began.')),
  progress: optional(
    object("The server's counts.", {
      objectsMigrated: count('Objects moved.'),
      bytesMigrated: count('Bytes moved.'),
      objectsFailed: count('Objects that could not be moved.'),
      bytesFailed: count('Their bytes.'),
    }),
  ),
};

export const Decommission = object("The move of a pool's objects to the other pools.", progressFields);
export type Decommission = Static<typeof Decommission>;

export const StoreDecommission = object("The move of a pool's objects to the other pools.", {
  volumes,
  ...progressFields,
});
export type StoreDecommission = Static<typeof StoreDecommission>;
