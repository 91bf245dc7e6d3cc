import type { ErrorRule } from '../../failures/server-errors.ts';
import type { ObjectStoreSpec } from '../../schemas/kinds/object-store/object-store.ts';
import type { Backend } from './backend.ts';
import type { Capabilities } from './capabilities.ts';
import type { ApiClient } from '../http/api-client.ts';

export type ServerAddress = Pick<
  ObjectStoreSpec,
  'backend' | 'endpoint' | 'adminEndpoint' | 'iamEndpoint' | 'hostStyle' | 'region'
>;

/** What a kind of server adds to the facts that every backend has. */
export type BackendParts = Omit<Backend, 'capabilities' | 'endpoint' | 'region' | 'rootAccessKey'>;

/** All that is particular to one kind of server. */
export interface ServerKind {
  capabilities: Capabilities;
  errors: readonly ErrorRule[];
  /** Another kind that would pass this one's check. */
  lookalike?: { title: string; answers(client: ApiClient): Promise<boolean> };
  /** `client` signs for S3. One listing may serve reads that only check for drift for `listingReuseMs`. */
  connect(client: ApiClient, listingReuseMs: number, address: ServerAddress & { region: string }): BackendParts;
}
