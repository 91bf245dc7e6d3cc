import assert from 'node:assert/strict';
import { test } from 'node:test';
import { ref } from '../../support/programs/kube.ts';
import { valuesOf } from '../../support/manifests.ts';
import { eventually } from '../../support/processes.ts';
import { clientFrom } from '../../support/s3.ts';
import { startMinio } from '../../support/programs/servers.ts';
import { KEYS_NAMESPACE, mustGet, podOf, startWorldWithSts } from '../../support/sts.ts';
import { QUICK } from '../../support/world.ts';

test('with sts off and its Secrets out of reach, overlaps end, and keys are disabled, replaced and deleted', async (t) => {
  const world = await startWorldWithSts(
    { ...QUICK, RESYNC: '2s', WATCH_NAMESPACES: 'one' },
    { WATCH_NAMESPACES: 'one' },
    { watchNamespaces: ['one'] },
  );
  t.after(() => world.stop());
  const { kube } = world;
  const space = await world.space(await startMinio(), 'one');
  const keyOf = (name, more) =>
    space.item('AccessKey', name, {
      grants: [{ bucketRef: { name: 'data' }, access: 'ReadWrite' }],
      rotation: { overlap: '8s' },
      ...more,
    });
  const read = async (name) => valuesOf(await kube.get(ref('Secret', 'one', name)));
  const writes = async (client) =>
    (await client.status('PUT', `/${(await read('moved')).BUCKET_NAME}/object`, 'x')) === 200;
  const serviceAccounts = ['app'];
  await kube.ready(
    await kube.apply(
      space.store(),
      space.item('Bucket', 'data'),
      keyOf('moved'),
      keyOf('disabled', { serviceAccounts }),
      keyOf('deleted', { serviceAccounts }),
    ),
  );
  const token = await (await podOf(kube, 'one', 'app')).token();
  const clients = [clientFrom(await read('moved'))];
  for (const name of ['disabled', 'deleted'])
    clients.push((await eventually(async () => mustGet(await read(name), token))).client);
  await kube.ready(await kube.apply(keyOf('moved', { serviceAccounts })));
  assert.deepEqual(await Promise.all(clients.map(writes)), [true, true, true]);

  await world.worker.stop();
  await kube.request(
    'DELETE',
    `/apis/rbac.authorization.k8s.io/v1/namespaces/${KEYS_NAMESPACE}/roles/tenantry-worker-keys`,
  );
  await world.useWorker({ ...QUICK, RESYNC: '2s', WATCH_NAMESPACES: 'one' });
  await kube.apply(keyOf('disabled', { serviceAccounts, disabled: true }));
  await kube.delete(keyOf('deleted'));
  await kube.gone(keyOf('deleted'));
  await eventually(async () => !(await Promise.all(clients.map(writes))).includes(true));
  await kube.ready(await kube.apply(keyOf('moved')));
  assert.ok(await writes(clientFrom(await read('moved'))));
});
