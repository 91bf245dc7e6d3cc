import type { Static } from '@sinclair/typebox';
import { BucketUsage } from './usage.ts';
import {
  constrained,
  described,
  exactlyOne,
  flag,
  immutable,
  integer,
  list,
  object,
  oneOf,
  optional,
  rulesIn,
  text,
  withoutCel,
  textMap,
  type Problem,
  type Rule,
} from '../../validation/builders.ts';
import {
  dnsLabel,
  itemFields,
  notReserved,
  PolicySource,
  region,
  RESERVED_TAG_PREFIX,
  sharedStoreRef,
} from '../../fields.ts';
import { Lifecycle } from './lifecycle.ts';
import { Quota } from './quota.ts';
import { parseBytes } from '../../values/quantity.ts';
import { type Resource, GROUP } from '../../resource.ts';
import { itemStatusFields } from '../../status.ts';
import {
  Access,
  generatedSecretFields,
  keyStatusFields,
  Rotation,
  protectionFields,
  keepsOnlyIfWriting,
} from '../../keys/keys.ts';
import { checkTemplate } from '../../keys/secret-template.ts';
import { Cors, Website } from './browser-access.ts';
import { Notifications } from './notifications.ts';
import { Replication } from './replication.ts';
import { Pinned } from './pinned.ts';

/** `"true"` on a Bucket or its store: on another server, it gets an empty bucket and does not wait for its own. */
export const START_EMPTY_ANNOTATION = `${GROUP}/start-empty`;

/** 63 characters, less "-" and 16 hex digits. */
export const LONGEST_SUFFIXED_NAME = 46;

export const bucketName = constrained(
  text("The bucket's name on the server, before any suffix.", {
    pattern: '^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$',
    minLength: 3,
    maxLength: 63,
    hint: 'use lower-case letters, digits, "-" and ".", with a letter or digit at each end and around each dot',
  }),
  notReserved,
  {
    message: 'a bucket name may not look like an IP address: choose another',
    holds: (value) => !/^(\d+\.){3}\d+$/.test(value),
  },
  {
    message: 'the servers keep "minio" and "rustfs" for their admin API: choose another name',
    cel: "!(self in ['minio', 'rustfs'])",
    holds: (value) => value !== 'minio' && value !== 'rustfs',
  },
);

function checkTags(tags: Record<string, string>): Problem[] {
  return Object.entries(tags).flatMap(([key, value]) => {
    if (key.startsWith(RESERVED_TAG_PREFIX)) {
      return [{ path: [key], message: `tags under ${RESERVED_TAG_PREFIX} are reserved: choose another key` }];
    }
    const fits = key.length >= 1 && key.length <= 128 && value.length <= 256;
    return fits ? [] : [{ path: [key], message: 'use a key of 1 to 128 characters and a value of at most 256' }];
  });
}

const Retention = constrained(
  object('How long new objects are locked by default. Needs objectLock.', {
    mode: oneOf('Nobody, not even root, can shorten a Compliance lock.', ['Governance', 'Compliance']),
    days: optional(integer('The period, in days.', 1, 36_500)),
    years: optional(integer('The period, in years.', 1, 100)),
  }),
  exactlyOne('days', 'years'),
);
export type Retention = Static<typeof Retention>;

const Encryption = constrained(
  object('Default encryption of new objects. The server needs a KMS.', {
    type: oneOf('Who chooses the key.', ['SSE-S3', 'SSE-KMS']),
    kmsKeyId: optional(text('The key, for SSE-KMS.', { minLength: 1, maxLength: 2048 })),
  }),
  {
    field: 'kmsKeyId',
    message: 'set kmsKeyId if, and only if, type is SSE-KMS',
    cel: "has(self.kmsKeyId) == (self.type == 'SSE-KMS')",
    holds: ({ type, kmsKeyId }) => (kmsKeyId !== undefined) === (type === 'SSE-KMS'),
  },
);
export type Encryption = Static<typeof Encryption>;

const VersioningExclusions = object('Objects that get no old versions. Needs versioning: true.', {
  prefixes: optional(
    list('Keys that start with one of these.', text('A prefix.', { minLength: 1, maxLength: 1024 }), 10),
  ),
  folders: optional(flag('Keys that end with "/".')),
});
export type VersioningExclusions = Static<typeof VersioningExclusions>;

// A Tenant could hold more aliases than CEL's budget covers.
const alias = constrained(
  described('Another name for the bucket.', bucketName),
  ...rulesIn(bucketName).map(withoutCel),
);

const bucketFields = {
  name: bucketName,
  region: optional(region('Sent when the bucket is created, and fixed from then on.')),
  anonymous: optional(oneOf('What unsigned requests may do.', ['Private', 'Download', 'Upload', 'Public'])),
  policy: optional(described('A bucket policy of your own. Set one of the two fields.', PolicySource)),
  versioning: optional(flag('Keep old versions of objects. false suspends versioning.')),
  versioningExclusions: optional(VersioningExclusions),
  objectLock: optional(flag('Allow objects to be locked. Fixed when the bucket is created.')),
  objectLockConfiguration: optional(Retention),
  encryption: optional(Encryption),
  quota: optional(Quota),
  tags: optional(
    constrained(
      textMap('Bucket tags. Tags that are not named here are left alone, unless pinned has tags.', 49),
      checkTags,
    ),
  ),
  lifecycle: optional(Lifecycle),
  cors: optional(Cors),
  website: optional(Website),
  aliases: optional(
    list("Exactly its other names, such as a website's host. For the store's own namespace.", alias, 100),
  ),
  notifications: optional(Notifications),
  replication: optional(Replication),
  pinned: optional(Pinned),
  connectionSecret: optional(
    constrained(
      object('A Secret to write, with a key for this bucket alone.', {
        ...generatedSecretFields,
        ...protectionFields,
        rotation: optional(Rotation),
      }),
      ({ template }) => checkTemplate(template, ['BUCKET_NAME']),
    ),
  ),
  sharedWith: optional(
    list(
      'Other namespaces whose AccessKeys may have a grant on it.',
      constrained(
        object('What one namespace may be granted.', {
          namespace: dnsLabel('The namespace.'),
          access: Access,
          keepVersions: optional(flag('Its keys get keepVersions, whether or not they ask for it.')),
          lockObjects: optional(flag('Its keys may have lockObjects.')),
        }),
        keepsOnlyIfWriting,
      ),
      256,
    ),
  ),
  ...itemFields,
};

