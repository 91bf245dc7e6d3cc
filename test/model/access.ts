import assert from 'node:assert/strict';
import { bucketKeyName } from '../../backends/admin-api/user-keyring.ts';
import { ownerMark } from '../../engine/kinds/bucket/naming.ts';
import { valuesOf } from '../support/manifests.ts';

// What specs and grants give, worked out without the engine, against what the server really allows.

const LEVELS = ['Private', 'Download', 'Public'];

export const HAND_POLICY = (bucket) =>
  JSON.stringify({
    Version: '2012-10-17',
    Statement: [
      {
        Sid: 'ByHand',
        Effect: 'Allow',
        Principal: '*',
        Action: 's3:GetObject',
        Resource: `arn:aws:s3:::${bucket}/a/*`,
      },
    ],
  });

export function markedBuckets({ buckets }, { namespace, name }) {
  return [...buckets].filter(([, { settings }]) => settings.tagging?.includes(ownerMark(namespace, name, 'prod')));
}

export function levelOf({ policy = '' }) {
  return /DeleteObject/.test(policy) ? 'Public' : /GetObject/.test(policy) ? 'Download' : 'Private';
}

export function grantTo(namespace, { sharing = {} }) {
  const isOwn = namespace === 'storage';
  const buckets = isOwn || (sharing.namespaces?.includes(namespace) ?? false);
  return { isOwn, buckets, anonymous: isOwn || (buckets && sharing.allowAnonymous === true) };
}

const hasConnectionKey = ({ admin }, bucket) =>
  [...admin.users.keys()].some((key) => key.startsWith(bucketKeyName(bucket)));
export const keysOfAccessKey = ({ users }) => [...users].filter(([accessKey]) => accessKey.startsWith('tnt.a.'));

/** As `<bucket> <level>`. */
export function rightsOfKey({ admin }, { policies, status }) {
  const statements = status === 'enabled' ? policies.flatMap((name) => admin.policies.get(name)?.Statement ?? []) : [];
  const onObjects = statements.filter(({ Effect, Resource }) => Effect === 'Allow' && Resource?.[0].endsWith('*'));
  return onObjects.map(
    ({ Action, Resource }) =>
      `${/:::([^/]*)/.exec(Resource[0])[1]} ${Action.includes('s3:PutObject') ? 'ReadWrite' : 'Read'}`,
  );
}

export function rightsGiven({ server, store, items }, { spec }) {
  if (spec.disabled || !grantTo('team', store.spec).buckets) return [];
  return spec.grants.flatMap(({ bucketRef: { name, namespace }, access }) => {
    const bucket = items.get(name);
    const consent = namespace ? !bucket?.metadata.deletionTimestamp && bucket?.spec.sharedWith?.[0].access : access;
    const real = bucket?.status?.bucketId;
    // A bucket that has lost its mark is still the Bucket's.
    return consent && real && server.buckets.has(real) && !server.bucket(real).isForeign
      ? `${real} ${consent === 'Read' ? 'Read' : access}`
      : [];
  });
}

function assertKeyAccess(world, item) {
  const given = rightsGiven(world, item);
  for (const [accessKey, user] of keysOfAccessKey(world.server.admin))
    for (const right of rightsOfKey(world.server, user))
      assert.ok(
        given.some((one) => one.startsWith(right)),
        `access is open: ${accessKey} has ${right}`,
      );
}

function assertGroupAccess({ server: { admin } }, { spec }) {
  const members = [...admin.users]
    .filter(([, { groups }]) => groups?.includes('group'))
    .map(([accessKey]) => accessKey);
  assert.deepEqual(
    [members, admin.groups.get('group').policies],
    [spec.members, spec.policies],
    'access is open: the group differs',
  );
}

function assertBucketAccess({ server, store }, { metadata, spec, status }) {
  const grant = grantTo(metadata.namespace, store.spec);
  for (const [name, { settings }] of markedBuckets(server, metadata)) {
    const isUnmanaged = grant.anonymous && !spec.anonymous && /ByHand/.test(settings.policy);
    const given = grant.anonymous ? (spec.anonymous ?? 'Private') : 'Private';
    const level = levelOf(settings);
    assert.ok(isUnmanaged || LEVELS.indexOf(level) <= LEVELS.indexOf(given), `access is open: ${name} is ${level}`);

    const key = hasConnectionKey(server, name);
    assert.ok(!key || (grant.buckets && spec.connectionSecret), `access is open: ${name} has a key`);

    const { allow = [], eventTargets = [] } = store.spec.sharing ?? {};
    const mayNotify = grant.isOwn || (allow.includes('notifications') && eventTargets.includes('hook'));
    const isOurs = status.managed?.includes('notifications');
    assert.ok(
      !grant.buckets || mayNotify || !isOurs || !settings.notification.includes('hook'),
      `access is open: ${name} notifies`,
    );

    const days = Number(/<Expiration><Days>(\d+)/.exec(settings.lifecycle)?.[1] ?? Infinity);
    const wantedDays = spec.lifecycle ? (spec.lifecycle.rules[0].expiration?.days ?? Infinity) : 0;
    assert.ok(!grant.buckets || days >= wantedDays, `objects expire early: in ${name}, after ${days} days`);
  }
}

function assertUserAccess({ server, secrets }, { spec }, { issued, groups: joined }) {
  const wanted = valuesOf(secrets.get('user'));
  for (const group of joined)
    assert.ok(server.admin.users.get(wanted.accesskey).groups?.includes(group), 'a membership was lost');
  for (const [accessKey, { secretKey, status, policies, groups = [] }] of server.admin.users) {
    if (issued.get(secretKey) !== accessKey || status !== 'enabled') continue;
    const isWanted = accessKey === wanted.accesskey && secretKey === wanted.secretkey;
    const beyond = isWanted ? policies.filter((name) => !spec.policies.includes(name)) : [...policies, ...groups];
    assert.deepEqual(beyond, [], `access is open: ${accessKey} has ${beyond}`);
  }
}

export function assertNoUngivenAccess(world, item, moves) {
  if (item.kind === 'Bucket') assertBucketAccess(world, item);
  if (item.kind === 'AccessKey') assertKeyAccess(world, item);
  if (item.kind === 'Group') assertGroupAccess(world, item);
  const isUser = ({ spec }) => spec.credsSecret?.name === 'user';
  // An earlier resource for the user may still be on its way out.
  const isOnlyUser = isUser(item) && [...world.items.values()].filter(isUser).length === 1;
  if (isOnlyUser && item.status.phase === 'Ready') assertUserAccess(world, item, moves);
}

/** For an item whose deletion has finished. */
export function assertClosed({ server }, { kind, metadata, status }) {
  if (kind === 'AccessKey' && status?.owned)
    assert.deepEqual(keysOfAccessKey(server.admin), [], 'access is open: a key outlives its AccessKey');
  if (kind !== 'Bucket' || !status?.owned) return;
  assert.ok(!hasConnectionKey(server, status.bucketName), `access is open: a key outlives its Bucket`);
  for (const [name, { settings }] of metadata.namespace === 'storage' ? [] : markedBuckets(server, metadata))
    if (!/ByHand/.test(settings.policy))
      assert.equal(levelOf(settings), 'Private', `access is open: ${name} is public, with no Bucket to close it`);
}
