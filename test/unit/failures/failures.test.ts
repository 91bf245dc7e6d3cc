import assert from 'node:assert/strict';
import { test } from 'node:test';
import { RUSTFS_ERRORS } from '../../../backends/rustfs/errors.ts';
import { nextRun, untilResync } from '../../../worker/controllers/schedule.ts';
import { kubernetesFailure, networkFailure, storageFailure } from '../../../failures/classify.ts';
import { permanent } from '../../../failures/failure.ts';

const coded = (status, code, message = '', operation = 'add tier') =>
  storageFailure(operation, { status, error: { code, message } }, RUSTFS_ERRORS);

test('without a known code, the HTTP status decides, for storage and for Kubernetes', () => {
  for (const classify of [storageFailure, kubernetesFailure]) {
    for (const status of [408, 425, 429, 500, 502, 503])
      assert.equal(classify('call', { status }).severity, 'transient', `${status}`);
    for (const status of [301, 400, 401, 403, 404, 422])
      assert.equal(classify('call', { status }).severity, 'permanent', `${status}`);
  }
  assert.equal(kubernetesFailure('call', { status: 409 }).severity, 'stale');
});

test('a known code decides before the status does', () => {
  const cases = [
    [coded(500, 'TierNameBackendInUse!'), 'permanent', 'RemoteNotEmpty'],
    [coded(500, 'TierNameBackendInUse', '', 'remove tier'), 'permanent', 'InUse'],
    [coded(409, 'XMinioAdminTierBackendInUse'), 'permanent', 'RemoteNotEmpty'],
    [coded(409, 'XMinioAdminTierBackendInUse', '', 'remove tier'), 'permanent', 'InUse'],
    [coded(409, 'XMinioAdminTierBackendInUse', '', 'change tier key'), 'transient', 'TiersBusy'],
    [coded(400, 'XMinioAdminTierBackendNotEmpty', '', 'remove tier'), 'permanent', 'InUse'],
    [
      coded(500, 'TierEditFailed', 'Remote tier probe outcome is uncertain; cleanup is incomplete'),
      'transient',
      'RemoteUnusable',
    ],
    [coded(400, 'InvalidArgument', 'Remote tier configuration is already being replaced'), 'stale', 'Progressing'],
    [coded(400, 'InvalidArgument', 'Unable to setup remote tier'), 'permanent', 'Rejected'],
    [coded(500, 'TierAddFailed', 'tier reload failed. Lock acquisition timeout'), 'transient', 'TiersBusy'],
    [
      coded(500, 'TierAddFailed', 'Unable to setup remote tier: tier endpoint is not allowed: private address'),
      'permanent',
      'RemoteNotAllowed',
    ],
    [coded(500, 'TierNameAlreadyExist'), 'stale', 'Progressing'],
    [
      coded(500, 'TierAddFailed', 'tier add failed. Tier Perm Err.client error (Connect)'),
      'transient',
      'RemoteUnreachable',
    ],
    [
      coded(500, 'TierAddFailed', 'tier add failed. Tier Perm Err.missing field `prefix`'),
      'permanent',
      'RemoteNotEmpty',
    ],
    [coded(500, 'TierAddFailed', 'tier save failed'), 'transient', 'ServerUnavailable'],
    [coded(400, 'XMinioBackendDown'), 'transient', 'RemoteUnreachable'],
    [coded(501, 'NotImplemented', 'KMS is not configured'), 'permanent', 'NoKms'],
    [coded(403, 'RequestTimeTooSkewed'), 'transient', 'ClockSkew'],
    [networkFailure('https://a', { code: 'ECONNREFUSED' }), 'transient', 'Unreachable'],
    [networkFailure('https://a', { code: 'ERR_TLS_CERT_ALTNAME_INVALID' }), 'transient', 'UntrustedCertificate'],
  ];
  for (const [failure, ...expected] of cases)
    assert.deepEqual([failure.severity, failure.reason], expected, failure.message);
});

test('transient is retried after about 10 s or Retry-After; permanent waits for the resync', () => {
  const delay = (failure) => nextRun('key', failure, { resyncMs: 60_000, retryMs: 10_000 }).delayMs;
  const delays = Array.from({ length: 50 }, () => delay(coded(503, 'Busy')));
  assert.ok(delays.every((ms) => ms >= 9000 && ms <= 11_000) && new Set(delays).size > 1);
  assert.equal(delay(storageFailure('call', { status: 429, retryAfter: '42' })), 42_000);
  assert.ok(delay(coded(400, 'Bad')) >= 60_000);
});

test('resyncs spread evenly over the period', () => {
  const slots = Array(10).fill(0);
  for (let index = 0; index < 10_000; index++)
    slots[Math.floor((untilResync(`Bucket team/data-${index}`, 60_000, 0) % 60_000) / 6000)]++;
  assert.ok(
    slots.every((count) => count > 850 && count < 1150),
    slots.join(),
  );
});

test('a secret is removed in any spelling, even where the message is cut', () => {
  const secret = 'pa"ss/word+é';
  const spellings = [
    secret,
    JSON.stringify(secret),
    encodeURIComponent(secret),
    Buffer.from(secret).toString('base64'),
  ];
  assert.equal(
    permanent('Rejected', spellings.join(' ')).toVerdict([secret]).message,
    '[redacted] "[redacted]" [redacted] [redacted]==',
  );
  assert.doesNotMatch(permanent('Rejected', 'x'.repeat(590) + secret.repeat(3)).toVerdict([secret]).message, /pa"/);
});