const entry = object('A bucket and its settings.', bucketFields);
export type BucketEntry = Static<typeof entry>;

export const quotaBytesOf = ({ quota }: Pick<BucketEntry, 'quota'>): number | undefined =>
  quota?.size === undefined ? undefined : parseBytes(quota.size);

const settingRules: Rule<BucketEntry>[] = [
  {
    field: 'policy',
    message: 'a custom policy cannot be combined with anonymous access: remove one, or set anonymous: Private',
    cel: "!has(self.policy) || !has(self.anonymous) || self.anonymous == 'Private'",
    holds: ({ policy, anonymous = 'Private' }) => !policy || anonymous === 'Private',
  },
  {
    field: 'objectLockConfiguration',
    message: 'default retention needs objectLock: true',
    cel: '!has(self.objectLockConfiguration) || (has(self.objectLock) && self.objectLock)',
    holds: ({ objectLockConfiguration, objectLock }) => !objectLockConfiguration || objectLock === true,
  },
  {
    field: 'versioning',
    message: 'object lock needs versioning: remove versioning: false',
    cel: '!has(self.objectLock) || !self.objectLock || !has(self.versioning) || self.versioning',
    holds: ({ objectLock, versioning }) => !objectLock || versioning !== false,
  },
  {
    field: 'versioningExclusions',
    message: 'exclusions need versioning: true, and cannot be combined with object lock',
    cel: '!has(self.versioningExclusions) || (has(self.versioning) && self.versioning && !(has(self.objectLock) && self.objectLock))',
    holds: ({ versioningExclusions, versioning, objectLock }) =>
      !versioningExclusions || (versioning === true && !objectLock),
  },
  {
    field: 'website',
    message: 'a website is anonymous access: remove it, or remove anonymous: Private',
    cel: "!has(self.website) || !has(self.anonymous) || self.anonymous != 'Private'",
    holds: ({ website, anonymous }) => !website || anonymous !== 'Private',
  },
  {
    field: 'replication',
    message: 'give each destination a credsSecret, or set adopt: true to leave the keys that the server has',
    holds: ({ replication = [], adopt }) =>
      adopt === true || replication.every(({ destination }) => destination.credsSecret),
  },
  {
    field: 'replication',
    message: 'replication needs versioning: true',
    cel: '!has(self.replication) || size(self.replication) == 0 || (has(self.versioning) && self.versioning) || (has(self.objectLock) && self.objectLock)',
    holds: ({ replication = [], versioning, objectLock }) =>
      replication.length === 0 || Boolean(versioning ?? objectLock),
  },
];

export const BucketEntry = constrained(entry, ...settingRules);

const namingIn = (self: string): string => `(has(${self}.naming) ? ${self}.naming : 'Suffixed')`;

export const BucketSpec = constrained(
  object('A bucket and its settings.', {
    ...bucketFields,
    storeRef: sharedStoreRef,
    naming: optional(
      oneOf('Suffixed (the default) adds 16 hex digits. Other namespaces may have Exact only by sharing.allow.', [
        'Suffixed',
        'Exact',
      ]),
    ),
  }),
  ...settingRules,
  {
    field: 'name',
    message: `too long for its suffix: use at most ${LONGEST_SUFFIXED_NAME} characters`,
    cel: `${namingIn('self')} == 'Exact' || size(self.name) <= ${LONGEST_SUFFIXED_NAME}`,
    holds: (spec) => spec.naming === 'Exact' || spec.name.length <= LONGEST_SUFFIXED_NAME,
  },
  immutable('name'),
  {
    field: 'naming',
    message: 'naming is immutable: create another resource',
    cel: `${namingIn('self')} == ${namingIn('oldSelf')}`,
  },
);
export type BucketSpec = Static<typeof BucketSpec>;

export const BucketStatus = object('What the worker saw and did. Conditions add Reclaimable.', {
  ...itemStatusFields,
  bucketName: optional(text("The bucket's real name.")),
  bucketId: optional(text("The server's id for it, once it has been seen there.")),
  endpoint: optional(text('Where it was last seen, on a server that has no id.')),
  createSentAt: optional(text('When it was to be created, until the outcome is known.')),
  keptExclusions: optional(
    described('Exclusions that were set by hand, which suspending versioning erases.', VersioningExclusions),
  ),
  region: optional(text('The region that it was made for. The servers do not keep one for each bucket.')),
  replicationProved: optional(
    text("A digest of the destinations, and of their Secrets' versions, that were tried and work."),
  ),
  notificationsUnconfirmed: optional(flag('A change to notifications may not have reached every server yet.')),
  ownerMark: optional(text('The mark that it bears.')),
  usage: optional(BucketUsage),
  ...keyStatusFields,
});
export type BucketStatus = Static<typeof BucketStatus>;

export type Bucket = Resource<BucketSpec, BucketStatus, 'Bucket'>;
