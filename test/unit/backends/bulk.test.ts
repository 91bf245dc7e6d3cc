// When a read of the whole store is used, and what happens when it goes wrong.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { inspect } from 'node:util';
import { zipSync } from 'fflate';
import { EVERYTHING, inBulk } from '../../../backends/contract/bulk.ts';
import { FakeRustfs } from '../../support/fakes/rustfs.ts';
import { MARKER } from '../../support/manifests.ts';
import { backendFor } from '../../support/programs/servers.ts';

const zipOf = (files) =>
  Buffer.from(zipSync(Object.fromEntries(Object.entries(files).map(([path, text]) => [path, Buffer.from(text)]))));
const tagging = (key, value) =>
  `<Tagging><TagSet><Tag><Key>${key}</Key><Value>${value}</Value></Tag></TagSet></Tagging>`;

/** `exported` answers for the export, a few bytes at a time. */
function serverWith(count, exported, backend = 'rustfs') {
  const [fake, paths] = [new FakeRustfs(), []];
  for (let index = 0; index < count; index++)
    fake.createBucket(`b-${index}`).settings.tagging = tagging('from', 'server');
  const transport = async (request) => {
    paths.push(request.path);
    if (!exported || !request.path.includes('export-bucket')) return fake.handle(request);
    for (let at = 0; exported.status === 200 && at < exported.body.length; at += 7)
      request.onData(exported.body.subarray(at, at + 7));
    return { headers: {}, ...exported, ...(exported.status === 200 && { body: Buffer.alloc(0) }) };
  };
  const real = backendFor({ external: { backend, endpoint: 'http://fake.test' }, keys: fake.keys, transport });
  const reading = (buckets) => inBulk(real, () => ({ buckets, identities: 0 }));
  return { fake, real, reading, paths, exports: () => paths.filter((path) => path.includes('export-')).length };
}

for (const [wanted, onServer, exports] of [
  [19, 19, 0],
  [20, 80, 1],
  [20, 81, 0],
  [Infinity, 3, 1],
])
  test(`${wanted} of ${onServer} buckets are read ${exports ? 'at once' : 'one by one'}`, async () => {
    const server = serverWith(onServer);
    assert.deepEqual(await server.reading(wanted).settings.tags.read('b-1'), { from: 'server' });
    assert.deepEqual([server.exports(), server.paths.some((path) => path.includes('tagging'))], [exports, !exports]);
  });

const WHOLE = zipOf({ 'b-0/tagging.xml': tagging('from', 'export') });
for (const [what, reply] of Object.entries({
  'is refused': { status: 403, body: Buffer.from('<Error><Code>AccessDenied</Code></Error>') },
  'is no archive': { status: 200, body: Buffer.from('{}') },
  'is empty': { status: 200, body: Buffer.alloc(0) },
  'lacks its end': { status: 200, body: WHOLE.subarray(0, -30) },
  'has a file past the limit': { status: 200, body: zipOf({ 'b-0/policy.json': ' '.repeat(3e6) }) },
}))
  test(`an export that ${what} is not used, and not asked for again`, async () => {
    const server = serverWith(1, reply);
    for (let round = 0; round < 2; round++)
      assert.deepEqual(await server.reading(Infinity).settings.tags.read('b-0'), { from: 'server' });
    assert.equal(server.exports(), 1);
  });

test('a bucket that MinIO broke off in is not taken to lack its other settings', async () => {
  const body = zipOf({
    'b-0/tagging.xml': tagging('from', 'export'),
    'b-0/bucket-targets.json': '<BucketTargets></BucketTargets>',
    'b-1/notification.xml': '<NotificationConfiguration></NotificationConfiguration>',
  });
  const { settings } = serverWith(2, { status: 200, body }, 'minio').reading(Infinity);
  assert.deepEqual(
    [await settings.tags.read('b-0'), await settings.tags.read('b-1')],
    [{ from: 'export' }, { from: 'server' }],
  );
});

