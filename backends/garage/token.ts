import { asFailure, type Failure, permanent } from '../../failures/failure.ts';
import type { ApiClient } from '../http/api-client.ts';
import { hasShape } from '../http/shape.ts';

/** Every call that we need. An admin token's scope names calls. */
export const SCOPES = [
  'GetClusterHealth',
  'GetClusterStatus',
  'ListBuckets',
  'GetBucketInfo',
  'CreateBucket',
  'UpdateBucket',
  'DeleteBucket',
  'AddBucketAlias',
  'RemoveBucketAlias',
  'ListKeys',
  'GetKeyInfo',
  'CreateKey',
  'ImportKey',
  'UpdateKey',
  'DeleteKey',
  'AllowBucketKey',
  'DenyBucketKey',
] as const;
/** A token need not have the scope ListAdminTokens. Without it, the directory counts other admin tokens as unread. */
export type Operation = (typeof SCOPES)[number] | 'ListAdminTokens';

const ABOUT_ITSELF = 'GetCurrentAdminTokenInfo';
const RENEW = 'extend it, or correct the Secret in credsSecret';

function lackingScope(operation: string, scope: string[]): Failure {
  const others = SCOPES.filter((name) => name !== operation && !scope.includes(name));
  const more = others.length > 0 ? `. It also lacks ${others.join(', ')}` : '';
  return permanent(
    'AccessDenied',
    `the admin token's scope lacks ${operation}: add it with garage admin-token set${more}`,
  );
}

/** Garage refuses a wrong token, an expired one and one without the scope in the same words. From 2.1, a valid one may ask about itself. */
export async function explainRefusal(client: ApiClient, operation: string, refusal: Failure): Promise<Failure> {
  // Only the token in the configuration file has no dot, and that has neither a scope nor an expiry.
  if (!(await client.connection.rootKeys()).secretKey.includes('.')) return refusal;
  try {
    const call = { operation: ABOUT_ITSELF, method: 'GET' as const, path: ['v2', ABOUT_ITSELF] };
    const { scope = [] } =
      (await client.json<{ scope: string[] }>(call, (reply) => hasShape(reply, { scope: ['string'] }))) ?? {};
    if (scope.includes('*') || scope.includes(operation)) return refusal;
    return lackingScope(operation, scope).with({ ...refusal.details });
  } catch (error) {
    const message =
      asFailure(error).reason === 'InvalidCredentials'
        ? `the admin token has expired, was deleted or is wrong: ${RENEW}`
        : `the admin token's scope lacks ${operation}, or the token has expired or is wrong: add that scope, ${RENEW}`;
    return refusal.with({}, message);
  }
}
