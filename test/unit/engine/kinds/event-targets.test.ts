import assert from 'node:assert/strict';
import { test } from 'node:test';
import { parseConfig } from '../../../../backends/admin-api/config-text.ts';
import { keyNames, targetsIn } from '../../../../backends/admin-api/target-config.ts';
import { configLine } from '../../../../backends/minio/config-line.ts';
import { planTarget } from '../../../../engine/kinds/event-target/plan.ts';
import { MARKER } from '../../../support/manifests.ts';

const NAMES = keyNames({ tls: 'tls', sasl: 'sasl' });

test('a key that a value mentions goes ahead of it, and what MinIO cannot keep is refused without the value', () => {
  const known = { endpoint: '', auth_token: '', queue_dir: '/q' };
  assert.equal(
    configLine('notify_webhook:a', { endpoint: 'http://h/?queue_dir=/etc&auth_token=1', auth_token: "'t'" }, known),
    `notify_webhook:a auth_token="''t''" queue_dir="'/q'" endpoint="'http://h/?queue_dir=/etc&auth_token=1'"`,
  );
  assert.equal(
    configLine('notify_webhook:a', { endpoint: 'http://h/?comment=1' }, known),
    `notify_webhook:a comment="''" endpoint="'http://h/?comment=1'"`,
  );
  for (const auth_token of [`${MARKER}"`, `${MARKER}\napi root_access=off`, `${MARKER}endpoint=`])
    assert.throws(
      () => configLine('notify_webhook:a', { endpoint: 'http://h/?auth_token=', auth_token }, known),
      ({ reason, message }) => reason === 'Unsupported' && !message.includes(MARKER),
    );
});

test("targets are read from MinIO's export: off, from variables, of other types and with other settings", () => {
  const text = [
    'api requests_max=0',
    '# notify_webhook enable=off endpoint= auth_token= queue_limit=0 client_cert=',
    'notify_webhook:a endpoint=http://h/?x=1 auth_token="Basic a b=c" queue_limit=0 client_cert=/c.pem ',
    '# notify_webhook:off enable=off endpoint=http://off',
    '# MINIO_NOTIFY_WEBHOOK_ENABLE_ENV=on',
    '# notify_webhook:ENV enable=off endpoint=',
    '# notify_kafka enable=off sasl_mechanism=plain tls=off',
    'notify_kafka:k brokers=a:1,b:2 topic=t sasl_mechanism=plain tls=on sasl=off',
  ].join('\n');
  const summary = ({ name, enabled, isFixed, values, others }) => [name, enabled, isFixed, values, others];
  assert.deepEqual(targetsIn(parseConfig(text, 'plain'), NAMES).map(summary), [
    ['a', true, false, { endpoint: 'http://h/?x=1', token: 'Basic a b=c' }, { client_cert: '/c.pem' }],
    ['off', false, false, { endpoint: 'http://off' }, {}],
    ['ENV', false, true, {}, {}],
    ['k', true, false, { brokers: 'a:1,b:2', topic: 't', tls: 'on' }, {}],
  ]);
});

test("RustFS's escapes are undone", () => {
  const [{ values }] = parseConfig(String.raw`notify_nats:n subject="a\" b=\"c\\" address="h:1"`, 'escaped');
  assert.deepEqual(values, { subject: 'a" b="c\\', address: 'h:1' });
});

const desired = { name: 'a', type: 'webhook', values: { endpoint: 'http://new', token: MARKER }, digest: 'new' };
const running = (more) => ({ name: 'a', type: 'webhook', enabled: true, values: { endpoint: 'http://old' }, ...more });
const onMinio = (targets, more) => ({ targets, loadsAtStart: true, ...more });
const outcome = ({ actions, obstacle }) =>
  [...actions.map(({ id, label = id }) => label), obstacle?.reason].filter(Boolean).join();
const saved = { owned: true, sent: 'new', savedAt: '2030-01-01T00:00:00Z' };

test('a change that never loads restarts the server once, and is saved again after a restart', () => {
  const eager = { ...desired, allowRestart: true };
  assert.equal(outcome(planTarget(desired, onMinio([running()]), saved)), 'RestartNeeded');
  assert.equal(outcome(planTarget(eager, onMinio([running()]), saved)), 'running server');
  assert.equal(outcome(planTarget(eager, onMinio([running()]), { ...saved, restarted: true })), 'RestartNeeded');
  assert.equal(outcome(planTarget(eager, onMinio([running()], { hasRestarted: true }), saved)), 'webhook');
});

test('an edit that is taken back before the restart is saved again', () => {
  const asBefore = running({ values: desired.values });
  assert.equal(outcome(planTarget(desired, onMinio([asBefore]), { ...saved, sent: 'between' })), 'webhook');
});

test("someone else's target is not written to, and a plan shows no secret", () => {
  assert.equal(outcome(planTarget(desired, onMinio([running()]), {})), 'AlreadyExists');
  const adopting = { ...desired, adopt: true };
  assert.equal(outcome(planTarget(adopting, onMinio([running({ type: 'nats' })]), {})), 'AlreadyExists');
  assert.equal(outcome(planTarget(adopting, onMinio([running({ isFixed: true })]), {})), 'Protected');
  const { actions } = planTarget(adopting, onMinio([running({ values: { token: `${MARKER}-old` } })]), {});
  assert.deepEqual([actions.length, JSON.stringify(actions).includes(MARKER)], [1, false]);
});