test('no key of a replication target or a user is kept', async () => {
  const server = serverWith(1);
  const target = { arn: 'arn:rustfs:replication::1:copy', credentials: { secretKey: MARKER } };
  server.fake.bucket('b-0').remoteTargets.set(target.arn, target);
  server.fake.admin.users.set('ana', { secretKey: MARKER, status: 'enabled', policies: [], serviceAccounts: ['key'] });
  server.fake.admin.accounts.set('key', { secretKey: MARKER, status: 'on' });
  const bulk = inBulk(server.real, () => EVERYTHING);
  await bulk.settings.replication.read('b-0');
  assert.ok(server.paths.some((path) => path.includes('list-remote-targets')));
  const kept = inspect(await bulk.identities.exported(), { depth: null });
  assert.deepEqual([kept.includes("'key'"), kept.includes(MARKER)], [true, false]);
});

test('a routine read, and a plan on RustFS, never make the server load its policies', async () => {
  for (const wanted of [
    { ...EVERYTHING, isRoutine: true },
    { buckets: 0, identities: 100 },
  ]) {
    const server = serverWith(0);
    server.fake.admin.users.set('ana', { status: 'enabled', policies: [] });
    assert.equal((await inBulk(server.real, () => wanted).identities.readUser('ana')).enabled, true);
    assert.deepEqual(server.paths, ['/rustfs/admin/v3/list-users']);
  }
});

test('marks are found from one export, and an old export never hides a newer mark', async () => {
  const server = serverWith(30);
  server.fake.bucket('b-7').settings.tagging = tagging('tenantry.dev/owner', 'tnt.o.first');
  const old = server.reading(30);
  await old.buckets.findByName('b-0');
  assert.equal((await server.real.buckets.findByMark('tnt.o.first')).id, 'b-7');
  assert.equal(server.paths.filter((path) => path.includes('tagging')).length, 1);

  await server.real.buckets.addMark('b-8', 'tnt.o.second');
  assert.deepEqual((await old.buckets.findByName('b-8')).marks, []);
  for (const from of [server.real, old]) assert.equal((await from.buckets.findByMark('tnt.o.second')).id, 'b-8');
});

const singleReads = ({ paths }) =>
  paths.filter((path) => path.includes('tagging')).map((path) => path.split(/[/?]/)[1]);

test('marks that were learnt ahead take no second export, and what was made or marked since is found', async () => {
  const server = serverWith(30);
  const mark = (name) => (server.fake.bucket(name).settings.tagging = tagging('tenantry.dev/owner', `tnt.o.${name}`));
  for (let index = 1; index < 30; index++) mark(`b-${index}`);
  await server.real.buckets.learnMarks();
  server.fake.createBucket('late');
  for (const name of ['b-0', 'late']) mark(name);
  assert.equal(await server.real.buckets.findByMark('tnt.o.new'), undefined);
  assert.deepEqual([server.exports(), singleReads(server)], [1, ['b-0', 'late']]);
  for (const name of ['b-0', 'b-7', 'late'])
    assert.equal((await server.real.buckets.findByMark(`tnt.o.${name}`)).id, name);
});

test('a search waits for the marks that are being learnt, and drops them if another cluster has held the server', async () => {
  for (const isForgotten of [false, true]) {
    const server = serverWith(30);
    for (const [name, { settings }] of server.fake.buckets) settings.tagging = tagging('tenantry.dev/owner', name);
    const { buckets } = server.real;
    const handle = server.fake.handle.bind(server.fake);
    server.fake.handle = (request) => {
      if (isForgotten && request.path.includes('export-') && server.exports() === 1) buckets.forgetMarks();
      return handle(request);
    };
    await Promise.all([buckets.learnMarks(), buckets.findByMark('tnt.o.new')]);
    assert.equal(server.exports(), isForgotten ? 2 : 1);
  }
});

test('the keys of one resync share one read of a bucket, but not its absence, and a command shares none', async () => {
  for (const isRoutine of [true, false]) {
    const server = serverWith(1);
    const { buckets } = inBulk(server.real, () => ({ buckets: 1, identities: 20, isRoutine }));
    for (let key = 0; key < 20; key++) assert.equal((await buckets.findById('b-0')).id, 'b-0');
    assert.equal(singleReads(server).length, isRoutine ? 1 : 20);
    assert.equal(await buckets.findByName('late'), undefined);
    server.fake.createBucket('late');
    assert.equal((await buckets.findByName('late')).id, 'late');
  }
});
