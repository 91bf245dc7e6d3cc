import { deploymentOf } from '../admin-api/deployment.ts';
import { adminCall, type Dialect } from '../admin-api/dialect.ts';
import { adminApiServer } from '../admin-api/server.ts';
import type { BackendParts, ServerKind, ServerOptions } from '../contract/server-kind.ts';
import type { ApiClient } from '../http/api-client.ts';
import { MINIO_POLICIES } from './policies.ts';
import { seal, unseal } from './sealing.ts';
import { MINIO_TIERS } from './tiers.ts';
import { notificationsOf } from '../s3/settings/notifications.ts';
import { MINIO_ERRORS } from './errors.ts';
import { minioAuditTargets } from './audit-targets.ts';
import { MinioConfig } from './config.ts';
import { minioIdentityProviders } from './identity-providers.ts';
import { minioLdapPolicies } from './ldap-policies.ts';
import { MinioEventTargets } from './event-targets.ts';
import { fitsAsPath } from '../object-names.ts';
import { policyFitsIn } from '../s3/key-policy.ts';
import { cannotExtendLimitedLocks, corsOfFork, userPolicyOn } from './later-releases.ts';
import { MinioIdentities } from './identities.ts';
import { withHiddenObjects } from './object-count.ts';
import { AdminApi } from '../admin-api/client.ts';

const DIALECT: Dialect = {
  prefix: 'minio',
  attachRoute: 'set-user-or-group-policy',
  noSuchUser: 'XMinioAdminNoSuchUser',
  policies: {
    user: { mostBytes: 20 * 1024, readLifecycle: 'GetLifecycleConfiguration' },
    serviceAccount: { mostBytes: 4096, readLifecycle: 'GetLifecycleConfiguration' },
  },
  userPolicyOn,
  mayCutExports: true,
  exportsPoliciesAfter: '2024-08-22',
  revivesTemporaryKeys: true,
  seal: async ({ connection }, json) => seal((await connection.rootKeys()).secretKey, Buffer.from(json)),
  unseal: async ({ connection }, body) => unseal((await connection.rootKeys()).secretKey, body),
};

/** RustFS answers on MinIO's admin paths too, in its own format. Only RustFS answers on its own. */
async function isRustfs(client: ApiClient): Promise<boolean> {
  const call = adminCall({ ...DIALECT, prefix: 'rustfs' }, 'identify server', 'GET', ['tier']);
  return (await client.json({ ...call, absent: ['NoSuchBucket'] }, Array.isArray).catch(() => undefined)) !== undefined;
}

function connect(client: ApiClient, { listingReuseMs }: ServerOptions): BackendParts {
  const admin = new AdminApi(client, DIALECT, listingReuseMs);
  const config = new MinioConfig(admin);
  const eventTargets = new MinioEventTargets(config);
  const deployment = deploymentOf(admin);
  const parts = adminApiServer(admin, {
    tierDialect: MINIO_TIERS,
    deployment,
    identities: new MinioIdentities(admin, deployment),
    settingsOn: (api, { policy }) => ({
      notifications: notificationsOf(api.client, eventTargets, 'arn:minio:sqs:'),
      policy: policy && { ...policy, extrasOf: (bucket) => corsOfFork(api.client, deployment, bucket) },
    }),
  });
  return {
    ...parts,
    eventTargets,
    auditTargets: minioAuditTargets(config),
    identityProviders: minioIdentityProviders(admin, config),
    ldap: minioLdapPolicies(admin),
    ...withHiddenObjects(parts.objectCount, client, DIALECT),
  };
}

export const minio: ServerKind = {
  capabilities: {
    name: 'minio',
    title: 'MinIO',
    releases: { oldest: '2024-02-06', newest: '2025-01-20', pattern: /(\d{4}-\d\d-\d\d)T/ },
    defaultRegion: 'us-east-1',
    comparesAndSwaps: true,
    copiesIgnoreTagConditions: true,
    usesToken: false,
    writeDeletes: false,
    rightsCoverVersions: true,
    starIgnoresResource: true,
    forceDeletes: true,
    shortensGovernance: true,
    cannotExtendLimitedLocks,
    takesGrants: policyFitsIn(DIALECT.policies),
    supports: [
      'service accounts',
      'short-lived keys',
      'grants by prefix',
      "limits on a key's locks",
      'bucket policies',
      'anonymous access',
      'versioning',
      'versioning exclusions',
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
      'expiredObjectAllVersions',
      'delMarkerExpiration',
      'notifications',
      'replication',
    ],
    tierTypes: ['s3', 'minio', 'azure', 'gcs'],
    builtInPolicies: MINIO_POLICIES,
    takesObjectName: fitsAsPath,
    hidesNestedObjects: true,
    keepsVersionIds: true,
  },
  errors: MINIO_ERRORS,
  lookalike: { title: 'RustFS', answers: isRustfs },
  connect,
};
