import { isObject } from '../../schemas/json.ts';
import { asFailure } from '../../failures/failure.ts';
import { element, textOf } from '../../s3-documents/xml.ts';
import type { ApiClient } from '../http/api-client.ts';
import type { Backend, SettingAccess } from '../backend.ts';
import { adminCall, type Dialect } from './dialect.ts';
import { userBackedKeys } from './bucket-keys.ts';
import { S3Buckets } from '../s3/buckets.ts';
import { Identities } from './identities.ts';
import { s3Records } from '../s3/records.ts';
import { s3Settings } from '../s3/settings.ts';
import { Tiers, type TierFormat } from './tiers.ts';

/** What a backend adds to the facts that every backend has. */
export type BackendParts = Omit<Backend, 'capabilities' | 'endpoint' | 'region' | 'rootAccessKey'>;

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

async function deploymentId(client: ApiClient, dialect: Dialect): Promise<string | undefined> {
  const call = {
    ...adminCall(dialect, 'identify deployment', 'GET', ['info']),
    absent: ['AccessDenied'],
    isList: true,
  };
  // RustFS wraps what MinIO sends bare.
  const idIn = (reply: unknown): string =>
    isObject(reply) ? textOf(reply, 'deploymentID') || textOf(element(reply, 'info'), 'deploymentID') : '';
  return idIn(await client.json(call, (reply) => idIn(reply) !== '')) || undefined;
}

/** A server with S3 and a MinIO-style admin API on one port. */
export function s3Server(
  client: ApiClient,
  dialect: Dialect,
  tierFormat: TierFormat,
  listingReuseMs: number,
): BackendParts {
  const tiers = new Tiers(client, dialect, tierFormat, listingReuseMs);
  const buckets = new S3Buckets(client);
  const identities = new Identities(client, dialect, listingReuseMs);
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
    serverId: () => deploymentId(client, dialect),
    buckets,
    settings: { ...s3Settings(client), quota: quota(client, dialect) },
    bucketKeys: userBackedKeys(identities),
    records,
    tiers,
    identities,
  };
}
