import type { JsonObject } from '../../schemas/json.ts';
import { element, textOf } from '../../s3-documents/xml.ts';
import { permanent } from '../../failures/failure.ts';
import type { ApiClient } from '../http/api-client.ts';
import type { Keys, RegisteredTier } from '../backend.ts';
import type { Dialect } from '../admin-api/dialect.ts';
import { s3Server, type BackendParts } from '../admin-api/server.ts';
import type { TierFormat } from '../admin-api/tiers.ts';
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

const TIER_FORMAT: TierFormat = {
  decode: decodeTier,
  encode: encodeTier,
  encodeKeys: (type, keys) => encodeKeys(type, keys).edit,
};

export function minio(client: ApiClient, listingReuseMs: number): BackendParts {
  const parts = s3Server(client, DIALECT, TIER_FORMAT, listingReuseMs);
  let identified = false;
  const check = async (): Promise<void> => {
    // RustFS answers on MinIO's admin paths too, in its own format. Only RustFS answers on its own.
    const call = {
      operation: 'identify server',
      method: 'GET' as const,
      path: ['rustfs', 'admin', 'v3', 'tier'],
      absent: ['NoSuchBucket'],
    };
    const isRustfs = !identified && (await client.json(call, Array.isArray).catch(() => undefined)) !== undefined;
    if (isRustfs) throw permanent('WrongBackend', 'the server is RustFS, not MinIO: set backend to rustfs');
    await parts.check();
    identified = true;
  };
  return { ...parts, check };
}
