// What takes access away waits for nothing else, and what is not known yet takes none away.
import assert from 'node:assert/strict';
import { after, before, describe, test } from 'node:test';
import { ref } from '../../support/programs/kube.ts';
import { namespace, newKeys, resource, secret, unique, valuesOf, allow } from '../../support/manifests.ts';
import { eventually } from '../../support/processes.ts';
import { behindProxy, s3Error } from '../../support/programs/proxy.ts';
import { abilitiesOf, clientFrom, s3Client } from '../../support/s3.ts';
import { backendFor, startMinio, startRustfs } from '../../support/programs/servers.ts';
import { without } from '../../support/tools.ts';
import { startWorld } from '../../support/world.ts';

let world, kube, minio;
before(async () => {
  [world, minio] = await Promise.all([startWorld({ env: { RESYNC: '1h', RETRY: '300ms' } }), startMinio()]);
  kube = world.kube;
});
after(() => world.stop());

async function spaceOn(server) {
  const space = await world.space(server);
  await kube.ready(await kube.apply(space.store()));
  const appOf = async (name) => clientFrom(valuesOf(await kube.get(ref('Secret', space.name, name))));
  return { ...space, appOf };
}

async function bucketsOn({ s3 }, count, length = 20) {
  const names = Array.from({ length: count }, () => unique('b'.repeat(length - 9)));
  for (const name of names) await s3.write(`/${name}`);
  return names;
}

const grantsOn = (buckets, access, more) => buckets.map((bucket) => ({ bucket, access, ...more?.(bucket) }));

for (const [title, start, skip] of [
  ['MinIO', () => minio],
  ['RustFS', startRustfs, without('RUSTFS_BIN')],
]) {
  describe(title, { skip }, () => {
    let server, space, buckets;
    before(async () => {
      space = await spaceOn((server = await start()));
      buckets = await bucketsOn(server, 64, 63);
    });

    test('Read and Write add up to no more than both', async () => {
      const grants = ['Read', 'Write'].flatMap((access) => grantsOn(buckets.slice(0, 1), access));
      await kube.ready(await kube.apply(space.item('AccessKey', 'both', { grants })));
      assert.equal(await abilitiesOf(await space.appOf('both'), server.s3, buckets[0]), 'get list put');
    });

    test('one key takes 64 grants on buckets with the longest names', async () => {
      const grants = buckets.map((bucket, index) => ({ bucket, access: ['ReadWrite', 'Read', 'Write'][index % 3] }));
      await kube.ready(await kube.apply(space.item('AccessKey', 'many', { grants })));
      const app = await space.appOf('many');
      const abilities = [];
      for (const bucket of buckets.slice(-3)) abilities.push(await abilitiesOf(app, server.s3, bucket));
      assert.deepEqual(abilities, ['get list', 'put', 'get list put delete']);
    });

    test('a service account is told which grants have no room, and keeps what it has, less what was taken', async () => {
      await kube.apply(secret(space.name, 'app', newKeys()), space.item('User', 'app', { policies: ['readwrite'] }));
      const account = (some) =>
        space.item('AccessKey', 'account', { user: 'app', grants: grantsOn(some, 'ReadWrite') });
      await kube.ready(await kube.apply(account(buckets.slice(-2))));
      const { message } = await kube.reaches(
        await kube.apply(account(buckets.slice(0, -1))),
        'Failed',
        'LimitExceeded',
      );
      assert.match(message, /^spec\.grants: the policy of a service account .* has no room for \d+ of them/);
      const app = await space.appOf('account');
      const abilities = [];
      for (const bucket of [buckets[0], ...buckets.slice(-2)])
        abilities.push(await abilitiesOf(app, server.s3, bucket));
      assert.deepEqual(abilities, ['get list put delete', 'get list put delete', '']);
    });
  });
}

test('a grant ends though the server refuses, or fails on, what is added with it', async () => {
  const proxy = await behindProxy(minio);
  const space = await spaceOn(proxy);
  for (const [name, answer] of [
    ['refused', s3Error(400, 'EntityTooLarge')],
    ['failed', s3Error(500, 'InternalError')],
  ]) {
    const [kept, taken, added] = await bucketsOn(minio, 3);
    const key = (some) => space.item('AccessKey', name, { grants: grantsOn(some, 'Read') });
    await kube.ready(await kube.apply(key([kept, taken])));
    proxy.intercept = ({ body }) => body.includes(added) && answer;
    await kube.apply(key([kept, added]));
    const app = await space.appOf(name);
    await eventually(async () => (await abilitiesOf(app, minio.s3, taken)) === '');
    assert.equal(await abilitiesOf(app, minio.s3, kept), 'get list');
  }
});

