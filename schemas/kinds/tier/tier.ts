import type { Static } from '@sinclair/typebox';
import {
  constrained,
  flag,
  integer,
  list,
  object,
  oneOf,
  optional,
  text,
  type Rule,
} from '../../validation/builders.ts';
import { endpoint, itemFields, region, RESERVED_NAME_PREFIX } from '../../fields.ts';
import { keyPairReference } from '../../keys/key-pair.ts';
import type { Resource } from '../../resource.ts';
import { itemStatusFields } from '../../status.ts';
import { localSpecOf } from '../descriptor.ts';

const location = {
  bucket: text('The remote bucket or container.', {
    pattern: '^[^/\\s]+$',
    maxLength: 255,
    hint: 'write a bucket name, with no "/"',
  }),
  prefix: optional(text('Where objects go inside it. No other tier may share it.', { maxLength: 512 })),
  region: optional(region('The remote region.')),
};
const remoteEndpoint = endpoint("The remote's URL, as the storage server reaches it.");
const plain = { endpoint: remoteEndpoint, ...location };
const withClass = { ...plain, storageClass: optional(text('The storage class on the remote.', { maxLength: 64 })) };

const blocks = {
  s3: optional(object('Amazon S3, or anything that speaks S3.', withClass)),
  rustfs: optional(object('Another RustFS.', withClass)),
  minio: optional(object('A MinIO.', plain)),
  wasabi: optional(
    object('Wasabi.', { ...location, endpoint: optional(remoteEndpoint), region: region('The Wasabi region.') }),
  ),
  r2: optional(object('Cloudflare R2.', plain)),
  azure: optional(object('Azure Blob Storage: accesskey is the account name.', withClass)),
  gcs: optional(object('Google Cloud Storage.', { ...withClass, endpoint: optional(remoteEndpoint) })),
  aliyun: optional(object('Alibaba Cloud OSS.', plain)),
  tencent: optional(object('Tencent COS.', plain)),
  huaweicloud: optional(object('Huawei Cloud OBS.', plain)),
};

export type TierType = keyof typeof blocks;
export const TIER_TYPES = Object.keys(blocks) as TierType[];

/** Tiers under this prefix exist for a moment, to try a key. */
export const TRIAL_TIER_PREFIX = 'TNT.';

/** Trial objects start from here. */
export const PROOF_BUCKET = `${RESERVED_NAME_PREFIX}proof`;

export const tierName = text('The name that lifecycle rules use as storageClass.', {
  pattern: '^[A-Z0-9][-_A-Z0-9]*$',
  maxLength: 63,
  hint: 'use upper-case letters, digits, "-" and "_", such as COLD',
});

const entry = object('A remote store that objects move to.', {
  name: constrained(tierName, {
    message: 'STANDARD and REDUCED_REDUNDANCY are built-in storage classes: choose another name',
    cel: "!(self in ['STANDARD', 'REDUCED_REDUNDANCY'])",
    holds: (name) => name !== 'STANDARD' && name !== 'REDUCED_REDUNDANCY',
  }),
  type: oneOf('The kind of remote. The block of the same name describes it.', TIER_TYPES),
  ...blocks,
  credsSecret: optional(
    keyPairReference(
      "A Secret with the remote's key: accesskey and secretkey, or credentials.json for gcs. With adopt, it may be left out.",
    ),
  ),
  proof: optional(
    object("The trial of one small object, when the tier is added or its key or the server's version changes.", {
      disabled: optional(flag('Send no object. Default false.')),
      timeoutSeconds: optional(integer('How long the object may take. Default 60.', 1, 86_400)),
    }),
  ),
  ...itemFields,
  adopt: optional(flag('Accept a remote prefix that already holds data. Default false.')),
});
export type TierEntry = Static<typeof entry>;

const blockMatchesType: Rule<TierEntry> = {
  field: 'type',
  message: 'set the one block that is named after type (type: s3 needs s3: {...}), and no other',
  cel: TIER_TYPES.map((type) => `has(self.${type}) == (self.type == '${type}')`).join(' && '),
  holds: (tier) => TIER_TYPES.every((type) => (tier[type] !== undefined) === (tier.type === type)),
};

