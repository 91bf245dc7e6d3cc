import type { Encryption, Retention, VersioningExclusions } from '../../../schemas/kinds/bucket/bucket.ts';
import type { JsonObject } from '../../../schemas/values/json.ts';
import type { LifecycleRule } from '../../../schemas/kinds/bucket/lifecycle.ts';
import { LIFECYCLE_ROOTS } from '../../../s3-documents/lifecycle-text.ts';
import { canonicalRules, fromS3Names, lifecycleXml } from '../../../s3-documents/lifecycle.ts';
import { portablePolicy } from '../../../s3-documents/policy.ts';
import { element, elements, textOf, toXml } from '../../../s3-documents/xml.ts';
import type { ApiClient } from '../../http/api-client.ts';
import type { Keys, SettingsApi, SettingAccess } from '../../contract/backend.ts';
import { readSubresource, writeSubresource } from '../client.ts';
import { OWNER_TAG, readTags, writeTags } from './tags.ts';

export function lifecycleRulesIn(configuration: JsonObject): LifecycleRule[] | undefined {
  const { rules = [] } = fromS3Names(configuration) as { rules?: LifecycleRule[] };
  return rules.length > 0 ? canonicalRules(rules) : undefined;
}

/** `as`: a key to use in place of the root key. */
export function s3Lifecycle(client: ApiClient, as?: Keys): SettingAccess<LifecycleRule[]> {
  return {
    async read(bucket) {
      const call = { ...readSubresource(bucket, 'lifecycle', 'NoSuchLifecycleConfiguration'), as };
      return lifecycleRulesIn((await client.xml(call, ...LIFECYCLE_ROOTS)) ?? {});
    },
    async write(bucket, rules) {
      await client.send({ ...writeSubresource(bucket, 'lifecycle', rules && lifecycleXml(rules)), as });
    },
  };
}

export function readObjectLock(client: ApiClient, bucket: string): Promise<JsonObject | undefined> {
  const call = readSubresource(bucket, 'object-lock', 'ObjectLockConfigurationNotFoundError');
  return client.xml(call, 'ObjectLockConfiguration');
}

export async function hasObjectLock(client: ApiClient, bucket: string): Promise<boolean> {
  return (await readObjectLock(client, bucket))?.ObjectLockEnabled === 'Enabled';
}

function retentionIn(lock: JsonObject | undefined): Retention | undefined {
  const rule = element(element(lock, 'Rule'), 'DefaultRetention');
  // AWS can have a mode for an event hold alone.
  if (!rule.Mode || !(rule.Days ?? rule.Years)) return undefined;
  const period = Number(rule.Days) > 0 ? { days: Number(rule.Days) } : { years: Number(rule.Years) };
  return { mode: rule.Mode === 'COMPLIANCE' ? 'Compliance' : 'Governance', ...period };
}

/** `others`: the other elements of the default retention. */
export async function writeRetention(
  client: ApiClient,
  bucket: string,
  retention: Retention | undefined,
  others?: JsonObject,
): Promise<void> {
  const period = retention && { Mode: retention.mode.toUpperCase(), Days: retention.days, Years: retention.years };
  const Rule = (period ?? others) && { DefaultRetention: { ...others, ...period } };
  const body = toXml('ObjectLockConfiguration', { ObjectLockEnabled: 'Enabled', Rule });
  await client.send(writeSubresource(bucket, 'object-lock', body));
}

export function readVersioning(client: ApiClient, bucket: string): Promise<JsonObject | undefined> {
  return client.xml(readSubresource(bucket, 'versioning'), 'VersioningConfiguration');
}

function versioningIn(configuration: JsonObject | undefined): VersioningExclusions | undefined {
  if (configuration?.Status !== 'Enabled') return undefined;
  const prefixes = elements(configuration, 'ExcludedPrefixes').map((excluded) => textOf(excluded, 'Prefix'));
  return {
    ...(prefixes.length > 0 && { prefixes }),
    ...(configuration.ExcludeFolders === 'true' && { folders: true }),
  };
}

