import assert from 'node:assert/strict';
import { test } from 'node:test';
import { reachOf } from '../../../access/abilities.ts';
import { decide, judgeBy, statementsOf } from '../../../access/evaluate.ts';
import { newSweepingRights, verbsAllowedEverywhere } from '../../../access/sweeping-rights.ts';

const on = (Effect, Action, resource, more) => ({ Effect, Action, Resource: `arn:aws:s3:::${resource}`, ...more });
const ALL = on('Allow', 's3:*', '*');

for (const [statements, expected] of [
  [[ALL], 'all'],
  [[on('Allow', 's3:Get*', 'da?a/*')], 'all'],
  [[on('Allow', 'S3:getobject', 'data/*')], 'all'],
  [[on('Allow', 's3:GetObject', 'data')], 'none'],
  [[on('Allow', 's3:GetObject', 'data-2/*')], 'none'],
  [[on('Allow', 's3:GetObject', 'data/in/*')], 'partly'],
  [[on('Allow', 's3:GetObject', '*.pdf')], 'partly'],
  [[on('Allow', 's3:GetObject', '${aws:username}/*')], 'partly'],
  [[on('Allow', 's3:GetObject', 'data/*', { Condition: { Bool: { 'aws:SecureTransport': 'true' } } })], 'partly'],
  [[ALL, on('Deny', 's3:GetObject', 'data/private/*')], 'partly'],
  [[ALL, on('Deny', 's3:*', 'd*')], 'none'],
  [[ALL, on('Deny', 's3:PutObject', '*')], 'all'],
  [[ALL, { Effect: 'Deny', NotAction: 's3:PutObject', Resource: '*' }], 'none'],
  [[ALL, { Effect: 'Deny', Action: 's3:*', NotResource: 'arn:aws:s3:::data/a' }], 'partly'],
])
  test(`reading the bucket data is allowed "${expected}" by ${JSON.stringify(statements)}`, () =>
    assert.equal(decide(statementsOf({ Statement: statements }), 's3:GetObject', 'data'), expected));

test('a policy is wider if a new statement is sweeping', () => {
  const [narrow, admin] = [on('Allow', 's3:GetObject', 'data/*'), { Effect: 'Allow', Action: 'admin:CreateUser' }];
  assert.deepEqual(newSweepingRights({ Statement: [narrow] }, { Statement: [ALL, admin] }).sort(), [
    'access to every bucket',
    'admin rights',
    'every S3 action',
  ]);
  assert.deepEqual(newSweepingRights({ Statement: [ALL] }, { Statement: [ALL, narrow] }), []);
});

const [ADMIN, ACTIONS, BUCKETS] = ['admin rights', 'every S3 action', 'access to every bucket'];
for (const [statement, expected] of [
  [{ Effect: 'Allow', Action: 'iam:*', Resource: 'arn:aws:iam::1:user/*' }, [ADMIN]],
  [{ Effect: 'Allow', Action: 'Admin:ServerInfo' }, [ADMIN]],
  [on('Allow', '*:*', '*'), [ADMIN, ACTIONS, BUCKETS]],
  [on('Allow', '*', 'data/*'), [ADMIN, ACTIONS]],
  [on('Allow', 'S3:**', 'data/*'), [ACTIONS]],
  ...['**', '?*/*', '???*', '*/reports/*'].map((pattern) => [on('Allow', 's3:GetObject', pattern), [BUCKETS]]),
  [{ Effect: 'Allow', Action: 's3:GetObject', Resource: 'arn:*' }, [BUCKETS]],
  [{ Effect: 'Allow', Action: 's3:GetObject', NotResource: 'arn:aws:s3:::data/*' }, [BUCKETS]],
  [{ Effect: 'Allow', NotAction: 's3:Delete*', Resource: '*' }, [ADMIN, ACTIONS, BUCKETS]],
  [on('Allow', 's3:PutBucketVersioning', '*', { Condition: { Bool: { 'aws:SecureTransport': 'true' } } }), [BUCKETS]],
  [on('Allow', 's3:Get*', '${aws:username}/*'), []],
  [on('Deny', '*', '*'), []],
])
  test(`${JSON.stringify(statement)} gives ${expected.join(', ') || 'nothing sweeping'}`, () =>
    assert.deepEqual(newSweepingRights(undefined, { Statement: [statement] }), expected));

test('a policy is wider if it drops a denial that held a sweeping right back', () => {
  const before = { Statement: [ALL, on('Deny', 's3:*', 'payroll*')] };
  assert.deepEqual(newSweepingRights(before, { Statement: [ALL] }), [ACTIONS, BUCKETS]);
});

test("a right to every bucket's policy counts as access to every bucket", () => {
  const statements = statementsOf({ Statement: [on('Allow', 's3:PutBucketPolicy', '*')] });
  assert.deepEqual(verbsAllowedEverywhere(statements), ['read', 'write', 'delete']);
});

test('a right to ACLs is a way in', () => {
  const reachBy = (action) => {
    const { read, write } = reachOf(judgeBy([statementsOf({ Statement: [on('Allow', action, 'data*')] })], 'data'));
    return `${read} ${write}`;
  };
  assert.deepEqual(['s3:PutBucketAcl', 's3:PutObjectAcl'].map(reachBy), ['partly partly', 'partly none']);
});
