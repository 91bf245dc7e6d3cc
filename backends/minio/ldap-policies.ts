import { elements, textOf } from '../../s3-documents/xml.ts';
import { asList, type JsonObject } from '../../schemas/values/json.ts';
import type { LdapApi, LdapEntry, LdapMapping } from '../contract/sign-in.ts';
import { isSameEntry } from '../../schemas/values/distinguished-name.ts';
import type { AdminApi } from '../admin-api/client.ts';

/** MinIO lists the entries of each policy. */
function mappingsIn(reply: JsonObject | undefined): LdapMapping[] {
  const mappings = new Map<string, LdapMapping>();
  for (const ofPolicy of elements(reply, 'policyMappings'))
    for (const type of ['user', 'group'] as const)
      for (const dn of asList(ofPolicy[`${type}s`] ?? undefined).map(String)) {
        const { policies = [] } = mappings.get(`${type} ${dn}`) ?? {};
        mappings.set(`${type} ${dn}`, { type, dn, policies: [...policies, textOf(ofPolicy, 'policy')].sort() });
      }
  return [...mappings.values()];
}

export function minioLdapPolicies(admin: AdminApi): LdapApi {
  const listing = admin.listing(async () => {
    const route = ['idp', 'ldap', 'policy-entities'];
    return mappingsIn(await admin.getSealed('list LDAP policies', route, {}, (reply) => 'timestamp' in reply));
  });

  async function change(verb: 'attach' | 'detach', { type, dn }: LdapEntry, policies: string[]): Promise<void> {
    if (policies.length === 0) return;
    await admin.send(`${verb} LDAP policies`, 'POST', ['idp', 'ldap', 'policy', verb], {
      headers: { 'Content-Type': 'application/octet-stream' },
      body: await admin.seal(JSON.stringify({ policies, [type]: dn })),
      absent: ['XMinioAdminPolicyChangeAlreadyApplied'],
    });
  }

  return {
    list: (fresh) => (fresh ? listing.fresh() : listing.recent()),
    async setPolicies(entry, wanted) {
      // Older releases kept a name as it was typed, so one entry can be there in several spellings.
      const spellings = (await listing.fresh()).filter((mapping) => isSameEntry(mapping, entry));
      const lacking = wanted.filter((policy) => !spellings.some(({ policies }) => policies.includes(policy)));
      try {
        for (const mapping of spellings) {
          const unwanted = mapping.policies.filter((policy) => !wanted.includes(policy));
          await change('detach', mapping, unwanted);
        }
        await change('attach', entry, lacking);
      } finally {
        listing.forget();
      }
    },
  };
}
