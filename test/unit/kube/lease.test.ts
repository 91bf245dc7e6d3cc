import assert from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';
import { test } from 'node:test';
import { stale } from '../../../failures/failure.ts';
import { LeaderLease } from '../../../kube/lease.ts';

/** Workers that share one Lease, and a log of who led and who lost. */
function cluster(t, durationMs) {
  const state = { lease: undefined, writes: 0, log: [] };
  state.join = (identity) => {
    const [stop, worker] = [new AbortController(), { isCutOff: false }];
    const client = {
      find: async () => (worker.isCutOff ? Promise.reject(new Error('cut off')) : structuredClone(state.lease)),
      async request({ body }) {
        if (body.metadata.resourceVersion !== state.lease?.metadata.resourceVersion) throw stale('conflict');
        state.lease = { ...body, metadata: { resourceVersion: `${++state.writes}` } };
      },
    };
    const lease = new LeaderLease(client, { name: 'lease', identity, durationMs }, { warn: () => undefined });
    const onLost = () => stop.abort(state.log.push(`${identity} lost`));
    const leads = lease
      .acquire(stop.signal, onLost)
      .then(() => stop.signal.aborted || state.log.push(`${identity} leads`));
    const leave = () => (stop.abort(), lease.release());
    t.after(() => leave().catch(() => undefined));
    return Object.assign(worker, { leads, leave });
  };
  return state;
}

test('of two that start together one leads, and its release hands over at once', async (t) => {
  const state = cluster(t, 3000);
  const [first, second] = [state.join('first'), state.join('second')];
  await first.leads;
  while (state.writes < 2) await sleep(10);
  assert.deepEqual(state.log, ['first leads']);
  await first.leave();
  assert.equal(state.lease.spec.holderIdentity, undefined);
  await second.leads;
  assert.deepEqual([state.log, state.lease.spec.leaseTransitions], [['first leads', 'second leads'], 1]);
});

test('a leader that is cut off is told before another takes over', async (t) => {
  const state = cluster(t, 900);
  const first = state.join('first');
  await first.leads;
  first.isCutOff = true;
  await state.join('second').leads;
  assert.deepEqual(state.log, ['first leads', 'first lost', 'second leads']);
});

test("a holder's own clock does not count: its Lease is free only once we have seen it unchanged", async (t) => {
  const state = cluster(t, 600);
  const spec = { holderIdentity: 'skewed', leaseDurationSeconds: 3600, renewTime: '2000-01-01T00:00:00Z' };
  state.lease = { metadata: { resourceVersion: '0' }, spec };
  state.join('second');
  await sleep(250);
  assert.deepEqual([state.log, state.writes], [[], 0]);
});
