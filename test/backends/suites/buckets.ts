import assert from 'node:assert/strict';
import { test } from 'node:test';
import { SETTINGS } from '../../../engine/kinds/bucket/settings/all.ts';
import { anonymousPolicy } from '../../../s3-documents/anonymous.ts';
import { canonicalRules } from '../../../s3-documents/lifecycle.ts';
import { newSecret, unique } from '../../support/manifests.ts';
import { eventually } from '../../support/processes.ts';
import { s3Client } from '../../support/s3.ts';
import { backendFor } from '../../support/programs/servers.ts';

export const failsWith = (promise, severity, reason) => assert.rejects(promise, { severity, reason });

export async function createBucket(backend, options) {
  const name = unique('bucket');
  await backend.buckets.create({ name, ...options });
  return name;
}

const ruleWith = (fields) => canonicalRules([{ id: 'rule', expiration: { days: 3 }, ...fields }]);

/** By feature: its setting, and a value for a bucket of some name. */
export const SAMPLES = {
  'anonymous access': ['policy', (bucket) => anonymousPolicy('Download', bucket)],
  versioning: ['versioning', () => ({})],
  'versioning exclusions': ['versioning', () => ({ prefixes: ['a & b/', 'tmp/'], folders: true })],
  'object lock': ['retention', () => ({ mode: 'Governance', days: 2 })],
  'default encryption': ['encryption', () => ({ type: 'SSE-S3' })],
  quotas: ['quota', () => 5 * 2 ** 30],
  'quotas on objects': ['objectQuota', () => 1000],
  'bucket tags': ['tags', () => ({ a: '1', b: '' })],
  'lifecycle rules': [
    'lifecycle',
    () =>
      canonicalRules([
        { id: `a <&> "é" 'b'`, prefix: '007 & co/', expiration: { date: '2040-01-31' } },
        {
          id: 'sized',
          status: 'Disabled',
          filter: { and: { prefix: 'x', objectSizeGreaterThan: 5 } },
          expiration: { days: 3 },
        },
      ]),
  ],
  'lifecycle filters by tag': [
    'lifecycle',
    () => [
      ...ruleWith({ id: 'both', filter: { and: { prefix: ' x', tags: [{ key: 'k', value: 'v' }] } } }),
      ...ruleWith({ filter: { tag: { key: 'k', value: '1' } } }),
    ],
  ],
  'lifecycle rules for old versions': [
    'lifecycle',
    () =>
      ruleWith({
        expiration: { expiredObjectDeleteMarker: true },
        noncurrentVersionExpiration: { noncurrentDays: 7, newerNoncurrentVersions: 2 },
      }),
  ],
  abortIncompleteMultipartUpload: [
    'lifecycle',
    () => ruleWith({ abortIncompleteMultipartUpload: { daysAfterInitiation: 1 } }),
  ],
  expiredObjectAllVersions: ['lifecycle', () => ruleWith({ expiration: { days: 3, expiredObjectAllVersions: true } })],
  delMarkerExpiration: ['lifecycle', () => canonicalRules([{ id: 'markers', delMarkerExpiration: { days: 7 } }])],
  'CORS rules': [
    'cors',
    () => [
      {
        id: 'b <&>',
        allowedOrigins: ['https://*.example.com'],
        allowedMethods: ['GET', 'PUT'],
        allowedHeaders: ['*'],
        exposeHeaders: ['ETag'],
        maxAgeSeconds: 0,
      },
      { allowedOrigins: ['*'], allowedMethods: ['HEAD'] },
    ],
  ],
  websites: ['website', () => ({ indexDocument: 'start here.html', errorDocument: 'é/404.html' })],
  aliases: ['aliases', (bucket) => [`a.${bucket}`, `b.${bucket}`]],
  // These two need another server, and have tests of their own end to end.
  notifications: ['notifications'],
  replication: ['replication'],
};

