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
    async stateOf(bucket, keys) {
      const name = bucketKeyName(bucket);
      const user = keys.accessKey === name ? await identities.readUser(name) : undefined;
      if (!user?.enabled || !(await identities.keyWorks(keys))) return 'not working';
      const policy = await identities.readPolicy(name);
      const policyIsExact = policy && equal(canonicalPolicy(policy), canonicalPolicy(policyFor(bucket)));
      return policyIsExact && equal(user, { enabled: true, policies: [name] }) ? 'current' : 'misgranted';
    },
    async repair(bucket) {
      const name = bucketKeyName(bucket);
      for (const group of (await identities.readUser(name))?.groups ?? [])
        await identities.setMembership(name, group, false);
      await identities.writePolicy(name, policyFor(bucket));
      await identities.attachPolicies(name, [name]);
    },
    async issued(bucket, thorough) {
      const name = bucketKeyName(bucket);
      if (!(await identities.readUser(name)))
        return thorough && (await identities.readPolicy(name)) ? `the policy of key ${name}` : undefined;
      // They are only named, so a failure to list them must not hold up revoking.
      const accounts = await identities.serviceAccountsOf(name).catch(() => []);
      return accounts.length > 0 ? `key ${name} and its service accounts ${accounts.join(', ')}` : `key ${name}`;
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
