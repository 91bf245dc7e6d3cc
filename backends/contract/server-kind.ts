import type { ErrorRule } from '../../failures/server-errors.ts';
import type { ObjectStoreSpec } from '../../schemas/kinds/object-store/object-store.ts';
import type { Backend } from './backend.ts';
import type { Capabilities } from './capabilities.ts';
import type { ApiClient } from '../http/api-client.ts';

export type ServerAddress = Pick<
  ObjectStoreSpec,
  'backend' | 'endpoint' | 'adminEndpoint' | 'iamEndpoint' | 'hostStyle' | 'region'
>;

export interface ServerOptions extends ServerAddress {
  region: string;
  /** How long one listing may serve all reads that only check for drift. */
  listingReuseMs: number;
}

/** What a kind of server adds to the facts that every backend has. */
export type BackendParts = Omit<Backend, 'capabilities' | 'endpoint' | 'region' | 'rootAccessKey'>;

/** All that is particular to one kind of server. */
export interface ServerKind {
  capabilities: Capabilities;
  errors: readonly ErrorRule[];
  /** Another kind of server that would pass this kind's check, and how to tell it. */
  lookalike?: { title: string; answers(client: ApiClient): Promise<boolean> };
  /** `client` signs for S3. */
  connect(client: ApiClient, options: ServerOptions): BackendParts;
}
