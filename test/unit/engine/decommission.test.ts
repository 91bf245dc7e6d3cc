import assert from 'node:assert/strict';
import { test } from 'node:test';
import { advanceDecommissions } from '../../../engine/store/decommission.ts';
import { permanent, transient } from '../../../failures/failure.ts';
import { newKeys } from '../../support/manifests.ts';
import { backendFor } from '../../support/programs/servers.ts';

const start = (volumes, requestId = 'one') => ({ volumes, requestId, action: 'Start' });
const cancel = { volumes: 'a', requestId: 'one', action: 'Cancel' };
const was = (phase) => [{ volumes: 'a', requestId: 'one', phase }];

/** The states of pools a and b, the requests, the last status → the calls, and the phases. */
const CASES = {
  'nothing is asked': [['active', 'active'], [], [], '', ''],
  'a request starts': [['active', 'active'], [start('a')], [], 'drain a', 'Running'],
  'a running one is left alone': [['draining', 'active'], [start('a')], was('Running'), '', 'Running'],
  'requests take turns': [['active', 'active'], [start('a'), start('b')], [], 'drain a', 'Running Pending'],
  'the next waits until an empty pool has left': [['complete', 'active'], [start('b')], [], '', 'Complete Pending'],
  'a move that nobody asked for is told': [['draining', 'active'], [], [], '', 'Running'],
  'a failure is not tried again': [['failed', 'active'], [start('a')], was('Running'), '', 'Failed'],
  'a new id tries again': [['failed', 'active'], [start('a', 'two')], was('Failed'), 'clear a,drain a', 'Running'],
  'a move with unresolved listings is tried again without a clear': [
    ['stuck', 'active'],
    [start('a', 'two')],
    was('Failed'),
    'drain a',
    'Running',
  ],
  'Cancel cannot open such a pool': [
    ['stuck', 'active'],
    [{ ...cancel, requestId: 'two' }],
    was('Failed'),
    '',
    'Failed',
  ],
  'a cancel on the server is respected': [['canceled', 'active'], [start('a')], was('Running'), '', 'Failed'],
  'Cancel stops the move': [['draining', 'active'], [cancel], was('Running'), 'cancel a', 'Running'],
  'Cancel then opens the pool again': [['canceled', 'active'], [cancel], was('Running'), 'clear a', 'Canceled'],
  'Cancel is then quiet': [['active', 'active'], [cancel], was('Canceled'), '', 'Canceled'],
  'Cancel comes too late': [['complete', 'active'], [cancel], was('Running'), '', 'Complete'],
};

function server(states, onCall) {
  const call = (name) => async (volumes) => onCall(`${name} ${volumes}`);
  const factsOf = (state) => (state === 'stuck' ? { state: 'failed', unresolved: 2 } : { state });
  const list = async () => states.map((state, index) => ({ volumes: 'ab'[index], ...factsOf(state) }));
  return { list, drain: call('drain'), cancel: call('cancel'), clear: call('clear') };
}

for (const [what, [states, requests, previous, calls, phases]] of Object.entries(CASES)) {
  test(`decommission: ${what}`, async () => {
    const made = [];
    const found = await advanceDecommissions(
      server(states, (call) => made.push(call)),
      requests,
      previous,
    );
    assert.deepEqual([made.join(), found.map(({ phase }) => phase).join(' ')], [calls, phases]);
  });
}

test("decommission: the server's refusal is the message", async () => {
  for (const [failure, phase] of [
    [permanent('Rejected', 'no room'), 'Failed'],
    [transient('ServerUnavailable', 'no room'), 'Pending'],
  ]) {
    const found = await advanceDecommissions(
      server(['active', 'active'], () => Promise.reject(failure)),
      [start('a')],
    );
    assert.deepEqual(found, [{ volumes: 'a', requestId: 'one', phase, message: 'no room' }]);
  }
});

test('decommission: the bare error with which RustFS refuses for lack of room gets its likely cause', async () => {
  const body = Buffer.from(
    '<Error><Code>InternalError</Code><Message>admin start decommission failed for pools [0]: We encountered an internal error, please try again.</Message></Error>',
  );
  const { pools } = backendFor({
    external: { backend: 'rustfs', endpoint: 'http://rustfs.test' },
    keys: newKeys(),
    transport: async () => ({ status: 500, headers: {}, body }),
  });
  const [{ phase, message }] = await advanceDecommissions(server(['active', 'active'], pools.drain), [start('a')]);
  assert.equal(phase, 'Pending');
  assert.match(message, /the other pools may lack room/);
});

test('decommission: while the server does not tell, what was seen stands, and what waits says why', async () => {
  const silent = { list: () => Promise.reject(permanent('AccessDenied', 'not with key open-sesame')) };
  const done = { volumes: 'a', requestId: 'one', phase: 'Complete' };
  const found = await advanceDecommissions(silent, [start('a'), start('b')], [done], ['open-sesame']);
  const message = 'not with key [redacted]';
  assert.deepEqual(found, [done, { volumes: 'b', requestId: 'one', phase: 'Pending', message }]);
});
