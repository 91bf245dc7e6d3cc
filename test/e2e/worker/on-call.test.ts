// What on-call and finance learn from a real worker.
import assert from 'node:assert/strict';
import { after, before, test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { namespace, newSecret, resource, secret, unique, valuesOf } from '../../support/manifests.ts';
import { eventually, tenantry } from '../../support/processes.ts';
import { ref } from '../../support/programs/kube.ts';
import { assertAlerts, expecting, NEEDS_PROMTOOL } from '../../support/programs/promtool.ts';
import { startGarage, startMinio } from '../../support/programs/servers.ts';
import { clientFrom } from '../../support/s3.ts';
import { QUICK, startWorld } from '../../support/world.ts';

let world, kube;
before(async () => {
  world = await startWorld({ env: { ...QUICK, USAGE_INTERVAL: '500ms' } });
  kube = world.kube;
});
after(() => world.stop());

/** The worker's gauges, by series. */
async function scrape() {
  const lines = (await world.worker.metrics())
    .split('\n')
    .filter((line) => /^tenantry_(?!.*_(total|seconds_))/.test(line));
  return new Map(lines.map((line) => [line.slice(0, line.lastIndexOf(' ')), line.split(' ').at(-1)]));
}

/** Each scrape stands for that many minutes. A series that a scrape lacks is stale, as in Prometheus. */
function seriesOf(...phases) {
  const names = new Set(phases.flatMap(([samples]) => [...samples.keys()]));
  const during =
    (name) =>
    ([samples, minutes]) =>
      samples.has(name) ? `${samples.get(name)}+0x${minutes - 1}` : `stale _x${minutes - 1}`;
  return Object.fromEntries([...names].map((name) => [name, phases.map(during(name)).join(' ')]));
}

test(
  'a wrong root key pages for its store alone, and no alert resolves meanwhile',
  { skip: NEEDS_PROMTOOL },
  async () => {
    const [server, cold] = await Promise.all([startMinio(), startMinio()]);
    const space = await world.space(server);
    await cold.s3.write('/cold');
    await server.s3.write('/by-hand');
    await server.mc('anonymous', 'set', 'download', 's/by-hand');
    const minio = { endpoint: cold.endpoint, bucket: 'cold' };
    const tenant = space.tenant({
      tiers: [{ name: 'COLD', type: 'minio', minio, credsSecret: { name: 'cold' }, proof: { disabled: true } }],
      buckets: [{ name: 'data' }],
    });
    await kube.ready(await kube.apply(secret(space.name, 'cold', cold.keys), tenant));
    const labels = `namespace="${space.name}",store="prod"`;
    const scrapeWith = (wanted) =>
      eventually(async () => {
        const samples = await scrape();
        return Object.entries(wanted).every(([name, value]) => samples.get(name) === value) && samples;
      });
    const publicBuckets = `tenantry_public_buckets{${labels},declared="false"}`;
    const seen = {
      [`tenantry_store_items_seen{${labels}}`]: '1',
      [`tenantry_tier_healthy{${labels},tier="COLD"}`]: '1',
    };
    const healthy = await scrapeWith({ ...seen, [publicBuckets]: '1' });

    await kube.apply(secret(space.name, 'root', { ...server.keys, secretkey: newSecret() }));
    for (const one of [ref('Tier', space.name, 'prod.cold'), ref('Bucket', space.name, 'prod.data'), tenant])
      await kube.reaches(one, 'Failed', 'InvalidCredentials');
    const blind = await scrapeWith({ [`tenantry_store_failing{${labels}}`]: '1', [publicBuckets]: undefined });

    const pause = (value) => kube.patch(tenant, { metadata: { annotations: { 'tenantry.dev/paused': value } } });
    await pause('true');
    await kube.reaches(space.store(), 'Pending', 'Paused');
    const paused = await scrapeWith({ [`tenantry_store_failing{${labels}}`]: '0' });
    await pause(null);

    await server.mc('rb', 's/by-hand');
    await kube.apply(secret(space.name, 'root', server.keys));
    await kube.ready(tenant);
    const mended = await scrapeWith({ ...seen, [publicBuckets]: '0' });

    const alert = (name) => ({ alertname: `Tenantry${name}`, namespace: space.name, store: 'prod' });
    const found = [alert('BucketPublicUndeclared'), alert('UndeclaredItems')];
    const failing = [...found, alert('StoreFailing')];
    const firing = { 69: found, 72: found, 159: failing, 169: failing, 179: [] };
    const series = seriesOf([healthy, 70], [blind, 90], [paused, 10], [mended, 10]);
    await assertAlerts([expecting(series, firing, ['alertname', 'namespace', 'store'])]);
    await kube.delete(tenant);
  },
);

test("a team's total spans stores and retained buckets, and its Buckets show their own", async () => {
  const [garage, team] = [await startGarage(), unique('team')];
  const stores = [await world.space(garage), await world.space(garage)];
  await kube.apply(namespace(team), ...stores.map((space) => space.store({ sharing: { namespaces: [team] } })));
  async function filled(name, space, objects) {
    const storeRef = { name: 'prod', namespace: space.name };
    const bucket = resource('Bucket', team, name, { name, storeRef, connectionSecret: { name } });
    const { bucketName } = await kube.ready(await kube.apply(bucket));
    const app = clientFrom(valuesOf(await kube.get(ref('Secret', team, name))));
    for (let index = 0; index < objects; index++) await app.write(`/${bucketName}/${index}`, 'x'.repeat(1000));
    await eventually(async () => (await kube.get(bucket)).status.usage?.objects === objects);
    return { bucket, bucketName };
  }
  const [kept, other, left] = await Promise.all([
    filled('kept', stores[0], 1),
    filled('other', stores[1], 2),
    filled('left', stores[1], 4),
  ]);
  assert.equal((await kube.get(other.bucket)).status.usage.bytes, 2000);
  await kube.delete(left.bucket);
  await eventually(async () => (await kube.get(stores[1].store())).status.retainedBuckets?.length === 1);

  const { resourceVersion } = (await kube.get(kept.bucket)).metadata;
  const resyncs = () => world.counter(/^tenantry_reconciles_total\{kind="Bucket"/);
  const [first] = [await resyncs(), await sleep(1000)];
  await eventually(async () => (await resyncs()) > first + 6);
  assert.equal((await kube.get(kept.bucket)).metadata.resourceVersion, resourceVersion);

  const usage = (...args) =>
    tenantry(['status', '--usage', ...args], { env: { KUBECONFIG: world.cluster.kubeconfig } });
  const totalIn = ({ stdout }) => JSON.parse(stdout).teams.find((one) => one.team === team);
  const total = { team, buckets: 3, bytes: 7000, objects: 7, retainedBytes: 4000, complete: true };
  assert.deepEqual(totalIn(await usage('-A', '-o', 'json')), total);
  const lines = (await usage('-A', '-o', 'csv')).stdout.split('\n');
  assert.equal(lines[0], 'type,team,store,name,bytes,objects,retainedBytes,quotaBytes,complete');
  for (const line of [
    `team,${team},,,7000,7,4000,,true`,
    `bucket,${team},${stores[0].name}/prod,${kept.bucketName},1000,1,0,,true`,
    `retained,${team},${stores[1].name}/prod,${left.bucketName},4000,4,4000,,true`,
  ])
    assert.ok(lines.includes(line), `${line} is not in ${lines.join('\n')}`);

  // Without a root key, the size of the retained bucket is not known.
  const withoutRoot = { ...total, bytes: 3000, objects: 3, retainedBytes: 0, complete: false };
  await eventually(async () => assert.deepEqual(totalIn(await usage('-n', team, '-o', 'json')), withoutRoot));

  // What a store's own namespace has left is its own, unless another namespace has a store on that server.
  const own = stores[0].item('Bucket', 'own', { connectionSecret: { name: 'own' } });
  const { bucketName } = await kube.ready(await kube.apply(own));
  await clientFrom(valuesOf(await kube.get(ref('Secret', stores[0].name, 'own')))).write(`/${bucketName}/a`, '12345');
  await kube.delete(own);
  await kube.gone(own);
  const ownTotal = async () =>
    JSON.parse((await usage('-n', stores[0].name, '-o', 'json')).stdout).teams.find((one) => one.team !== team);
  const nothing = { team: stores[0].name, buckets: 0, bytes: 0, objects: 0, retainedBytes: 0, complete: false };
  assert.deepEqual(await ownTotal(), nothing);

  await kube.apply(secret(stores[1].name, 'root', { token: newSecret() }));
  const partial = await usage('-A', '-o', 'json');
  assert.deepEqual([partial.code, totalIn(partial)], [1, { ...withoutRoot, bytes: 1000, objects: 1 }]);

  await kube.apply(secret(stores[1].name, 'root', garage.keys));
  await kube.ready(stores[1].store());
  await kube.delete(other.bucket);
  await kube.gone(other.bucket);
  await kube.delete(stores[1].store());
  // The buckets that were left through the deleted store are now the remaining store's to answer for.
  const all = { ...nothing, buckets: 3, bytes: 6005, objects: 7, retainedBytes: 6005, complete: true };
  await eventually(async () => assert.deepEqual(await ownTotal(), all));
});
