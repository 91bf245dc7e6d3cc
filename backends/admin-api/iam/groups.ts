import { elements } from '../../../s3-documents/xml.ts';
import { asList } from '../../../schemas/values/json.ts';
import type { GroupApi, GroupFacts } from '../../contract/backend.ts';
import { hasShape, maybe } from '../../http/shape.ts';
import { permanent } from '../../../failures/failure.ts';
import { NO_USERS_WITH_LDAP } from '../errors.ts';
import { policyNamesIn, statusOf } from './identities.ts';
import type { AdminApi } from '../client.ts';

interface GroupInfo {
  status: string;
  members?: string[] | null;
  policy?: string | null;
}

export function groupFacts({ status, members, policy }: GroupInfo): GroupFacts {
  return { enabled: status === 'enabled', members: (members ?? []).toSorted(), policies: policyNamesIn(policy) };
}

/** The description of a disabled group leaves its policies out. */
async function mappedPolicies(admin: AdminApi, group: string): Promise<string[]> {
  const route = ['idp', 'builtin', 'policy-entities'];
  const reply = await admin.getSealed('read policy mappings', route, { query: { group } }, (all) => 'timestamp' in all);
  const mapping = elements(reply, 'groupMappings').find((entry) => entry.group === group);
  return asList(mapping?.policies).map(String);
}

const isGroupInfo = (reply: unknown): boolean =>
  hasShape(reply, { status: 'string', policy: maybe('string'), members: maybe(['string']) });

export function adminApiGroups(admin: AdminApi): GroupApi {
  const setMembership: GroupApi['setMembership'] = (group, members, areMembers) => {
    const body = JSON.stringify({ group, members, groupStatus: 'enabled', isRemove: !areMembers });
    return admin.send('change group members', 'PUT', ['update-group-members'], { body });
  };

  return {
    async list() {
      const isList = (names: unknown): boolean => names === null || Array.isArray(names);
      return (await admin.get<string[] | null>('list groups', ['groups'], { isList: true }, isList)) ?? [];
    },
    async read(group) {
      const absent = ['XMinioAdminNoSuchGroup', 'NoSuchResource'];
      const info = await admin.get<GroupInfo>('read group', ['group'], { query: { group }, absent }, isGroupInfo);
      if (!info) return undefined;
      // With LDAP, MinIO describes any name as a group, with no status.
      if (info.status === '') throw permanent('Unsupported', NO_USERS_WITH_LDAP);
      const facts = groupFacts(info);
      return facts.enabled ? facts : { ...facts, policies: (await mappedPolicies(admin, group)).sort() };
    },
    create: (group) => setMembership(group, [], true),
    setMembership,
    attachPolicies(group, policies) {
      const query = { policyName: policies.join(','), userOrGroup: group, isGroup: 'true' };
      return admin.send('attach policies', 'PUT', [admin.dialect.attachRoute], { query });
    },
    setEnabled: (group, enabled) =>
      admin.send('set group status', 'PUT', ['set-group-status'], { query: { group, status: statusOf(enabled) } }),
    remove: (group) => setMembership(group, [], false),
  };
}
