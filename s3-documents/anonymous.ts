import type { BucketEntry } from '../schemas/bucket.ts';
import type { JsonObject } from '../schemas/json.ts';
import { POLICY_VERSION } from './policy.ts';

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

export const ANONYMOUS_LEVELS = Object.keys(GRANTS) as AnonymousLevel[];

export function allowOnBucket(
  bucket: string,
  actions: { bucket: string[]; objects: string[] },
  more?: JsonObject,
): JsonObject[] {
  const allow = (names: string[], resource: string): JsonObject => ({
    Effect: 'Allow',
    ...more,
    Action: names.map((name) => `s3:${name}`),
    Resource: [`arn:aws:s3:::${resource}`],
  });
  return [allow(actions.bucket, bucket), allow(actions.objects, `${bucket}/*`)];
}

export function anonymousPolicy(level: AnonymousLevel, bucket: string): JsonObject {
  return { Version: POLICY_VERSION, Statement: allowOnBucket(bucket, GRANTS[level], { Principal: { AWS: ['*'] } }) };
}
