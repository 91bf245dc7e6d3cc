import type { JsonObject } from '../../../schemas/json.ts';
import { element, textOf } from '../../documents/xml.ts';
import type { ApiClient } from '../api-client.ts';
import type { Keys, RegisteredTier, TierApi } from '../backend.ts';
import type { Dialect } from '../s3/admin-api.ts';
import { s3Server, type BackendParts } from '../s3/server.ts';
import { TierRegistry } from '../s3/tier-registry.ts';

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

export function rustfs(client: ApiClient, listingReuseMs: number): BackendParts {
  const registry = new TierRegistry(client, DIALECT, listingReuseMs, decodeTier);
  const tiers: TierApi = {
    list: (fresh) => registry.list(fresh),
    add: (tier, keys, force) => registry.add(encodeTier(tier, keys), force, [keys.secretKey]),
    // For gcs the file goes in accessKey, and secretKey only has to be there.
    setKeys: ({ name, type }, keys) =>
      registry.edit(name, type === 'gcs' ? { accessKey: keys.secretKey, secretKey: 'unused' } : keys, [keys.secretKey]),
    verify: (name) => registry.verify(name),
    remove: (name) => registry.remove(name),
  };
  return s3Server(client, DIALECT, tiers, listingReuseMs);
}
