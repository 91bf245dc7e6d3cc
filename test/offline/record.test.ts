// What `apply` remembers on the server.
import assert from 'node:assert/strict';
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { after, before, test } from 'node:test';
import { loadAll } from 'js-yaml';
import { startFakeRustfs } from '../support/fakes/rustfs.ts';
import {
  allow,
  asStream,
  MARKER,
  newKeys,
  newSecret,
  resource,
  secret,
  unique,
  valuesOf,
} from '../support/manifests.ts';
import { startSeaweedfs } from '../support/programs/plain-servers.ts';
import { CLI, eventually, run, stopAll, tempDir, tempFile, tenantry } from '../support/processes.ts';
import { behindProxy, htmlPage } from '../support/programs/proxy.ts';
import { seededRandom } from '../support/random.ts';
import { clientFrom, s3Client } from '../support/s3.ts';
import { REMOTE, runSeries } from '../support/samples/series.ts';
import { backendFor, startGarage, startMinio, startRustfs } from '../support/programs/servers.ts';
import { without } from '../support/tools.ts';
import { commonKeyringOf } from '../../engine/kinds/access-key/keyring-names.ts';

let minio, garage;
before(async () => ([minio, garage] = await Promise.all([startMinio(), startGarage()])));
after(stopAll);

/** A Tenant of its own on the server. Each run resolves to its exit code and all that it printed. */
function tenantOn(server, name = unique('prod')) {
  const tenant = (spec) =>
    resource('Tenant', undefined, name, { external: server.external, credsSecret: { name: 'root' }, ...spec });
  const filesOf = (spec, more = []) => asStream([secret(undefined, 'root', server.keys), tenant(spec), ...more]);
  async function command(args, spec, more) {
    const { code, stdout, stderr } = await tenantry([...args.split(' '), '-'], { input: filesOf(spec, more) });
    assert.ok(!(stdout + stderr).includes(MARKER));
    return `${code} ${stdout}${stderr}`;
  }
  const [{ records }, key] = [backendFor(server), `applied/default/${name}`];
  const record = {
    read: () => records.get('tnt.records', key),
    write: (text) => (text ? records.put('tnt.records', key, text, false) : records.remove('tnt.records', key)),
  };
  return { name, command, filesOf, record };
}

const SERVERS = [
  ['MinIO', () => minio],
  ['RustFS', startRustfs, without('RUSTFS_BIN')],
  ['Garage', () => garage],
  ['SeaweedFS', startSeaweedfs],
];

for (const [title, start, skip] of SERVERS) {
  test(`on ${title}, of runs that start at once, one makes the keys and none revokes them`, { skip }, async () => {
    const [{ command }, name] = [tenantOn(await start()), unique('logs')];
    const spec = { buckets: [{ name, connectionSecret: { name: 'logs' } }] };
    const files = [1, 2, 3].map(() => join(tempDir(), 'keys.yaml'));
    const results = await Promise.all(files.map((file) => command(`apply --secrets-out ${file}`, spec)));
    const written = files.filter((file) => existsSync(file));
    assert.deepEqual([written.length, results.filter((text) => text.startsWith('0 ')).length], [1, 1], results.join());
    for (const text of results) assert.match(text, /^0 |supply that Secret/);
    const [values] = loadAll(readFileSync(written[0], 'utf8')).map(valuesOf);
    await clientFrom(values).write(`/${name}/object`, 'text');

    assert.match(await command(`apply --secrets-out ${written[0]}`, {}), /^0 [^]*it revokes key/);
    assert.equal(await clientFrom(values).status('GET', `/${name}/object`), 403);
    assert.equal(readFileSync(written[0], 'utf8'), '');
  });
}

for (const [title, start, skip] of [
  ['MinIO', startMinio],
  ['RustFS', startRustfs, without('RUSTFS_BIN')],
  ['Garage', startGarage],
])
  test(`on ${title}, edits, reverts and kills leave what the files say`, { skip }, async (t) => {
    t.mock.method(console, 'error', () => undefined);
    let kills = 0;
    for (let seed = 1; seed <= Number(process.env.APPLY_SEEDS ?? 1); seed++)
      kills += await runSeries(await start(), seededRandom(seed), 8);
    assert.ok(kills > 0);
  });