const hasKey: Rule<TierEntry> = {
  field: 'credsSecret',
  message: 'is required: add it, or set adopt: true for a tier that the server has, to leave its key as it is',
  cel: 'has(self.credsSecret) || (has(self.adopt) && self.adopt)',
  holds: ({ credsSecret, adopt }) => credsSecret !== undefined || adopt === true,
};

export const TierEntry = constrained(entry, blockMatchesType, hasKey);

export const TierSpec = localSpecOf(TierEntry);
export type TierSpec = Static<typeof TierSpec>;

const TierTarget = object('Where the tier pointed when it was last seen registered.', {
  type: text('The kind of remote.'),
  endpoint: text('Its URL.'),
  bucket: text('Its bucket.'),
  prefix: text('The prefix.'),
  region: text('Its region.'),
  storageClass: text('Its storage class.'),
});
export type TierTarget = Static<typeof TierTarget>;

const TierProof = object('The last trial of the tier.', {
  subject: text('A digest of what was tried.'),
  result: optional(
    oneOf('Missing while it is under way.', ['Moved', 'NotMoved', 'NotReadable', 'NotTried', 'NotAllowed', 'Disabled']),
  ),
  resent: optional(flag('Half the time has passed, and the object was sent again.')),
  startedAt: optional(text('When it began, for as long as some of it may be on the server.')),
});
export type TierProof = Static<typeof TierProof>;

const FailedTransitions = object("What the server's count of objects that it failed to move has shown.", {
  counts: list('The latest different counts. One that is not among them means new failures.', integer('A count.'), 32),
  lastAt: optional(text('When new failures were last seen. Missing once that is 6 hours ago.')),
  lockedBucket: optional(text('A bucket with object lock that moves objects to the tier, which is the likely cause.')),
});
export type FailedTransitions = Static<typeof FailedTransitions>;

export const TierStatus = object(
  'What the worker saw and did. Conditions add Registered, CredentialsInSync and Transitioning.',
  {
    ...itemStatusFields,
    registered: optional(flag('The tier is on the server, with the declared target.')),
    target: optional(TierTarget),
    proof: optional(TierProof),
    failedTransitions: optional(FailedTransitions),
    lastError: optional(text('The error of the last attempt, if it failed.')),
    accessKeyId: optional(
      text('The access key that the server has for the remote. While a Tier has it, it is not ended.'),
    ),
    observedSecretUid: optional(text('The uid of the Secret whose key the server has.')),
    observedSecretResourceVersion: optional(text('The resourceVersion of that Secret.')),
    nextChangeAt: optional(text('When its key can be changed again without harm.')),
    observedSecretKeys: optional(text('Which of its keys were read, if credsSecret named them.')),
  },
);
export type TierStatus = Static<typeof TierStatus>;

export type Tier = Resource<TierSpec, TierStatus, 'Tier'>;

export function targetOf(tier: TierEntry): TierTarget {
  const block: Partial<TierTarget> = tier[tier.type] ?? {};
  const { endpoint = '', bucket = '', prefix = '', region = '', storageClass = '' } = block;
  return { type: tier.type, endpoint, bucket, prefix, region, storageClass };
}

/** The remote's host and bucket, however the URL was spelt. */
export function remoteBucketOf({ type, endpoint, bucket }: TierTarget): string {
  return `${URL.canParse(endpoint) ? new URL(endpoint).host : type}/${bucket}`;
}

export function folderOf({ prefix }: TierTarget): string {
  return prefix === '' || prefix.endsWith('/') ? prefix : `${prefix}/`;
}

export function targetsOverlap(a: TierTarget, b: TierTarget): boolean {
  const nested = folderOf(a).startsWith(folderOf(b)) || folderOf(b).startsWith(folderOf(a));
  return nested && a.bucket === b.bucket && remoteBucketOf(a) === remoteBucketOf(b);
}

/** Where its server sends objects, which an edit of the spec does not change. */
export const registeredTarget = ({ spec, status }: Pick<Tier, 'spec' | 'status'>): TierTarget =>
  status?.target ?? targetOf(spec);
