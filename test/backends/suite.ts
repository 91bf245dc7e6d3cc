import assert from 'node:assert/strict';
import { before, test } from 'node:test';
import { anonymousPolicy } from '../../s3-documents/anonymous.ts';
import { canonicalRules } from '../../s3-documents/lifecycle.ts';
import { canonicalPolicy } from '../../s3-documents/policy.ts';
import { allow, newSecret, unique } from '../support/manifests.ts';
import { eventually } from '../support/processes.ts';
import { s3Client } from '../support/s3.ts';
import { backendFor } from '../support/servers.ts';

export const failsWith = (promise, severity, reason) => assert.rejects(promise, { severity, reason });

export async function createBucket(backend, options) {
  const name = unique('bucket');
  await backend.buckets.create({ name, ...options });
  return name;
}

/** What every RustFS and MinIO must do with buckets, policies and users. */
export function backendSuite(start, { isFake = false } = {}) {
  const needsReal = { skip: isFake && 'the fake does not evaluate policies' };
  let server, backend;
  before(async () => {
    server = await start();
    backend = backendFor(server);
  });
  const newBucket = (options) => createBucket(backend, options);

  test('the check tells a wrong key and a wrong backend apart', async () => {
    await backend.check();
    await failsWith(
      backendFor({ ...server, keys: { ...server.keys, secretkey: newSecret() } }).check(),
      'permanent',
      'InvalidCredentials',
    );
    const external = { ...server.external, backend: server.external.backend === 'minio' ? 'rustfs' : 'minio' };
    await failsWith(backendFor({ external, keys: server.keys }).check(), 'permanent', 'WrongBackend');
  });

  test('a bucket is found by name and by mark, and a missing one is absent', async () => {
    const [name, mark] = [await newBucket({ region: 'eu-1' }), unique('tnt.o.mark')];
    assert.equal(await backend.buckets.findByName('missing'), undefined);
    assert.equal(await backend.buckets.findById('missing'), undefined);
    await backend.settings.tags.write(name, { team: 'a+b c' });
    await backend.buckets.addMark(name, mark);
    await failsWith(backend.buckets.addMark(name, 'tnt.o.second'), 'stale', 'Progressing');
    assert.deepEqual(await backendFor(server).buckets.findByMark(mark), { id: name, names: [name], marks: [mark] });
    assert.deepEqual(await backend.settings.tags.read(name), { team: 'a+b c' });
    await backend.settings.tags.write(name, undefined, { team: 'a+b c' });
    assert.deepEqual((await backend.buckets.findByName(name)).marks, [mark]);
    assert.deepEqual(await backend.buckets.extrasOf(name), []);
  });

  test('a bucket with an object is not removed', async () => {
    const name = await newBucket();
    await server.s3.write(`/${name}/object`, 'data');
    await failsWith(backend.buckets.remove({ id: name }), 'permanent', 'InUse');
    await server.s3.must('DELETE', `/${name}/object`);
    await backend.buckets.remove({ id: name });
    assert.equal(await backend.buckets.findByName(name), undefined);
  });

  const lifecycle = canonicalRules([
    { id: `a <&> "é" 'b'`, prefix: ' 007 & co/', expiration: { date: '2040-01-31' } },
    {
      id: 'sized',
      status: 'Disabled',
      filter: { and: { prefix: 'x', objectSizeGreaterThan: 5, tags: [{ key: 'k', value: 'v' }] } },
      expiration: { days: 3 },
    },
    { id: 'tagged', filter: { tag: { key: 'k', value: '1' } }, expiration: { days: 4 } },
    {
      id: 'old',
      expiration: { expiredObjectDeleteMarker: true },
      noncurrentVersionExpiration: { noncurrentDays: 7, newerNoncurrentVersions: 2 },
    },
  ]);
  const values = {
    versioning: { prefixes: ['tmp/', 'a & b/'], folders: true },
    encryption: { type: 'SSE-S3' },
    quota: 5 * 2 ** 30,
    tags: { a: '1', b: '' },
    lifecycle,
    retention: { mode: 'Governance', days: 2 },
  };
  for (const [setting, value] of Object.entries(values)) {
    test(`${setting} reads back as written, and can be taken off`, async () => {
      const [name, access] = [await newBucket({ objectLock: setting === 'retention' }), backend.settings[setting]];
      assert.equal(await backend.buckets.hasObjectLock(name), setting === 'retention');
      assert.equal(await access.read(name), undefined);
      // RustFS refuses quotas for a moment after it starts.
      await eventually(() => access.write(name, value), 20_000);
      assert.deepEqual(await access.read(name), value);
      await access.write(name, undefined, value);
      assert.equal(await access.read(name), undefined);
    });
  }

  test('a server with no KMS is not given default encryption', async () => {
    const { buckets, settings } = backendFor(await start({ kms: false }));
    await buckets.create({ name: 'plain' });
    await failsWith(settings.encryption.write('plain', { type: 'SSE-S3' }), 'permanent', 'NoKms');
    assert.equal(await settings.encryption.read('plain'), undefined);
  });

  test('policies read back with the same meaning, however they were spelt', async () => {
    const name = await newBucket();
    const Condition = { IpAddress: { 'aws:SourceIp': '10.0.0.0/8' }, Bool: { 'aws:SecureTransport': true } };
    const bucketPolicy = {
      Statement: {
        Sid: 'x',
        Effect: 'Allow',
        Principal: '*',
        Action: 's3:GetObject',
        Resource: `arn:aws:s3:::${name}/*`,
        Condition,
      },
    };
    await backend.settings.policy.write(name, bucketPolicy);
    assert.deepEqual(canonicalPolicy(await backend.settings.policy.read(name)), canonicalPolicy(bucketPolicy));
    const Statement = [
      { Effect: 'Allow', Action: ['s3:PutObject', 's3:GetObject'], Resource: '*' },
      {
        Effect: 'Deny',
        Action: 's3:ListBucket',
        Resource: 'arn:aws:s3:::a',
        Condition: { NumericGreaterThan: { 's3:max-keys': 10 }, StringLike: { 's3:prefix': ['b', 'a'] } },
      },
    ];
    for (const policy of ['plain', 'a&b+c=d', 'política-日本']) {
      assert.equal(await backend.identities.readPolicy(policy), undefined);
      await backend.identities.writePolicy(policy, { Statement });
      assert.deepEqual(canonicalPolicy(await backend.identities.readPolicy(policy)), canonicalPolicy({ Statement }));
    }
  });

  test('every type of condition reads back with the same meaning', async () => {
    const conditions = [
      { IpAddress: { 'aws:SourceIp': ['192.0.2.1', '203.0.113.7/24', '2001:DB8::1'] } },
      { NotIpAddress: { 'aws:SourceIp': '::ffff:192.0.2.1' }, StringEquals: {} },
      { 'ForAnyValue:IpAddress': { 'aws:SourceIp': '192.0.2.1' } },
      { DateLessThan: { 'aws:CurrentTime': '2030-01-01T02:00:00.5+02:00' } },
      { DateGreaterThan: { 'aws:CurrentTime': '2020-01-01' } },
      { Bool: { 'aws:SecureTransport': 'True' }, Null: { 's3:prefix': 'FALSE' } },
      { NumericLessThan: { 's3:max-keys': '010' }, BinaryEquals: { 's3:prefix': 'YQ==' } },
      { StringEqualsIgnoreCase: { 's3:prefix': 'Logs/' }, 'ForAnyValue:StringLike': { 's3:prefix': 'L*' } },
    ];
    for (const Condition of conditions) {
      const policy = { Statement: { ...allow(['s3:ListBucket']).Statement[0], Condition } };
      await backend.identities.writePolicy('conditional', policy);
      assert.deepEqual(canonicalPolicy(await backend.identities.readPolicy('conditional')), canonicalPolicy(policy));
    }
  });

  test('the built-in policies are as the table has them', async () => {
    const found = await backend.identities.listPolicies();
    for (const [name, policy] of backend.capabilities.builtInPolicies)
      assert.deepEqual(canonicalPolicy(found.get(name)), canonicalPolicy(policy), name);
  });

  test('a tag that someone adds between our read and our write is kept', async () => {
    const [name, { tags }] = [await newBucket(), backend.settings];
    await tags.write(name, { ours: '1', gone: '1', theirs: '1', removed: '1' });
    const seen = await tags.read(name);
    const meanwhile = ['ours', 'gone', 'theirs', 'late'].map((key) => `<Tag><Key>${key}</Key><Value>2</Value></Tag>`);
    await server.s3.write(`/${name}?tagging`, `<Tagging><TagSet>${meanwhile.join('')}</TagSet></Tagging>`);
    await tags.write(name, { ours: '3', theirs: '1', removed: '1' }, seen);
    assert.deepEqual(await tags.read(name), { ours: '3', theirs: '2', late: '2' });
  });

  test('a server has an id of its own, and an empty bucket tells its age', async () => {
    assert.match(await backend.serverId(), /^[-0-9a-f]{36}$/);
    const [startedAt, id] = [Date.now(), await newBucket()];
    assert.ok(Math.abs((await backend.buckets.emptySince({ id })) - startedAt) < 60_000);
    await server.s3.write(`/${id}/object`, 'data');
    assert.equal(await backend.buckets.emptySince({ id }), undefined);
  });

  test('a user is made, rotated, given exact policies and removed', async () => {
    const { identities } = backend;
    const [keys, policy] = [{ accessKey: unique('a&b+c@d'), secretKey: `${newSecret()}&+/"é` }, unique('p&+')];
    assert.equal(await identities.readUser(keys.accessKey), undefined);
    assert.equal(await identities.keyWorks(keys), false);
    await identities.writeUser(keys);
    await identities.writePolicy(policy, allow(['s3:GetObject']));
    await identities.attachPolicies(keys.accessKey, [policy, 'readonly']);
    await failsWith(identities.attachPolicies(keys.accessKey, ['missing']), 'transient', 'WaitingForPolicy');
    await failsWith(identities.removePolicy(policy), 'permanent', 'InUse');

    const rotated = { ...keys, secretKey: newSecret() };
    assert.deepEqual([await identities.keyWorks(keys), await identities.keyWorks(rotated)], [true, false]);
    await identities.writeUser(rotated);
    assert.deepEqual([await identities.keyWorks(keys), await identities.keyWorks(rotated)], [false, true]);
    assert.deepEqual((await identities.listUsers()).get(keys.accessKey), {
      enabled: true,
      policies: [policy, 'readonly'],
    });
    await identities.attachPolicies(keys.accessKey, []);
    assert.deepEqual(await identities.readUser(keys.accessKey), { enabled: true, policies: [] });
    await identities.removeUser(keys.accessKey);
    assert.equal(await identities.readUser(keys.accessKey), undefined);
  });

  test("issuing a bucket's key revokes the one before", async () => {
    const [name, { bucketKeys }] = [await newBucket(), backend];
    const [first, second] = [await bucketKeys.issue(name), await bucketKeys.issue(name)];
    assert.deepEqual(
      [await bucketKeys.stateOf(name, first), await bucketKeys.stateOf(name, second)],
      ['not working', 'current'],
    );
    await bucketKeys.revoke(name);
    assert.deepEqual(
      [await bucketKeys.issued(name, true), await backend.identities.keyWorks(second)],
      [undefined, false],
    );
  });

  test("a bucket's key that was given more is repaired, and keeps its secret", async () => {
    const [name, { bucketKeys, identities }] = [await newBucket(), backend];
    const keys = await bucketKeys.issue(name);
    const widenings = [
      () => identities.attachPolicies(keys.accessKey, [keys.accessKey, 'readwrite']),
      () => identities.writePolicy(keys.accessKey, allow(['s3:*'])),
      () => identities.setMembership(keys.accessKey, 'admins', true),
    ];
    for (const widen of widenings) {
      await widen();
      assert.equal(await bucketKeys.stateOf(name, keys), 'misgranted');
      await bucketKeys.repair(name, keys);
      assert.equal(await bucketKeys.stateOf(name, keys), 'current');
    }
  });

  test("a bucket's key opens its objects, and nothing else", needsReal, async () => {
    const [name, other] = [await newBucket(), await newBucket()];
    const { accessKey, secretKey } = await backend.bucketKeys.issue(name);
    const app = s3Client(server.endpoint, { accesskey: accessKey, secretkey: secretKey });
    await app.write(`/${name}/object`, 'data');
    assert.deepEqual(await app.keysIn(name), ['object']);
    const refused = [
      ['GET', `/${other}?list-type=2`],
      ['PUT', `/${other}/object`, 'x'],
      ['DELETE', `/${name}?tagging`],
      ['DELETE', `/${name}?policy`],
      ['DELETE', `/${name}`],
    ];
    for (const call of refused) assert.equal(await app.status(...call), 403, call.join(' '));
  });

  const levels = { Private: [], Download: ['get', 'list'], Upload: ['put'], Public: ['get', 'list', 'put', 'delete'] };
  for (const [level, allowed] of Object.entries(levels)) {
    test(`anonymous: ${level} allows exactly: ${allowed.join(', ') || 'nothing'}`, needsReal, async () => {
      const [name, anyone] = [await newBucket(), s3Client(server.endpoint)];
      await server.s3.write(`/${name}/object`, 'data');
      if (level !== 'Private') await backend.settings.policy.write(name, anonymousPolicy(level, name));
      const calls = {
        get: ['GET', `/${name}/object`],
        list: ['GET', `/${name}?list-type=2`],
        put: ['PUT', `/${name}/new`, 'x'],
        delete: ['DELETE', `/${name}/object`],
      };
      const worked = [];
      for (const [verb, call] of Object.entries(calls)) if ((await anyone.status(...call)) < 300) worked.push(verb);
      assert.deepEqual(worked, allowed);
    });
  }

  test('a record is replaced only by someone who saw it', async () => {
    const [name, { records }] = [unique('tnt.h.id'), backend];
    assert.equal(await records.read(name), undefined);
    await records.write(name, 'one', undefined);
    const first = await records.read(name);
    await failsWith(records.write(name, 'two', undefined), 'stale', 'Progressing');
    await records.write(name, 'two', first);
    await failsWith(records.write(name, 'three', first), 'stale', 'Progressing');
    assert.equal((await records.read(name)).text, 'two');
  });
}