test('what leaves the files is undone, its data stays, and it comes back as it was', async () => {
  const [{ command, record }, name, ann] = [tenantOn(minio), unique('site'), newKeys()];
  const more = [secret(undefined, 'ann', ann)];
  const settings = { anonymous: 'Download', quota: { size: '1Gi' }, encryption: { type: 'SSE-S3' }, tags: { a: '1' } };
  const whole = { users: [{ name: 'ann', policies: ['readwrite'] }], buckets: [{ name, ...settings }] };
  const reads = () =>
    Promise.all([ann, undefined].map((who) => s3Client(minio.endpoint, who).status('GET', `/${name}/a`)));
  assert.match(await command('apply', whole, more), /^0 /);
  await minio.s3.write(`/${name}/a`, 'text');
  assert.ok(!(await record.read()).includes(MARKER));

  const bare = { buckets: [{ name }] };
  const undone = /anonymous: "Download" -> "Private"[^]*- encryption[^]*- quota[^]*- tags/;
  assert.match(await command('plan', bare), undone);
  assert.deepEqual(await reads(), [200, 200]);
  assert.match(await command('apply', bare), /^0 [^]*RISK: user .* is disabled/);
  assert.deepEqual(await reads(), [403, 403]);
  assert.match(await command('apply', whole, more), /^0 /);
  assert.deepEqual(await reads(), [200, 200]);

  const deleting = {
    buckets: [
      { name, deletionPolicy: 'Delete' },
      { name: `${name}-empty`, deletionPolicy: 'Delete' },
    ],
  };
  assert.match(await command('apply', deleting), /^0 [^]*RISK: removing it from Git will delete it/);
  assert.match(await command('apply', {}), /^1 [^]*InUse: bucket .* stays on the server/);
  assert.deepEqual([await minio.s3.read(`/${name}/a`), await minio.s3.status('HEAD', `/${name}-empty`)], ['text', 404]);
});

test('once there is a record, something that differs is taken only with adopt: true', async () => {
  const [{ command }, first, later] = [tenantOn(minio), unique('first'), unique('later')];
  await Promise.all([first, later].map((name) => minio.s3.write(`/${name}`)));
  const entry = (name, more) => ({ name, versioning: true, ...more });
  assert.match(await command('apply', { buckets: [entry(first)] }), /^0 /);
  assert.match(await command('apply', { buckets: [entry(first), entry(later)] }), /^1 [^]*AlreadyExists/);
  assert.match(await command('apply', { buckets: [entry(first), entry(later, { adopt: true })] }), /^0 /);
});

test('a run with one file of several removes nothing from the others', async () => {
  const [ours, theirs, ann] = [tenantOn(minio), tenantOn(minio), newKeys()];
  const more = [secret(undefined, 'ann', ann)];
  const works = async () => (await s3Client(minio.endpoint, ann).status('GET', '/')) === 200;
  const entry = { name: 'ann', policies: ['readwrite'] };
  const user = resource('User', undefined, 'ann', { ...entry, storeRef: { name: ours.name } });
  assert.match(await ours.command('apply', {}, [user, ...more]), /^0 /);
  assert.match(await ours.command('apply', {}), /^0 [^]*User ann\n {2}i NotInFiles[^]*No changes/);
  assert.ok(await works());

  assert.match(await theirs.command('apply', { users: [entry] }, more), /^0 /);
  assert.match(await theirs.command('apply', {}), new RegExp(`^0 [^]*as long as default/${ours.name} has it too`));
  assert.ok(await works());
  assert.match(await ours.command('plan --prune', {}), /^2 /);
  assert.match(await ours.command('apply --prune', {}), /^0 /);
  assert.ok(!(await works()));
});

