import { isObject } from '../../schemas/values/json.ts';
import type { SettingAccess, SettingsApi, Size } from '../contract/backend.ts';
import type { ObjectCount } from '../contract/objects.ts';
import type { BackendParts } from '../contract/server-kind.ts';
import { KnownVersions } from './known-versions.ts';
import { adminApiGroups } from './iam/groups.ts';
import { ServiceAccounts } from './iam/service-accounts.ts';
import { userKeyring } from './iam/user-keyring.ts';
import { S3Buckets } from '../s3/buckets.ts';
import type { Deployment } from './deployment.ts';
import { s3Records } from '../s3/records.ts';
import { s3Settings } from '../s3/settings/settings.ts';
import { Tiers, type TierDialect } from './tiers.ts';
import { RESERVED_NAME_PREFIX } from '../../schemas/fields.ts';
import { Replication } from './replication.ts';
import { bucketObjects } from '../s3/objects.ts';
import { exportKeys } from './iam/iam-export.ts';
import { BucketExports } from './bucket-export.ts';
import { BulkIdentities, type ResyncState } from './iam/bulk-identities.ts';
import { KeyTurns } from './iam/key-turns.ts';
import { PolicyListings } from './iam/policy-listings.ts';
import { adminApiDirectory } from './iam/directory.ts';
import type { Identities } from './iam/identities.ts';
import { lazy } from '../../concurrency/lazy.ts';
import { keyringIn } from '../contract/keyring.ts';
import type { SharedRead } from '../../concurrency/shared-read.ts';
import { assumeRole } from '../s3/assume-role.ts';
import { sealsInPolicies } from './seals.ts';
import { AdminApi } from './client.ts';
import { unless } from '../../failures/overlook.ts';
import { grouped } from '../../schemas/values/maps.ts';

function quota(admin: AdminApi): SettingAccess<number> {
  return {
    async read(bucket) {
      const found = await admin.get<{ size?: number; quota?: number; reservation_quota?: number }>(
        'read quota',
        ['get-bucket-quota'],
        { query: { bucket }, absent: ['XMinioAdminNoSuchQuotaConfiguration'] },
        (value) => isObject(value) && ('size' in value || 'quota' in value),
      );
      // In its export, RustFS has 0 for `quota`.
      return found?.size || found?.quota || found?.reservation_quota || undefined;
    },
    async write(bucket, bytes = 0) {
      const body = JSON.stringify({ size: bytes, quota: bytes, quotatype: 'hard' });
      await admin.send('write quota', 'PUT', ['set-bucket-quota'], { query: { bucket }, body });
    },
  };
}

type Counts = Record<string, { size?: number; objectsCount?: number; objects_count?: number }> | null;

/** MinIO and RustFS spell the same reply each its own way. */
interface Usage {
  bucketsUsageInfo?: Counts;
  buckets_usage?: Counts;
  lastUpdate?: string;
  last_update?: { secs_since_epoch: number; nanos_since_epoch: number } | null;
}

const readUsage = (admin: AdminApi): Promise<Usage | undefined> =>
  admin.get<Usage>('read usage', ['datausageinfo'], { isList: true });

async function objectCount(admin: AdminApi, bucket: string): Promise<ObjectCount | undefined> {
  const usage = await readUsage(admin);
  const objects = sizesIn(usage).get(bucket)?.objects;
  const { secs_since_epoch: seconds, nanos_since_epoch: nanos = 0 } = usage?.last_update ?? {};
  const countedAt = seconds ? seconds * 1000 + nanos / 1e6 : Date.parse(usage?.lastUpdate ?? '');
  return objects !== undefined && countedAt > 0 ? { objects, countedAt } : undefined;
}

function sizesIn(reply: Usage | undefined): Map<string, Size> {
  const counts = reply?.bucketsUsageInfo ?? reply?.buckets_usage ?? {};
  const sizes = new Map<string, Size>();
  for (const name in counts) {
    const { size = 0, objectsCount, objects_count } = counts[name] ?? {};
    sizes.set(name, { bytes: size, objects: objectsCount ?? objects_count ?? 0 });
  }
  return sizes;
}

type IdentityParts = Pick<
  BackendParts,
  'identities' | 'groups' | 'keyring' | 'generatedKeys' | 'foreignKeys' | 'directory'
>;

