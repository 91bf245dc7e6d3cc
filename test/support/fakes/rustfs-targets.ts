import { fail, json, ok } from './replies.ts';

function configLine([name, { values }]) {
  const shown = (key, value) => (/token|password/.test(key) ? '*redacted*' : value);
  const pairs = Object.entries(values).map(([key, value]) => `${key}=${JSON.stringify(shown(key, value))}`);
  return `${name} enable="on" ${pairs.join(' ')}`;
}

/** Event, audit and replication targets of the fake RustFS. It delivers and copies nothing. */
export function targetRoutes(admin, { query, body }, [subsystem, name]) {
  const targetsOf = () => admin.server.bucket(query.get('bucket')).remoteTargets;
  const endpoints = (prefix) =>
    [...admin.eventTargets.keys()]
      .filter((scope) => scope.startsWith(prefix))
      .map((scope) => {
        const [service, id] = scope.slice(prefix.length).split(':');
        return { account_id: id, service, status: 'online' };
      });
  const write = () => {
    const values = Object.fromEntries(JSON.parse(body).key_values.map(({ key, value }) => [key, value]));
    admin.eventTargets.set(`${subsystem}:${name}`, { values });
  };
  const remove = () => void admin.eventTargets.delete(`${subsystem}:${name}`);
  return {
    'GET target': () => json({ notify_enabled: true, notification_endpoints: endpoints('notify_') }),
    'GET audit': () => json({ audit_endpoints: endpoints('audit_') }),
    'GET get-config-kv': () =>
      ok(
        [...admin.eventTargets]
          .filter(([scope]) => scope.startsWith(`${query.get('key')}:`))
          .map(configLine)
          .join('\n'),
      ),
    'PUT target': write,
    'PUT audit': write,
    'GET module-switches': () => json({ notify_enabled: true, audit_enabled: true }),
    'PUT module-switches': () => undefined,
    'PUT set-config-kv': () => {
      if (body.startsWith('notify_') || body === admin.lastConfigLine) return;
      admin.lastConfigLine = body;
      for (const [bucket, { settings }] of admin.server.buckets)
        admin.notificationsOnOthers.set(bucket, settings.notification);
    },
    'DELETE target': remove,
    'DELETE audit': remove,
    'GET list-remote-targets': () =>
      json(
        [...targetsOf().values()].map((target) => ({
          ...target,
          credentials: { accessKey: target.credentials.accessKey },
        })),
      ),
    'PUT set-remote-target': () => {
      const target = JSON.parse(body);
      const remote = admin.remotes.get(`${target.secure ? 'https' : 'http'}://${target.endpoint}`);
      if (!remote) fail(400, 'InvalidRequest', 'Connection error for bucket: dispatch failure');
      if (!remote.secrets.includes(target.credentials.secretKey))
        fail(400, 'InvalidRequest', 'Connection error for bucket: please check the bucket name and credentials');
      if (!remote.buckets.has(target.targetbucket)) fail(400, 'InvalidRequest', 'Remote target not found for bucket');
      const arn = target.arn ?? `arn:rustfs:replication::${target.endpoint.replace(':', '-')}:${target.targetbucket}`;
      targetsOf().set(arn, { ...target, arn });
      return json(arn);
    },
    'DELETE remove-remote-target': () => void targetsOf().delete(query.get('arn')),
  };
}
