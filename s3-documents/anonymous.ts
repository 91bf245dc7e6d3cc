import type { BucketEntry } from '../schemas/kinds/bucket/bucket.ts';
import { asList, isObject, stableJson, type JsonObject } from '../schemas/values/json.ts';
import { allow, canonicalPolicy, POLICY_VERSION } from './policy.ts';

export type AnonymousLevel = Exclude<NonNullable<BucketEntry['anonymous']>, 'Private'>;

const UPLOAD = ['PutObject', 'AbortMultipartUpload', 'ListMultipartUploadParts'];

// Upload leaves out DeleteObject, which mc's level of that name includes.
const GRANTS: Record<AnonymousLevel, { bucket: string[]; objects: string[] }> = {
  Download: { bucket: ['GetBucketLocation', 'ListBucket'], objects: ['GetObject'] },
  Upload: { bucket: ['GetBucketLocation'], objects: UPLOAD },
  Public: {
    bucket: ['GetBucketLocation', 'ListBucket', 'ListBucketMultipartUploads'],
    objects: ['GetObject', 'DeleteObject', ...UPLOAD],
  },
};

const ANONYMOUS_LEVELS = Object.keys(GRANTS) as AnonymousLevel[];

export function allowOnBucket(
  bucket: string,
  actions: { bucket: string[]; objects: string[] },
  more?: JsonObject,
): JsonObject[] {
  return [
    { ...allow('s3', actions.bucket, `arn:aws:s3:::${bucket}`), ...more },
    { ...allow('s3', actions.objects, `arn:aws:s3:::${bucket}/*`), ...more },
  ];
}

/** A stored format: it tells our policies from the same ones set with mc, when no status remembers. */
const OUR_LABEL = 'TenantryAnonymous';

/** One plan asks about the same policy many times. */
const LEVELS = new WeakMap<JsonObject, { bucket: string; level: AnonymousLevel | undefined }>();

export function anonymousPolicy(level: AnonymousLevel, bucket: string): JsonObject {
  const [onBucket, onObjects] = allowOnBucket(bucket, GRANTS[level], { Principal: { AWS: ['*'] } });
  const policy = { Version: POLICY_VERSION, Statement: [onBucket, { Sid: OUR_LABEL, ...onObjects }] };
  LEVELS.set(policy, { bucket, level });
  return policy;
}

/** The text of each level, cut where the bucket's name goes. */
const CANONICAL = ANONYMOUS_LEVELS.map((level): [AnonymousLevel, string[]] => [
  level,
  stableJson(canonicalPolicy(anonymousPolicy(level, '<bucket>'))).split('<bucket>'),
]);

export function anonymousLevelOf(policy: JsonObject, bucket: string): AnonymousLevel | undefined {
  const known = LEVELS.get(policy);
  if (known?.bucket === bucket) return known.level;
  const text = stableJson(canonicalPolicy(policy));
  const level = CANONICAL.find(([, parts]) => parts.join(bucket) === text)?.[0];
  LEVELS.set(policy, { bucket, level });
  return level;
}

/** Whether it is a level for the one bucket that it names. */
export function isAnonymousLevel(policy: JsonObject): boolean {
  const bucket = /"arn:aws:s3:::([^/"]+)/.exec(JSON.stringify(policy))?.[1];
  return bucket !== undefined && anonymousLevelOf(policy, bucket) !== undefined;
}

export function bearsOurLabel(policy: JsonObject): boolean {
  return asList(policy.Statement).some((statement) => isObject(statement) && statement.Sid === OUR_LABEL);
}