function identityParts(
  admin: AdminApi,
  identities: Identities,
  usesLdap: () => Promise<boolean>,
  versions: KnownVersions,
): IdentityParts {
  const bulk = identities instanceof BulkIdentities ? identities : undefined;
  const groups = bulk?.exportedGroups(adminApiGroups(admin)) ?? adminApiGroups(admin);
  const exported = bulk && (async (accessKey: string) => (await bulk.exported())?.accounts.get(accessKey));
  const serviceAccounts = new ServiceAccounts(admin, identities, usesLdap, exported);
  return {
    identities,
    groups,
    keyring: (owner, parent) =>
      parent ? serviceAccounts.keyring(owner, parent) : userKeyring(owner, identities, groups, admin.dialect, versions),
    async generatedKeys(parents) {
      const keys: [string, string][] = [];
      for (const accessKey of (await identities.listUsers()).keys()) {
        const ring = keyringIn(accessKey);
        if (ring) keys.push([ring, accessKey]);
      }
      for (const parent of parents) keys.push(...(await serviceAccounts.generatedFor(parent)));
      return grouped(keys);
    },
    async foreignKeys() {
      const users = [(await admin.client.connection.rootKeys()).accessKey, ...(await identities.listUsers()).keys()];
      return serviceAccounts.foreign(users.filter((user) => !user.startsWith(RESERVED_NAME_PREFIX)));
    },
    directory: adminApiDirectory(admin, identities, serviceAccounts, async () => bulk?.tryExport()),
  };
}

/** The parts of a backend in which RustFS and MinIO differ. */
export interface OwnParts {
  tierDialect: TierDialect;
  identities: Identities;
  deployment: SharedRead<Deployment>;
  /** The bucket settings that only this server has, or that it handles otherwise than `common` does. */
  settingsOn: (admin: AdminApi, common: SettingsApi) => SettingsApi;
}

/** A server with S3 and a MinIO-style admin API on one port. */
export function adminApiServer(admin: AdminApi, own: OwnParts): BackendParts {
  const { tierDialect, identities, deployment, settingsOn } = own;
  const { client, dialect } = admin;
  const tiers = new Tiers(admin, tierDialect, deployment);
  const known = new KnownVersions(deployment);
  const versions = (): Promise<string[]> => known.refresh();
  const exports: BucketExports = new BucketExports(admin, () => buckets.list(), versions);
  const buckets = new S3Buckets(client, { exports });
  const usesLdap = async (): Promise<boolean> => (await deployment.recent()).usesLdap;
  const settingsThrough = (api: AdminApi): SettingsApi => {
    const common = { ...s3Settings(api.client), quota: quota(api), replication: new Replication(api) };
    return { ...common, ...settingsOn(api, common) };
  };
  const records = s3Records(client, {
    forReading: () => Promise.resolve({}),
    async forWriting(name, isFirstWrite) {
      if (isFirstWrite) await buckets.create({ name }).catch(unless(({ severity }) => severity === 'stale'));
      return {};
    },
  });
  const resync: ResyncState = {
    policies: dialect.mayForgetPolicies ? undefined : new PolicyListings(() => identities.listPolicies()),
    keys: new KeyTurns((keys) => identities.keyWorks(keys)),
  };
  return {
    check: async () => void (await tiers.list(true)),
    serverId: async () => (await deployment.fresh()).id,
    versions,
    usesLdap,
    buckets,
    settings: settingsThrough(admin),
    replicationBacklog: (bucket) => new Replication(admin).backlog(bucket),
    bucketSizes: async () => sizesIn(await readUsage(admin)),
    objectCount: (bucket) => objectCount(admin, bucket),
    ...identityParts(admin, identities, usesLdap, known),
    exportKeys: () => identities.loadingPolicies(() => exportKeys(admin)),
    objectsOf: async (bucket) => bucketObjects(client, bucket, await client.connection.rootKeys(), true),
    assumeRole: (keys, seconds, policy) => assumeRole(client, keys, seconds, policy),
    records,
    seals: sealsInPolicies(identities),
    tiers,
    bulkReads(wanted) {
      const take = lazy(() => exports.take(wanted().buckets, wanted().maxAgeMs));
      const knowing = client.knowing(async (call) => (await take())?.replyTo(call));
      const readOnly = client.knowing(() => Promise.resolve(undefined));
      const reading = new AdminApi(readOnly, dialect);
      const bulk = new BulkIdentities(reading, identities, wanted, resync);
      return {
        buckets: buckets.exported(knowing, take, wanted),
        settings: settingsThrough(new AdminApi(knowing, dialect)),
        ...identityParts(reading, bulk, usesLdap, known),
      };
    },
  };
}
