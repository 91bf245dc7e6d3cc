import { zipSync } from 'fflate';
import { ok } from './replies.ts';

const FILES = {
  policy: 'policy.json',
  notification: 'notification.xml',
  lifecycle: 'lifecycle.xml',
  encryption: 'bucket-encryption.xml',
  tagging: 'tagging.xml',
  'object-lock': 'object-lock.xml',
  versioning: 'versioning.xml',
  replication: 'replication.xml',
};

function zipOf(files) {
  const contents = files.map(([path, text]) => [
    path,
    Buffer.from(typeof text === 'string' ? text : JSON.stringify(text)),
  ]);
  return ok(Buffer.from(zipSync(Object.fromEntries(contents), { level: 0 })), { 'content-type': 'application/zip' });
}

/** A setting that was never set has no file. */
function filesOf([name, { settings, quota, remoteTargets }]) {
  const set = Object.entries(settings).filter(([setting, text]) => FILES[setting] && !/^<(\w+)><\/\1>$/.test(text));
  return [
    ...set.map(([setting, text]) => [FILES[setting], text]),
    ...(quota > 0 ? [['quota.json', { quota: 0, quota_type: 'Hard', reservation_quota: quota }]] : []),
    ...(remoteTargets.size > 0 ? [['bucket-targets.json', { targets: [...remoteTargets.values()] }]] : []),
  ].map(([file, text]) => [`${name}/${file}`, text]);
}

/** The fake's routes that tell of everything at once. */
export function exportRoutes({ server, users, groups, accounts, policies }) {
  const mapped = (entries, change) =>
    Object.fromEntries([...entries].map(([name, entry]) => [name, change(entry, name)]));
  const mappings = (holders) => mapped(holders, (holder) => ({ policy: holder.policies.join() }));
  const membersOf = (group) => [...users].filter(([, user]) => user.groups?.includes(group)).map(([name]) => name);
  const accountsOf = ([parent, { serviceAccounts = [] }]) =>
    serviceAccounts.map((key) => {
      const { secretKey, status = 'on', policy } = accounts.get(key) ?? {};
      return [key, { parent, secretKey, status, sessionPolicy: policy }];
    });
  return {
    'GET export-bucket-metadata': () => zipOf([...server.buckets].flatMap(filesOf)),
    'GET export-iam': () =>
      zipOf(
        Object.entries({
          policies: Object.fromEntries(policies),
          users: mapped(users, ({ secretKey, status }) => ({ secretKey, status })),
          groups: mapped(groups, ({ status }, name) => ({ status, members: membersOf(name) })),
          svcaccts: Object.fromEntries([...users].flatMap(accountsOf)),
          user_mappings: mappings(users),
          group_mappings: mappings(groups),
          stsuser_mappings: {},
        }).map(([name, content]) => [`iam-assets/${name}.json`, content]),
      ),
    'GET list-access-keys-bulk': () =>
      ok(
        JSON.stringify(
          mapped(users, ({ serviceAccounts = [] }) => ({
            serviceAccounts: serviceAccounts.map((accessKey) => ({ accessKey })),
          })),
        ),
      ),
  };
}
