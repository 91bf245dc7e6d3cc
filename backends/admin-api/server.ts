import { isObject } from '../../schemas/json.ts';
import { asFailure } from '../../failures/failure.ts';
import type { ApiClient } from '../http/api-client.ts';
import type { BackendParts, IdentityApi, SettingAccess } from '../backend.ts';
import { adminCall, type Dialect } from './dialect.ts';
import { userBackedKeys } from './bucket-keys.ts';
import { S3Buckets } from '../s3/buckets.ts';
import { deploymentOf } from './deployment.ts';
import { s3Records } from '../s3/records.ts';
import { s3Settings } from '../s3/settings.ts';
import { Tiers, type TierDialect } from './tiers.ts';

function quota(client: ApiClient, dialect: Dialect): SettingAccess<number> {
  return {
    async read(bucket) {
      const call = {
        ...adminCall(dialect, 'read quota', 'GET', ['get-bucket-quota'], { bucket }),
        absent: ['XMinioAdminNoSuchQuotaConfiguration'],
      };
      const found = await client.json<{ size?: number; quota?: number }>(
        call,
        (value) => isObject(value) && ('size' in value || 'quota' in value),
      );
      return found?.size || found?.quota || undefined;
    },
    async write(bucket, bytes = 0) {
      const body = JSON.stringify({ size: bytes, quota: bytes, quotatype: 'hard' });
      await client.send({ ...adminCall(dialect, 'write quota', 'PUT', ['set-bucket-quota'], { bucket }), body });
    },
  };
}

/** A server with S3 and a MinIO-style admin API on one port. */
export function adminApiServer(
  client: ApiClient,
  dialect: Dialect,
  tierDialect: TierDialect,
  identities: IdentityApi,
  listingReuseMs: number,
): BackendParts {
  const deployment = deploymentOf(client, dialect);
  const tiers = new Tiers(client, { ...dialect, ...tierDialect }, deployment, listingReuseMs);
  const buckets = new S3Buckets(client);
  const records = s3Records(client, {
    forReading: () => Promise.resolve({}),
    async forWriting(name, isFirstWrite) {
      try {
        if (isFirstWrite) await buckets.create({ name });
      } catch (error) {
        if (asFailure(error).severity !== 'stale') throw error;
      }
      return {};
    },
  });
  return {
    check: async () => void (await tiers.list(true)),
    serverId: async () => (await deployment.fresh()).id,
    buckets,
    settings: { ...s3Settings(client), quota: quota(client, dialect) },
    bucketKeys: userBackedKeys(identities),
    records,
    tiers,
    identities,
  };
}
