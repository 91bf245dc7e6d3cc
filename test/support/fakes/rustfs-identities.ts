import { fail, json } from './replies.ts';

export const noSuchUser = (name) => fail(404, 'NoSuchResource', `user '${name}' does not exist`);

/** The fake's routes for groups and service accounts. A group's members, and a user's accounts, are kept on the users. */
export function identityRoutes({ users, groups, accounts }, query, body) {
  const missing = (kind, name) => fail(404, 'NoSuchResource', `${kind} '${name}' does not exist`);
  const membersOf = (name) =>
    [...users].filter(([, user]) => user.groups?.includes(name)).map(([accessKey]) => accessKey);
  const groupOf = (name) =>
    groups.get(name) ?? (membersOf(name).length > 0 ? { status: 'enabled', policies: [] } : missing('group', name));
  const accessKey = query.get('accessKey');
  const parentOf = (key) => [...users].find(([, user]) => user.serviceAccounts?.includes(key));
  const account = () =>
    parentOf(accessKey) ? (accounts.get(accessKey) ?? { status: 'on' }) : missing('service account', accessKey);
  return {
    'GET groups': () => json([...groups.keys()]),
    'GET group': () => {
      const { status, policies } = groupOf(query.get('group'));
      return json({ status, policy: policies.join(), members: membersOf(query.get('group')) });
    },
    'GET idp': () =>
      json({
        timestamp: '',
        groupMappings: [{ group: query.get('group'), policies: groupOf(query.get('group')).policies }],
      }),
    'PUT set-group-status': () => void (groupOf(query.get('group')).status = query.get('status')),
    'PUT update-group-members': () => {
      const { group, members, isRemove } = JSON.parse(body);
      if (isRemove && members.length === 0)
        return membersOf(group).length > 0 ? fail(500, 'InternalError') : groups.delete(group);
      if (!groups.has(group)) groups.set(group, { status: 'enabled', policies: [] });
      for (const user of members.map((member) => users.get(member) ?? noSuchUser(member)))
        user.groups = [...(user.groups ?? []).filter((other) => other !== group), ...(isRemove ? [] : [group])];
    },
    'GET list-service-accounts': () =>
      json({ accounts: (users.get(query.get('user'))?.serviceAccounts ?? []).map((key) => ({ accessKey: key })) }),
    'PUT add-service-account': () => {
      const { accessKey: key, secretKey, targetUser, policy, description } = JSON.parse(body);
      ((users.get(targetUser) ?? fail(400, 'InvalidRequest', 'target user not exist')).serviceAccounts ??= []).push(
        key,
      );
      accounts.set(key, { secretKey, policy, description, status: 'on' });
    },
    'GET info-service-account': () => {
      const { status, policy, description } = account();
      return json({
        description,
        parentUser: parentOf(accessKey)[0],
        accountStatus: status,
        impliedPolicy: !policy,
        policy: JSON.stringify(policy),
      });
    },
    'POST update-service-account': () => {
      const found = account();
      const { newPolicy, newSecretKey = found.secretKey, newStatus = found.status } = JSON.parse(body);
      Object.assign(found, { secretKey: newSecretKey, status: newStatus, policy: newPolicy.Statement && newPolicy });
    },
    'DELETE delete-service-account': () => {
      const [, user] = parentOf(accessKey) ?? fail(400, 'InvalidRequest', 'service account not exist');
      user.serviceAccounts = user.serviceAccounts.filter((other) => other !== accessKey);
      accounts.delete(accessKey);
    },
  };
}
