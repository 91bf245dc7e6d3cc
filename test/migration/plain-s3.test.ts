import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { after, test } from 'node:test';
import { sortedByKey } from '../../objects/sorting.ts';
import { startFakeHosted } from '../support/fakes/hosted.ts';
import { allow, newKeys, newSecret } from '../support/manifests.ts';
import { historyOf, migration, ODD_NAMES, pathOf } from '../support/migration.ts';
import { asPlainS3, startPlainGarage, startSeaweedfs } from '../support/programs/plain-servers.ts';
import { stopAll, tenantry } from '../support/processes.ts';
import { abilitiesOf, s3Client } from '../support/s3.ts';
import { backendFor, startMinio } from '../support/programs/servers.ts';

after(stopAll);

/** SeaweedFS lists these folder by folder. */
const NAMES = [...ODD_NAMES, 'a-b', 'a.b', 'a/b.c', 'a/b/c', 'a0'];

async function filledMinio() {
  const [minio, app] = [await startMinio(), newKeys('app')];
  await minio.mc('mb', 's/plain');
  await minio.mc('mb', '--with-versioning', 's/history');
  for (const name of NAMES)
    await minio.s3.must('PUT', pathOf('plain', name), name.endsWith('/') ? '' : name, { 'Content-Type': 'text/plain' });
  for (const text of ['one', 'two'])
    for (const name of ['x.y', 'x/y']) await minio.s3.must('PUT', `/history/${name}`, text, { 'x-amz-tagging': 'k=v' });
  await minio.s3.must('DELETE', '/history/x.y');
  const { identities, settings } = backendFor(minio);
  await settings.tags.write('plain', { team: 'web' });
  await settings.lifecycle.write('plain', [
    { id: 'tmp', status: 'Enabled', filter: { prefix: 'tmp/' }, expiration: { days: 7 } },
  ]);
  await identities.writePolicy('app', allow(['s3:*'], 'plain*'));
  await identities.writeUser({ accessKey: app.accesskey, secretKey: app.secretkey });
  await identities.attachPolicies(app.accesskey, ['app']);
  return { minio, app };
}

async function assertArrived({ s3 }, source) {
  for (const name of NAMES.filter((one) => !one.endsWith('/')))
    assert.equal(await s3.read(pathOf('plain', name)), name);
  if (source) assert.deepEqual(await historyOf(s3, 'history'), await historyOf(source.s3, 'history'));
}

test("from MinIO to SeaweedFS and back to a MinIO, with history, and an app's key that works on each", async () => {
  const [{ minio, app }, seaweedfs, last] = await Promise.all([filledMinio(), startSeaweedfs(), startMinio()]);
  const there = migration(minio, seaweedfs, '--accept-loss', 'metadata');
  assert.match((await there.run('--dry-run')).stdout, /shows only in a real run/);
  assert.deepEqual(await backendFor(seaweedfs).buckets.list(), []);
  assert.match(await there.must(), /for 1 new key\./);
  await assertArrived(seaweedfs, minio);
  const keys = there.keysFor(app.accesskey);
  const client = s3Client(seaweedfs.endpoint, keys);
  assert.deepEqual([await client.read('/plain/a0'), await client.status('GET', '/history/x/y')], ['a0', 403]);

  await minio.s3.write('/plain/later', 'text');
  assert.match(await there.must(), /plain: sent 1 object /);
  assert.deepEqual([there.keysFor(app.accesskey), (await there.run('--dry-run')).code], [keys, 0]);
  const plan = await tenantry(['plan', join(there.out, 'tenant.yaml'), join(there.out, 'secrets.yaml')]);
  assert.match(plan.stdout, /^No changes/m, plan.stderr);
  assert.match(readFileSync(join(there.out, 'tenant.yaml'), 'utf8'), /iamEndpoint/);

  await seaweedfs.s3.write('/history/made-there/', '');
  await minio.s3.write('/history/made-there/', '');
  const back = migration(seaweedfs, last);
  assert.match((await back.run()).stdout, /the source does not give its secret key/);
  await back.must('--accept-loss', 'keys');
  await assertArrived(last, minio);
  assert.equal(
    await abilitiesOf(s3Client(last.endpoint, back.keysFor(keys.accesskey)), last.s3, 'plain'),
    'get list put delete',
  );
});

test('what a destination turns out to lack is a loss that must be accepted, keys included', async () => {
  const [{ minio }, garage] = await Promise.all([filledMinio(), startPlainGarage()]);
  const moving = migration(asPlainS3(minio), garage);
  const { code, stdout, stderr } = await moving.run();
  assert.match(stderr, /--accept-loss tags,versions/, stdout);
  assert.deepEqual([code, await backendFor(garage).buckets.list()], [1, []]);
  await moving.must('--accept-loss', 'tags,versions');
  await assertArrived(garage);
  assert.match(
    (await migration(minio, asPlainS3(await startMinio())).run()).stdout,
    /key app-\w+: the destination has no iamEndpoint/,
  );
});

test("another server's copies in a bucket of the same name are not taken for this one's", async () => {
  const [first, second, destination] = await Promise.all([startMinio(), startMinio(), startMinio()]);
  const fill = async (server, text) => {
    await server.mc('mb', 's/backups');
    await server.s3.write('/backups/latest', text);
  };
  await fill(first, 'the only copy');
  await migration(asPlainS3(first), destination).must();
  await fill(second, 'of the second');
  const { code, stderr } = await migration(asPlainS3(second), destination).run();
  assert.match(stderr, /bucket backups already holds other data/);
  assert.deepEqual([code, await destination.s3.read('/backups/latest')], [1, 'the only copy']);
});

test('a bucket whose versioning is suspended still has versions that a key must not gain', async () => {
  const [hosted, destination] = await Promise.all([startFakeHosted({ isAdmin: true }), startMinio()]);
  const { settings } = backendFor(hosted);
  for (const name of ['plain', 'suspended']) await hosted.s3.must('PUT', `/${name}`);
  for (const value of [{}, undefined]) await settings.versioning.write('suspended', value);
  const Resource = ['plain', 'suspended'].flatMap((name) => [`arn:aws:s3:::${name}`, `arn:aws:s3:::${name}/*`]);
  const policy = { Statement: [{ Effect: 'Allow', Action: ['s3:GetObject', 's3:ListBucket'], Resource }] };
  const keys = new Map([['AKIAREADER', { Status: 'Active', SecretAccessKey: newSecret() }]]);
  hosted.iam.state.users.set('reader', { keys, attached: new Set(), inline: new Map([['read', policy]]) });
  hosted.iam.publish();
  const { stdout, stderr } = await migration(hosted, destination).run('--dry-run');
  assert.deepEqual(
    stdout.match(/on \w+, since a grant would add/g),
    ['on suspended, since a grant would add'],
    stdout + stderr,
  );
});

test('a long list is sorted on disk, and the versions of a key keep their order', async () => {
  const entries = Array.from({ length: 50 }, (_, index) => ({ key: `k${(index * 7) % 11}`, index }));
  const sorted = [];
  for await (const entry of sortedByKey(entries, 4)) sorted.push(entry);
  assert.deepEqual(
    sorted,
    entries.toSorted((a, b) => (a.key < b.key ? -1 : Number(a.key > b.key))),
  );
});
