import { isDeepStrictEqual as equal } from 'node:util';
import { allow, canonicalPolicy, POLICY_VERSION } from '../../s3-documents/policy.ts';
import type { JsonObject } from '../../schemas/json.ts';
import type { Access } from '../../schemas/keys.ts';
import type { FoundKey, KeyGrant } from '../keyring.ts';
import { elements } from '../../s3-documents/xml.ts';

const LIST = ['ListBucket', 'ListBucketVersions'];
const READ = ['GetObject', 'GetObjectVersion', 'GetObjectTagging'];
const WRITE = ['PutObject', 'PutObjectTagging', 'AbortMultipartUpload', 'ListMultipartUploadParts'];
const DELETE = ['DeleteObject', 'DeleteObjectVersion', 'DeleteObjectTagging'];

/** Objects only: no setting of a bucket, and so not its owner tag. */
const ON_OBJECTS: Record<Access, string[]> = { Read: READ, Write: WRITE, ReadWrite: [...READ, ...WRITE, ...DELETE] };
const ON_BUCKET: Record<Access, string[]> = {
  Read: LIST,
  Write: [],
  ReadWrite: [...LIST, 'ListBucketMultipartUploads'],
};

/** Unless denied, any user may change its own password and make more keys. */
const NO_MORE_KEYS = { Effect: 'Deny', Action: ['admin:CreateUser', 'admin:CreateServiceAccount'] };

function statementsFor({ bucket, access, prefix = '' }: KeyGrant): JsonObject[] {
  const arn = `arn:aws:s3:::${bucket}`;
  const onBucket = allow('s3', ['GetBucketLocation', ...(prefix ? [] : ON_BUCKET[access])], arn);
  const listing = { ...allow('s3', LIST, arn), Condition: { StringLike: { 's3:prefix': `${prefix}*` } } };
  return [
    onBucket,
    ...(prefix && access !== 'Write' ? [listing] : []),
    allow('s3', ON_OBJECTS[access], `${arn}/${prefix}*`),
  ];
}

export function policyFor(grants: KeyGrant[]): JsonObject {
  return { Version: POLICY_VERSION, Statement: [...grants.flatMap(statementsFor), NO_MORE_KEYS] };
}

function grantIn({ Action, Resource = [] }: { Action?: string[]; Resource?: string[] }): KeyGrant[] {
  const [, bucket, prefix] = /^arn:aws:s3:::([^/*]+)\/(.*)\*$/.exec(Resource[0] ?? '') ?? [];
  const access = (Object.keys(ON_OBJECTS) as Access[]).find((level) =>
    equal(Action, ON_OBJECTS[level].map((action) => `s3:${action}`).sort()),
  );
  return bucket && access ? [{ bucket, bucketId: bucket, access, ...(prefix && { prefix }) }] : [];
}

/** The reverse of `policyFor`. */
export function rightsIn(policy: JsonObject): Pick<FoundKey, 'grants' | 'hasOtherRights'> {
  const canonical = canonicalPolicy(policy);
  const grants = elements(canonical, 'Statement').flatMap(grantIn);
  return { grants, hasOtherRights: !equal(canonical, canonicalPolicy(policyFor(grants))) };
}
