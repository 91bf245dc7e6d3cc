import { element } from '../../s3-documents/xml.ts';
import { isObject } from '../../schemas/values/json.ts';
import type { AdminApi } from '../admin-api/client.ts';

/**
 * MinIO reads this as no policy. An empty text would delete the record with its date, and under site replication the
 * other sites would then put their older record back.
 */
const NO_POLICIES = ',';

/**
 * Sets the policies of a disabled user. MinIO's calls for attaching say that such a user does not exist, and its import
 * does not ask. The import answers 200 even if a policy is missing, so the caller must read the user back.
 */
export async function importPolicyMapping(admin: AdminApi, accessKey: string, policies: string[]): Promise<void> {
  const { zipSync } = await import('fflate');
  const mappings = { [accessKey]: { version: 1, policy: policies.join(',') || NO_POLICIES } };
  const archive = zipSync({ 'iam-assets/user_mappings.json': Buffer.from(JSON.stringify(mappings)) });
  await admin.send('attach policies to a disabled user', 'PUT', ['import-iam'], { body: Buffer.from(archive) });
}

/** Site replication is not told of an import, and finds the difference only when it next heals, in about 30 s. */
export async function hasOtherPoliciesElsewhere(admin: AdminApi, accessKey: string): Promise<boolean> {
  const options = { query: { users: 'true', entity: 'user', entityvalue: accessKey }, absent: ['AccessDenied'] };
  const status = await admin.get('compare a user across sites', ['site-replication', 'status'], options);
  const sites = Object.values(element(element(status, 'UserStats'), accessKey));
  return sites.some((site) => isObject(site) && site.PolicyMismatch === true);
}
