// Hundreds of AccessKeys on one bucket: what they cost at rest, and how long they take to make through IAM.
import assert from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';
import pLimit from 'p-limit';
import { IamClient } from '../../backends/plain-s3/iam/client.ts';
import { PLAIN_ERRORS } from '../../backends/plain-s3/errors.ts';
import { MANAGED } from '../../backends/plain-s3/iam/policies.ts';
import { httpTransport } from '../../backends/http/transport.ts';
import { signingClient } from '../../backends/s3/client.ts';
import { policyFor, policyText } from '../../backends/s3/key-policy.ts';
import { eventually } from '../support/processes.ts';
import { startSeaweedfs } from '../support/programs/plain-servers.ts';
import { startProxy } from '../support/programs/proxy.ts';
import { startGarage, startMinio, startRustfs } from '../support/programs/servers.ts';
import { startWorld } from '../support/world.ts';
import { atMost, processorMs, range, timed, within } from './measure.ts';

const COUNT = Number(process.env.BENCH_KEYS ?? 300);
const LONG = 1_800_000;
const RESYNC_MS = 60_000;
const RESYNCS = 2;
const ENV = { CLUSTER_ID: 'bench' };

async function storeWithBucket(world, server) {
  const space = await world.space(server);
  await world.kube.ready(await world.kube.apply(space.store(), space.item('Bucket', 'data')), LONG);
  return space;
}

async function makeKeys({ kube }, space, count) {
  const grants = [{ bucketRef: { name: 'data' }, access: 'ReadWrite' }];
  await pLimit(8).map(range(count), (index) => kube.apply(space.item('AccessKey', `key-${index}`, { grants })));
  const isReady = ({ status }) => status?.phase === 'Ready';
  await eventually(async () => (await kube.list('AccessKey', space.name)).every(isReady), LONG, 1000);
}

/** Resolves to the proxies that see all the calls to a store with that many keys. */
async function storeAtRest(world, { external, keys }, count) {
  const proxies = {};
  for (const field of ['endpoint', 'adminEndpoint'].filter((one) => external[one]))
    proxies[field] = await startProxy(external[field]);
  const addresses = Object.fromEntries(Object.entries(proxies).map(([field, { url }]) => [field, url]));
  await makeKeys(world, await storeWithBucket(world, { external: { ...external, ...addresses }, keys }), count);
  return Object.values(proxies);
}

/** For each store, the calls and the replies' bytes in one resync. */
async function costsOfResync(world, stores) {
  // The first whole resync after a key is made still tries every key.
  await sleep(2 * RESYNC_MS);
  const reconciles = () => world.counter(/^tenantry_reconciles_total\{kind="AccessKey",result="ok"/);
  const before = await reconciles();
  // A scrape asks the servers too.
  await sleep(5000);
  for (const proxy of stores.flat()) proxy.clear();
  await sleep(RESYNCS * RESYNC_MS);
  const seen = stores.map((proxies) => proxies.flatMap(({ requests }) => requests));
  assert.ok((await reconciles()) - before >= RESYNCS * (await world.kube.list('AccessKey')).length);
  return seen.map((requests) => ({
    calls: requests.length / RESYNCS,
    bytes: requests.reduce((sum, { replyBytes }) => sum + replyBytes, 0) / RESYNCS,
  }));
}

const shown = ({ calls, bytes }) => `${calls} calls, ${Math.round(bytes / 1000)} kB`;

export async function* keysAtRest() {
  const world = await startWorld({ host: 'builtin', env: ENV });
  const stores = [
    await storeAtRest(world, await startMinio(), COUNT),
    await storeAtRest(world, await startGarage(), COUNT / 10),
    await storeAtRest(world, await startGarage(), COUNT),
  ];
  if (process.env.RUSTFS_BIN) stores.push(await storeAtRest(world, await startRustfs(), COUNT));
  const [minio, few, many, rustfs] = await costsOfResync(world, stores);
  const work = `one resync of ${COUNT} AccessKeys at rest`;
  yield atMost(60, `${work}, on MinIO`, minio.calls);
  if (rustfs) yield { work: 'the same on RustFS', measured: `${rustfs.calls} calls` };
  yield {
    work: 'the same on Garage',
    measured: shown(many),
    beside: `${COUNT / 10} keys: ${shown(few)}`,
    result: `${(many.bytes / few.bytes).toFixed(1)}x the bytes`,
    target: 'within 10x',
    met: many.bytes <= 10 * few.bytes,
  };
}

/** Only the four writes that make a key, as many at a time as the worker sends. */
async function makeBareKeys({ endpoint, keys }) {
  const rootKeys = async () => ({ accessKey: keys.accesskey, secretKey: keys.secretkey });
  const connection = { transport: httpTransport(LONG), rootKeys };
  const iam = new IamClient(signingClient(endpoint, 'us-east-1', connection, PLAIN_ERRORS));
  const PolicyDocument = policyText(policyFor([{ bucket: 'data', access: 'ReadWrite' }], MANAGED), MANAGED);
  await pLimit(4).map(range(COUNT), async (index) => {
    const UserName = `user-${index}`;
    await iam.call('CreateUser', { UserName });
    const { Policy } = await iam.call('CreatePolicy', { PolicyName: `policy-${index}`, PolicyDocument });
    await iam.call('AttachUserPolicy', { UserName, PolicyArn: Policy.Arn });
    await iam.call('CreateAccessKey', { UserName });
  });
}

export async function* keysThroughIam() {
  const bare = await startSeaweedfs();
  const idleMs = processorMs(bare);
  const bareMs = await timed(() => makeBareKeys(bare));
  const bareCpuMs = processorMs(bare) - idleMs;
  await bare.stop();

  const [world, server] = await Promise.all([startWorld({ host: 'builtin', env: ENV }), startSeaweedfs()]);
  const space = await storeWithBucket(world, server);
  const calls = () => world.counter(/^tenantry_admin_calls_total.*operation="iam /);
  const [before, cpuBeforeMs] = [await calls(), processorMs(server)];
  const ms = await timed(() => makeKeys(world, space, COUNT));
  yield within(2, `${COUNT} AccessKeys on SeaweedFS, to Ready`, ms, 'the bare IAM calls', bareMs);
  yield within(2, "SeaweedFS's processor time in that", processorMs(server) - cpuBeforeMs, 'bare', bareCpuMs);
  yield { work: 'IAM calls for each', measured: (((await calls()) - before) / COUNT).toFixed(1), beside: 'bare: 4' };
}
