import { permanent } from '../../failures/failure.ts';
import type { Dialect } from '../admin-api/dialect.ts';
import { ADMIN_API_ERRORS } from '../admin-api/errors.ts';
import { Identities } from '../admin-api/identities.ts';
import { adminApiServer } from '../admin-api/server.ts';
import type { BackendParts, ServerKind } from '../backend.ts';
import type { ApiClient } from '../http/api-client.ts';
import { MINIO_POLICIES } from './policies.ts';
import { seal, unseal } from './sealing.ts';
import { MINIO_TIERS } from './tiers.ts';

const DIALECT: Dialect = {
  prefix: 'minio',
  attachRoute: 'set-user-or-group-policy',
  noSuchUser: 'XMinioAdminNoSuchUser',
  seal: async ({ connection }, json) => seal((await connection.rootKeys()).secretKey, Buffer.from(json)),
  unseal: async ({ connection }, body) => unseal((await connection.rootKeys()).secretKey, body),
};

function connect(client: ApiClient, listingReuseMs: number): BackendParts {
  const parts = adminApiServer(client, DIALECT, MINIO_TIERS, new Identities(client, DIALECT), listingReuseMs);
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

export const minio: ServerKind = {
  capabilities: {
    title: 'MinIO',
    defaultRegion: 'us-east-1',
    usesToken: false,
    supports: [
      'bucket policies',
      'anonymous access',
      'versioning',
      'object lock',
      'default encryption',
      'quotas',
      'bucket tags',
      'a region for each bucket',
      'lifecycle rules',
      'lifecycle transitions',
      'lifecycle rules for old versions',
      'lifecycle filters by tag',
    ],
    tierTypes: ['s3', 'minio', 'azure', 'gcs'],
    builtInPolicies: MINIO_POLICIES,
  },
  errors: ADMIN_API_ERRORS,
  connect,
};
