import { isDeepStrictEqual as equal } from 'node:util';
import { allow, canonicalPolicy, POLICY_VERSION } from '../../s3-documents/policy.ts';
import { elements } from '../../s3-documents/xml.ts';
import { stableJson, type JsonObject } from '../../schemas/json.ts';
import type { Access } from '../../schemas/keys.ts';
import type { FoundKey, KeyGrant } from '../keyring.ts';
import type { Capabilities } from '../capabilities.ts';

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

type Statement = { Effect: string; Action?: string[]; Resource?: string[] };

const inS3 = (actions: string[]): string[] => actions.map((action) => `s3:${action}`);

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

/** Statements that differ only in their resource become one, because servers limit a policy's size. */
export function policyFor(grants: KeyGrant[]): JsonObject {
  const merged = new Map<string, { Resource: unknown[] }>();
  for (const { Resource, ...rest } of grants.flatMap(statementsFor)) {
    const shape = stableJson(rest);
    merged.set(shape, { ...rest, Resource: [...new Set([...(merged.get(shape)?.Resource ?? []), Resource])] });
  }
  return { Version: POLICY_VERSION, Statement: [...merged.values(), NO_MORE_KEYS] };
}

/** For a server that takes policies of so many bytes. */
export function policyFitsIn(most: { user: number; serviceAccount: number }): Capabilities['takesGrants'] {
  return (grants, isServiceAccount) =>
    Buffer.byteLength(JSON.stringify(policyFor(grants))) <= (isServiceAccount ? most.serviceAccount : most.user);
}

/** One statement for each resource, which is also how earlier releases wrote them. */
function unmerged(policy: JsonObject): JsonObject {
  const canonical = canonicalPolicy(policy);
  const Statement = (canonical.Statement as (Statement | null)[]).flatMap(
    (statement) => statement?.Resource?.map((arn) => ({ ...statement, Resource: [arn] })) ?? statement,
  );
  return canonicalPolicy({ ...canonical, Statement });
}

function grantIn({ Effect, Action, Resource = [] }: Statement): KeyGrant[] {
  const [, bucket, prefix] = /^arn:aws:s3:::([^/*]+)\/(.*)\*$/.exec(Resource[0] ?? '') ?? [];
  const access = (Object.keys(ON_OBJECTS) as Access[]).find((level) => equal(Action, inS3(ON_OBJECTS[level]).sort()));
  return Effect === 'Allow' && bucket && access
    ? [{ bucket, bucketId: bucket, access, ...(prefix && { prefix }) }]
    : [];
}

/** The reverse of `policyFor`. */
export function rightsIn(policy: JsonObject): Pick<FoundKey, 'grants' | 'hasOtherRights'> {
  const statements = unmerged(policy);
  const grants = elements(statements, 'Statement').flatMap((statement) => grantIn(statement as Statement));
  return { grants, hasOtherRights: !equal(statements, unmerged(policyFor(grants))) };
}
