import assert from 'node:assert/strict';
import { test } from 'node:test';
import { setImmediate as turn } from 'node:timers/promises';
import { connect } from '../../../backends/connect.ts';
import { SharedRead } from '../../../concurrency/shared-read.ts';
import { ClusterGuard } from '../../../engine/store/cluster-guard.ts';
import { FakeRustfs } from '../../support/fakes/rustfs.ts';

test('callers share a read, but a fresh one never joins a read that began before it asked', async () => {
  const finishers = [];
  const read = new SharedRead(() => new Promise((resolve) => finishers.push(resolve)), 60_000);
  const early = [read.fresh(), read.fresh()];
  await turn();
  const late = [read.recent(), read.fresh(), read.fresh()];
  await turn(finishers[0]('old'));
  finishers[1]('new');
  assert.deepEqual(
    [await Promise.all([...early, ...late]), finishers.length],
    [['old', 'old', 'old', 'new', 'new'], 2],
  );
});

function inMemory(server, calls = []) {
  const transport = async (request) =>
    server.down ? Promise.reject(new Error('down')) : calls.push(request.path) && server.handle(request);
  const rootKeys = async () => ({ accessKey: server.keys.accesskey, secretKey: server.keys.secretkey });
  return connect({ backend: 'rustfs', endpoint: 'http://fake' }, { transport, rootKeys });
}

test('looking for 50 marks among 200 buckets reads the tags of the one that is found', async () => {
  const [server, calls] = [new FakeRustfs(), []];
  for (let index = 0; index < 200; index++) server.createBucket(`bucket-${index}`);
  await inMemory(server).buckets.addMark('bucket-7', 'mark-7');
  const { buckets } = inMemory(server, calls);
  const found = [];
  for (let index = 0; index < 50; index++) found.push((await buckets.findByMark(`mark-${index}`))?.id ?? []);
  assert.deepEqual([found.flat(), calls.filter((path) => path.includes('tagging')).length], [['bucket-7'], 1]);
});

const memory = { holder: () => undefined, hasSeen: () => false, mayTakeOverFrom: () => true, remember() {} };

test('the guard counts only silence that it heard itself, on its own clock', async () => {
  const server = new FakeRustfs();
  const cluster = (uid, now, takeoverMs) => {
    const [clock, backend] = [{ now }, inMemory(server)];
    const guard = new ClusterGuard({ clusterId: 'prod', uid, takeoverMs, memory }, () => clock.now);
    return (elapsed) =>
      guard.check(((clock.now += elapsed), backend)).then(
        () => 'holds',
        ({ reason }) => reason,
      );
  };
  const [old, rebuilt] = [cluster('old', 5e12, 100), cluster('new', -7, 10)];
  assert.deepEqual(
    [await old(0), await rebuilt(0), await rebuilt(99)],
    ['holds', 'ClusterIdConflict', 'ClusterIdConflict'],
    "the holder's longer wait counts",
  );
  assert.deepEqual([await old(60), await rebuilt(99)], ['holds', 'ClusterIdConflict'], 'a beat starts the wait again');
  server.down = true;
  assert.equal(await rebuilt(1000), 'Unreachable');
  server.down = false;
  assert.equal(await rebuilt(1000), 'ClusterIdConflict', 'an outage is not silence');
  server.buckets.delete('tnt.h.prod');
  assert.deepEqual(
    [await rebuilt(99), await rebuilt(100)],
    ['ClusterIdConflict', 'holds'],
    'a deleted record is waited out too',
  );
  assert.equal(await old(60), 'ClusterIdConflict');
});

test('a worker that was frozen between reading the heartbeat and writing it does not write', async () => {
  const [calls, clock] = [[], { now: 0 }];
  const backend = inMemory(new FakeRustfs(), calls);
  const guard = new ClusterGuard({ clusterId: 'prod', uid: 'frozen', takeoverMs: 100, memory }, () => clock.now);
  await guard.beat(backend);
  calls.length = 0;
  const read = (bucket) => backend.records.read(bucket).finally(() => (clock.now += 200));
  await assert.rejects(guard.beat({ ...backend, records: { ...backend.records, read } }), /took too long/);
  assert.equal(calls.length, 1);
});
