import type { GroupApi, GroupFacts, IdentityApi, UserFacts } from '../../backends/contract/backend.ts';
import { permanent } from '../../failures/failure.ts';
import { defined } from '../../schemas/values/json.ts';
import { isRemovedKey } from './keyrings.ts';
import type { Overlay } from './overlay.ts';
import { unlessEmpty } from '../../schemas/values/lists.ts';

const toggled = (names: string[] = [], some: string[], areIn: boolean): string[] =>
  [...names.filter((name) => !some.includes(name)), ...(areIn ? some : [])].sort();

/** Users, policies and groups, which refer to each other. */
export function rehearsedIdentities(
  real: IdentityApi,
  realGroups: GroupApi | undefined,
  overlay: Overlay,
): { identities: IdentityApi; groups?: GroupApi } {
  const readUser = (accessKey: string): Promise<UserFacts | undefined> =>
    overlay.read('user', accessKey, () => real.readUser(accessKey));
  const readGroup = (name: string): Promise<GroupFacts | undefined> =>
    overlay.read('group', name, async () => realGroups?.read(name));
  const listUsers = (): Promise<Map<string, UserFacts>> => overlay.list('user', () => real.listUsers());

  async function editUser(accessKey: string, edit: (user: UserFacts) => Partial<UserFacts>): Promise<void> {
    await readUser(accessKey);
    // Read again, because another item may have edited it during that wait.
    const user = overlay.written<UserFacts>('user').get(accessKey) ??
      (await readUser(accessKey)) ?? { enabled: true, policies: [] };
    await overlay.write('user', accessKey, defined({ ...user, ...edit(user) }));
  }
  async function editGroup(name: string, edit: (group: GroupFacts) => Partial<GroupFacts>): Promise<void> {
    await readGroup(name);
    const group = overlay.written<GroupFacts>('group').get(name) ??
      (await readGroup(name)) ?? { enabled: true, members: [], policies: [] };
    await overlay.write('group', name, { ...group, ...edit(group) });
  }
  async function listGroups(): Promise<string[]> {
    return overlay.names('group', (await overlay.ask('group names', async () => realGroups?.list())) ?? []);
  }
  async function setMembership(group: string, accessKeys: string[], areMembers: boolean): Promise<void> {
    await editGroup(group, ({ members }) => ({ members: toggled(members, accessKeys, areMembers) }));
    for (const accessKey of accessKeys)
      await editUser(accessKey, (user) => ({ groups: unlessEmpty(toggled(user.groups, [group], areMembers)) }));
  }
  async function holderOf(policy: string): Promise<string | undefined> {
    for (const [accessKey, { policies }] of await listUsers())
      if (policies.includes(policy)) return `user ${accessKey}`;
    for (const name of await listGroups())
      if ((await readGroup(name))?.policies.includes(policy)) return `group ${name}`;
    return undefined;
  }

  const identities: IdentityApi = {
    listPolicies: () => overlay.list('policy document', () => real.listPolicies()),
    readPolicy: (name) => overlay.read('policy document', name, () => real.readPolicy(name)),
    writePolicy: (name, policy) => overlay.write('policy document', name, policy),
    async removePolicy(name) {
      const holder = await holderOf(name);
      if (holder) throw permanent('InUse', `${holder} still has it`);
      await overlay.write('policy document', name, undefined);
    },
    listUsers,
    readUser,
    async keyWorks(keys) {
      const secrets = overlay.written<string>('secret key');
      if (secrets.has(keys.accessKey)) return secrets.get(keys.accessKey) === keys.secretKey;
      return overlay.ask(`key works ${keys.accessKey} ${keys.secretKey}`, () => real.keyWorks(keys));
    },
    async writeUser({ accessKey, secretKey }, enabled = true) {
      await overlay.write('secret key', accessKey, secretKey);
      await editUser(accessKey, () => ({ enabled }));
    },
    attachPolicies: (accessKey, policies) => editUser(accessKey, () => ({ policies })),
    async serviceAccountsOf(accessKey) {
      if (!(await overlay.ask(`user ${accessKey}`, () => real.readUser(accessKey)))) return [];
      const accounts = await overlay.ask(`accounts of ${accessKey}`, () => real.serviceAccountsOf(accessKey));
      return accounts.filter((account) => !isRemovedKey(account, overlay));
    },
    setUserEnabled: (accessKey, enabled) => editUser(accessKey, () => ({ enabled })),
    async removeUser(accessKey) {
      for (const group of (await readUser(accessKey))?.groups ?? []) await setMembership(group, [accessKey], false);
      await overlay.write('user', accessKey, undefined);
    },
  };
  const groups: GroupApi = {
    list: listGroups,
    read: readGroup,
    create: (name) => editGroup(name, () => ({})),
    setMembership,
    attachPolicies: (name, policies) => editGroup(name, () => ({ policies })),
    setEnabled: (name, enabled) => editGroup(name, () => ({ enabled })),
    remove: (name) => overlay.write('group', name, undefined),
  };
  return { identities, groups: realGroups && groups };
}
