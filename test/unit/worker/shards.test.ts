import assert from 'node:assert/strict';
import { test } from 'node:test';
import { setImmediate as turn } from 'node:timers/promises';
import { Cache } from '../../../kube/cache.ts';
import { defaultShard } from '../../../worker/shards/assignment.ts';
import { Shard } from '../../../worker/shards/shard.ts';

test('stores spread evenly, and one more shard moves only those that it gets', () => {
  const keys = Array.from({ length: 3000 }, (_, index) => `team-${index}/prod`);
  for (const shard of [0, 1, 2])
    assert.ok(Math.abs(keys.filter((key) => defaultShard(key, 3) === shard).length - 1000) < 100);
  assert.deepEqual(
    keys.filter((key) => ![2, defaultShard(key, 2)].includes(defaultShard(key, 3))),
    [],
  );
});

test('a store opens only when it has been given to us and all its items are listed', async () => {
  const [stores, log, listings] = [new Cache(), [], []];
  const put = (pin, shard) =>
    stores.put({
      metadata: { namespace: 'a', name: 'b', annotations: { 'tenantry.dev/shard': `${pin}` } },
      status: { phase: 'Ready', shard },
    });
  put(0, 0);
  const shard = new Shard({ index: 1, count: 2 }, stores);
  shard.follow({ catchUp: () => new Promise((resolve) => listings.push(resolve)), evict: () => log.push('evicted') });
  shard.onOpen(() => log.push('opened'));
  const state = () => [shard.keeps('a/b'), shard.isOpen('a/b'), ...log.splice(0)];
  assert.deepEqual(state(), [false, false]);
  await turn(put(1, 0));
  put(1, 1);
  assert.deepEqual(state(), [true, false]);
  await turn(listings[0]());
  assert.deepEqual(state(), [true, true, 'opened']);
  put(0, 1);
  assert.deepEqual(state(), [true, false]);
  put(0, 0);
  assert.deepEqual(state(), [false, false, 'evicted']);
});
