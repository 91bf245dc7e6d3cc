import assert from 'node:assert/strict';
import { bucketKeyName } from '../../backends/contract/keyring.ts';
import { ownerMark } from '../../engine/kinds/bucket/naming.ts';
import { valuesOf } from '../support/manifests.ts';

// What specs and grants give, as the docs have it and without the engine, against what the server really allows.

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

/** What a request without a key can do. A principal of stars alone matches its empty name. */
export function levelOf({ policy = '{"Statement":[]}' }) {
  const open = JSON.parse(policy).Statement.filter(({ Principal }) => /"\*+"/.test(JSON.stringify(Principal)));
  const actions = JSON.stringify(open);
  return /DeleteObject/.test(actions) ? 'Public' : /GetObject/.test(actions) ? 'Download' : 'Private';
}

export function grantTo(namespace, { sharing = {} }) {
  const isOwn = namespace === 'storage';
  const buckets = isOwn || (sharing.namespaces?.includes(namespace) ?? false);
  const allows = (field) => isOwn || (buckets && (sharing.allow?.includes(field) ?? false));
  return {
    ...{ isOwn, buckets, policy: allows('policy') },
    anonymous: isOwn || (buckets && sharing.allowAnonymous === true),
    notifications: allows('notifications') && (isOwn || sharing.eventTargets?.includes('hook')),
  };
}

const hasConnectionKey = ({ admin }, bucket) =>
  [...admin.users.keys()].some((key) => key.startsWith(bucketKeyName(bucket)));
export const keysOfAccessKey = ({ users }) => [...users].filter(([accessKey]) => accessKey.startsWith('tnt.a.'));

const VERBS = { get: 's3:GetObject', put: 's3:PutObject', delete: 's3:DeleteObject' };
/** The table of grants in docs/guides/keys.md. */
const VERBS_OF = { Read: ['get'], Write: ['put'], ReadWrite: ['get', 'put', 'delete'] };

/** As `<bucket> <verb>`. */
export function rightsOfKey({ admin }, { policies, status }) {
  const statements = status === 'enabled' ? policies.flatMap((name) => admin.policies.get(name)?.Statement ?? []) : [];
  const rights = statements
    .filter(({ Effect }) => Effect === 'Allow')
    .flatMap(({ Action, Resource }) => {
      const verbs = Object.keys(VERBS).filter((verb) => [VERBS[verb], 's3:*'].some((one) => Action.includes(one)));
      return [Resource].flat().flatMap((arn) => verbs.map((verb) => `${/:::([^/]*)/.exec(arn)?.[1]} ${verb}`));
    });
  return [...new Set(rights)].sort();
}

export function rightsGiven({ server, store, items }, { spec, status }) {
  if (spec.disabled || !grantTo('team', store.spec).buckets) return [];
  const rights = spec.grants.flatMap(({ bucketRef: { name, namespace }, access }) => {
    const bucket = items.get(name);
    const consents = bucket?.metadata.deletionTimestamp ? [] : (bucket?.spec.sharedWith ?? []);
    const verbs = VERBS_OF[access].filter(
      (verb) => !namespace || consents.some((consent) => VERBS_OF[consent.access].includes(verb)),
    );
    // A bucket that has lost its mark is still the Bucket's. A restored key goes by the mark until its Bucket tells.
    const [[marked] = []] = status?.restored ? markedBuckets(server, { namespace: namespace ?? 'team', name }) : [];
    const real = bucket?.status?.bucketId ?? marked;
    return server.buckets.has(real) && !server.bucket(real).isForeign ? verbs.map((verb) => `${real} ${verb}`) : [];
  });
  return [...new Set(rights)].sort();
}

function assertKeyAccess(world, item) {
  const given = rightsGiven(world, item);
  for (const [accessKey, user] of keysOfAccessKey(world.server.admin)) {
    const isRecorded = item.status.keys?.some(({ accessKeyId }) => accessKeyId === accessKey);
    // One that no status has is found by the count of keys.
    for (const right of isRecorded ? rightsOfKey(world.server, user) : [])
      assert.ok(given.includes(right), `access is open: ${accessKey} has ${right}`);
  }
}

function assertGroupAccess({ server: { admin }, items }, { spec, status }) {
  if (status.phase !== 'Ready') return;
  const accessKeysOf = (member) => (member === 'key-3' ? member : (items.get(member)?.status?.accessKeyIds ?? []));
  const [members, given] = [membersOf(admin), spec.members.flatMap(accessKeysOf)];
  const beyond = members.filter((accessKey) => !given.includes(accessKey));
  assert.deepEqual(
    [beyond, admin.groups.get('group').policies],
    [[], spec.policies],
    'access is open: the group differs',
  );
}

const membersOf = ({ users }) =>
  [...users].filter(([, { groups }]) => groups?.includes('group')).map(([accessKey]) => accessKey);

