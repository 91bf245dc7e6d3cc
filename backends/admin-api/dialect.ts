import type { ApiClient, Call } from '../http/api-client.ts';
import type { PolicyDialect, PolicyDialects } from '../s3/key-policy.ts';

/** What differs between the admin APIs of RustFS and MinIO, tiers aside. */
export interface Dialect {
  /** The first segment of every admin path. */
  prefix: string;
  attachRoute: string;
  noSuchUser: string;
  policies: PolicyDialects;
  /** Where a user's policy depends on the server's release. */
  userPolicyOn?(versions: string[], usual: PolicyDialect): PolicyDialect;
  /** After an error in the middle of an export, the server ends the archive as if it were whole. */
  mayCutExports?: boolean;
  /** Releases up to this day leave bucket policies out of an export. */
  exportsPoliciesAfter?: string;
  /** A deleted user's temporary keys work again when another user gets its name. */
  revivesTemporaryKeys?: boolean;
  /** While the server lists or exports its policies, it can forget a policy that is being written. */
  mayForgetPolicies?: boolean;
  /** Encrypts a request body that holds a secret, where the server expects that. */
  seal(client: ApiClient, json: string): Promise<string | Buffer>;
  unseal(client: ApiClient, body: Buffer): Promise<Buffer>;
}

export function adminCall(
  { prefix }: Dialect,
  operation: string,
  method: Call['method'],
  route: string[],
  query?: Record<string, string>,
): Call {
  return { operation, method, path: [prefix, 'admin', 'v3', ...route], query };
}