/** What every backend must do, and what it must do for each feature that it says it supports. */
export function backendSuite(server, backend, start) {
  const { buckets, records, settings, capabilities } = backend;
  const isOldestMinio = async () => ((await backend.versions?.()) ?? []).join().startsWith('2024-02');
  const supports = (feature) => capabilities.supports.includes(feature) && !server.lacks?.includes(feature);
  const newBucket = async (options) => buckets.findByName(await createBucket(backend, options));
  const clientWith = ({ accessKey, secretKey }) =>
    s3Client(server.endpoint, { accesskey: accessKey, secretkey: secretKey }, backend.region);
  const writerOf = async ({ id: bucketId, names: [bucket] }) =>
    server.s3 ??
    clientWith(await backend.keyring({ bucket, bucketId }).issue([{ bucket, bucketId, access: 'ReadWrite' }], true));

  test('the check tells a wrong key and a wrong backend apart', async () => {
    await backend.check();
    const wrong = { ...server.keys, secretkey: server.keys.secretkey && newSecret(), token: newSecret() };
    await failsWith(backendFor({ ...server, keys: wrong }).check(), 'permanent', 'InvalidCredentials');
    if (capabilities.isGeneric) return;
    const external = { endpoint: server.endpoint, backend: server.external.backend === 'minio' ? 'rustfs' : 'minio' };
    const keys = server.keys.token ? { accesskey: 'key', secretkey: server.keys.token } : server.keys;
    await failsWith(backendFor({ external, keys }).check(), 'permanent', 'WrongBackend');
  });

  if (backend.serverId)
    test('it has the same id for every client', async () => {
      assert.ok(await backend.serverId());
      assert.equal(await backendFor(server).serverId(), await backend.serverId());
    });

  test('a bucket is found by name, id and mark, and a missing one is absent', async () => {
    const region = supports('a region for each bucket') ? 'eu-1' : undefined;
    const [{ id, names }, mark] = [await newBucket({ region }), unique('tnt.o.mark')];
    assert.deepEqual([await buckets.findByName('missing'), await buckets.findById('missing')], [undefined, undefined]);
    await buckets.addMark(names[0], mark);
    await buckets.addMark(names[0], mark);
    await failsWith(buckets.addMark(names[0], 'tnt.o.second'), 'stale', 'Progressing');
    for (const found of [await backendFor(server).buckets.findByMark(mark), await buckets.findById(id)])
      assert.deepEqual(found, { id, names, marks: [mark] });
    assert.ok((await buckets.list()).includes(names[0]));
  });

  test('an empty bucket tells its age, and one with an object is not removed', async () => {
    const [startedAt, bucket] = [Date.now(), await newBucket()];
    assert.ok(Math.abs((await buckets.emptySince(bucket)) - startedAt) < 60_000);
    const [s3, object] = [await writerOf(bucket), `/${bucket.names[0]}/object`];
    await s3.write(object, 'data');
    await eventually(async () => assert.equal(await buckets.emptySince(bucket), undefined));
    await failsWith(buckets.remove(bucket), 'permanent', 'InUse');
    await s3.must('DELETE', object);
    await buckets.remove(bucket);
    assert.equal(await buckets.findByName(bucket.names[0]), undefined);
  });

  test('it has calls for exactly the settings that it says it supports', () => {
    const supported = Object.entries(SAMPLES).flatMap(([feature, [setting]]) =>
      capabilities.supports.includes(feature) ? setting : [],
    );
    assert.deepEqual(new Set(Object.keys(settings)), new Set(supported));
    const sampled = Object.values(SAMPLES).map(([setting]) => setting);
    assert.deepEqual(new Set(SETTINGS.map(({ name }) => name)), new Set(sampled));
  });

  for (const [feature, [setting, valueFor]] of Object.entries(SAMPLES).filter(([feature]) => supports(feature))) {
    if (!valueFor) continue;
    test(`${feature}: it reads back as written, and can be taken off`, async (t) => {
      if (feature === 'delMarkerExpiration' && (await isOldestMinio())) return t.skip('that release refuses it');
      const [name, access] = [await createBucket(backend, { objectLock: setting === 'retention' }), settings[setting]];
      const { show = (value) => value } = SETTINGS.find((module) => module.name === setting);
      assert.equal(await buckets.hasObjectLock(name), setting === 'retention');
      // RustFS refuses quotas for a moment after it starts.
      await eventually(() => access.write(name, valueFor(name)), 20_000);
      const shown = await access.read(name);
      assert.deepEqual(
        show(access.withoutDefaults?.(shown, valueFor(name)) ?? shown, name),
        show(valueFor(name), name),
      );
      await access.write(name, undefined, valueFor(name));
      assert.equal(await access.read(name), undefined);
    });
  }

  if (supports('default encryption') && start)
    test('a server with no KMS is not given default encryption', async () => {
      const plain = backendFor(await start({ kms: false }));
      const name = await createBucket(plain);
      await failsWith(plain.settings.encryption.write(name, { type: 'SSE-S3' }), 'permanent', 'NoKms');
      assert.equal(await plain.settings.encryption.read(name), undefined);
    });

  if (supports('bucket tags'))
    test('a write of tags keeps the mark, and a tag that someone added since our read', async () => {
      const [name, { tags }] = [await createBucket(backend), settings];
      await tags.write(name, { ours: '1', gone: '1', theirs: '1', removed: '1' });
      const seen = await tags.read(name);
      const meanwhile = ['ours', 'gone', 'theirs', 'late'].map((key) => `<Tag><Key>${key}</Key><Value>2</Value></Tag>`);
      await server.s3.write(`/${name}?tagging`, `<Tagging><TagSet>${meanwhile.join('')}</TagSet></Tagging>`);
      await buckets.addMark(name, 'tnt.o.mark');
      await tags.write(name, { ours: 'a+b c', theirs: '1', removed: '1' }, seen);
      assert.deepEqual(await tags.read(name), { ours: 'a+b c', theirs: '2', late: '2' });
      assert.deepEqual((await buckets.findByName(name)).marks, ['tnt.o.mark']);
    });

  test('a record reads back, and where the server can tell, is replaced only by someone who saw it', async () => {
    const name = unique('tnt.h.id');
    assert.equal(await records.read(name), undefined);
    await records.write(name, 'one', undefined);
    const first = await records.read(name);
    await records.write(name, 'two', first);
    // The oldest MinIO can tell a changed record, and not one that is there already.
    const outdated = (await isOldestMinio()) ? [first] : [undefined, first];
    for (const seen of server.external.backend === 'garage' || server.overwrites ? [] : outdated)
      await failsWith(records.write(name, 'three', seen), 'stale', 'Progressing');
    assert.equal((await records.read(name)).text, 'two');
  });

  test('a record that replaces what the last write returned is there afterwards', async () => {
    const name = unique('tnt.h.id');
    const written = await records.write(name, 'one', undefined);
    await records.write(name, 'two', written ?? (await records.read(name)));
    assert.equal((await records.read(name))?.text, 'two');
  });
}
