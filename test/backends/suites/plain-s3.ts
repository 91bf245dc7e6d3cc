import assert from 'node:assert/strict';
import { isDeepStrictEqual as equal } from 'node:util';
import { test } from 'node:test';
import { unique } from '../../support/manifests.ts';
import { backendFor } from '../../support/programs/servers.ts';
import { createBucket, SAMPLES } from './buckets.ts';
import { s3Client } from '../../support/s3.ts';

/** What the backend for any S3 server must do, whatever that server lacks. */
export function plainSuite(server, backend) {
  const { buckets, settings, records } = backend;

  test('it finds out what the server lacks, and leaves nothing behind', async (t) => {
    const before = await buckets.list();
    const { features, ...names } = await backend.findLacks();
    t.diagnostic(JSON.stringify(names));
    assert.deepEqual(features.toSorted(), server.lacks.toSorted());
    assert.deepEqual((await buckets.list()).sort(), before.sort());
  });

  for (const feature of server.lacks.filter((name) => SAMPLES[name]))
    test(`${feature}: it is refused by name or does not read back, and no write of it harms the bucket`, async (t) => {
      const [[setting, valueFor], name] = [SAMPLES[feature], await createBucket(backend)];
      await server.s3.write(`/${name}/object`, 'data');
      const refusal = await settings[setting].write(name, valueFor(name)).catch((error) => error);
      t.diagnostic(refusal?.message ?? 'it is taken and dropped');
      if (refusal) assert.match(`${refusal.severity} ${refusal.reason}`, /^permanent (Unsupported|Rejected)$/);
      assert.ok(!equal(await settings[setting].read(name), valueFor(name)));
      await settings[setting].write(name, undefined).catch((error) => assert.equal(error.reason, 'Unsupported'));
      assert.equal(await server.s3.read(`/${name}/object`), 'data');
    });

  test('a bucket that is made again under a name does not have the mark of the earlier one', async () => {
    const name = await createBucket(backend);
    await buckets.addMark(name, unique('tnt.o.mark'));
    await server.s3.must('DELETE', `/${name}`);
    await new Promise((resolve) => setTimeout(resolve, 1100));
    await buckets.create({ name });
    assert.deepEqual((await backendFor(server).buckets.findByName(name)).marks, []);
  });

  test('our own bucket has a name that no other account has, without dots, and every client finds it', async () => {
    const id = unique('cluster');
    await records.put(`tnt.h.${id}`, 'ledger/entry', 'text', true);
    const [name, ...others] = (await buckets.list()).filter((listed) => listed.includes(id));
    assert.match(name, new RegExp(`^tnt--h-${id}-[0-9a-f]{12}$`));
    assert.deepEqual([others, await backendFor(server).records.list(`tnt.h.${id}`, 'ledger/')], [[], ['ledger/entry']]);
  });

  test('no ACL publishes an object in a bucket that we made, and no bucket can pass for one of our own', async () => {
    const name = await createBucket(backend);
    await server.s3.write(`/${name}/object`, 'data');
    await server.s3.send('PUT', `/${name}/copy`, undefined, {
      'x-amz-acl': 'public-read',
      'x-amz-copy-source': `/${name}/object`,
    });
    assert.notEqual(await s3Client(server.endpoint).status('GET', `/${name}/copy`), 200);
    await assert.rejects(buckets.create({ name: 'tnt--trial-own-0123456789ab' }), { reason: 'Protected' });
  });

  test(
    'an old version can be read',
    { skip: server.lacks.includes('versioning') && 'it has no versions' },
    async () => {
      const name = await createBucket(backend);
      await settings.versioning.write(name, {});
      const objects = await backend.objectsOf(name, true);
      for (const text of ['old', 'new']) await objects.write('key', Buffer.from(text), {});
      const read = [];
      for await (const version of objects.listVersions()) read.push(String(await objects.read(version, 0, 3)));
      assert.deepEqual(read.sort(), ['new', 'old']);
    },
  );

  test('objects and versions are all listed', async () => {
    const objects = await backend.objectsOf(await createBucket(backend), true);
    const stored = ['a+b c', 'a-b', 'a.b', 'a/b-c/d', 'a/b.c', 'a/b/c', 'a0', 'é'];
    for (const name of stored) await objects.write(name, Buffer.from('x'), {});
    for (const list of [objects.list(), objects.listVersions()]) {
      const listed = [];
      for await (const { key } of list) listed.push(key);
      assert.deepEqual(listed.sort(), stored);
    }
  });
}
