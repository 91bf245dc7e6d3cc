// Items come and go on one store, and other stores beside it. Storage is the fake RustFS.
import { readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import pMap from 'p-map';
import { startFakeRustfs } from '../support/fakes/rustfs.ts';
import { eventually, tempDir, tempFile } from '../support/processes.ts';
import { startWorld } from '../support/world.ts';
import { range } from './measure.ts';
import { unique } from '../support/manifests.ts';

const ROUNDS = Number(process.env.BENCH_ROUNDS ?? 25);
const WARM_UP = 3;
const EACH = 50;
const LONG = 900_000;

/** Some become Ready with keys, and some wait for many things that never come. */
function itemsIn(space) {
  return range(EACH).flatMap((index) => {
    const name = unique(`item-${index}`);
    const rules = range(50).map((tier) => ({
      id: `rule-${tier}`,
      transitions: [{ days: 1, storageClass: `${name}-${tier}`.toUpperCase() }],
    }));
    return [
      space.item('Bucket', name, { connectionSecret: { name: `${name}-s3` }, deletionPolicy: 'Delete' }),
      space.item('AccessKey', name, { grants: [{ bucketRef: { name }, access: 'Read' }] }),
      space.item('Bucket', `${name}-waits`, { lifecycle: { rules }, deletionPolicy: 'Delete' }),
      space.item('User', name, { credsSecret: { name: `${name}-missing` } }),
    ];
  });
}

async function comeAndGo(world, space) {
  const passing = { ...space.store(), metadata: { namespace: space.name, name: unique('store') } };
  const objects = [passing, ...itemsIn(space)];
  const count = (pattern, expected) => eventually(async () => (await world.counter(pattern)) === expected, LONG, 500);
  await pMap(objects, (object) => world.kube.apply(object), { concurrency: 4 });
  await count(/^tenantry_items\{.*phase="(Ready|Failed)"/, 3 * EACH + 2);
  await pMap(objects, (object) => world.kube.delete(object), { concurrency: 4 });
  await count(/^tenantry_items\{/, 1);
  return objects.length - 1;
}

export async function* churn() {
  const report = join(tempDir(), 'heap');
  const probe = `process.on('SIGUSR2', () => {
    gc();
    require('node:fs').writeFileSync(${JSON.stringify(report)}, String(process.memoryUsage().heapUsed));
  });`;
  const nodeArgs = ['--expose-gc', '--require', tempFile('probe.cjs', probe)];
  const env = { CLUSTER_ID: 'bench', LOG_LEVEL: 'warn' };
  const [world, storage] = await Promise.all([startWorld({ host: 'builtin', env, nodeArgs }), startFakeRustfs()]);
  const space = await world.space(storage);
  await world.kube.ready(await world.kube.apply(space.store()));
  async function heapMegabytes() {
    rmSync(report, { force: true });
    world.worker.child.kill('SIGUSR2');
    return eventually(() => Number(readFileSync(report, 'utf8')) / 1e6 || false);
  }

  for (let round = 0; round < WARM_UP; round++) await comeAndGo(world, space);
  const heaps = [await heapMegabytes()];
  let gone = 0;
  for (let round = 0; round < ROUNDS; round++) {
    gone += await comeAndGo(world, space);
    heaps.push(await heapMegabytes());
  }
  // The first half goes on compiling code, and fills the signer's bounded cache of keys.
  const growth = heaps.at(-1) - heaps[Math.floor(heaps.length / 2)];
  yield {
    work: `the worker's heap, after ${gone.toLocaleString('en')} more items have come and gone`,
    measured: `${heaps.at(-1).toFixed(1)} MB`,
    beside: `before: ${heaps[0].toFixed(1)} MB`,
    result: `by round: ${heaps.map((heap) => heap.toFixed(1)).join(', ')}`,
    target: 'within 1 MB over the second half',
    met: growth < 1,
  };
}