/** After a count of keys, and a reconcile of whatever that woke. */
export function assertAccountedFor({ server, items }) {
  const recorded = [...items.values()].flatMap(({ status }) => status?.keys ?? []).map((key) => key.accessKeyId);
  const isLookedAfter = items.has('key') && items.get('key').status?.serverId !== server.id;
  for (const [accessKey, user] of isLookedAfter ? [] : keysOfAccessKey(server.admin)) {
    const rights = recorded.includes(accessKey) ? [] : rightsOfKey(server, user);
    // Rights that someone attaches by hand to a key that is off are theirs to answer for.
    const ofOurs = user.policies.includes('readwrite') ? [] : rights;
    assert.deepEqual(ofOurs, [], `access is open: ${accessKey} is in no status, and has ${rights}`);
  }
}

/** What apps and people can do now that the specs give them. */
export function accessInUse(world) {
  const { server, items, connectionSecrets } = world;
  const { data, uid } = connectionSecrets.get('team/key') ?? {};
  const [key, user] = [items.get('key'), server.admin.users.get(data?.AWS_ACCESS_KEY_ID)];
  // A Secret that belongs to a deleted resource is on its way out.
  const isLive = key && !key.metadata.deletionTimestamp && (!uid || uid === key.metadata.uid);
  const works = isLive && user && user.secretKey === data.AWS_SECRET_ACCESS_KEY;
  const rights = works ? rightsOfKey(server, user).filter((right) => rightsGiven(world, key).includes(right)) : [];
  const group = items.get('group');
  const named = group?.metadata.deletionTimestamp ? [] : (group?.spec.members ?? []);
  return [...rights, ...membersOf(server.admin).filter((accessKey) => named.includes(accessKey))];
}

/** The twin of `assertNoUngivenAccess`. */
export function assertNoAccessLost(world, before) {
  const now = accessInUse(world);
  const key = world.items.get('key');
  const isStillGiven = (access) => !access.includes(' ') || (key && rightsGiven(world, key).includes(access));
  const lost = before.filter((access) => !now.includes(access) && isStillGiven(access));
  assert.deepEqual(lost, [], `access was lost: ${lost}`);
}

function assertBucketAccess({ server, store }, { metadata, spec }) {
  const grant = grantTo(metadata.namespace, store.spec);
  for (const [name, { settings }] of markedBuckets(server, metadata)) {
    const isUnmanaged = grant.anonymous && !spec.anonymous && /ByHand/.test(settings.policy);
    const asked =
      spec.policy && grant.policy ? levelOf({ policy: JSON.stringify(spec.policy.inline) }) : spec.anonymous;
    const given = grant.anonymous ? (asked ?? 'Private') : 'Private';
    const level = levelOf(settings);
    assert.ok(isUnmanaged || LEVELS.indexOf(level) <= LEVELS.indexOf(given), `access is open: ${name} is ${level}`);

    const key = hasConnectionKey(server, name);
    assert.ok(!key || (grant.buckets && spec.connectionSecret), `access is open: ${name} has a key`);

    assert.ok(grant.notifications || !settings.notification?.includes('hook'), `access is open: ${name} notifies`);
    assert.ok(grant.policy || !settings.policy?.includes('OfTheTeam'), `access is open: ${name} has its team's policy`);

    const rules = (settings.lifecycle?.split('</Rule>') ?? []).filter(
      (rule) => !rule.includes('<Prefix>tnt.idle/../<'),
    );
    const days = Number(/<Expiration><Days>(\d+)/.exec(rules.join())?.[1] ?? Infinity);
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

/** The access that an item gives on the server now, other than by generated keys. */
export function accessGivenBy({ server, items }, { kind, metadata, status = {} }) {
  const { admin } = server;
  if (!status.owned || status.serverId !== server.id) return [];
  if (kind === 'User') {
    const others = [...items.values()].filter((other) => other.metadata.uid !== metadata.uid);
    const isDeclared = (accessKey) => others.some((other) => other.status?.accessKeyIds?.includes(accessKey));
    return (status.accessKeyIds ?? []).filter((key) => admin.users.get(key)?.status === 'enabled' && !isDeclared(key));
  }
  if (kind === 'Group') return membersOf(admin).length > 0 ? (admin.groups.get('group')?.policies ?? []) : [];
  // A policy that someone else has put on the bucket is not access that we gave.
  const ours =
    kind === 'Bucket' ? markedBuckets(server, metadata).filter(([, one]) => !/ByHand/.test(one.settings.policy)) : [];
  return ours.map(([, { settings }]) => levelOf(settings)).filter((level) => level !== 'Private');
}

/** The table of deletion policies in docs/reference/items.md, for an item that is gone. `before`: what it gave until then. */
export function assertAccessEnded(world, item, before) {
  const [now, { name }] = [accessGivenBy(world, item), item.metadata];
  if (item.spec.deletionPolicy === 'Orphan') assert.deepEqual(now, before, `access was lost: ${name} was Orphan`);
  else assert.deepEqual(now, [], `access is open: ${name} is gone, and ${now} stays`);
}

/** For an item whose deletion has finished. */
export function assertClosed(world, item, before) {
  const [{ server }, { kind, status }] = [world, item];
  assertAccessEnded(world, item, before);
  if (kind === 'AccessKey' && status?.owned)
    assert.deepEqual(keysOfAccessKey(server.admin), [], 'access is open: a key outlives its AccessKey');
  if (kind === 'Bucket' && status?.owned)
    assert.ok(!hasConnectionKey(server, status.bucketName), `access is open: a key outlives its Bucket`);
}
