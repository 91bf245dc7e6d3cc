import assert from 'node:assert/strict';
import { after, before, describe, test } from 'node:test';
import { ref } from '../../support/programs/kube.ts';
import { namespace, resource, unique, valuesOf } from '../../support/manifests.ts';
import { eventually } from '../../support/processes.ts';
import { clientFrom, s3Client } from '../../support/s3.ts';
import { startGarage, startMinio, startRustfs } from '../../support/programs/servers.ts';
import { without } from '../../support/tools.ts';
import { QUICK, startWorld } from '../../support/world.ts';

let world, kube;
before(async () => {
  world = await startWorld({ controllers: true, env: { ...QUICK, CLUSTER_ID: 'prod' } });
  kube = world.kube;
});
after(() => world.stop());

async function shareWithTeam(server) {
  const [space, team] = [await world.space(server), unique('team')];
  const store = space.store({ sharing: { namespaces: [team], allowAnonymous: true } });
  await kube.ready(await kube.apply(namespace(team), store));
  const storeRef = { name: 'prod', namespace: space.name };
  const teamBucket = (spec) => resource('Bucket', team, 'data', { name: 'data', storeRef, ...spec });
  return { space, team, store, teamBucket };
}

const connectionOf = async (team) => valuesOf(await kube.get(ref('Secret', team, 's3')));
const expiry = (days) => ({ id: 'old', expiration: { days } });

/** The resource goes with its status, and no clean-up runs. */
async function lose(bucket) {
  await world.worker.stop();
  await kube.patch(bucket, { metadata: { finalizers: null } });
  await kube.delete(bucket);
  await kube.gone(bucket);
}

for (const [title, start, skip] of [
  ['MinIO', startMinio],
  ['RustFS', startRustfs, without('RUSTFS_BIN')],
]) {
  describe(title, { skip }, () => {
    let server;
    before(async () => (server = await start({ kms: false })));
    const unsignedPut = (bucket) => s3Client(server.endpoint).status('PUT', `/${bucket}/${unique('object')}`, 'x');

    test("a team's bucket is closed when its Bucket is deleted, and when it is taken back without anonymous", async () => {
      const { teamBucket } = await shareWithTeam(server);
      const open = teamBucket({ anonymous: 'Public' });
      const { bucketName } = await kube.ready(await kube.apply(open));
      assert.equal(await unsignedPut(bucketName), 200);
      await kube.delete(open);
      await kube.gone(open);
      assert.equal(await unsignedPut(bucketName), 403);

      await kube.ready(await kube.apply(open));
      assert.equal(await unsignedPut(bucketName), 200);
      await lose(open);
      await world.useWorker();
      assert.equal((await kube.ready(await kube.apply(teamBucket({})))).bucketName, bucketName);
      assert.equal(await unsignedPut(bucketName), 403);
    });

    test('what a grant forbids is closed on the server, whoever opened it and whatever status remembers', async () => {
      const { store, teamBucket } = await shareWithTeam(server);
      const { bucketName } = await kube.ready(await kube.apply(teamBucket({})));
      const Resource = [`arn:aws:s3:::${bucketName}/*`];
      const Statement = [{ Effect: 'Allow', Principal: { AWS: ['*'] }, Action: ['s3:PutObject'], Resource }];
      for (const sharing of [{ allowAnonymous: false }, null]) {
        await kube.patch(store, { spec: { sharing } });
        await server.s3.write(`/${bucketName}?policy`, JSON.stringify({ Version: '2012-10-17', Statement }));
        await eventually(async () => (await unsignedPut(bucketName)) === 403);
      }
    });

    test('a refused setting and a missing tier hold back nothing else, and both are reported', async () => {
      const { team, teamBucket } = await shareWithTeam(server);
      const bucket = teamBucket({ lifecycle: { rules: [expiry(7)] }, connectionSecret: { name: 's3' } });
      const { bucketName } = await kube.ready(await kube.apply(bucket));
      const app = clientFrom(await connectionOf(team));
      await app.write(`/${bucketName}/object`, 'the only copy');

      const archive = { id: 'archive', prefix: 'a/', transitions: [{ days: 30, storageClass: 'LATER' }] };
      await kube.apply(teamBucket({ encryption: { type: 'SSE-S3' }, lifecycle: { rules: [expiry(365), archive] } }));
      const { message } = await kube.reaches(bucket, 'Failed', 'NoKms');
      assert.match(message, /no KMS.*waiting for tier LATER/);
      assert.match(await server.s3.read(`/${bucketName}?lifecycle`), /<Days>365</);
      assert.equal(await app.status('GET', `/${bucketName}/object`), 403);
      await kube.event(team, 'KeyRevoked');
      assert.ok(!(await kube.list('Event', team)).some(({ reason }) => reason === 'DriftRepaired'));
    });
  });
}

for (const [title, start] of Object.entries({ MinIO: startMinio, Garage: startGarage })) {
  test(`on ${title}, a Delete bucket that holds objects keeps its key, so that its team can empty it`, async () => {
    const { team, teamBucket } = await shareWithTeam(await start());
    const bucket = teamBucket({ deletionPolicy: 'Delete', connectionSecret: { name: 's3' } });
    const { bucketName } = await kube.ready(await kube.apply(bucket));
    const app = clientFrom(await connectionOf(team));
    await app.write(`/${bucketName}/object`, 'the only copy');
    await kube.delete(bucket);
    await kube.reaches(bucket, 'Failed', 'InUse');
    await clientFrom(await connectionOf(team)).must('DELETE', `/${bucketName}/object`);
    await kube.gone(bucket);
    assert.equal(await app.status('GET', `/${bucketName}`), 403);
    await kube.event(team, 'Deleted', new RegExp(bucketName));
    await kube.event(team, 'KeyRevoked');
  });
}

test('on Garage, rules that no key may read are not taken for absent', async () => {
  const garage = await startGarage();
  const { id: bucketId } = await garage.call('CreateBucket', { globalAlias: 'logs' });
  const { accessKeyId, secretAccessKey } = await garage.call('CreateKey', { name: 'by hand' });
  const grant = { bucketId, accessKeyId, permissions: { read: true, write: true, owner: true } };
  const s3 = s3Client(garage.endpoint, { accesskey: accessKeyId, secretkey: secretAccessKey }, 'garage');
  const rule = '<Rule><Status>Enabled</Status><Filter></Filter><Expiration><Days>7</Days></Expiration></Rule>';
  await garage.call('AllowBucketKey', grant);
  await s3.write('/logs?lifecycle', `<LifecycleConfiguration>${rule}</LifecycleConfiguration>`);
  await garage.call('DenyBucketKey', grant);

  const space = await world.space(garage);
  const spec = { naming: 'Exact', adopt: true, lifecycle: { rules: [] } };
  await kube.ready(await kube.apply(space.store(), space.item('Bucket', 'logs', spec)));
  await garage.call('AllowBucketKey', grant);
  assert.equal(await s3.status('GET', '/logs?lifecycle'), 404);
});
