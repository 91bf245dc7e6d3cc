import type { Static, TString, TObject } from '@sinclair/typebox';
import {
  constrained,
  flag,
  list,
  object,
  oneOf,
  optional,
  text,
  textMap,
  withoutCel,
  type Rule,
} from '../validation/builders.ts';
import { duration, parseDuration } from '../values/duration.ts';
import { dnsName, notReserved } from '../fields.ts';
import { LIMITS } from '../validation/limits.ts';
import { GROUP } from '../resource.ts';
import { itemStatusFields } from '../status.ts';
import { secretMetadataFields } from './secret-metadata.ts';

// What an AccessKey and a Bucket's connection Secret have in common.

/** Each new value has a generated key replaced. */
export const ROTATE_ANNOTATION = `${GROUP}/rotate`;
export const DEFAULT_OVERLAP = '1h';

export const Access = oneOf('Read also lists. Only ReadWrite deletes, except on Garage, where Write does too.', [
  'Read',
  'Write',
  'ReadWrite',
]);
export type Access = Static<typeof Access>;

export const Rotation = constrained(
  object(`When the key is replaced. A new value of the annotation ${ROTATE_ANNOTATION} replaces it now.`, {
    every: optional(duration('The age at which it is replaced. Default: never.')),
    overlap: optional(duration(`How long the old key goes on working. Default ${DEFAULT_OVERLAP}.`)),
  }),
  { field: 'every', message: 'write 1s or more', holds: ({ every }) => !every || parseDuration(every) >= 1000 },
  {
    field: 'overlap',
    message: `would keep more than the limit of ${LIMITS.keysAtOnce} keys working at once: shorten it, or lengthen every`,
    holds: ({ every, overlap = DEFAULT_OVERLAP }) =>
      !every || parseDuration(overlap) / parseDuration(every) < LIMITS.keysAtOnce - 1,
  },
);
export type Rotation = Static<typeof Rotation>;

export const generatedSecretFields = {
  name: dnsName('Its name, in the same namespace.'),
  template: optional(
    textMap("More keys for it. In each, ${NAME} stands for the value of one of the Secret's own.", 32),
  ),
  ...secretMetadataFields,
};

export const protectionFields = {
  keepVersions: optional(flag('A delete only leaves a marker, and no version is written over. Needs versioning.')),
  lockObjects: optional(flag('It may set and extend retention, and never shorten or bypass it. Needs objectLock.')),
};
export type Protections = Static<TObject<typeof protectionFields>>;

/** An access key alone, for what is on the server with a secret that nobody here knows. */
export const existingAccessKey = (description: string): TString =>
  constrained(
    text(description, { pattern: '^[!-~]+$', minLength: 3, maxLength: 128, hint: 'use ASCII with no spaces' }),
    withoutCel(notReserved),
  );

const KeyRecord = object('A key on the server.', {
  accessKeyId: text('Its id.'),
  parent: optional(text('The user that it is a service account of.')),
  brought: optional(flag('It came from credsSecret or accessKey, and is never deleted.')),
  isBacking: optional(flag('It is behind short-lived keys, and was never in the Secret.')),
  expiresAt: optional(text('When the server ends it.')),
  issuedAt: optional(text('When it went into the Secret.')),
  replacedAt: optional(text('When another took its place. The overlap counts from then.')),
});
export type KeyRecord = Static<typeof KeyRecord>;

export const keyStatusFields = {
  keys: optional(list('The keys that are ours, the newest first.', KeyRecord, 2 * LIMITS.keysAtOnce)),
  connectionSecret: optional(text('The Secret that was written.')),
  rotatedFor: optional(text('The last request for a new key that was answered.')),
  issuing: optional(
    object('Set while a new key may be on the server and not in the Secret.', {
      parent: optional(text('The user that it is for.')),
      request: optional(text('The request that it answers.')),
    }),
  ),
};

export const KeyStatus = object('What the worker saw and did.', {
  ...itemStatusFields,
  ...keyStatusFields,
  restored: optional(
    flag('It came back before one of its Buckets, whose bucket it finds by the owner mark meanwhile.'),
  ),
  sharedBuckets: optional(textMap("For each other namespace's Bucket that gives it a grant, the bucket's name.")),
  keyring: optional(text('The name that its keys are found by.')),
  backingSecret: optional(text('As namespace/name, the Secret with the keys behind short-lived ones.')),
  provedKey: optional(text('The key for which the server was seen to give a short-lived one.')),
});
export type KeyStatus = Static<typeof KeyStatus>;

export const keepsOnlyIfWriting: Rule<{ access: Access; keepVersions?: boolean }> = {
  field: 'keepVersions',
  message: 'bounds what a key writes: put it on the grant with Write or ReadWrite, or remove it',
  holds: ({ access, keepVersions }) => !keepVersions || access !== 'Read',
};
