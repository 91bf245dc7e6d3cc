import assert from 'node:assert/strict';
import { test } from 'node:test';
import { setImmediate as turn } from 'node:timers/promises';
import { Registry } from 'prom-client';
import { Cache } from '../../../kube/cache.ts';
import { Dispatcher } from '../../../worker/controllers/dispatcher.ts';
import { Metrics } from '../../../worker/metrics.ts';
import { Alarms } from '../../../worker/queue/alarms.ts';
import { WorkQueue } from '../../../worker/queue/queue.ts';
import { resource } from '../../support/manifests.ts';
import { eventually } from '../../support/processes.ts';
import { paceOf } from '../../../worker/controllers/pace.ts';

const many = (prefix, count) => Array.from({ length: count }, (_, index) => `${prefix}-${index}`);

function heldQueue(limits) {
  const [started, finishers] = [[], new Map()];
  const queue = new WorkQueue((key) => new Promise((resolve) => started.push(key) && finishers.set(key, resolve)), {
    routinePerSecond: 1e6,
    ...limits,
  });
  queue.start();
  const add = (key, priority, namespace = 'team', lane = 'store') => queue.add(key, { lane, namespace, priority });
  return { queue, add, started, finish: (key) => turn(finishers.get(key)()) };
}

test('a key runs once at a time, and many requests meanwhile make one more run', async () => {
  const { queue, add, started, finish } = heldQueue({ parallelism: 8 });
  for (let count = 0; count < 5; count++) await turn(add('a', 'change'));
  assert.deepEqual(started, ['a']);
  await finish('a');
  await finish('a');
  assert.deepEqual([started, queue.depth], [['a', 'a'], 0]);
});

test('a resync that waits for nothing leaves the event loop its turns', async () => {
  let runs = 0;
  const queue = new WorkQueue(async () => void runs++, { parallelism: 16, routinePerSecond: Infinity });
  for (const key of many('resync', 100)) queue.add(key, { lane: 'store', namespace: 'team', priority: 'routine' });
  queue.start();
  for (let before = 0; runs < 100; before = runs) {
    await turn();
    assert.ok(runs > before && runs - before <= 8, `${runs - before} in one turn`);
  }
});

test('a full lane does not hold up another, and a change goes ahead of the backlog', async () => {
  const { add, started, finish } = heldQueue({ parallelism: 1 });
  for (const [key, priority] of [
    ['first', 'normal'],
    ['resync', 'routine'],
    ['new', 'normal'],
    ['edited', 'routine'],
    ['edited', 'change'],
  ])
    add(key, priority);
  await turn(add('other', 'routine', 'team', 'free'));
  for (const key of ['first', 'edited', 'new']) await finish(key);
  assert.deepEqual(started, ['first', 'other', 'edited', 'new', 'resync']);
});

test('the resync is held to its rate, and changes are not', async (t) => {
  t.mock.timers.enable({ apis: ['setTimeout'] });
  const { add, started } = heldQueue({ parallelism: 100, routinePerSecond: 0.001 });
  for (const key of ['a', 'b', 'c']) add(key, 'routine');
  await turn(add('edited', 'change'));
  assert.deepEqual(started, ['a', 'edited']);
});

test("behind one namespace's backlog, another's new item and its resync start at once", async () => {
  for (const priority of ['normal', 'change']) {
    const { add, started } = heldQueue({ parallelism: 16 });
    for (const key of many('noisy', 2000)) add(key, priority, 'noisy');
    add('new', 'normal', 'quiet');
    await turn(add('resync', 'routine', 'quiet'));
    assert.deepEqual([started.length, ...started.slice(-2)], [16, 'new', 'resync']);
  }
});

test('namespaces take turns, and the resync gets its own however many of them are busy', async () => {
  const { add, started, finish } = heldQueue({ parallelism: 1 });
  for (const namespace of ['a', 'b', 'c']) for (const key of many(namespace, 100)) add(key, 'change', namespace);
  await turn(add('resync', 'routine', 'a'));
  while (started.length < 8) await finish(started.at(-1));
  assert.deepEqual(started, ['a-0', 'a-1', 'b-0', 'c-0', 'a-2', 'resync', 'b-1', 'c-1']);
});

test("a namespace's own backlog leaves its resync a quarter of the slots", async () => {
  const { add, started, finish } = heldQueue({ parallelism: 16 });
  for (const key of many('new', 100)) add(key, 'normal');
  for (const key of many('resync', 100)) add(key, 'routine');
  await turn();
  for (const key of many('new', 10)) await finish(key);
  assert.deepEqual(
    started.filter((key) => key.startsWith('resync')),
    many('resync', 4),
  );
});

test('what is deleted leaves the queue', () => {
  const cache = new Cache();
  const dispatcher = new Dispatcher({ parallelism: 1, resyncRate: 1 }, {}, new Metrics(new Registry()));
  dispatcher.register('Bucket', { cache, storeOf: () => 'store' });
  for (const name of ['stays', 'goes']) cache.put(resource('Bucket', 'team', name, {}));
  for (const bucket of cache.all()) dispatcher.wake(bucket, 'normal');
  cache.remove('team/goes');
  assert.equal(dispatcher.queue.depth, 1);
});

test('of several alarms for a key the earliest rings, once, and a cancelled one never', async (t) => {
  // Or a pause between two calls would decide which is the earliest.
  const clock = t.mock.method(performance, 'now', () => 0);
  const rung = [];
  const alarms = new Alarms((...call) => rung.push(call.join(' ')));
  for (const [key, priority, delayMs] of [
    ['a', 'routine', 30],
    ['a', 'normal', 5],
    ['a', 'change', 20],
    ['b', 'normal', 5],
    ['last', 'normal', 200],
  ])
    alarms.set(key, priority, delayMs);
  clock.mock.restore();
  alarms.cancel('b');
  await eventually(() => rung.includes('last normal'));
  assert.deepEqual(rung, ['a normal', 'last normal']);
});

test('retries on a hosted store back off, except while it is being deleted', () => {
  const settings = { resyncMs: 60_000, retryMs: 10_000, takeoverMs: 120_000 };
  const longestFor = (metadata) => paceOf({ metadata, spec: { backend: 's3' } }, settings).longestRetryMs;
  assert.deepEqual([{}, { deletionTimestamp: 'now' }].map(longestFor), [300_000, 10_000]);
});
