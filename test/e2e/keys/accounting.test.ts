// Keys against resources, when either side is lost or restored.
import assert from 'node:assert/strict';
import { after, before, describe, test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { ROTATE_ANNOTATION } from '../../../schemas/keys/keys.ts';
import { ref } from '../../support/programs/kube.ts';
import { namespace, resource, unique, valuesOf } from '../../support/manifests.ts';
import { eventually } from '../../support/processes.ts';
import { asRestored, backUpEtcd, backUpServer, forceDelete } from '../../support/restores.ts';
import { clientFrom, s3Client } from '../../support/s3.ts';
import { backendFor, startGarage, startMinio } from '../../support/programs/servers.ts';
import { conditionOf, QUICK, startWorld } from '../../support/world.ts';

const SETTINGS = { ...QUICK, CLUSTER_ID: 'prod' };
const NO_OVERLAP = { overlap: '1s' };

let world, kube;
before(async () => (kube = (world = await startWorld({ env: SETTINGS })).kube));
after(() => world.stop());

/** A team with a Bucket that has a connection Secret, and an AccessKey on it. */
async function teamOn(server, bucketSpec) {
  const [space, name] = [await world.space(server), unique('team')];
  const store = space.store({ sharing: { namespaces: [name], allowAnonymous: true } });
  const item = (kind, itsName, spec) =>
    resource(kind, name, itsName, { name: itsName, storeRef: { name: 'prod', namespace: space.name }, ...spec });
  const bucket = item('Bucket', 'data', { connectionSecret: { name: 'data', rotation: NO_OVERLAP }, ...bucketSpec });
  const key = item('AccessKey', 'key', {
    grants: [{ bucketRef: { name: 'data' }, access: 'ReadWrite' }],
    rotation: NO_OVERLAP,
  });
  await kube.ready(await kube.apply(namespace(name), store, key, bucket));
  await kube.ready(key);
  const secretOf = ({ metadata }) => kube.get(ref('Secret', name, metadata.name));
  const keysOf = async (one) => valuesOf(await secretOf(one));
  return { name, space, store, item, bucket, key, secretOf, keysOf };
}

const works = async (values) => (await clientFrom(values).status('PUT', `/${values.BUCKET_NAME}/object`, 'x')) === 200;
const ends = (values) => eventually(async () => !(await works(values)));
const accounted = (store, reason) =>
  eventually(async () => {
    const found = conditionOf((await kube.get(store)).status, 'KeysAccounted');
    assert.equal(found?.reason, reason, found?.message);
    return found?.message ?? '';
  });

async function rotate(team, one) {
  const old = await team.keysOf(one);
  await kube.patch(one, { metadata: { annotations: { [ROTATE_ANNOTATION]: unique('now') } } });
  await ends(old);
  return [old, await team.keysOf(one)];
}

async function whileWorkerIsAway(work) {
  await world.worker.stop();
  await work();
  await world.useWorker(SETTINGS);
}

for (const [title, start] of Object.entries({ MinIO: startMinio, Garage: startGarage })) {
  describe(title, () => {
    let server;
    before(async () => (server = await start()));

    test('keys whose resources go without their finalizers are switched off, and work again when they are restored', async () => {
      const team = await teamOn(server);
      const items = [team.key, team.bucket];
      for (const one of items) await rotate(team, one);
      const keys = await Promise.all(items.map(team.keysOf));
      const saved = await Promise.all([...items.map(team.secretOf), ...items.map((one) => kube.get(one))]);
      await whileWorkerIsAway(async () => {
        for (const object of saved) await forceDelete(kube, object);
      });
      for (const values of keys) await ends(values);
      await kube.event(team.space.name, 'OrphanedKeys', new RegExp(`AccessKey ${team.name}/key is gone`));
      await eventually(async () => {
        const message = await accounted(team.store, 'OrphanedKeys');
        return keys.every((values) => message.includes(values.AWS_ACCESS_KEY_ID));
      });

      await kube.ready(await kube.apply(...saved.map(asRestored)));
      await kube.ready(team.key);
      assert.deepEqual(await Promise.all(items.map(team.keysOf)), keys);
      for (const values of keys) assert.ok(await works(values));
      for (const one of items) assert.equal((await team.secretOf(one)).metadata.ownerReferences.length, 1);
      await accounted(team.store, undefined);
    });

    test('an AccessKey that is restored before its Bucket loses nothing meanwhile', async () => {
      const team = await teamOn(server);
      const values = await team.keysOf(team.key);
      const saved = [await team.secretOf(team.key), await kube.get(team.key)];
      await whileWorkerIsAway(async () => {
        for (const object of [...saved, team.bucket]) await forceDelete(kube, object);
        await kube.apply(...saved.map(asRestored));
      });
      await kube.reaches(team.key, 'Pending', 'WaitingForBucket');
      await sleep(2500);
      assert.deepEqual([await team.keysOf(team.key), await works(values)], [values, true]);
      await kube.apply(team.bucket);
      assert.equal((await kube.ready(team.key)).restored, undefined);
    });

    test('a Secret that is restored after its key has ended gets a new one', async () => {
      const team = await teamOn(server);
      const saved = await team.secretOf(team.key);
      await kube.delete(team.key);
      await kube.gone(team.key);
      await kube.ready(await kube.apply(asRestored(saved), team.key));
      assert.deepEqual([await works(valuesOf(saved)), await works(await team.keysOf(team.key))], [false, true]);
    });

    test('keys that a restore of the server brings back are ended again', async () => {
      const team = await teamOn(server);
      const gone = team.item('AccessKey', 'gone', team.key.spec);
      await kube.ready(await kube.apply({ ...gone, spec: { ...gone.spec, name: 'gone' } }));
      const ended = [await team.keysOf(gone)];
      const restore = await backUpServer(server);
      for (const one of [team.key, team.bucket]) ended.push((await rotate(team, one))[0]);
      await kube.delete(gone);
      await kube.gone(gone);

      await whileWorkerIsAway(async () => {
        await restore();
        for (const values of ended) await eventually(() => works(values));
      });
      for (const values of ended) await ends(values);
      for (const one of [team.key, team.bucket]) await eventually(async () => works(await team.keysOf(one)));
      assert.match(await accounted(team.store, 'OrphanedKeys'), /\/gone/);
    });

    test("keys that are not in the ledger, or whose namespace is not watched, are someone else's", async () => {
      const team = await teamOn(server);
      const values = await team.keysOf(team.key);
      const { bucketName: bucket, bucketId } = (await kube.get(team.bucket)).status;
      const theirs = await backendFor(server)
        .keyring({ name: `tnt.a.${'0'.repeat(32)}` })
        .issue([{ bucket, bucketId, access: 'ReadWrite' }], true);
      await world.worker.stop();
      await forceDelete(kube, team.key);
      await world.useWorker({ ...SETTINGS, WATCH_NAMESPACES: team.space.name });
      await accounted(team.store, 'UnknownKeys');
      await sleep(3000);
      assert.ok(await works(values));

      await world.useWorker(SETTINGS);
      await ends(values);
      assert.ok(
        await works({ ...values, AWS_ACCESS_KEY_ID: theirs.accessKey, AWS_SECRET_ACCESS_KEY: theirs.secretKey }),
      );
    });
  });
}

test('without a cluster id too, a team that removes its finalizers keeps neither a key nor a public bucket', async () => {
  await world.useWorker(QUICK);
  const minio = await startMinio();
  const team = await teamOn(minio, { anonymous: 'Public' });
  const values = await team.keysOf(team.key);
  const isPublic = async () => (await s3Client(minio.endpoint).status('PUT', `/${values.BUCKET_NAME}/a`, 'x')) === 200;
  assert.ok(await isPublic());
  await world.worker.stop();
  for (const one of [team.key, team.bucket]) await forceDelete(kube, one);
  await world.useWorker(QUICK);
  await ends(values);
  await eventually(async () => !(await isPublic()));
});

test('the advice to delete a key ends as soon as its resource is back, and not at the next resync', async () => {
  await world.useWorker(SETTINGS);
  const team = await teamOn(await startMinio());
  const saved = [await team.secretOf(team.key), await kube.get(team.key)];
  await whileWorkerIsAway(async () => {
    for (const object of saved) await forceDelete(kube, object);
  });
  await accounted(team.store, 'OrphanedKeys');
  await world.useWorker({ ...SETTINGS, RESYNC: '1h', WATCH_NAMESPACES: `${team.space.name},${team.name}` });
  await eventually(() => world.counter(/^tenantry_reconciles_total\{kind="KeyAccounting",result="ok"/));
  await kube.ready(await kube.apply(...saved.map(asRestored)));
  await accounted(team.store, undefined);
});

test('a worker that lives through a restore of etcd ends the keys made since, and sees later changes', async () => {
  await world.useWorker(SETTINGS);
  const team = await teamOn(await startMinio());
  await kube.patch(team.key, { spec: { rotation: { overlap: '1h' } } });
  const first = await team.keysOf(team.key);
  await kube.ready(team.key);
  const restore = await backUpEtcd(world.cluster);
  await kube.patch(team.key, { metadata: { annotations: { [ROTATE_ANNOTATION]: 'now' } } });
  const second = await eventually(async () => {
    const values = await team.keysOf(team.key);
    return values.AWS_ACCESS_KEY_ID !== first.AWS_ACCESS_KEY_ID && values;
  });
  // The restored cluster must stay behind the version that the worker has seen.
  for (let edit = 0; edit < 200; edit++) await kube.patch(team.key, { metadata: { labels: { edit: `${edit}` } } });
  await restore();

  await ends(second);
  assert.deepEqual([await team.keysOf(team.key), await works(first)], [first, true]);
  await kube.patch(team.key, { spec: { disabled: true } });
  await ends(first);
});

test("a key that is gone is switched off, though a new one of its name has a typo in its store's name", async () => {
  const team = await teamOn(await startMinio());
  const values = await team.keysOf(team.key);
  await whileWorkerIsAway(async () => {
    await forceDelete(kube, team.key);
    await kube.apply({
      ...team.key,
      spec: { ...team.key.spec, storeRef: { name: 'prdo', namespace: team.space.name } },
    });
  });
  await ends(values);
  await accounted(team.store, 'OrphanedKeys');
});
