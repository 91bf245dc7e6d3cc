// Teams follow their buckets to another server, while their apps read with whatever their Secrets hold.
import assert from 'node:assert/strict';
import { readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { after, before, describe, test } from 'node:test';
import { loadAll } from 'js-yaml';
import { delayUpdates } from '../../support/admission.ts';
import { ref } from '../../support/programs/kube.ts';
import { namespace, newKeys, newSecret, resource, secret, unique, valuesOf } from '../../support/manifests.ts';
import { migration } from '../../support/migration.ts';
import { eventually } from '../../support/processes.ts';
import { clientFrom, keepReading, s3Client } from '../../support/s3.ts';
import { backendFor, startGarage, startMinio, startRustfs } from '../../support/programs/servers.ts';
import { without } from '../../support/tools.ts';
import { QUICK, startWorld } from '../../support/world.ts';

const KMS = { 'x-amz-server-side-encryption': 'aws:kms', 'x-amz-server-side-encryption-aws-kms-key-id': 'test-key' };
// With `unlisted`, a final run does not wait for the source's scanner.
const ACCEPTED = ['--accept-loss', 'encryption,policies,unlisted'];
const FINAL = ['--final', '--accept-loss', 'unlisted'];
const TEXT = 'text'.repeat(50_000);

let world, kube;
before(async () => ({ kube } = world = await startWorld({ env: { ...QUICK, RESYNC: '5s', CLUSTER_ID: 'prod' } })));
after(() => world.stop());

const secretIn = async (team, name) => valuesOf(await kube.get(ref('Secret', team, name)));

/** Three teams with a bucket each. The third also has a key for its own bucket and the second's. */
async function company() {
  const source = await startMinio();
  const [space, teams] = [await world.space(source), ['one', 'two', 'three'].map((name) => unique(name))];
  const [sharing, storeRef] = [{ namespaces: teams }, { name: 'prod', namespace: space.name }];
  const tenant = space.tenant({ sharing, buckets: [{ name: 'site' }] });
  await kube.apply(...teams.map((team) => namespace(team)), tenant);
  const sharedWith = [{ namespace: teams[2], access: 'Read' }];
  const buckets = teams.map((team) =>
    resource('Bucket', team, 'data', { name: 'data', storeRef, sharedWith, connectionSecret: { name: 's3' } }),
  );
  const grants = [
    { bucketRef: { name: 'data' }, access: 'ReadWrite' },
    { bucketRef: { name: 'data', namespace: teams[1] }, access: 'Read', as: 'theirs' },
  ];
  const key = resource('AccessKey', teams[2], 'both', { storeRef, grants });
  await kube.apply(...buckets, key);
  const names = [];
  for (const bucket of buckets) names.push((await kube.ready(bucket)).bucketName);
  await Promise.all([kube.ready(key), kube.ready(tenant)]);
  for (const name of names)
    for (const index of [0, 1, 2, 3, 4, 5]) await source.s3.must('PUT', `/${name}/${index}`, TEXT, KMS);

  const places = [...teams.map((team) => [team, 's3', 'BUCKET_NAME']), [teams[2], 'both', 'BUCKET_NAME_THEIRS']];
  const read = (team, name, variable) => async () => {
    const values = await secretIn(team, name);
    for (const index of [0, 5]) assert.ok((await clientFrom(values).read(`/${values[variable]}/${index}`)) === TEXT);
    await sleep(50);
  };
  const endpoints = () =>
    Promise.all(places.map(async ([team, name]) => (await secretIn(team, name)).AWS_ENDPOINT_URL));
  const stopReading = keepReading(places.map((place) => read(...place)));
  return { source, space, teams, sharing, tenant, buckets, key, names, endpoints, stopReading };
}

const written = ({ out }, file) => loadAll(readFileSync(join(out, file), 'utf8'));

for (const [title, start, skip] of [
  ['Garage', startGarage],
  ['RustFS', startRustfs, without('RUSTFS_BIN')],
]) {
  describe(`from MinIO to ${title}`, { skip }, () => {
    test('teams move in two waves by storeRef, and no Secret is ahead of its data', async (t) => {
      const [destination, { source, space, teams, sharing, buckets, key, names, endpoints, stopReading }] =
        await Promise.all([start(), company()]);
      t.after(stopReading);
      const [gone, stays] = [newKeys('gone'), newKeys('stays')];
      for (const { accesskey, secretkey } of [gone, stays]) {
        await source.mc('admin', 'user', 'add', 's', accesskey, secretkey);
        await source.mc('admin', 'policy', 'attach', 's', 'readwrite', '--user', accesskey);
      }
      const next = { external: destination.external, credsSecret: { name: 'next-root' }, sharing };
      await kube.apply(secret(space.name, 'next-root', destination.keys), resource('Tenant', space.name, 'next', next));
      const moving = migration(
        { ...source, place: [space.name, 'prod'] },
        { ...destination, place: [space.name, 'next'], sharing },
        ...ACCEPTED,
      );
      const follow = (item) => kube.patch(item, { spec: { storeRef: { name: 'next' } } });

      const grants = [{ bucketRef: { name: 'data' }, access: 'Read', prefix: 'public/' }];
      const narrow = resource('AccessKey', teams[0], 'narrow', { storeRef: key.spec.storeRef, grants });
      await kube.ready(await kube.apply(narrow));
      const { code, stdout, stderr } = await moving.run('--dry-run', '--kubeconfig', world.cluster.kubeconfig);
      const refusal = new RegExp(`would refuse:\n {2}AccessKey ${teams[0]}/narrow: Unsupported: .*prefix.*\n$`);
      assert.match(stdout, title === 'Garage' ? refusal : /would refuse no team's resource/, stdout + stderr);
      assert.equal(code, 2);

      await kube.reaches(await follow(buckets[0]), 'Pending', 'WaitingForMark');
      const first = ['--buckets', `site,${names[0]}`];
      const isMarked = async () => (await backendFor(destination).buckets.findByName(names[0])).marks.length > 0;
      await moving.kill(isMarked, ...first, '--bwlimit', '100K');
      await eventually(async () => assert.match((await kube.get(buckets[0])).status.message, /is being copied here/));
      assert.deepEqual(await endpoints(), Array(4).fill(source.endpoint));
      assert.match(await moving.must(...first), /not final[^]*give their owner marks to/);
      assert.match((await backendFor(destination).buckets.findByName(names[0])).marks[0], /in\.transit$/);
      await moving.must(...first, '--final');
      await kube.ready(buckets[0]);
      const [tenant] = written(moving, 'tenant.yaml');
      assert.deepEqual(
        tenant.spec.buckets.map(({ name }) => name),
        ['site'],
      );
      await kube.apply(...written(moving, 'secrets.yaml'));
      await kube.ready(await kube.apply(tenant));

      const moved = [gone, stays].map(({ accesskey }) => moving.keysFor(accesskey));
      await source.mc('admin', 'user', 'remove', 's', gone.accesskey);
      await source.mc('admin', 'user', 'add', 's', stays.accesskey, newSecret());
      await kube.reaches(await follow(key), 'Failed', 'NotShared');
      await kube.reaches(await follow(buckets[2]), 'Pending', 'WaitingForMark');
      await moving.must('--final', '--buckets', names.slice(1).join());
      await kube.apply(...written(moving, 'secrets.yaml'), ...written(moving, 'tenant.yaml'));
      await kube.ready(buckets[2]);
      assert.deepEqual(
        await endpoints(),
        [destination, source, destination, source].map(({ endpoint }) => endpoint),
      );
      await kube.ready(await follow(buckets[1]));
      await kube.ready(key);
      assert.deepEqual(await endpoints(), Array(4).fill(destination.endpoint));

      const region = title === 'Garage' ? 'garage' : undefined;
      const reads = async (keys) =>
        (await s3Client(destination.endpoint, keys, region).status('GET', `/${names[0]}/0`)) === 200;
      await eventually(async () =>
        assert.deepEqual([await reads(moved[0]), await reads(moving.keysFor(stays.accesskey))], [false, true]),
      );
      await clientFrom(await secretIn(teams[0], 's3')).write(`/${names[0]}/1`, 'after the move');
      assert.match(await moving.must(), /1 object written: 1\n/);
      assert.deepEqual(await stopReading(), []);
    });

    test('all move at once when the store gets a new endpoint, and an annotation lets one start empty', async (t) => {
      const [destination, { source, space, sharing, tenant, buckets, key, names, endpoints, stopReading }] =
        await Promise.all([start(), company()]);
      t.after(stopReading);
      const place = [space.name, 'prod'];
      const moving = migration({ ...source, place }, { ...destination, place, sharing }, ...ACCEPTED);
      await moving.must('--final', '--buckets', ['site', ...names.slice(1)].join());
      await kube.apply(...written(moving, 'secrets.yaml'), ...written(moving, 'tenant.yaml'));
      await kube.reaches(buckets[0], 'Pending', 'WaitingForMark');
      const expected = [source, destination, destination, destination].map(({ endpoint }) => endpoint);
      await eventually(async () => assert.deepEqual(await endpoints(), expected));
      for (const item of [tenant, key, ...buckets.slice(1)]) await kube.ready(item);
      assert.deepEqual(await stopReading(), []);

      await kube.patch(buckets[0], { metadata: { annotations: { 'tenantry.dev/start-empty': 'true' } } });
      await kube.ready(buckets[0]);
      assert.deepEqual(await endpoints(), Array(4).fill(destination.endpoint));
    });
  });
}

test("a Tenant that takes the old one's place keeps its generated keys, its sharing and its consent", async () => {
  const [source, destination] = await Promise.all([startMinio(), startMinio()]);
  const [space, team] = [await world.space(source), unique('team')];
  const tenant = space.tenant({
    sharing: { namespaces: [team] },
    buckets: [{ name: 'site', connectionSecret: { name: 'site' }, sharedWith: [{ namespace: team, access: 'Read' }] }],
    accessKeys: [
      { name: 'backup', grants: [{ bucket: 'site', access: 'Read', prefix: 'pa' }] },
      { name: 'brought', credsSecret: { name: 'brought' }, grants: [{ bucket: 'site', access: 'Read' }] },
    ],
  });
  const storeRef = { name: 'prod', namespace: space.name };
  const grants = [{ bucketRef: { name: 'prod.site', namespace: space.name }, access: 'Read' }];
  const brought = newKeys('brought');
  await kube.ready(await kube.apply(namespace(team), secret(space.name, 'brought', brought), tenant));
  await kube.ready(await kube.apply(resource('AccessKey', team, 'reader', { storeRef, grants })));
  await source.s3.write('/site/page', 'text');

  const place = [space.name, 'prod'];
  const fromStore = await migration({ ...source, place }, { ...destination, place }).run('--dry-run');
  assert.match(fromStore.stdout, /Put that Tenant in --from/);
  assert.match(fromStore.stdout, /an AccessKey already manages it/);
  const others = [secret(space.name, 'brought', brought)];
  const moving = migration({ ...source, place, tenant, others }, { ...destination, place });
  const forecast = ['--dry-run', '--kubeconfig', world.cluster.kubeconfig];
  assert.match((await moving.run(...forecast)).stdout, /would refuse no team's resource/);
  const toGarage = await migration({ ...source, place, tenant }, { ...(await startGarage()), place }).run(...forecast);
  assert.match(toGarage.stdout, /would refuse:\n +AccessKey \S+prod.backup: Unsupported: .*prefix.*\n$/);
  assert.doesNotMatch(await moving.must(...FINAL), /Put that Tenant/);
  rmSync(join(moving.out, '.state'), { recursive: true });
  assert.doesNotMatch(await moving.must(), /Changed (at|on)/);
  await kube.apply(...written(moving, 'secrets.yaml'), ...written(moving, 'tenant.yaml'));
  for (const where of [
    [space.name, 'site'],
    [space.name, 'backup'],
    [team, 'reader'],
  ])
    await eventually(async () => {
      const values = await secretIn(...where);
      assert.deepEqual(
        [values.AWS_ENDPOINT_URL, await clientFrom(values).read('/site/page')],
        [destination.endpoint, 'text'],
      );
    });
  await eventually(() => s3Client(destination.endpoint, brought).read('/site/page'));
});

test('the switch changes nothing on the old server, though the API server is slow to take the new store', async (t) => {
  const [source, destination] = await Promise.all([startMinio(), startGarage()]);
  const [space, keys] = [await world.space(source), newKeys('app')];
  const tenant = space.tenant({
    users: [{ name: 'app', policies: ['readwrite'], deletionPolicy: 'Delete' }],
    buckets: [{ name: 'site', versioning: true }],
  });
  await kube.ready(await kube.apply(secret(space.name, 'app', keys), tenant));
  const place = [space.name, 'prod'];
  const moving = migration({ ...source, place, tenant }, { ...destination, place });
  await moving.must('--final', '--accept-loss', 'policies,versions,unlisted');
  t.after(await delayUpdates(kube, 'objectstores', 1000));

  await kube.apply(...written(moving, 'secrets.yaml'), ...written(moving, 'tenant.yaml'));
  await kube.ready(tenant);
  const { identities, settings } = backendFor(source);
  assert.deepEqual(
    [[...(await identities.listUsers()).keys()], await settings.versioning.read('site')],
    [[keys.accesskey], {}],
  );
});

test("a Bucket that has left a store still counts against its limits, and loses its key with the store's sharing", async () => {
  const [first, second] = await Promise.all([startMinio(), startMinio()]);
  const [space, other, team] = [await world.space(first), await world.space(second), unique('team')];
  const store = space.store({ sharing: { namespaces: [team], limits: { buckets: 1 } } });
  await kube.apply(namespace(team), store, other.store({ sharing: { namespaces: [team] } }));
  const bucket = (name, { name: where }) =>
    resource('Bucket', team, name, { name, storeRef: { name: 'prod', namespace: where }, connectionSecret: { name } });
  const { bucketName } = await kube.ready(await kube.apply(bucket('one', space)));
  const app = clientFrom(await secretIn(team, 'one'));
  await kube.reaches(await kube.apply(bucket('one', other)), 'Pending', 'WaitingForMark');
  await kube.reaches(await kube.apply(bucket('two', space)), 'Failed', 'OverLimit');
  await kube.ready(await kube.apply(bucket('one', space)));

  await kube.reaches(await kube.apply(bucket('one', other)), 'Pending', 'WaitingForMark');
  await app.write(`/${bucketName}/object`, 'text');
  await kube.patch(store, { spec: { sharing: { namespaces: [] } } });
  await eventually(async () => (await app.status('GET', `/${bucketName}/object`)) === 403, 120_000, 500);
});
