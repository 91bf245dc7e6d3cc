import type { Static } from '@sinclair/typebox';
import { constrained, described, list, object, oneOf, optional, text } from '../../validation/builders.ts';
import { eventTargetName } from '../event-target/event-target.ts';

/** The events of RustFS and of MinIO. RustFS would accept any other name too, and then never send it. */
const EVENTS = {
  BucketCreated: '*',
  BucketRemoved: '*',
  LifecycleDelMarkerExpiration: 'Delete',
  LifecycleExpiration: '* Delete DeleteMarkerCreated',
  ObjectAccessed: '* Attributes Get GetLegalHold GetRetention Head',
  ObjectAcl: 'Put',
  ObjectCreated: '* CompleteMultipartUpload Copy DeleteTagging Post Put PutLegalHold PutRetention PutTagging',
  ObjectRemoved: '* Delete DeleteAllVersions DeleteMarkerCreated NoOP',
  ObjectRestore: '* Completed Post',
  ObjectTagging: '* Delete Put',
  ObjectTransition: '* Complete Failed',
  Replication:
    '* OperationCompletedReplication OperationFailedReplication OperationMissedThreshold OperationNotTracked OperationReplicatedAfterThreshold',
  Scanner: '* BigPrefix LargeVersions ManyVersions',
};

const event = oneOf('An event, as S3 names it.', [
  's3:LifecycleTransition',
  ...Object.entries(EVENTS).flatMap(([group, names]) => names.split(' ').map((name) => `s3:${group}:${name}`)),
]);

const keyPart = (description: string): ReturnType<typeof text> =>
  constrained(text(description, { maxLength: 1024 }), {
    message: 'the servers read "*" as any text, and refuse a backslash: remove it',
    holds: (value) => !/[*\\]/.test(value),
  });

export const Notification = object('Some events, and where they go.', {
  target: described('An event target: declared, or already on the server.', eventTargetName),
  events: list('What to tell of.', event, 64, 1),
  prefix: optional(keyPart('Only for keys that start with this.')),
  suffix: optional(keyPart('Only for keys that end with this.')),
});
export type Notification = Static<typeof Notification>;

export const Notifications = list('Exactly its notifications. An empty list removes all.', Notification, 100);
