import type { SharedRead } from '../../concurrency/shared-read.ts';
import { unlessCode } from '../../failures/overlook.ts';
import type { Notification } from '../../schemas/kinds/bucket/notifications.ts';
import { TIER_TYPES } from '../../schemas/kinds/tier/tier.ts';
import type { Dialect } from '../admin-api/dialect.ts';
import { adminApiServer } from '../admin-api/server.ts';
import type { SettingAccess, SettingsApi } from '../contract/backend.ts';
import type { BackendParts, ServerKind, ServerOptions } from '../contract/server-kind.ts';
import type { ApiClient } from '../http/api-client.ts';
import { RUSTFS_ACTIONS } from './actions.ts';
import { provenEncryption } from './encryption.ts';
import { asRustfsNeeds } from './lifecycle.ts';
import { rustfsPools } from './pools.ts';
import { RUSTFS_ERRORS } from './errors.ts';
import { RustfsIdentities } from './identities.ts';
import { RUSTFS_POLICIES } from './policies.ts';
import { RUSTFS_TIERS } from './tiers.ts';
import { s3Cors } from '../s3/settings/cors.ts';
import { notificationsOf } from '../s3/settings/notifications.ts';
import { RustfsEventTargets } from './event-targets.ts';
import { restartAuditModules, rustfsAuditTargets } from './audit-targets.ts';
import { RustfsIdentityProviders } from './identity-providers.ts';
import { fitsAsPath, isDots } from '../object-names.ts';
import { deploymentOf, type Deployment } from '../admin-api/deployment.ts';
import { policyFitsIn } from '../s3/key-policy.ts';
import { AdminApi } from '../admin-api/client.ts';

const DIALECT: Dialect = {
  prefix: 'rustfs',
  attachRoute: 'set-policy',
  noSuchUser: 'NoSuchResource',
  policies: {
    user: { mostBytes: 1024 * 1024, readLifecycle: 'GetBucketLifecycle' },
    serviceAccount: { mostBytes: 4096, readLifecycle: 'GetBucketLifecycle' },
  },
  mayForgetPolicies: true,
  seal: (_client, json) => Promise.resolve(json),
  unseal: (_client, body) => Promise.resolve(body),
};

interface ScannerStatus {
  metrics?: { lifecycle_transition?: { failed?: number } };
}

async function failedTransitions(admin: AdminApi): Promise<number | undefined> {
  const status = await admin.get<ScannerStatus>('read scanner status', ['scanner', 'status']);
  return status?.metrics?.lifecycle_transition?.failed;
}

async function hasMeasured(admin: AdminApi, bucket: string): Promise<boolean> {
  const usage = admin.get('read quota usage', ['quota-stats', bucket]);
  return (await usage.catch(unlessCode('ServiceUnavailable'))) !== undefined;
}

/** With several servers, only the one that took a change to notifications uses it, until all are made to reload. */
function onEveryServer(
  plain: SettingAccess<Notification[]>,
  targets: RustfsEventTargets,
  deployment: SharedRead<Deployment>,
): SettingAccess<Notification[]> {
  return {
    read: (bucket) => plain.read(bucket),
    async write(bucket, notifications) {
      await plain.write(bucket, notifications);
      if ((await deployment.recent()).servers > 1) await targets.reloadEverywhere();
    },
  };
}

function connect(client: ApiClient, { listingReuseMs }: ServerOptions): BackendParts {
  const admin = new AdminApi(client, DIALECT, listingReuseMs);
  const deployment = deploymentOf(admin);
  const eventTargets = new RustfsEventTargets(admin);
  const settingsOn = (api: AdminApi, { encryption, lifecycle }: SettingsApi): SettingsApi => {
    const notifications = notificationsOf(api.client, eventTargets, 'arn:rustfs:sqs:us-east-1');
    return {
      encryption: encryption && provenEncryption(api, encryption),
      lifecycle: lifecycle && asRustfsNeeds(lifecycle),
      cors: s3Cors(api.client),
      notifications: onEveryServer(notifications, eventTargets, deployment),
    };
  };
  const identities = new RustfsIdentities(admin);
  return {
    ...adminApiServer(admin, { tierDialect: RUSTFS_TIERS, identities, deployment, settingsOn }),
    eventTargets,
    auditTargets: rustfsAuditTargets(admin, async () => {
      if ((await deployment.recent()).servers === 1) return;
      await eventTargets.shareConfiguration();
      await restartAuditModules(admin);
    }),
    identityProviders: new RustfsIdentityProviders(admin),
    pools: rustfsPools(admin),
    failedTransitions: () => failedTransitions(admin),
    hasMeasured: (bucket) => hasMeasured(admin, bucket),
  };
}

export const rustfs: ServerKind = {
  capabilities: {
    name: 'rustfs',
    title: 'RustFS',
    releases: { oldest: '1.0.0', newest: '1.0.1', pattern: /(\d+\.\d+\.\d+(?:-(?:alpha|beta|rc)\.\d+)?)[^@]*$/ },
    defaultRegion: 'us-east-1',
    comparesAndSwaps: true,
    usesToken: false,
    writeDeletes: false,
    bucketPoliciesBindKeys: true,
    disabledGroupsCutOff: true,
    s3Actions: RUSTFS_ACTIONS,
    corsNeeds: ['whole names of headers'],
    takesGrants: policyFitsIn(DIALECT.policies),
    supports: [
      'service accounts',
      'short-lived keys',
      'grants by prefix',
      'bucket policies',
      'anonymous access',
      'versioning',
      'object lock',
      'object tags',
      'default encryption',
      'quotas',
      'bucket tags',
      'a region for each bucket',
      'lifecycle rules',
      'lifecycle transitions',
      'lifecycle rules for old versions',
      'lifecycle filters by tag',
      'abortIncompleteMultipartUpload',
      'expiredObjectAllVersions',
      'delMarkerExpiration',
      'CORS rules',
      'notifications',
      'replication',
    ],
    tierTypes: TIER_TYPES,
    builtInPolicies: RUSTFS_POLICIES,
    takesObjectName: (key) => fitsAsPath(key) && !/[\r\n]/.test(key) && !key.split(/[\\/]/).some(isDots),
    hidesNestedObjects: false,
    keepsVersionIds: true,
  },
  errors: RUSTFS_ERRORS,
  connect,
};
