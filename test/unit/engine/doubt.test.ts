// A read that fails is never taken for "there is none".
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { Attempts } from '../../../engine/loop/attempts.ts';
import { sweepingAmong, widening } from '../../../engine/kinds/user/policies.ts';
import { rehearsedBackend } from '../../../offline/rehearsal/backend.ts';
import { Overlay } from '../../../offline/rehearsal/overlay.ts';
import { together, transient } from '../../../failures/failure.ts';

const TIMEOUT = transient('Unreachable', 'the server did not answer in time');
const timingOut = () => Promise.reject(TIMEOUT);

test('two reads that fail with one message each hold back what needs them, and are told once', () => {
  const obstacle = together(['versioning', 'encryption', 'encryption'].map((holdsUp) => TIMEOUT.with({ holdsUp })));
  const issuing = { verb: 'create', id: 'secret/app', needs: ['encryption'] };
  assert.deepEqual(new Attempts(1).choose({ actions: [issuing], obstacle }).actions, []);
  assert.deepEqual([obstacle.parts.length, obstacle.toVerdict([]).message], [2, TIMEOUT.message]);
  assert.equal(
    together([obstacle, transient('Progressing', 'soon')]).toVerdict([]).message,
    `versioning, encryption: ${TIMEOUT.message}; soon`,
  );
});

test('a policy that cannot be read is still a risk to give', async () => {
  const backend = { capabilities: { builtInPolicies: new Map() }, identities: { readPolicy: timingOut } };
  assert.match(widening([], ['admin'], await sweepingAmong(['admin'], { backend })), /admin .*could not be read/);
});

test('a rehearsal that cannot read the ledger is not trusted', async () => {
  const overlay = new Overlay();
  const { records } = rehearsedBackend({ buckets: {}, settings: {}, records: { get: timingOut } }, overlay);
  await assert.rejects(records.get('tnt.h.prod', 'handed-over/ring'), TIMEOUT);
  assert.equal(overlay.failure, TIMEOUT);
});