test('a record that was damaged or forged, or is from a newer version, is named, and nothing is done by it', async () => {
  const proxy = await behindProxy(minio);
  const [{ command, record }, name] = [tenantOn(proxy), unique('logs')];
  await command('apply', { buckets: [{ name }] });
  const older = await record.read();
  await command('apply', { buckets: [{ name, anonymous: 'Download' }] });
  const sound = await record.read();
  const cases = [
    [older, /is older than the one that the last run left/],
    [undefined, /is gone/],
    [sound.slice(0, 50), /cannot be read. Restore its latest version, or pass --new-record/],
    ['{}', /cannot be read/],
    [sound.replace('"naming"', '"deletionPolicy":"Delete","naming"'), /changed by something other than Tenantry/],
    [sound.replace('"format":1', '"format":2'), /from a newer version/],
  ];
  for (const [text, message] of cases) {
    await record.write(text);
    proxy.clear();
    const said = await command('apply', {});
    assert.match(said, /^1 [^]*UnusableRecord: the record tnt.records\/applied\/default\/prod-/);
    assert.deepEqual([message.test(said), proxy.writes()], [true, []], said);
  }
  assert.match(await command('apply --new-record', {}), /^1 [^]*newer version/);
  await record.write(cases[4][0]);
  assert.match(await command('apply --new-record', { buckets: [{ name }] }), /^0 /);
  assert.match(await minio.s3.read(`/${name}?policy`), /GetObject/);

  // Nor is a gateway's page taken for "there is no record".
  proxy.fail(/^GET \/tnt.records\/applied/, htmlPage(404));
  proxy.clear();
  assert.deepEqual(
    [(await command('apply --timeout 1s', { buckets: [{ name, versioning: true }] }))[0], proxy.writes()],
    ['1', []],
  );
});

test('another root key goes on from the record, and one that may not keep it is refused before any write', async () => {
  const [name, tenantName] = [unique('logs'), unique('prod')];
  async function asAdmin(denied) {
    const [keys, policy] = [newKeys(), unique('admin')];
    const Statement = [...allow(['s3:*']).Statement, { Effect: 'Allow', Action: ['admin:*'] }, ...denied];
    await minio.mc(
      'admin',
      'policy',
      'create',
      's',
      policy,
      tempFile('p.json', JSON.stringify({ Version: '2012-10-17', Statement })),
    );
    await minio.mc('admin', 'user', 'add', 's', keys.accesskey, keys.secretkey);
    await minio.mc('admin', 'policy', 'attach', 's', policy, '--user', keys.accesskey);
    return tenantOn({ ...minio, keys }, tenantName).command;
  }
  const spec = { buckets: [{ name, anonymous: 'Download' }] };
  const denials = [
    { Effect: 'Deny', Action: ['s3:PutObject'], Resource: ['arn:aws:s3:::tnt.records/*'] },
    { Effect: 'Deny', Action: ['admin:CreatePolicy'] },
  ];
  for (const denial of denials) {
    const said = await (await asAdmin([denial]))('apply', spec);
    assert.match(said, /^1 [^]*may not keep the record.*PutObject.*tnt.records.*admin:CreatePolicy/);
    assert.deepEqual(
      [await minio.s3.status('HEAD', `/${name}`), await tenantOn(minio, tenantName).record.read()],
      [404, undefined],
    );
  }
  assert.match(await tenantOn(minio, tenantName).command('apply', spec), /^0 /);
  assert.match(await (await asAdmin([]))('apply', { buckets: [{ name }] }), /^0 [^]*"Download" -> "Private"/);
});

test('a run waits for the one that holds the store, and says for whom', async () => {
  const proxy = await behindProxy(minio);
  const [{ name, filesOf }, bucket] = [tenantOn(proxy), unique('slow')];
  let letThrough;
  proxy.intercept = ({ line }) => line === `PUT /${bucket}` && new Promise((resolve) => (letThrough = resolve));
  const env = { CI_JOB_URL: 'https://ci.example.com/jobs/7' };
  const first = tenantry(['apply', '-'], {
    input: filesOf({ buckets: [{ name: bucket, anonymous: 'Download' }] }),
    env,
  });
  await eventually(() => letThrough !== undefined);
  proxy.clear();
  const second = tenantOn(proxy, name).command('apply', { buckets: [{ name: bucket }] });
  await eventually(() => proxy.lines(/^GET \/tnt.records\/applied/).length > 3);
  letThrough();
  assert.equal((await first).code, 0);
  assert.match(
    await second,
    /^0 [^]*"Download" -> "Private"[^]*waiting for another run of apply: https:\/\/ci.example.com\/jobs\/7/,
  );
});

