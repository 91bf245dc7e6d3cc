import type { JsonObject } from '../../schemas/json.ts';
import { element, textOf } from '../../s3-documents/xml.ts';
import type { ApiClient } from '../http/api-client.ts';
import type { Keys, RegisteredTier } from '../backend.ts';
import type { Dialect } from '../admin-api/dialect.ts';
import { s3Server, type BackendParts } from '../admin-api/server.ts';
import type { TierFormat } from '../admin-api/tiers.ts';
import { provenEncryption } from './encryption.ts';
import { rustfsPools } from './pools.ts';

const DIALECT: Dialect = {
  prefix: 'rustfs',
  attachRoute: 'set-policy',
  noSuchUser: 'NoSuchResource',
  seal: (_client, json) => Promise.resolve(json),
  unseal: (_client, body) => Promise.resolve(body),
};

function decodeTier(entry: JsonObject): RegisteredTier {
  const type = textOf(entry, 'type');
  const field = (name: string): string => textOf(element(entry, type), name);
  return {
    type,
    name: field('name'),
    endpoint: field('endpoint'),
    bucket: field('bucket'),
    prefix: field('prefix'),
    region: field('region'),
    storageClass: field('storageClass'),
  };
}

function encodeTier({ type, storageClass, ...location }: RegisteredTier, keys: Keys): object {
  const withClass = ['s3', 'rustfs', 'azure', 'gcs'].includes(type) ? { storageClass } : {};
  return { type, [type]: { ...location, ...withClass, ...(type === 'gcs' ? { creds: keys.secretKey } : keys) } };
}

const TIER_FORMAT: TierFormat = {
  decode: decodeTier,
  encode: encodeTier,
  // For gcs the file goes in accessKey, and secretKey only has to be there.
  encodeKeys: (type, keys) => (type === 'gcs' ? { accessKey: keys.secretKey, secretKey: 'unused' } : keys),
  busy: /TierNameBackendInUse|mutation|being replaced/,
};

export function rustfs(client: ApiClient, listingReuseMs: number): BackendParts {
  const parts = s3Server(client, DIALECT, TIER_FORMAT, listingReuseMs);
  const { encryption } = parts.settings;
  return {
    ...parts,
    pools: rustfsPools(client, DIALECT),
    settings: { ...parts.settings, encryption: encryption && provenEncryption(client, DIALECT, encryption) },
  };
}
