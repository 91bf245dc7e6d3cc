import assert from 'node:assert/strict';
import { bucketKeyName } from '../../backends/admin-api/bucket-keys.ts';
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

function assertBucketAccess({ server, store }, { metadata, spec }) {
  const grant = grantTo(metadata.namespace, store.spec);
  for (const [name, { settings }] of markedBuckets(server, metadata)) {
    const isUnmanaged = grant.anonymous && !spec.anonymous && /ByHand/.test(settings.policy);
    const given = grant.anonymous ? (spec.anonymous ?? 'Private') : 'Private';
    const level = levelOf(settings);
    assert.ok(isUnmanaged || LEVELS.indexOf(level) <= LEVELS.indexOf(given), `access is open: ${name} is ${level}`);

    const key = server.admin.users.get(bucketKeyName(name));
    assert.ok(!key || (grant.buckets && spec.connectionSecret), `access is open: ${name} has a key`);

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
  const isUser = ({ spec }) => spec.credsSecret?.name === 'user';
  // An earlier resource for the user may still be on its way out.
  const isOnlyUser = isUser(item) && [...world.items.values()].filter(isUser).length === 1;
  if (isOnlyUser && item.status.phase === 'Ready') assertUserAccess(world, item, moves);
}

/** For a Bucket whose deletion has finished. */
export function assertClosed({ server }, { metadata, status }) {
  if (!status?.owned) return;
  assert.ok(!server.admin.users.has(bucketKeyName(status.bucketName)), `access is open: a key outlives its Bucket`);
  for (const [name, { settings }] of metadata.namespace === 'storage' ? [] : markedBuckets(server, metadata))
    if (!/ByHand/.test(settings.policy))
      assert.equal(levelOf(settings), 'Private', `access is open: ${name} is public, with no Bucket to close it`);
}