test("a tier's changed key is sent, not too soon, and a failed proof stays failed", async () => {
  const server = await startFakeRustfs();
  const secrets = [newSecret(), newSecret(), newSecret()];
  server.admin.remotes.set(REMOTE, { secrets, buckets: new Map([['cold', { objects: new Map() }]]) });
  const { command, record } = tenantOn(server);
  const tier = { name: 'COLD', type: 's3', s3: { endpoint: REMOTE, bucket: 'cold' }, credsSecret: { name: 'cold' } };
  const spec = { tiers: [{ ...tier, proof: { timeoutSeconds: 1 } }] };
  const withKey = (args, index) =>
    command(args, spec, [secret(undefined, 'cold', { accesskey: 'remote', secretkey: secrets[index] })]);
  const sentKey = () => secrets.indexOf(server.admin.tiers.get('COLD').s3.secretKey);

  server.admin.moves = false;
  assert.match(await withKey('apply', 0), /^1 [^]*NotTransitioning/);
  server.admin.moves = true;
  for (const verb of ['plan', 'apply']) assert.match(await withKey(verb, 0), /^1 [^]*NotTransitioning/);
  assert.match(await withKey('apply --prove', 0), /^0 /);
  assert.match(await withKey('apply', 0), /^0 No changes/);

  server.count = 4;
  assert.match(await withKey('plan', 1), /^2 Tier COLD\n {2}~ key/);
  assert.deepEqual([(await withKey('apply', 1))[0], sentKey()], ['0', 1]);
  assert.match(await withKey('apply', 2), /^1 [^]*TiersBusy: the new key is sent at/);
  assert.deepEqual([sentKey(), (await record.read()).includes(MARKER)], [1, false]);
});

test('an old copy of a Secret does not end the key that has replaced it', async () => {
  const [{ command, name }, file] = [tenantOn(minio), join(tempDir(), 'keys.yaml')];
  const key = resource('AccessKey', undefined, 'job', {
    storeRef: { name },
    grants: [{ allBuckets: true, access: 'Read' }],
  });
  await command(`apply --secrets-out ${file}`, {}, [key]);
  const old = tempFile('old.yaml', readFileSync(file));
  key.metadata.annotations = { 'tenantry.dev/rotate': '1' };
  assert.match(await command(`apply --secrets-out ${file}`, {}, [key]), /^0 /);
  assert.match(await command(`apply --secrets-out ${old}`, {}, [key]), /^1 [^]*supply that Secret/);
});

test('in a terminal it asks before a risky change, unless told not to, or in CI', async () => {
  const [{ filesOf }, name] = [tenantOn(minio), unique('site')];
  async function inTerminal(settings, answer, flags = '', env = {}) {
    const file = tempFile('tenant.yaml', filesOf({ buckets: [{ name, ...settings }] }));
    // The manifests come through a pipe, as from sops.
    const line = `cat ${file} | ${process.execPath} ${CLI} apply - ${flags}`;
    const { code, stdout } = await run('script', ['-qec', line, '/dev/null'], { input: answer, env });
    return [code, stdout.includes('[y/N]'), await minio.s3.status('GET', `/${name}?policy`)];
  }
  const [open, closed] = [{ anonymous: 'Download' }, {}];
  assert.deepEqual(await inTerminal(closed, ''), [0, false, 404]);
  assert.deepEqual(await inTerminal(open, '\n'), [1, true, 404]);
  assert.deepEqual(await inTerminal(open, 'y\n'), [0, true, 200]);
  for (const [flags, env] of [['--yes'], ['', { CI: 'true' }]]) {
    await minio.s3.must('DELETE', `/${name}?policy`);
    assert.deepEqual(await inTerminal(open, '', flags, env), [0, false, 200]);
  }
});

test('a bucket that two Tenants have loses only the access that the other does not manage', async () => {
  const [ours, theirs, name, file] = [tenantOn(minio), tenantOn(minio), unique('both'), join(tempDir(), 'keys.yaml')];
  const apply = (tenant, buckets) => tenant.command(`apply --secrets-out ${file}`, { buckets });
  await apply(ours, [{ name, anonymous: 'Download', connectionSecret: { name: 'key' }, deletionPolicy: 'Delete' }]);
  const [values] = loadAll(readFileSync(file, 'utf8')).map(valuesOf);
  const lists = () =>
    Promise.all([clientFrom(values), s3Client(minio.endpoint)].map((who) => who.status('PUT', `/${name}/a`, 'text')));
  for (let run = 0; run < 2; run++) assert.match(await apply(theirs, [{ name }]), /^0 No changes/);
  assert.deepEqual(await lists(), [200, 403]);
  await minio.s3.must('DELETE', `/${name}/a`);
  assert.match(await apply(ours, []), /^0 /);
  assert.deepEqual(
    [await lists(), await minio.s3.status('GET', `/${name}?policy`), await minio.s3.status('HEAD', `/${name}`)],
    [[403, 403], 404, 200],
  );
});

