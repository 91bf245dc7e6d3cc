// When a store's endpoint changes, a key may be reconciled before the Bucket that it has a grant on.
import assert from 'node:assert/strict';
import { after, before, test } from 'node:test';
import { ref } from '../../support/programs/kube.ts';
import { secret, valuesOf } from '../../support/manifests.ts';
import { eventually } from '../../support/processes.ts';
import { behindProxy } from '../../support/programs/proxy.ts';
import { startGarage, startMinio } from '../../support/programs/servers.ts';
import { clientFrom } from '../../support/s3.ts';
import { QUICK, startWorld } from '../../support/world.ts';

let world, kube;
before(async () => ({ kube } = world = await startWorld({ env: { ...QUICK, CLUSTER_ID: 'prod' } })));
after(() => world.stop());

const annotate = (object, name, value) =>
  kube.patch(object, { metadata: { annotations: { [`tenantry.dev/${name}`]: value } } });
const statusOf = async (object) => (await kube.get(object)).status;

async function pause(item) {
  await annotate(item, 'paused', 'true');
  await eventually(async () => (await statusOf(item)).reason === 'Paused');
}

async function appOn(server) {
  const space = await world.space(server);
  const bucket = space.item('Bucket', 'data');
  const key = space.item('AccessKey', 'app', { grants: [{ bucketRef: { name: 'data' }, access: 'ReadWrite' }] });
  await kube.apply(space.store(), bucket, key);
  await kube.ready(key);
  const values = async () => valuesOf(await kube.get(ref('Secret', space.name, 'app')));
  const { BUCKET_NAME } = await values();
  await clientFrom(await values()).write(`/${BUCKET_NAME}/object`, 'text');
  async function assertWaitsAndWorks() {
    await eventually(async () => (await statusOf(key)).reason === 'WaitingForBucket');
    const now = await values();
    assert.equal(await clientFrom(now).read(`/${now.BUCKET_NAME}/object`), 'text');
    await annotate(bucket, 'paused', null);
    await kube.ready(key);
  }
  return { space, bucket, key, assertWaitsAndWorks };
}

test('a key keeps its grant when a MinIO that does not tell its id gets a new address', async () => {
  const minio = await startMinio();
  const [old, next] = [await behindProxy(minio), await behindProxy(minio)];
  const refusal = JSON.stringify({ Code: 'AccessDenied', Message: 'Access Denied.' });
  for (const proxy of [old, next])
    proxy.fail(/admin\/v3\/info(\?|$)/, (reply) =>
      reply.writeHead(403, { 'content-type': 'application/json' }).end(refusal),
    );
  const { space, bucket, assertWaitsAndWorks } = await appOn(old);
  await pause(bucket);
  await kube.apply(space.store(next.external));
  await assertWaitsAndWorks();
});

test('a key keeps its grant when the endpoint is put back from one Garage to another', async () => {
  const [first, second] = [await startGarage(), await startGarage()];
  const { space, bucket, key, assertWaitsAndWorks } = await appOn(first);
  const { bucketId } = await statusOf(bucket);
  await pause(key);
  await annotate(space.store(), 'start-empty', 'true');
  const elsewhere = space.store({ ...second.external, credsSecret: { name: 'second' } });
  await kube.apply(secret(space.name, 'second', second.keys), elsewhere);
  await eventually(async () => ![undefined, bucketId].includes((await statusOf(bucket)).bucketId));
  await pause(bucket);
  await kube.ready(await kube.apply(space.store()));
  await annotate(key, 'paused', null);
  await assertWaitsAndWorks();
});
