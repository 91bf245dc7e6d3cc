import type { JsonObject } from '../../../schemas/json.ts';
import { TRIAL_TIER_PREFIX } from '../../../schemas/tier.ts';
import { element, textOf } from '../../documents/xml.ts';
import { asFailure } from '../../failures/failure.ts';
import type { ApiClient } from '../api-client.ts';
import type { Keys, RegisteredTier, TierApi } from '../backend.ts';
import type { Dialect } from '../s3/admin-api.ts';
import { s3Server, type BackendParts } from '../s3/server.ts';
import { TierRegistry } from '../s3/tier-registry.ts';
import { seal, unseal } from './sealing.ts';

const DIALECT: Dialect = {
  prefix: 'minio',
  attachRoute: 'set-user-or-group-policy',
  noSuchUser: 'XMinioAdminNoSuchUser',
  noSuchPolicy: 'XMinioAdminNoSuchPolicy',
  seal: async ({ connection }, json) => seal((await connection.rootKeys()).secretKey, Buffer.from(json)),
  unseal: async ({ connection }, body) => unseal((await connection.rootKeys()).secretKey, body),
};

const BLOCKS: Record<string, string> = { s3: 'S3', minio: 'MinIO', azure: 'Azure', gcs: 'GCS' };

function decodeTier(entry: JsonObject): RegisteredTier {
  const type = textOf(entry, 'Type');
  const field = (name: string): string => textOf(element(entry, BLOCKS[type] ?? type), name);
  return {
    type,
    name: textOf(entry, 'Name'),
    endpoint: field('Endpoint'),
    bucket: field('Bucket'),
    prefix: field('Prefix'),
    region: field('Region'),
    storageClass: field('StorageClass'),
  };
}

function encodeKeys(type: string, { accessKey, secretKey }: Keys): { add: object; edit: object } {
  if (type === 'azure') return { add: { AccountName: accessKey, AccountKey: secretKey }, edit: { secret: secretKey } };
  if (type !== 'gcs')
    return { add: { AccessKey: accessKey, SecretKey: secretKey }, edit: { access: accessKey, secret: secretKey } };
  const creds = Buffer.from(secretKey).toString('base64');
  return { add: { Creds: creds.replaceAll('+', '-').replaceAll('/', '_') }, edit: { creds } };
}

function encodeTier(tier: RegisteredTier, keys: Keys): object {
  const { type, name, endpoint, bucket, prefix, region, storageClass } = tier;
  const block = {
    Endpoint: endpoint,
    Bucket: bucket,
    Prefix: prefix,
    Region: region,
    StorageClass: storageClass,
    ...encodeKeys(type, keys).add,
  };
  return { Version: 'v1', Type: type, Name: name, [BLOCKS[type] ?? type]: block };
}

/**
 * MinIO keeps a key in use even after refusing it, which would cut off every object already moved.
 * So the key is first tried by adding a second tier on the same prefix. MinIO checks the key, and then
 * refuses because the prefix holds objects. If the prefix is empty it adds the tier, and we remove it.
 */
async function proveKeys(registry: TierRegistry, tier: RegisteredTier, keys: Keys): Promise<void> {
  const name = TRIAL_TIER_PREFIX + tier.name;
  const leftByACrash = (await registry.list(true)).some((registered) => registered.name === name);
  if (leftByACrash) await registry.remove(name, true);
  try {
    await registry.add(encodeTier({ ...tier, name }, keys), false, [keys.secretKey]);
  } catch (error) {
    if (asFailure(error).reason === 'RemoteNotEmpty') return;
    throw error;
  }
  await registry.remove(name, true);
}

export function minio(client: ApiClient, listingReuseMs: number): BackendParts {
  const registry = new TierRegistry(client, DIALECT, listingReuseMs, decodeTier);
  const tiers: TierApi = {
    list: async (fresh) => (await registry.list(fresh)).filter(({ name }) => !name.startsWith(TRIAL_TIER_PREFIX)),
    add: (tier, keys, force) => registry.add(encodeTier(tier, keys), force, [keys.secretKey]),
    async setKeys(tier, keys) {
      await proveKeys(registry, tier, keys);
      await registry.edit(tier.name, encodeKeys(tier.type, keys).edit, [keys.secretKey]);
    },
    verify: (name) => registry.verify(name),
    remove: (name) => registry.remove(name),
  };
  return s3Server(client, DIALECT, tiers, listingReuseMs);
}
