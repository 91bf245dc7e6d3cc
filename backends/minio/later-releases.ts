// Where releases after the tested ones differ, and the fork Silo. All of it was read in their source.
import type { SharedRead } from '../../concurrency/shared-read.ts';
import { releaseDaysOf, type Deployment } from '../admin-api/deployment.ts';
import type { ApiClient } from '../http/api-client.ts';
import { s3Cors } from '../s3/settings/cors.ts';
import { NO_MORE_KEYS, type PolicyDialect } from '../s3/key-policy.ts';

/** MinIO's makers published nothing later, so a later release is a fork's. */
const LAST_OF_ITS_MAKERS = '2025-10-15';
const OWN_ACTION_FOR_PASSWORDS_FROM = '2026-09-16';

/** These releases judge a change of a lock before they have read its date, so a condition on the date never holds. */
export function cannotExtendLimitedLocks(versions: string[]): boolean {
  return releaseDaysOf(versions).some((day) => day >= '2025-02-18' && day <= '2025-03-12');
}

/** Silo lets a user change its own secret unless an action is denied that MinIO refuses in a policy. */
export function userPolicyOn(versions: string[], usual: PolicyDialect): PolicyDialect {
  const days = releaseDaysOf(versions);
  if (days.length === 0 || days.some((day) => day < OWN_ACTION_FOR_PASSWORDS_FROM)) return usual;
  const denial = { ...NO_MORE_KEYS, Action: [...NO_MORE_KEYS.Action, 'admin:ChangeMyPassword'] };
  return { ...usual, always: [denial], formerly: usual };
}

/** Silo has CORS rules for a bucket. They cannot be declared on this backend, so `import` and `migrate` name them. */
export async function corsOfFork(
  client: ApiClient,
  deployment: SharedRead<Deployment>,
  bucket: string,
): Promise<string[]> {
  const days = releaseDaysOf((await deployment.recent()).versions);
  if (days.length > 0 && days.every((day) => day <= LAST_OF_ITS_MAKERS)) return [];
  return (await s3Cors(client).read(bucket)) ? ['its CORS rules'] : [];
}
