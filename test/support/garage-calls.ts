import { setTimeout as sleep } from 'node:timers/promises';
import { eventually } from './processes.ts';
import { startProxy } from './programs/proxy.ts';
import { ONLY_EVENTS } from './world.ts';
import { GATHER_MS } from '../../worker/stores/recorders.ts';

/** For each number of Buckets with a key and rules: the calls in one more check of the first, and the replies' bytes. */
export async function garageCallsAtRest(world, garage, counts) {
  const { kube } = world;
  await world.useWorker({ ...ONLY_EVENTS, CLUSTER_ID: 'calls', TAKEOVER_AFTER: '6h' });
  const proxies = await Promise.all([startProxy(garage.external.adminEndpoint), startProxy(garage.endpoint)]);
  const external = { backend: 'garage', adminEndpoint: proxies[0].url, endpoint: proxies[1].url };
  const space = await world.space({ external, keys: garage.keys });
  await kube.ready(await kube.apply(space.store()));
  const bucket = (index) =>
    space.item('Bucket', `data-${index}`, {
      connectionSecret: { name: `data-${index}` },
      lifecycle: { rules: [{ id: 'old', expiration: { days: 30 } }] },
    });
  const reconciles = async () =>
    Number(/^tenantry_reconciles_total\{kind="Bucket",result="ok"\} (\d+)/m.exec(await world.worker.metrics())?.[1]);
  const settle = () =>
    eventually(async () => {
      const before = proxies[0].requests.length;
      await reconciles();
      await sleep(1000);
      return proxies[0].requests.length === before;
    });

  const results = [];
  for (const count of counts) {
    const buckets = Array.from({ length: count }, (_, index) => bucket(index));
    await kube.apply(...buckets);
    for (const one of buckets) await kube.ready(one);
    // The worker writes its record a while after the last change.
    await sleep(GATHER_MS);
    await settle();
    const before = await reconciles();
    for (const proxy of proxies) proxy.clear();
    // Any annotation of ours makes the worker look.
    await kube.patch(buckets[0], { metadata: { annotations: { 'tenantry.dev/look': `${count}` } } });
    await eventually(async () => (await reconciles()) > before);
    const requests = proxies.flatMap((proxy) => proxy.requests);
    results.push({
      calls: requests.map(({ url }) => url.replace(/^\/v2\/(\w+).*|.*\?(\w+).*/, '$1$2')),
      bytes: requests.reduce((sum, { replyBytes }) => sum + replyBytes, 0),
    });
  }
  return results;
}
