import assert from 'node:assert/strict';
import { test } from 'node:test';
import { setImmediate as turn } from 'node:timers/promises';
import { Cache } from '../../../kube/cache.ts';
import { MANY_BUCKETS, readMarksEarly } from '../../../worker/stores/early-marks.ts';
import { resource } from '../../support/manifests.ts';

test('while the caches fill, marks are read once for each large store that this worker may use', async () => {
  const [stores, buckets, read] = [new Cache(), new Cache(), []];
  const view = {
    stores: { cache: stores },
    items: { Bucket: { cache: buckets } },
    shard: { isOpen: (key) => key !== 'ns/of-another-shard' },
  };
  const open = async ({ metadata }) => ({ learnMarks: async () => read.push(metadata.name) });
  const stopLooking = readMarksEarly(view, Promise.resolve({ open }));
  function add(name, count, status, annotations) {
    const store = resource('ObjectStore', 'ns', name, {});
    stores.put({ ...store, metadata: { ...store.metadata, annotations }, status: { phase: 'Ready', ...status } });
    for (let index = 0; index < count; index++)
      buckets.put(resource('Bucket', 'ns', `${name}-${index}`, { storeRef: { name } }));
  }
  add('large', 2 * MANY_BUCKETS);
  add('small', MANY_BUCKETS - 1);
  add('of-another-shard', MANY_BUCKETS);
  add('failed', MANY_BUCKETS, { phase: 'Failed' });
  add('hosted', MANY_BUCKETS, { account: 'one' });
  add('paused', MANY_BUCKETS, {}, { 'tenantry.dev/paused': 'true' });
  stopLooking();
  add('later', MANY_BUCKETS);
  await turn();
  assert.deepEqual(read, ['large']);
});
