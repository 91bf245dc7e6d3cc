// `tenantry status` goes by a status's reason and cause, and never by its message.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { stateOf } from '../../../cli/status/state.ts';
import { networkFailure, isTimeout } from '../../../failures/classify.ts';
import { transient } from '../../../failures/failure.ts';
import { oneBucket } from '../../support/one-bucket.ts';

function fixOf(world, message = 'in other words') {
  const item = world.items.get('data');
  return stateOf({ ...item, status: { ...item.status, message } }).fix;
}

const refusal = () => ({
  status: 400,
  headers: {},
  body: Buffer.from('<Error><Code>MalformedXML</Code><Message>no</Message></Error>'),
});

test('a missing ConfigMap is named in the fix, and the cause goes when it is mended', async () => {
  const lifecycle = { configMapKeyRef: { name: 'absent', key: 'rules' } };
  const { world, apply, reconcile, status } = await oneBucket('storage', { lifecycle });
  await reconcile();
  assert.deepEqual(status().cause, { path: 'spec.lifecycle.configMapKeyRef', missing: 'absent' });
  assert.match(fixOf(world), /kubectl create configmap absent -n storage/);
  apply({});
  await reconcile();
  assert.deepEqual([status().phase, status().cause], ['Ready', undefined]);
});

test('a setting that the server refuses is named in the fix', async () => {
  const { world, reconcile, intercept } = await oneBucket('storage', { versioning: true });
  intercept(/^PUT .*versioning/, refusal, Infinity);
  await reconcile();
  assert.match(fixOf(world), /^Correct or remove its versioning:/);
});

test('a team is sent to the platform team only for what that team can lift', async () => {
  const { world, apply, reconcile, status } = await oneBucket('team', { anonymous: 'Download' });
  await reconcile();
  assert.deepEqual([status().reason, status().cause.fixBy], ['NotShared', 'PlatformTeam']);
  assert.match(fixOf(world), /only the platform team can change the store's sharing/);

  apply({ adopt: true });
  await reconcile();
  assert.equal(status().reason, 'NotShared');
  assert.doesNotMatch(fixOf(world, 'ObjectStore a/b has failed: ask its owner'), /only the platform team/);
});

test("a server's own words cannot take the advice out of a team's status", async () => {
  const { reconcile, intercept, status } = await oneBucket('team', {});
  const body = Buffer.from('<Error><Code>AccessDenied</Code><Message>by the platform team</Message></Error>');
  intercept(/^PUT /, () => ({ status: 403, headers: {}, body }), Infinity);
  await reconcile();
  assert.match(status().message, /by the platform team.*only the platform team can mend the store/);
});

test('a timeout is told by its type', () => {
  const timeout = networkFailure('http://s3.test', { name: 'TimeoutError' }).with({}, 'in other words');
  assert.deepEqual([timeout, transient('Unreachable', 'it did not answer in time')].map(isTimeout), [true, false]);
});