const ENCRYPTION_ROOT = 'ServerSideEncryptionConfiguration';

export async function readEncryptionRule(client: ApiClient, bucket: string): Promise<JsonObject> {
  const call = readSubresource(bucket, 'encryption', `${ENCRYPTION_ROOT}NotFoundError`);
  return element(await client.xml(call, ENCRYPTION_ROOT), 'Rule');
}

function encryptionIn(rule: JsonObject): Encryption | undefined {
  const byDefault = element(rule, 'ApplyServerSideEncryptionByDefault');
  if (!byDefault.SSEAlgorithm) return undefined;
  return byDefault.SSEAlgorithm === 'AES256'
    ? { type: 'SSE-S3' }
    : { type: 'SSE-KMS', kmsKeyId: textOf(byDefault, 'KMSMasterKeyID') };
}

/** `others`: the other elements of the rule. */
export async function writeEncryption(
  client: ApiClient,
  bucket: string,
  encryption: Encryption | undefined,
  others: JsonObject = {},
  kmsAlgorithm = 'aws:kms',
): Promise<void> {
  const byDefault = {
    SSEAlgorithm: encryption?.type === 'SSE-S3' ? 'AES256' : kmsAlgorithm,
    KMSMasterKeyID: encryption?.kmsKeyId,
  };
  const Rule = { ApplyServerSideEncryptionByDefault: byDefault, ...others };
  await client.send(writeSubresource(bucket, 'encryption', encryption && toXml(ENCRYPTION_ROOT, { Rule })));
}

type Standard = 'policy' | 'versioning' | 'retention' | 'encryption' | 'tags' | 'lifecycle';

/** The settings that S3 itself defines. */
export function s3Settings(client: ApiClient): Required<Pick<SettingsApi, Standard>> {
  const put = async (bucket: string, subresource: string, body: string | undefined): Promise<void> =>
    void (await client.send(writeSubresource(bucket, subresource, body)));
  return {
    policy: {
      read: (bucket) => client.json<JsonObject>(readSubresource(bucket, 'policy', 'NoSuchBucketPolicy')),
      write: (bucket, policy) => put(bucket, 'policy', policy && JSON.stringify(portablePolicy(policy))),
    },
    versioning: {
      read: async (bucket) => versioningIn(await readVersioning(client, bucket)),
      write(bucket, exclusions) {
        const configuration = {
          Status: exclusions ? 'Enabled' : 'Suspended',
          ExcludedPrefixes: exclusions?.prefixes?.map((Prefix) => ({ Prefix })),
          ExcludeFolders: exclusions?.folders,
        };
        return put(bucket, 'versioning', toXml('VersioningConfiguration', configuration));
      },
    },
    retention: {
      read: async (bucket) => retentionIn(await readObjectLock(client, bucket)),
      write: (bucket, retention) => writeRetention(client, bucket, retention),
    },
    encryption: {
      read: async (bucket) => encryptionIn(await readEncryptionRule(client, bucket)),
      write: (bucket, encryption) => writeEncryption(client, bucket, encryption),
    },
    tags: {
      async read(bucket) {
        const { [OWNER_TAG]: _mark, ...tags } = await readTags(client, bucket);
        return Object.keys(tags).length > 0 ? tags : undefined;
      },
      async write(bucket, tags = {}, seen = {}) {
        const current = Object.entries(await readTags(client, bucket));
        const kept = current.filter(
          ([key]) => key === OWNER_TAG || Object.hasOwn(tags, key) || !Object.hasOwn(seen, key),
        );
        const changed = Object.entries(tags).filter(([key, value]) => seen[key] !== value);
        await writeTags(client, bucket, Object.fromEntries([...kept, ...changed]));
      },
    },
    lifecycle: s3Lifecycle(client),
  };
}
