import { asFailure, Failure } from '../../../failures/failure.ts';
import { elements, textOf } from '../../../s3-documents/xml.ts';
import { isObject, parseJson } from '../../../schemas/values/json.ts';
import type { DescribedKey, DirectoryApi, ListedKey, Outsider } from '../../contract/directory.ts';
import { isDistinguishedName } from '../../ldap.ts';
import type { IamExport } from './iam-export.ts';
import type { Identities } from './identities.ts';
import { keyringOfAccount, type ServiceAccounts } from './service-accounts.ts';
import type { AdminApi } from '../client.ts';

const listedKey = (accessKey: string, parent: string): ListedKey => ({
  accessKey,
  label: accessKey,
  parent,
  keyring: keyringOfAccount(accessKey, parent),
});

async function providersOf(admin: AdminApi): Promise<Outsider[]> {
  const call = admin.call('list OpenID providers', 'GET', ['idp-config', 'openid']);
  const providers = await admin.client.read(call, async (body) => {
    const reply = parseJson(await admin.unseal(body));
    if (reply === undefined) return undefined;
    // RustFS wraps the list in an object, and MinIO does not.
    return Array.isArray(reply) ? reply.filter(isObject) : elements(reply, 'idp');
  });
  // MinIO calls the provider that has no name "_".
  return (providers ?? [])
    .filter(({ enabled }) => enabled === true)
    .map((provider) => ({ type: 'OpenID provider', name: textOf(provider, 'name').replace(/^_$/, 'default') }));
}

export function adminApiDirectory(
  admin: AdminApi,
  identities: Identities,
  accounts: ServiceAccounts,
  exportIam: () => Promise<IamExport | Failure | undefined>,
): DirectoryApi {
  return {
    async listKeys() {
      const byUser = await identities.recentServiceAccounts();
      return byUser && [...byUser].flatMap(([parent, keys]) => keys.map((accessKey) => listedKey(accessKey, parent)));
    },
    async read() {
      const attempt = await exportIam();
      const exported = attempt instanceof Failure ? undefined : attempt;
      const users = exported ? [] : [...(await identities.listUsers())];
      const accessKeys = new Set(exported?.accounts.keys());
      for (const user of [(await admin.client.connection.rootKeys()).accessKey, ...users.map(([name]) => name)])
        for (const accessKey of await identities.serviceAccountsOf(user)) accessKeys.add(accessKey);
      const keys: DescribedKey[] = [];
      for (const accessKey of accessKeys) {
        const account = await accounts.describe(accessKey);
        if (account) keys.push({ ...listedKey(accessKey, account.parent), ...account });
      }
      if (exported) return { keys, outsiders: exported.outsiders, attachedAt: exported.attachedAt, unseen: [] };
      const outsiders = users
        .filter(([name]) => isDistinguishedName(name))
        .map(([name, { policies }]): Outsider => ({ type: 'LDAP user', name, policies }));
      const why = attempt ? `, which could not be listed: ${asFailure(attempt).message}` : '';
      const unread = [`any keys of people who sign in through OpenID or LDAP, or of root if ours is another key${why}`];
      return { keys, outsiders, attachedAt: new Map(), unseen: [], unread };
    },
    providers: () => providersOf(admin),
  };
}