test('Retry-After does not hold up a key that is to be disabled', async () => {
  const proxy = await behindProxy(minio);
  const space = await spaceOn(proxy);
  const [bucket] = await bucketsOn(minio, 1);
  const key = space.item('AccessKey', 'key', { grants: grantsOn([bucket], 'Read') });
  await kube.ready(await kube.apply(key));
  proxy.fail(/./, s3Error(503, 'XMinioServerNotInitialized', 'starting', { 'retry-after': '3600' }));
  await kube.reaches(await kube.patch(space.store(), { spec: { region: 'us-east-1' } }), 'Pending');
  await kube.reaches(await kube.patch(key, { spec: { disabled: true } }), 'Pending');
  proxy.heal();
  await kube.reaches(key, 'Ready', 'Disabled');
});

test('a mistake in one entry of a Tenant holds back only that entry', async () => {
  const [space, team] = [await world.space(minio), unique('team')];
  const [open, other] = [unique('open'), unique('other')];
  const tenant = space.tenant({
    sharing: { namespaces: [team] },
    accessKeys: [{ name: 'key', grants: [] }],
    buckets: [{ name: open, anonymous: 'Public' }, { name: other }],
  });
  const theirs = resource('Bucket', team, 'data', { name: 'data', storeRef: { name: 'prod', namespace: space.name } });
  await kube.ready(await kube.apply(namespace(team), tenant));
  await kube.ready(await kube.apply(theirs));

  const twice = { rules: [1, 2].map((days) => ({ id: 'same', expiration: { days } })) };
  await kube.apply(
    space.tenant({
      buckets: [
        { name: open, anonymous: 'Private' },
        { name: other, lifecycle: twice },
      ],
    }),
  );
  assert.match((await kube.reaches(tenant, 'Failed', 'InvalidSpec')).message, /spec\.buckets\[1\]/);
  await eventually(async () => (await s3Client(minio.endpoint).status('PUT', `/${open}/object`, 'x')) === 403);
  await kube.reaches(theirs, 'Failed', 'NotShared');
  await kube.gone(ref('AccessKey', space.name, 'prod.key'));
  assert.equal((await kube.get(ref('Bucket', space.name, `prod.${other}`))).metadata.generation, 1);
});

test('a Group keeps members whose Users wait for their Secrets, whatever they are called', async () => {
  const [space, { identities, groups }] = [await world.space(minio), backendFor(minio)];
  const people = { ana: { ...newKeys(), accesskey: 'ana' }, ben: newKeys() };
  const members = Object.values(people)
    .map(({ accesskey }) => accesskey)
    .sort();
  for (const { accesskey, secretkey } of Object.values(people))
    await identities.writeUser({ accessKey: accesskey, secretKey: secretkey });
  await groups.setMembership('staff', members, true);
  const users = Object.keys(people).map((name) => ({ name, adopt: true }));
  const tenant = space.tenant({ users, groups: [{ name: 'staff', members: Object.keys(people), adopt: true }] });
  await kube.apply(tenant);
  await kube.reaches(ref('Group', space.name, 'prod.staff'), 'Pending', 'WaitingForUser');
  assert.deepEqual((await groups.read('staff')).members.sort(), members);
  await kube.apply(...Object.entries(people).map(([name, keys]) => secret(space.name, name, keys)));
  await kube.ready(tenant);
  assert.deepEqual((await groups.read('staff')).members.sort(), members);
});

test('the first Secret of an AccessKey waits for the name of its bucket', async () => {
  const space = await spaceOn(minio);
  const key = space.item('AccessKey', 'early', { grants: [{ bucketRef: { name: 'late' }, access: 'Read' }] });
  await kube.reaches(await kube.apply(key), 'Pending', 'WaitingForBucket');
  assert.equal(await kube.get(ref('Secret', space.name, 'early')), undefined);
  await kube.apply(space.item('Bucket', 'late'));
  await kube.ready(key);
  assert.match(valuesOf(await kube.get(ref('Secret', space.name, 'early'))).BUCKET_NAME, /^late-/);
});

test('a mistake in storeRef can be corrected until the Policy has reached a store', async () => {
  const space = await spaceOn(minio);
  const [name, document] = [unique('reader'), { inline: allow(['s3:GetObject']) }];
  const policy = (store) => space.item('Policy', name, { document, storeRef: { name: store } });
  await kube.reaches(await kube.apply(policy('prdo')), 'Pending', 'WaitingForStore');
  await kube.ready(await kube.apply(policy('prod')));
  await assert.rejects(kube.apply(policy('other')), /storeRef is immutable/);
});
