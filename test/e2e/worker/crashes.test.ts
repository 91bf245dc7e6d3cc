import assert from 'node:assert/strict';
import { after, before, test } from 'node:test';
import { ownerMark } from '../../../engine/kinds/bucket/naming.ts';
import { ref } from '../../support/programs/kube.ts';
import { unique, valuesOf } from '../../support/manifests.ts';
import { eventually } from '../../support/processes.ts';
import { behindProxy } from '../../support/programs/proxy.ts';
import { clientFrom } from '../../support/s3.ts';
import { backendFor, startGarage, startMinio } from '../../support/programs/servers.ts';
import { startWorld } from '../../support/world.ts';

const SETTINGS = { RESYNC: '1h', RETRY: '300ms', CLUSTER_ID: 'prod', TAKEOVER_AFTER: '1h' };
const MORE_CALLS_THAN_ANY = 45;

let world, kube;
before(async () => {
  world = await startWorld({ env: SETTINGS });
  kube = world.kube;
});
after(() => world.stop());

for (const [title, start] of Object.entries({ Garage: startGarage, MinIO: startMinio })) {
  // Bucket n has a store of its own, whose proxy lets n calls take effect and never answers the last.
  // One kill -9 then finds a reconcile stopped after every possible call.
  test(`on ${title}, a worker killed after any call of create or reclaim ends with one marked bucket`, async () => {
    const server = await start();
    const runs = [];
    for (let calls = 1; calls <= MORE_CALLS_THAN_ANY; calls++) {
      const proxy = await behindProxy(server);
      const space = await world.space(proxy);
      await kube.ready(await kube.apply(space.store()));
      runs.push({
        calls,
        proxy,
        space,
        bucket: space.item('Bucket', 'data', { name: unique('data'), connectionSecret: { name: 's3' } }),
      });
    }

    async function applyAndKill() {
      await world.useWorker({ ...SETTINGS, REQUEST_TIMEOUT: '10m' });
      const outcomes = [];
      for (const { calls, proxy, bucket } of runs) {
        let [seen, stopped] = [0, false];
        // Reading the tags of other buckets is a search, whose length depends on the other runs.
        const counts = (line) =>
          !/tnt\.h\.|\/tier|\/info|Health|GET \/$/.test(line) &&
          (!line.includes('?tagging') || line.includes(bucket.spec.name));
        proxy.intercept = ({ line }) =>
          counts(line) && ++seen === calls && ((_response, forward) => forward().then(() => (stopped = true)));
        await kube.apply(bucket);
        outcomes.push(
          await eventually(
            async () => (stopped ? 'stopped' : (await kube.get(bucket)).status.phase === 'Ready' && 'finished'),
            undefined,
            10,
          ),
        );
      }
      assert.deepEqual([outcomes[5], outcomes.at(-1)], ['stopped', 'finished']);
      await world.worker.stop();
      for (const { proxy } of runs) proxy.heal();
      await world.useWorker(SETTINGS);
      const apps = [];
      for (const { bucket, space } of runs) {
        await kube.ready(bucket);
        const values = valuesOf(await kube.get(ref('Secret', space.name, 's3')));
        apps.push({ ...clientFrom(values), object: `/${values.BUCKET_NAME}/object` });
      }
      return apps;
    }

    const created = await applyAndKill();
    for (const app of created) await app.write(app.object, 'the only copy');
    // As when a cluster is lost: the Buckets go without the worker seeing it.
    await world.worker.stop();
    for (const { bucket } of runs)
      await kube.patch(bucket, { metadata: { finalizers: null } }).then(() => kube.delete(bucket));
    const reclaimed = await applyAndKill();

    for (const [index, app] of reclaimed.entries()) {
      assert.equal(await app.read(created[index].object), 'the only copy');
      assert.equal(await created[index].status('GET', app.object), 403);
    }
    const { buckets } = backendFor(server);
    const names = (await buckets.list()).filter((name) => !name.startsWith('tnt.h.'));
    const marks = await Promise.all(names.map(async (name) => (await buckets.findByName(name))?.marks.join()));
    assert.deepEqual(marks.sort(), runs.map(({ space }) => ownerMark(space.name, 'data', 'prod')).sort());
  });
}
