import { elements } from '../../../s3-documents/xml.ts';
import { asList } from '../../../schemas/values/json.ts';
import type { GroupApi, GroupFacts } from '../../contract/backend.ts';
import type { ApiClient } from '../../http/api-client.ts';
import { adminCall, readSealed, type Dialect } from '../dialect.ts';
import { hasShape, maybe } from '../../http/shape.ts';
import { permanent } from '../../../failures/failure.ts';
import { NO_USERS_WITH_LDAP } from '../errors.ts';
import { policyNamesIn } from './identities.ts';

interface GroupInfo {
  status: string;
  members?: string[] | null;
  policy?: string | null;
}

export function groupFacts({ status, members, policy }: GroupInfo): GroupFacts {
  return { enabled: status === 'enabled', members: (members ?? []).toSorted(), policies: policyNamesIn(policy) };
}

/** The description of a disabled group leaves its policies out. */
async function mappedPolicies(client: ApiClient, dialect: Dialect, group: string): Promise<string[]> {
  const call = adminCall(dialect, 'read policy mappings', 'GET', ['idp', 'builtin', 'policy-entities'], { group });
  const reply = await readSealed(client, dialect, call, (fields) => 'timestamp' in fields);
  const mapping = elements(reply, 'groupMappings').find((entry) => entry.group === group);
  return asList(mapping?.policies).map(String);
}

export function adminApiGroups(client: ApiClient, dialect: Dialect): GroupApi {
  const put = async (
    operation: string,
    route: string,
    query?: Record<string, string>,
    content?: object,
  ): Promise<void> =>
    void (await client.send({
      ...adminCall(dialect, operation, 'PUT', [route], query),
      body: content && JSON.stringify(content),
    }));
  const setMembership: GroupApi['setMembership'] = (group, members, areMembers) =>
    put('change group members', 'update-group-members', undefined, {
      group,
      members,
      groupStatus: 'enabled',
      isRemove: !areMembers,
    });
  return {
    async list() {
      const call = { ...adminCall(dialect, 'list groups', 'GET', ['groups']), isList: true };
      return (await client.json<string[] | null>(call, (names) => names === null || Array.isArray(names))) ?? [];
    },
    async read(group) {
      const call = {
        ...adminCall(dialect, 'read group', 'GET', ['group'], { group }),
        absent: ['XMinioAdminNoSuchGroup', 'NoSuchResource'],
      };
      const info = await client.json<GroupInfo>(call, (reply) =>
        hasShape(reply, { status: 'string', policy: maybe('string'), members: maybe(['string']) }),
      );
      if (!info) return undefined;
      // With LDAP, MinIO describes any name as a group, with no status.
      if (info.status === '') throw permanent('Unsupported', NO_USERS_WITH_LDAP);
      const facts = groupFacts(info);
      return facts.enabled ? facts : { ...facts, policies: (await mappedPolicies(client, dialect, group)).sort() };
    },
    create: (group) => setMembership(group, [], true),
    setMembership,
    attachPolicies: (group, policies) =>
      put('attach policies', dialect.attachRoute, {
        policyName: policies.join(','),
        userOrGroup: group,
        isGroup: 'true',
      }),
    setEnabled: (group, enabled) =>
      put('set group status', 'set-group-status', { group, status: enabled ? 'enabled' : 'disabled' }),
    remove: (group) => setMembership(group, [], false),
  };
}
