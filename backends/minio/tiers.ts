import { element, textOf } from '../../s3-documents/xml.ts';
import { asList, isObject, type JsonObject } from '../../schemas/values/json.ts';
import type { TierDialect } from '../admin-api/tiers.ts';
import type { Keys } from '../contract/backend.ts';
import type { RegisteredTier, RewriteRules, TierSize } from '../contract/tiers.ts';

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

function decodeSizes(reply: unknown): TierSize[] {
  return asList(reply)
    .filter(isObject)
    .filter((tier) => tier.Type !== 'internal')
    .map((tier) => {
      const { totalSize, numObjects } = element(tier, 'Stats');
      return { name: textOf(tier, 'Name'), bytes: Number(totalSize), objects: Number(numObjects) };
    });
}

const REWRITE_RULES: RewriteRules = {
  // MinIO reads the version first, and takes the lock only to write.
  locksCopies: false,
  // MinIO lets readers wait for minutes without an error, so this limit only keeps clients from timing out.
  mostCopyBytes: 512 * 2 ** 20,
  sourceIdOf: (id) => id,
  // A copy that keeps its date counts as a replica's, and then keeps its tags only if those have a date too.
  copyHeaders: () => ({ 'x-minio-source-replication-tagging-timestamp': new Date().toISOString() }),
  copyDropsExpires: true,
  copyDropsEncryptedChecksums: true,
  readsEmptyEncrypted: true,
  randomEtagsUnder: ['aws:kms'],
  needsLaterDate: true,
  remembersRules: false,
  countsTwice: false,
};

export const MINIO_TIERS: TierDialect = {
  rewriteRules: () => REWRITE_RULES,
  decode: decodeTier,
  encode: encodeTier,
  encodeKeys: (type, keys) => [encodeKeys(type, keys).edit],
  sizes: async (read) => decodeSizes(await read('tier-stats')),
};
