import type { BackendName } from '../schemas/kinds/object-store/object-store.ts';
import type { Connection } from './http/api-client.ts';
import type { Backend } from './contract/backend.ts';
import type { ServerAddress, ServerKind } from './contract/server-kind.ts';
import { garage } from './garage/garage.ts';
import { minio } from './minio/minio.ts';
import { rustfs } from './rustfs/rustfs.ts';
import { signingClient } from './s3/client.ts';
import { checkingKind } from './server-check.ts';
import { plainS3 } from './plain-s3/plain-s3.ts';

export const SERVER_KINDS: Record<BackendName, ServerKind> = { rustfs, minio, garage, s3: plainS3 };

/** How long one listing serves the items that only check for drift. */
const LISTING_REUSE_MS = 2000;

export function connect(
  address: ServerAddress,
  connection: Connection,
  listingReuseMs: number = LISTING_REUSE_MS,
): Backend {
  const kind = SERVER_KINDS[address.backend];
  const { capabilities } = kind;
  const region = address.region ?? capabilities.defaultRegion;
  const client = signingClient(address.endpoint, region, connection, kind.errors, address.hostStyle);
  const parts = kind.connect(client, { ...address, region, listingReuseMs });
  const check = checkingKind(kind, client, address.adminEndpoint ?? address.endpoint, () => parts.check());
  const rootAccessKey = async (): Promise<string> => (await connection.rootKeys()).accessKey;
  return { ...parts, capabilities, endpoint: new URL(address.endpoint).origin, region, check, rootAccessKey };
}
