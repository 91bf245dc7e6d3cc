import type { BackendName, ObjectStoreSpec } from '../schemas/object-store.ts';
import type { Connection } from './http/api-client.ts';
import type { Backend, ServerKind } from './backend.ts';
import { garage } from './garage/garage.ts';
import { minio } from './minio/minio.ts';
import { rustfs } from './rustfs/rustfs.ts';
import { LISTING_REUSE_MS } from './admin-api/dialect.ts';
import { signingClient } from './s3/client.ts';
import { checkingKind } from './server-check.ts';

export const SERVER_KINDS: Record<BackendName, ServerKind> = { rustfs, minio, garage };

export type ServerAddress = Pick<ObjectStoreSpec, 'backend' | 'endpoint' | 'adminEndpoint' | 'region'>;

export function connect(
  address: ServerAddress,
  connection: Connection,
  listingReuseMs: number = LISTING_REUSE_MS,
): Backend {
  const kind = SERVER_KINDS[address.backend];
  const { capabilities } = kind;
  const region = address.region ?? capabilities.defaultRegion;
  const client = signingClient(address.endpoint, region, connection, kind.errors);
  const parts = kind.connect(client, listingReuseMs, address.adminEndpoint);
  const check = checkingKind(kind, client, address.adminEndpoint ?? address.endpoint, () => parts.check());
  const rootAccessKey = async (): Promise<string> => (await connection.rootKeys()).accessKey;
  return { ...parts, capabilities, endpoint: new URL(address.endpoint).origin, region, check, rootAccessKey };
}
