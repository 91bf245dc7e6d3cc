import assert from 'node:assert/strict';
import { randomBytes } from 'node:crypto';
import { existsSync, readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { after, before, describe, test } from 'node:test';
import { allow, MARKER, newKeys } from '../support/manifests.ts';
import { migration, ODD_NAMES, pathOf } from '../support/migration.ts';
import { CLI, Daemon, eventually, stopAll, tempFile, tenantry } from '../support/processes.ts';
import { behindProxy } from '../support/programs/proxy.ts';
import { abilitiesOf, s3Client } from '../support/s3.ts';
import { backendFor, startGarage, startMinio, startRustfs } from '../support/programs/servers.ts';
import { without } from '../support/tools.ts';
import { startWebhook } from '../support/programs/webhook.ts';

const keysNamed = (accesskey) => ({ ...newKeys(), accesskey });
const KEYS = Object.fromEntries(
  ['writer', 'reader', 'drop', 'off', 'robot', 'narrow'].map((name) => [name, keysNamed(name)]),
);
const policyFile = (policy) => tempFile('policy.json', JSON.stringify(policy));
const READ = ['s3:GetObject', 's3:ListBucket'];
const LARGE = randomBytes(17 * 2 ** 20).toString('hex');

let minio, cold, hook;
after(stopAll);
before(async () => {
  [minio, cold, hook] = await Promise.all([startMinio({ scansOften: true }), startMinio(), startWebhook()]);
  await cold.s3.write('/cold');
  const steps = [
    `admin config set s notify_webhook:hook endpoint=${hook.origin}`,
    'admin service restart --json s',
    'mb s/data s/other',
    `admin policy create s rw ${policyFile(allow(['s3:*'], 'data*'))}`,
    `admin policy create s ro ${policyFile(allow(READ, 'data*'))}`,
    `admin policy create s drop ${policyFile(allow(['s3:PutObject'], 'data/in/*'))}`,
    ...['writer', 'reader', 'drop', 'off'].map((name) => `admin user add s ${name} ${KEYS[name].secretkey}`),
    ...['rw --user writer', 'rw --user off', 'drop --user drop'].map((what) => `admin policy attach s ${what}`),
    'admin group add s readers reader',
    'admin policy attach s ro --group readers',
    'admin user disable s off',
    `admin user svcacct add s writer --access-key robot --secret-key ${KEYS.robot.secretkey}`,
    `admin user svcacct add s ${minio.keys.accesskey} --access-key narrow --secret-key ${KEYS.narrow.secretkey} --policy ${policyFile(allow(READ, 'other*'))}`,
    `ilm tier add minio s COLD --endpoint ${cold.endpoint} --access-key ${cold.keys.accesskey} --secret-key ${cold.keys.secretkey} --bucket cold`,
    'ilm rule add s/data --prefix tiered --transition-days 0 --transition-tier COLD',
    'ilm rule add s/data --prefix old/ --expire-days 30',
    'version enable s/other',
    'quota set s/data --size 1GiB',
  ];
  for (const step of steps) await eventually(() => minio.mc(...step.split(' ')), 10_000, 500);
  for (const name of ODD_NAMES) await minio.s3.write(pathOf('data', name), name.endsWith('/') ? '' : name);
  await minio.s3.must('PUT', '/data/page.html', '<p>', {
    'Content-Type': 'text/html',
    'x-amz-meta-author': 'ana',
    'x-amz-tagging': 'a=1',
  });
  await Promise.all([
    minio.s3.write('/data/empty', ''),
    minio.s3.write('/data/tiered', 'far away'),
    minio.mc.withInput(LARGE)('pipe', '--part-size', '16MiB', 's/data/large'),
  ]);
  await minio.s3.must('PUT', '/other/secret', 'one', { 'x-amz-server-side-encryption': 'AES256' });
  await minio.s3.must('PUT', '/other/secret', 'two', { 'x-amz-server-side-encryption': 'AES256' });
  await minio.mc('event', 'add', 's/data', 'arn:minio:sqs::hook:webhook', '--event', 'put');
  await eventually(async () => (await minio.s3.storageClass('/data/tiered')) === 'COLD');
});

const ALL_LOSSES = ['--accept-loss', 'versions,tags,encryption,policies,tiering,settings,names'];

async function ownerOf(server) {
  if (server.s3) return server.s3;
  const { accessKeyId, secretAccessKey } = await server.call('CreateKey', { name: 'test' });
  for (const bucket of ['data', 'other'])
    await server.garage('bucket', 'allow', bucket, '--read', '--write', '--key', accessKeyId);
  return s3Client(server.endpoint, { accesskey: accessKeyId, secretkey: secretAccessKey }, 'garage');
}

for (const [title, start, skip] of [
  ['Garage', startGarage],
  [
    'RustFS',
    () => startRustfs({ more: { RUSTFS_NOTIFY_ENABLE: true, RUSTFS_OUTBOUND_ALLOW_ORIGINS: hook.origin } }),
    without('RUSTFS_BIN'),
  ],
]) {
  describe(`from MinIO to ${title}`, { skip }, () => {
    let destination, source, moving, owner;
    before(async () => {
      [destination, source] = await Promise.all([start(), behindProxy(minio)]);
      moving = migration(source, destination);
    });

    test('what cannot move is counted, and stops it before any write', async () => {
      const { code, stdout, stderr } = await moving.run('--accept-loss', 'versions');
      assert.deepEqual([code, existsSync(moving.out)], [1, false], stdout + stderr);
      for (const line of ['other: old versions of objects: 1', 'other: encrypted objects: 1', 'tier COLD'])
        assert.ok(stdout.includes(line), `${line} is not in:\n${stdout}${stderr}`);
      assert.equal(stdout.includes('age starts again'), title === 'Garage');
      assert.equal(stdout.includes('data: tagged objects: 1'), title === 'Garage');
      assert.equal(/names \(1\).*\n.*data: line/.test(stdout), title === 'RustFS', stdout);
      assert.match(stderr, /Nothing was written.*--accept-loss versions,encryption,/);
      assert.equal((await moving.run('--dry-run')).code, 2);
    });

    test('killed halfway and run again, every object arrives as it was, with no event and no write to the source', async () => {
      const eventsBefore = hook.received.length;
      const first = new Daemon(
        process.execPath,
        [CLI, ...moving.args, ...ALL_LOSSES, '--bwlimit', '2M'],
        {},
        () => source.lines(/^GET \/data\/large/).length > 0,
      );
      await first.start();
      assert.notEqual(await first.stop('SIGTERM'), 0);
      owner = await ownerOf(destination);
      assert.equal(await owner.status('HEAD', '/data/large'), 404);
      assert.equal(await owner.status('GET', '/data?lifecycle'), 404);

      const { code, stdout, stderr } = await moving.run(...ALL_LOSSES);
      assert.equal(code, 0, stdout + stderr);
      for (const name of ODD_NAMES.filter((name) => title !== 'RustFS' || !name.includes('\n')))
        assert.equal(await owner.read(pathOf('data', name)), name.endsWith('/') ? '' : name);
      assert.deepEqual(await Promise.all(['/data/empty', '/data/tiered', '/other/secret'].map(owner.read)), [
        '',
        'far away',
        'two',
      ]);
      assert.ok((await owner.read('/data/large')) === LARGE);
      const { headers } = await owner.send('HEAD', '/data/page.html');
      assert.deepEqual([headers['content-type'], headers['x-amz-meta-author']], ['text/html', 'ana']);
      assert.match(await owner.read('/data?lifecycle'), /<Days>30</);
      assert.deepEqual(
        [source.writes(), hook.received.length, (stdout + stderr).includes(MARKER)],
        [[], eventsBefore, false],
      );
      assert.equal(statSync(join(moving.out, 'secrets.yaml')).mode & 0o777, 0o600);
      assert.doesNotMatch(readFileSync(join(moving.out, 'tenant.yaml'), 'utf8'), new RegExp(MARKER));
      assert.match((await tenantry(['plan', moving.out])).stdout, /No changes/);
    });

    test('run again, it copies only the difference, and leaves what was written at the destination', async () => {
      const before = moving.keysFor('writer');
      await Promise.all([
        minio.s3.write('/data/a%2Bb', `A+B for ${title}`),
        minio.s3.write(`/data/new-${title}`, 'new'),
        // RustFS takes no upload under a new quota until it has measured the bucket.
        eventually(() => owner.must('PUT', '/data/with%20space', undefined, { 'x-amz-copy-source': '/data/tiered' })),
      ]);
      const { code, stdout, stderr } = await moving.run(...ALL_LOSSES);
      assert.deepEqual([code, /data: sent 2 objects/.test(stdout)], [0, true], stdout + stderr);
      assert.match(stdout, /left so:\n {2}data: 1 object written: with space\n/);
      assert.equal(await owner.read('/data/a%2Bb'), `A+B for ${title}`);

      await minio.s3.write('/data/with%20space', 'changed');
      const clash = await moving.run(...ALL_LOSSES);
      assert.deepEqual([clash.code, /data: with space was changed on both sides/.test(clash.stdout)], [1, true]);
      assert.equal(await owner.read('/data/with%20space'), 'far away');

      await Promise.all([
        owner.must('DELETE', '/data/with%20space'),
        minio.s3.write('/data/with%20space', 'with space'),
        minio.s3.write('/data/a%2Bb', 'a+b'),
      ]);
      assert.equal((await moving.run(...ALL_LOSSES, '--read-all')).code, 0);
      assert.deepEqual([await owner.read('/data/with%20space'), moving.keysFor('writer')], ['with space', before]);
      assert.equal((await moving.run(...ALL_LOSSES, '--dry-run')).code, 0);
    });

    test('each key does what it did before, and no more', async () => {
      for (const [name, keys] of Object.entries(KEYS)) {
        const now = moving.keysFor(name);
        if (title === 'RustFS') assert.deepEqual(now, keys);
        // A grant cannot be for a prefix there, and must not be wider.
        else if (name === 'drop') assert.equal(now, undefined);
        for (const [bucket, folder] of now
          ? [
              ['data', ''],
              ['data', 'in/'],
              ['other', ''],
            ]
          : []) {
          const [was, is] = [
            s3Client(minio.endpoint, keys),
            s3Client(destination.endpoint, now, title === 'Garage' ? 'garage' : undefined),
          ];
          assert.equal(
            await abilitiesOf(is, owner, bucket, folder),
            await abilitiesOf(was, minio.s3, bucket, folder),
            `${name} on ${bucket}/${folder}`,
          );
        }
      }
      await minio.mc('rm', '--force', '--versions', '--recursive', 's/other/object');
    });
  });
}

test('from MinIO to MinIO, a disabled user arrives disabled, with its policy', async () => {
  const [source, destination] = await Promise.all([startMinio(), startMinio()]);
  const { identities } = backendFor(source);
  await identities.writeUser({ accessKey: 'off', secretKey: KEYS.off.secretkey });
  await identities.attachPolicies('off', ['readonly']);
  await identities.setUserEnabled('off', false);
  await source.s3.write('/data');
  await migration(source, destination).must();
  const arrived = await backendFor(destination).identities.readUser('off');
  assert.deepEqual(arrived, { enabled: false, policies: ['readonly'] });
});

test('from Garage to MinIO, a key keeps its id, its secret and its grants, and names that MinIO refuses are a loss', async () => {
  const [garage, empty] = await Promise.all([startGarage(), startMinio()]);
  for (const bucket of ['data', 'other', 'closed']) await garage.garage('bucket', 'create', bucket);
  const owner = await ownerOf(garage);
  for (const name of ['a b+c', 'a//b', 'x'.repeat(256)]) await owner.write(pathOf('data', name), 'text');
  const moving = migration(garage, empty);
  assert.match((await moving.run()).stderr, /bucket closed: no key may read it/);
  const refused = await moving.run('--buckets', 'data', '--accept-loss', 'settings');
  assert.match(refused.stdout, /names \(2\).*\n.*data: a\/\/b\n.*data: xxx/);
  assert.match(refused.stderr, /Nothing was written/);
  const { code, stdout, stderr } = await moving.run('--buckets', 'data', '--accept-loss', 'settings,names');
  assert.equal(code, 0, stdout + stderr);
  const [{ id }] = await garage.call('ListKeys');
  await garage.call('CreateBucket', { localAlias: { accessKeyId: id, alias: 'local' } });
  await garage.garage('bucket', 'delete', '--yes', 'closed');
  assert.match((await moving.run('--dry-run')).stdout, /buckets \(1\).*\n.*it has no global name/);
  const app = s3Client(empty.endpoint, {
    accesskey: id,
    secretkey: (await garage.call(`GetKeyInfo?id=${id}&showSecretKey=true`)).secretAccessKey,
  });
  assert.deepEqual([await app.read('/data/a%20b%2Bc'), await app.status('PUT', '/another')], ['text', 403]);
});

test('an object that MinIO would hide under another is a loss, even if it was copied before the other came', async () => {
  const [garage, empty] = await Promise.all([startGarage(), startMinio()]);
  for (const bucket of ['data', 'other']) await garage.garage('bucket', 'create', bucket);
  const owner = await ownerOf(garage);
  for (const name of ['a.txt', 'a/', 'a/early', 'ab/c']) await owner.write(pathOf('data', name), '');
  const moving = migration(garage, empty);
  assert.equal((await moving.run('--accept-loss', 'settings')).code, 0);

  for (const name of ['a', 'a/late/deep']) await owner.write(pathOf('data', name), '');
  const refused = await moving.run('--accept-loss', 'settings');
  assert.match(refused.stdout, /names \(2\).*\n.*data: a\/early\n.*data: a\/late\/deep\n/);
  assert.deepEqual([refused.code, await empty.s3.status('HEAD', '/data/a')], [1, 404]);
  const { code, stdout, stderr } = await moving.run('--accept-loss', 'settings,names');
  assert.deepEqual([code, /data: 4 objects match/.test(stdout)], [0, true], stdout + stderr);
});

test('one server twice, other data, and a key that cannot read are refused before any copy', async () => {
  const watched = await behindProxy(cold);
  const blind = keysNamed('blind');
  const denial = { Effect: 'Deny', Action: ['s3:GetObject'], Resource: ['arn:aws:s3:::data/empty'] };
  const policy = {
    Version: '2012-10-17',
    Statement: [...allow(['s3:*']).Statement, { Effect: 'Allow', Action: ['admin:*'] }, denial],
  };
  for (const step of [
    `policy create s blind ${policyFile(policy)}`,
    `user add s blind ${blind.secretkey}`,
    'policy attach s blind --user blind',
  ])
    await minio.mc('admin', ...step.split(' '));
  await cold.s3.write('/other');
  await cold.s3.write('/other/theirs', 'text');
  const plain = migration(minio, watched);
  for (const [{ code, stderr }, why] of [
    [await migration(cold, watched).run(), /the same server/],
    [await plain.run(...ALL_LOSSES), /bucket other already holds other data/],
    [await migration({ ...minio, keys: blind }, watched).run('--buckets', 'data'), /the object empty cannot be read/],
  ])
    assert.deepEqual([code, why.test(stderr)], [1, true], stderr);
  assert.deepEqual(watched.writes(), []);
});
