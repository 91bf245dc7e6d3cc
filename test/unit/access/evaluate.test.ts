import assert from 'node:assert/strict';
import { test } from 'node:test';
import { judgeBy, reachOf } from '../../../access/abilities.ts';
import { evaluate, statementsOf } from '../../../access/evaluate.ts';
import { newSweepingRights } from '../../../access/reach.ts';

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
    assert.equal(evaluate([{ Statement: statements }], 's3:GetObject', 'data'), expected));

test('a policy is wider if a new statement is sweeping', () => {
  const [narrow, admin] = [on('Allow', 's3:GetObject', 'data/*'), { Effect: 'Allow', Action: 'admin:CreateUser' }];
  assert.deepEqual(newSweepingRights({ Statement: [narrow] }, { Statement: [ALL, admin] }).sort(), [
    'access to every bucket',
    'admin rights',
    'every S3 action',
  ]);
  assert.deepEqual(newSweepingRights({ Statement: [ALL] }, { Statement: [ALL, narrow] }), []);
});

test('a right to ACLs is a way in', () => {
  const reachBy = (action) => {
    const { read, write } = reachOf(judgeBy(statementsOf({ Statement: [on('Allow', action, 'data*')] }), 'data'));
    return `${read} ${write}`;
  };
  assert.deepEqual(['s3:PutBucketAcl', 's3:PutObjectAcl'].map(reachBy), ['partly partly', 'partly none']);
});
