import { statementsOf } from '../../../access/evaluate.ts';
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { SERVER_KINDS } from '../../../backends/connect.ts';
import { Losses } from '../../../migration/losses.ts';
import { grantsFor, holdersOn } from '../../../migration/rights/holders.ts';
import { keepRights, translated } from '../../../migration/rights/same-rights.ts';

const READ = ['s3:GetObject', 's3:ListBucket'];
const VERSIONS = ['s3:GetObjectVersion', 's3:ListBucketVersions'];

function moved(from, to, Action, versioned = ['data'], denied = []) {
  const Resource = ['arn:aws:s3:::data', 'arn:aws:s3:::data/*'];
  const policy = {
    Statement: [
      { Effect: 'Allow', Action, Resource },
      { Effect: 'Deny', Action: denied, Resource },
    ],
  };
  const grounds = { source: SERVER_KINDS[from].capabilities, buckets: ['data'], versioned, denials: new Map() };
  const { grants, lost } = grantsFor({ bounds: [statementsOf(policy)] }, grounds, SERVER_KINDS[to].capabilities);
  return [...grants.map(({ access }) => access), ...lost];
}

test('a key that could not read old versions gets no grant that would', () => {
  const lost =
    's3:GetObject, s3:ListBucket on data, since a grant would add s3:GetObjectVersion, s3:ListBucketVersions';
  assert.deepEqual(moved('s3', 'minio', READ), [lost]);
  assert.deepEqual(moved('rustfs', 's3', READ), [lost]);
});

test('it reads on if it could read them, or there are none', () => {
  assert.deepEqual(
    [
      moved('s3', 'minio', [...READ, ...VERSIONS]),
      moved('minio', 's3', READ),
      moved('s3', 'garage', READ),
      moved('s3', 'minio', READ, []),
    ],
    Array(4).fill(['Read']),
  );
});

test('MinIO takes a denial of GetObjectVersion for one of GetObject, so such a key gets no grant to read', () => {
  assert.deepEqual(moved('minio', 'garage', READ, [], ['s3:GetObjectVersion']), [
    's3:GetObject, s3:ListBucket on data',
  ]);
});

test('a key that is left with Write alone is told that it cannot delete', () => {
  const [access, lost] = moved('s3', 'minio', [...READ, 's3:PutObject', 's3:DeleteObject', 's3:DeleteObjectVersion']);
  assert.deepEqual([access, lost.split(' on ')[0]], ['Write', 's3:GetObject, s3:ListBucket, s3:DeleteObject']);
});

const ON_DATA = { Resource: ['arn:aws:s3:::data/*'] };
const allowing = (...Action) => ({ Statement: [{ Effect: 'Allow', Action, ...ON_DATA }] });
const servers = (from, to) => ({ source: SERVER_KINDS[from].capabilities, destination: SERVER_KINDS[to].capabilities });
const inWords = ({ Statement }) =>
  Statement.map(({ Effect, Action, Condition = {} }) => [Effect, ...Action, ...Object.keys(Condition)].join(' '));

for (const [from, to, actions, expected] of [
  ['minio', 'rustfs', ['s3:GetObject'], ['Allow s3:GetObject s3:GetObjectVersion']],
  ['minio', 'rustfs', ['s3:DeleteObject'], ['Allow s3:DeleteObject s3:DeleteObjectVersion']],
  ['minio', 'rustfs', ['s3:DeleteObjectVersion', 's3:PutObject'], ['Allow s3:PutObject']],
  ['minio', 'rustfs', ['s3:*Lifecycle*'], ['Allow s3:GetBucketLifecycle s3:PutBucketLifecycle']],
  ['rustfs', 'minio', ['s3:GetObject', 's3:GetBucketQuota'], ['Allow s3:GetObject StringEquals']],
  ['rustfs', 'minio', ['s3:DeleteObject'], ['Allow s3:DeleteObject', 'Deny s3:DeleteObjectVersion']],
]) {
  test(`from ${from} to ${to}, ${actions.join(' and ')} reaches the versions that it did`, () => {
    assert.deepEqual(inWords(translated(allowing(...actions), servers(from, to))), expected);
  });
}

test('to MinIO, no denial cancels what another policy of the same user allows', async () => {
  const lists = {
    policies: [
      { name: 'deletes', document: { inline: allowing('s3:DeleteObject') } },
      { name: 'erases', document: { inline: allowing('s3:DeleteObjectVersion') } },
    ],
    users: [{ name: 'app', policies: ['deletes', 'erases'] }],
  };
  const losses = new Losses();
  await keepRights({ lists, keyMap: [], versioned: ['data'] }, servers('rustfs', 'minio'), losses);
  assert.deepEqual([inWords(lists.policies[0].document.inline), losses.lines()], [['Allow s3:DeleteObject'], []]);
});

test('to MinIO, a public bucket with versions lets nobody read or erase the old ones', async () => {
  const [bucket, losses] = [{ name: 'data', anonymous: 'Public' }, new Losses()];
  await keepRights(
    { lists: { buckets: [bucket] }, keyMap: [], versioned: ['data'] },
    servers('rustfs', 'minio'),
    losses,
  );
  const aboutObjects = inWords(bucket.policy.inline).filter((words) => /GetObject|Delete/.test(words));
  assert.deepEqual([aboutObjects, losses.beyond([])], [['Allow s3:GetObject StringEquals'], ['policies']]);
});

test('a member of a disabled group has none of its own rights either', async () => {
  const source = {
    capabilities: SERVER_KINDS.rustfs.capabilities,
    rootAccessKey: async () => 'root',
    identities: {
      listPolicies: async () => new Map([['own', allowing('s3:*')]]),
      listUsers: async () => new Map([['app', { enabled: true, policies: ['own'], groups: ['closed'] }]]),
    },
    groups: { list: async () => ['closed'], read: async () => ({ enabled: false, policies: [] }) },
  };
  assert.deepEqual((await holdersOn(source, new Map())).holders[0].bounds, [[]]);
});

test('from MinIO, what a bucket denies to anyone is not opened to keys', async () => {
  const Statement = ['Allow', 'Deny'].map((Effect) => ({
    Effect,
    Principal: '*',
    Action: ['s3:PutObject'],
    ...ON_DATA,
  }));
  const bucket = { name: 'data', policy: { inline: { Statement } } };
  await keepRights({ lists: { buckets: [bucket] }, keyMap: [] }, servers('minio', 'rustfs'), new Losses());
  assert.deepEqual(inWords(bucket.policy.inline), [
    'Allow s3:PutObject StringEquals',
    'Deny s3:PutObject StringEquals',
  ]);
});

test("to MinIO, a condition on an object's tags is a loss", async () => {
  const Condition = { StringEquals: { 's3:ExistingObjectTag/k': 'secret' } };
  const inline = { Statement: [{ Effect: 'Deny', Action: ['s3:GetObject'], ...ON_DATA, Condition }] };
  const losses = new Losses();
  await keepRights(
    { lists: { policies: [{ name: 'app', document: { inline } }] }, keyMap: [] },
    servers('rustfs', 'minio'),
    losses,
  );
  assert.match(losses.lines().join(), /policy app: its condition on an object's tags/);
});
