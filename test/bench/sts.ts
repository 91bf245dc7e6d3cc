import assert from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';
import pLimit from 'p-limit';
import { backingIn, STS_AUDIENCE } from '../../schemas/keys/sts.ts';
import { ref } from '../support/programs/kube.ts';
import { valuesOf } from '../support/manifests.ts';
import { backendFor, startMinio } from '../support/programs/servers.ts';
import { KEYS_NAMESPACE, mustGet, podOf, startWorldWithSts } from '../support/sts.ts';
import { median, peakMegabytes, range, timed, under, within } from './measure.ts';

const [PODS, ROUNDS] = [1000, 3];
/** So long, and the namespace has its burst again. */
const REFILL_MS = 20_000;

export async function* shortLivedKeys() {
  const [minio, world] = await Promise.all([startMinio(), startWorldWithSts({ CLUSTER_ID: 'bench' })]);
  const { kube } = world;
  const space = await world.space(minio);
  const key = space.item('AccessKey', 'key', {
    grants: [{ bucketRef: { name: 'data' }, access: 'Read' }],
    serviceAccounts: ['app'],
  });
  await kube.ready(await kube.apply(space.store(), space.item('Bucket', 'data'), key));
  const values = valuesOf(await kube.get(ref('Secret', space.name, 'key')));
  const [backingKey] = backingIn(valuesOf((await kube.list('Secret', KEYS_NAMESPACE))[0])).server.keys;
  const pods = await pLimit(8).map(range(PODS), () => podOf(kube, space.name, 'app'));
  // New ones each time, because the API server remembers its reviews.
  const tokens = () => pLimit(8).map(pods, (pod) => pod.token());

  const backend = backendFor(minio);
  async function bare(token) {
    const body = { spec: { token, audiences: [STS_AUDIENCE] } };
    assert.ok((await kube.request('POST', '/apis/authentication.k8s.io/v1/tokenreviews', body)).status.authenticated);
    await backend.assumeRole(backingKey, 3600);
  }
  const [ours, theirs] = [[], []];
  for (let round = 0; round < ROUNDS; round++) {
    const [first, second] = [await tokens(), await tokens()];
    theirs.push(await timed(() => pLimit(16).map(first, bare)));
    ours.push(await timed(() => Promise.all(second.map((token) => mustGet(values, token)))));
    await sleep(REFILL_MS);
  }
  yield within(
    2,
    '1,000 pods that start at once have a key',
    median(ours),
    'bare reviews and `AssumeRole`, 16 at a time',
    median(theirs),
  );
  yield under(200, 'MB', 'peak memory of `tenantry sts`', peakMegabytes(world.sts));
}