test('a resource takes the place of another without a gap, and an edit that would lose track of one is refused', async () => {
  const [{ command, name: store }, name, file] = [tenantOn(minio), unique('site'), join(tempDir(), 'keys.yaml')];
  const apply = (spec, more, flags = '') => command(`apply --secrets-out ${file}${flags}`, spec, more);
  const entry = { name, anonymous: 'Download', connectionSecret: { name: 'key' } };
  const bucket = (change) =>
    resource('Bucket', undefined, 'site', { ...entry, naming: 'Exact', storeRef: { name: store }, ...change });
  const key = () => loadAll(readFileSync(file, 'utf8')).map(valuesOf);
  await apply({ buckets: [entry] });
  const before = key();
  assert.match(await apply({}, [bucket()]), /^0 .*\n {2}~ Secret key\nApplied: 1 changed/);
  assert.deepEqual(key(), before);

  const other = resource('ObjectStore', undefined, 'other', { ...minio.external, credsSecret: { name: 'root' } });
  assert.match(await apply({}, [bucket({ name: `${name}-2` })]), /^1 [^]*Immutable: spec.name of Bucket default\/site/);
  assert.match(await apply({}, [other, bucket({ storeRef: { name: 'other' } })], ' --prune'), /^1 [^]*spec.storeRef/);
  assert.match(await apply({}, [bucket()], ' --cluster-id east'), /^0 /);
  assert.match(await apply({}, [], ' --prune --cluster-id west'), /^1 [^]*pass --cluster-id east/);
  await clientFrom(before[0]).write(`/${name}/object`, 'text');
});

test("a run with only the remote's files spares a tier that an earlier run had", async () => {
  const [cold, hot] = [minio, await startMinio()];
  const [{ command, name }, bucket, file] = [tenantOn(cold), unique('cold'), join(tempDir(), 'keys.yaml')];
  const apply = (spec, more) => command(`apply --secrets-out ${file}`, spec, more);
  const tier = { name: 'COLD', type: 'minio', minio: { endpoint: cold.endpoint, bucket }, credsSecret: { name } };
  const hotWith = (tiers) => [
    secret(undefined, 'hot', hot.keys),
    resource('Tenant', undefined, 'hot', { external: hot.external, credsSecret: { name: 'hot' }, tiers }),
  ];
  const deleting = [{ ...tier, deletionPolicy: 'Delete', proof: { disabled: true } }];
  assert.match(await apply({ buckets: [{ name: bucket, connectionSecret: { name } }] }, hotWith(deleting)), /^0 /);
  const harmful = { buckets: [{ name: bucket, lifecycle: { rules: [{ id: 'all', expiration: { days: 1 } }] } }] };
  assert.match(await apply(harmful), /^1 [^]*tier COLD/);
  assert.equal(await cold.s3.status('GET', `/${bucket}?lifecycle`), 404);
  assert.match(await apply(harmful, hotWith([])), /^0 [^]*it revokes key/);
});

test('a Secret that an earlier version wrote keeps its key, though it has answered a request to rotate', async () => {
  const [{ command, name }, accessKey] = [tenantOn(minio), unique('job')];
  const key = resource('AccessKey', undefined, accessKey, {
    storeRef: { name },
    grants: [{ allBuckets: true, access: 'Read' }],
  });
  key.metadata.annotations = { 'tenantry.dev/rotate': '1' };
  const keys = await backendFor(minio)
    .keyring({ name: commonKeyringOf(`default/${accessKey}`) })
    .issue([], true);
  const old = secret('default', accessKey, {
    AWS_ACCESS_KEY_ID: keys.accessKey,
    AWS_SECRET_ACCESS_KEY: keys.secretKey,
  });
  old.metadata.annotations = {
    'tenantry.dev/for': `AccessKey/${accessKey}`,
    'tenantry.dev/keys': JSON.stringify({
      keys: [{ accessKeyId: keys.accessKey, issuedAt: '2026-01-01T00:00:00Z' }],
      rotatedFor: '1',
    }),
  };
  const file = tempFile('keys.yaml', asStream([old]));
  assert.match(await command(`apply --secrets-out ${file}`, {}, [key]), /^0 /);
  assert.match(await command(`apply --secrets-out ${file}`, {}, [key]), /^0 No changes/);
  assert.equal(valuesOf(loadAll(readFileSync(file, 'utf8'))[0]).AWS_SECRET_ACCESS_KEY, keys.secretKey);
});
