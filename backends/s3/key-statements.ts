// The statements of a policy that give one grant.
import { allow } from '../../s3-documents/policy.ts';
import { RESERVED_NAME_PREFIX } from '../../schemas/fields.ts';
import type { JsonObject } from '../../schemas/values/json.ts';
import type { Access } from '../../schemas/keys/keys.ts';
import { ALL_BUCKETS, type KeyGrant, type LockRight } from '../contract/keyring.ts';

const LIST = ['ListBucket', 'ListBucketVersions'];
const READ = ['GetObject', 'GetObjectVersion', 'GetObjectTagging'];
const WRITE = ['PutObject', 'PutObjectTagging', 'AbortMultipartUpload', 'ListMultipartUploadParts'];
const DELETE = ['DeleteObject', 'DeleteObjectVersion', 'DeleteObjectTagging'];

/** Objects only: no setting of a bucket, and so not its owner tag. */
export const ON_OBJECTS: Record<Access, string[]> = {
  Read: READ,
  Write: WRITE,
  ReadWrite: [...READ, ...WRITE, ...DELETE],
};
const ON_BUCKET: Record<Access, string[]> = {
  Read: LIST,
  Write: [],
  ReadWrite: [...LIST, 'ListBucketMultipartUploads'],
};

/** What clients ask before they work. It changes nothing, and tells nothing of other buckets. */
const ABOUT_BUCKET = ['GetBucketVersioning', 'GetBucketObjectLockConfiguration'];
export const ABOUT_OBJECTS = [
  'GetObjectAttributes',
  'GetObjectVersionAttributes',
  'GetObjectRetention',
  'GetObjectLegalHold',
];

const IN_PARTS = ['CreateMultipartUpload', 'UploadPart', 'CompleteMultipartUpload'];
export const OBJECT_ALIASES = [...LIST, ...IN_PARTS];

type Aliases = Record<'onBucket' | 'onObjects', string[]>;

/**
 * Some servers judge a listing as if its prefix were an object, a batch delete as if it were about the bucket, and each
 * step of an upload in parts by its own name. To the others these mean nothing.
 */
export function aliasesFor({ bucket, access }: KeyGrant, all: KeyGrant[]): Aliases {
  const about = all.filter((other) => other.bucket === bucket || [other.bucket, bucket].includes(ALL_BUCKETS));
  const deletesAll = (grant: KeyGrant): boolean =>
    grant.bucket === bucket && grant.access === 'ReadWrite' && !grant.prefix;
  const mayBatch = access === 'ReadWrite' && about.some(deletesAll) && !about.some(({ keepVersions }) => keepVersions);
  return {
    onBucket: mayBatch ? ['DeleteObject'] : [],
    onObjects: [...(access === 'Write' ? [] : LIST), ...(access === 'Read' ? [] : IN_PARTS)],
  };
}

export const LOCK = 'PutObjectRetention';
export const UNTIL = 's3:object-lock-retain-until-date';

const deny = (actions: string[], resource: string): JsonObject => ({
  ...allow('s3', actions, resource),
  Effect: 'Deny',
});

/** Leaving the action out is not enough: MinIO lets DeleteObject remove a version unless that is denied. */
function keepingVersions(objects: string): JsonObject[] {
  return [
    // A new tag could bring an old version under a lifecycle rule.
    deny(['DeleteObjectVersion', 'PutObjectTagging', 'DeleteObjectTagging'], objects),
    // An upload that names a version replaces it.
    { ...deny(['PutObject'], objects), Condition: { StringLike: { 's3:versionid': '?*' } } },
  ];
}

/** No PutObjectLegalHold: the servers cannot tell a request that lifts a hold from one that sets it. */
function locking({ until, governanceOnly }: LockRight, objects: string): JsonObject {
  const Condition = {
    ...(until && { DateLessThanEquals: { [UNTIL]: until } }),
    ...(governanceOnly && { StringNotEqualsIgnoreCase: { 's3:object-lock-mode': 'COMPLIANCE' } }),
  };
  return { ...allow('s3', [LOCK], objects), ...((until ?? governanceOnly) && { Condition }) };
}

/** `readLifecycle`: the server's name for that action. Without it, all the harmless reads are left out. */
export function statementsFor(grant: KeyGrant, readLifecycle: string | undefined, aliases?: Aliases): JsonObject[] {
  const { bucket, access, prefix = '', keepVersions, lock } = grant;
  const [arn, reads] = [`arn:aws:s3:::${bucket}`, access !== 'Write'];
  const objects = `${arn}/${prefix}*`;
  const onBucket = ['GetBucketLocation', ...(prefix ? [] : ON_BUCKET[access]), ...(aliases?.onBucket ?? [])];
  const onObjects = [...ON_OBJECTS[access], ...(aliases?.onObjects ?? [])];
  if (readLifecycle) {
    // A key with a prefix may not read lifecycle rules, which would tell it the names of other prefixes.
    onBucket.push(...ABOUT_BUCKET, ...(reads && !prefix ? [readLifecycle] : []));
    if (reads) onObjects.push(...ABOUT_OBJECTS);
  }
  const listing = { ...allow('s3', LIST, arn), Condition: { StringLike: { 's3:prefix': `${prefix}*` } } };
  return [
    allow('s3', onBucket, arn),
    ...(prefix && reads ? [listing] : []),
    allow('s3', onObjects, objects),
    ...(keepVersions ? keepingVersions(objects) : []),
    ...(lock ? [locking(lock, objects)] : []),
    ...(bucket === ALL_BUCKETS ? [deny(['*'], `arn:aws:s3:::${RESERVED_NAME_PREFIX}*`)] : []),
  ];
}
