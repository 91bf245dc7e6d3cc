import { isObject } from '../../schemas/json.ts';
import { asFailure } from '../../failures/failure.ts';
import type { ApiClient } from '../http/api-client.ts';
import type { BackendParts, IdentityApi, SettingAccess, Size } from '../backend.ts';
import { adminCall, type Dialect } from './dialect.ts';
import { adminApiGroups } from './groups.ts';
import { ServiceAccounts } from './service-accounts.ts';
import { ringNameOf, userKeyring } from './user-keyring.ts';
import { S3Buckets } from '../s3/buckets.ts';
import { deploymentOf, type Deployment } from './deployment.ts';
import { s3Records } from '../s3/records.ts';
import { s3Settings } from '../s3/settings.ts';
import { Tiers, type TierDialect } from './tiers.ts';
import { RESERVED_NAME_PREFIX } from '../../schemas/fields.ts';
import { Replication } from './replication.ts';
import { bucketObjects } from '../s3/objects.ts';
import { exportKeys } from './key-export.ts';
import { byKeyring, KEYRING_NAME } from '../keyring.ts';
import type { SharedRead } from '../../concurrency/shared-read.ts';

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

type Counts = Record<string, { size?: number; objectsCount?: number; objects_count?: number }> | null;

/** MinIO and RustFS spell the same reply each its own way. */
async function bucketSizes(client: ApiClient, dialect: Dialect): Promise<Map<string, Size>> {
  const call = { ...adminCall(dialect, 'read usage', 'GET', ['datausageinfo']), isList: true };
  const reply = await client.json<{ bucketsUsageInfo?: Counts; buckets_usage?: Counts }>(call);
  const counts = reply?.bucketsUsageInfo ?? reply?.buckets_usage ?? {};
  const sizes = new Map<string, Size>();
  for (const name in counts) {
    const { size = 0, objectsCount, objects_count } = counts[name] ?? {};
    sizes.set(name, { bytes: size, objects: objectsCount ?? objects_count ?? 0 });
  }
  return sizes;
}

/** A server with S3 and a MinIO-style admin API on one port. */
export function adminApiServer(
  client: ApiClient,
  dialect: Dialect,
  tierDialect: TierDialect,
  identities: IdentityApi,
  listingReuseMs: number,
  deployment: SharedRead<Deployment> = deploymentOf(client, dialect),
): BackendParts {
  const tiers = new Tiers(client, { ...dialect, ...tierDialect }, deployment, listingReuseMs);
  const buckets = new S3Buckets(client);
  const replication = new Replication(client, dialect);
  const groups = adminApiGroups(client, dialect);
  const usesLdap = async (): Promise<boolean> => (await deployment.recent()).usesLdap;
  const serviceAccounts = new ServiceAccounts(client, dialect, identities, usesLdap);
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
    versions: async () => (await deployment.recent()).versions,
    usesLdap,
    buckets,
    settings: { ...s3Settings(client), quota: quota(client, dialect), replication },
    replicationBacklog: (bucket) => replication.backlog(bucket),
    bucketSizes: () => bucketSizes(client, dialect),
    keyring: (owner, parent) =>
      parent
        ? serviceAccounts.keyring(ringNameOf(owner), parent)
        : userKeyring(ringNameOf(owner), identities, groups, dialect.policies.user),
    async generatedKeys(parents) {
      const keys: [string, string][] = [];
      for (const accessKey of (await identities.listUsers()).keys()) {
        const [ring] = KEYRING_NAME.exec(accessKey) ?? [];
        if (ring) keys.push([ring, accessKey]);
      }
      for (const parent of parents) keys.push(...(await serviceAccounts.generatedFor(parent)));
      return byKeyring(keys);
    },
    async foreignKeys() {
      const users = [(await client.connection.rootKeys()).accessKey, ...(await identities.listUsers()).keys()];
      return serviceAccounts.foreign(users.filter((user) => !user.startsWith(RESERVED_NAME_PREFIX)));
    },
    exportKeys: () => exportKeys(client, dialect),
    objectsOf: async (bucket) => bucketObjects(client, bucket, await client.connection.rootKeys()),
    groups,
    records,
    tiers,
    identities,
  };
}
