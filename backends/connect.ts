import type { BackendName, ObjectStoreSpec } from '../schemas/object-store.ts';
import { asFailure, permanent } from '../failures/failure.ts';
import type { Connection } from './http/api-client.ts';
import type { Backend, ServerKind } from './backend.ts';
import { garage } from './garage/garage.ts';
import { minio } from './minio/minio.ts';
import { rustfs } from './rustfs/rustfs.ts';
import { LISTING_REUSE_MS } from './admin-api/dialect.ts';
import { signingClient } from './s3/client.ts';

export const SERVER_KINDS: Record<BackendName, ServerKind> = { rustfs, minio, garage };

export type ServerAddress = Pick<ObjectStoreSpec, 'backend' | 'endpoint' | 'adminEndpoint' | 'region'>;

/** What a server says when an admin path reaches it as a bucket and a key, or in a form that it does not know. */
const FOREIGN_ADMIN_CALL =
  /^(NoSuchBucket|InvalidBucketName|InvalidRequest|InvalidArgument|NotImplemented|XMinioAdminVersionMismatch)$|scope: \S+\/s3\/aws4_request/;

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

  const check = async (): Promise<void> => {
    try {
      await parts.check();
    } catch (error) {
      const { message, details, reason } = asFailure(error);
      if (reason === 'ClockSkew' || ![details.code ?? '', message].some((text) => FOREIGN_ADMIN_CALL.test(text)))
        throw error;
      const where = address.adminEndpoint ?? address.endpoint;
      throw permanent(
        'WrongBackend',
        `${where} does not answer as ${capabilities.title}'s admin API: check backend and the endpoint (${message})`,
      );
    }
  };
  const rootAccessKey = async (): Promise<string> => (await connection.rootKeys()).accessKey;
  return { ...parts, capabilities, endpoint: new URL(address.endpoint).origin, region, check, rootAccessKey };
}
