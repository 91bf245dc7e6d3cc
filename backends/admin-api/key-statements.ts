// The statements of a policy that give one grant.
import { allow } from '../../s3-documents/policy.ts';
import { RESERVED_NAME_PREFIX } from '../../schemas/fields.ts';
import type { JsonObject } from '../../schemas/json.ts';
import type { Access } from '../../schemas/keys.ts';
import { ALL_BUCKETS, type KeyGrant, type LockRight } from '../keyring.ts';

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

export const LOCK = 'PutObjectRetention';
export const UNTIL = 's3:object-lock-retain-until-date';

const deny = (actions: string[], resource: string): JsonObject => ({
  ...allow('s3', actions, resource),
  Effect: 'Deny',
});

/** Not to allow is not enough: MinIO lets DeleteObject remove a version unless that is denied. */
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
export function statementsFor(grant: KeyGrant, readLifecycle: string | undefined): JsonObject[] {
  const { bucket, access, prefix = '', keepVersions, lock } = grant;
  const [arn, reads] = [`arn:aws:s3:::${bucket}`, access !== 'Write'];
  const objects = `${arn}/${prefix}*`;
  const onBucket = ['GetBucketLocation', ...(prefix ? [] : ON_BUCKET[access])];
  const onObjects = [...ON_OBJECTS[access]];
  if (readLifecycle) {
    // Rules tell the names of other prefixes.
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
