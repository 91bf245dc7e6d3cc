import { createHash, randomBytes } from 'node:crypto';
import equal from 'fast-deep-equal';
import { RESERVED_NAME_PREFIX } from '../../schemas/fields.ts';
import type { JsonObject } from '../../schemas/json.ts';
import { allowOnBucket } from '../../s3-documents/anonymous.ts';
import { canonicalPolicy, POLICY_VERSION } from '../../s3-documents/policy.ts';
import type { BucketKeyApi, IdentityApi } from '../backend.ts';

/** A stored format. It depends on the bucket alone, so a later owner finds the key of an earlier one. */
export function bucketKeyName(bucket: string): string {
  return `${RESERVED_NAME_PREFIX}k.${createHash('sha256').update(bucket).digest('hex').slice(0, 32)}`;
}

/** Objects only: no setting of the bucket, and so not its owner tag. */
function policyFor(bucket: string): JsonObject {
  const allow = allowOnBucket(bucket, {
    bucket: ['GetBucketLocation', 'ListBucket', 'ListBucketVersions', 'ListBucketMultipartUploads'],
    objects: [
      ...['GetObject', 'PutObject', 'DeleteObject', 'GetObjectVersion', 'DeleteObjectVersion'],
      ...[
        'GetObjectTagging',
        'PutObjectTagging',
        'DeleteObjectTagging',
        'AbortMultipartUpload',
        'ListMultipartUploadParts',
      ],
    ],
  });
  // Unless denied, any user may change its own password and make more keys.
  const deny = { Effect: 'Deny', Action: ['admin:CreateUser', 'admin:CreateServiceAccount'] };
  return { Version: POLICY_VERSION, Statement: [...allow, deny] };
}

/** A bucket's key is a user and a policy of one name. */
export function userBackedKeys(identities: IdentityApi): BucketKeyApi {
  const removeUser = async (name: string): Promise<void> => {
    if (await identities.readUser(name)) await identities.removeUser(name);
  };
  return {
    async isCurrent(bucket, keys) {
      const name = bucketKeyName(bucket);
      if (keys.accessKey !== name || !equal(await identities.readUser(name), { enabled: true, policies: [name] }))
        return false;
      const policy = await identities.readPolicy(name);
      return (
        policy !== undefined &&
        equal(canonicalPolicy(policy), canonicalPolicy(policyFor(bucket))) &&
        identities.keyWorks(keys)
      );
    },
    async anyIssued(bucket) {
      const name = bucketKeyName(bucket);
      return ((await identities.readUser(name)) ?? (await identities.readPolicy(name))) !== undefined;
    },
    async issue(bucket) {
      const keys = { accessKey: bucketKeyName(bucket), secretKey: randomBytes(20).toString('hex') };
      // A new password alone would leave the old holder's session tokens working.
      await removeUser(keys.accessKey);
      await identities.writePolicy(keys.accessKey, policyFor(bucket));
      await identities.writeUser(keys);
      await identities.attachPolicies(keys.accessKey, [keys.accessKey]);
      return keys;
    },
    async revoke(bucket) {
      const name = bucketKeyName(bucket);
      await removeUser(name);
      if (await identities.readPolicy(name)) await identities.removePolicy(name);
    },
  };
}
