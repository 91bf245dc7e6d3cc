// Versions, markers, tags, locks and headers, between real servers.
import assert from 'node:assert/strict';
import { randomBytes } from 'node:crypto';
import { after, before, describe, test } from 'node:test';
import { CLIENTS, RESTIC, workplace } from '../support/programs/clients.ts';
import { allow, newKeys, unique } from '../support/manifests.ts';
import { historyOf, migration } from '../support/migration.ts';
import { eventually, stopAll } from '../support/processes.ts';
import { behindProxy } from '../support/programs/proxy.ts';
import { inDays, lockingWith, s3Client, versionsIn } from '../support/s3.ts';
import { backendFor, startMinio, startRustfs } from '../support/programs/servers.ts';
import { without } from '../support/tools.ts';

after(stopAll);

const HEADERS = {
  'Content-Type': 'text/html; charset=utf-8',
  'Cache-Control': 'max-age=60',
  'Content-Disposition': 'attachment; filename="a b.html"',
  'Content-Language': 'de',
  'Content-Encoding': 'gzip',
  Expires: 'Wed, 21 Oct 2037 07:28:00 GMT',
  'x-amz-meta-tier': 'gold',
  'x-amz-meta-md5chksum': 'none',
  'x-amz-meta-btime': '1',
  'x-amz-meta-mtime': '2',
};
const KMS = { 'x-amz-server-side-encryption': 'aws:kms', 'x-amz-server-side-encryption-aws-kms-key-id': 'test-key' };
const tagging = (value) => `<Tagging><TagSet><Tag><Key>a</Key><Value>${value}</Value></Tag></TagSet></Tagging>`;
const hold = (status) => `<LegalHold><Status>${status}</Status></LegalHold>`;

for (const [title, start, skip] of [
  ['MinIO', startMinio],
  ['RustFS', startRustfs, without('RUSTFS_BIN')],
]) {
  describe(`from MinIO to ${title}`, { skip }, () => {
    let source, destination;
    before(async () => ([source, destination] = await Promise.all([startMinio(), start()])));

    async function scene(flags = '--with-versioning', to = destination) {
      const name = unique('data');
      await source.mc('mb', ...flags.split(' ').filter(Boolean), `s/${name}`);
      const moving = migration(source, to, '--buckets', name);
      const assertSame = async () =>
        assert.deepEqual(await historyOf(destination.s3, name), await historyOf(source.s3, name));
      return { name, moving, assertSame };
    }

    test('versions, markers and tags arrive in order, once each, though the run is killed', async () => {
      const { name, moving, assertSame } = await scene();
      for (let index = 0; index < 12; index++) {
        const tags = index % 3 ? {} : { 'x-amz-tagging': `n=${index}&a%20b=c%2Bd` };
        await source.s3.must('PUT', `/${name}/often`, `${index % 4}`.repeat(100_000), tags);
        if (index % 5 === 4) await source.s3.must('DELETE', `/${name}/often`);
      }
      await source.s3.write(`/${name}/gone`, 'text');
      await source.s3.must('DELETE', `/${name}/gone`);
      for (let version = 0; version < 2; version++)
        await source.s3.write(`/${name}/large`, randomBytes(5 * 2 ** 20).toString('hex'));
      await source.mc('version', 'suspend', `s/${name}`);
      await source.s3.write(`/${name}/often`, 'the version without an id');

      const hasBegun = async () => (await versionsIn(destination.s3, name)).length > 2;
      await moving.kill(hasBegun, '--bwlimit', '400K');
      assert.ok((await versionsIn(destination.s3, name)).length < 16);
      await moving.must();
      await assertSame();
      assert.match(await destination.s3.read(`/${name}?versioning`), /Suspended/);

      await source.mc('version', 'enable', `s/${name}`);
      await source.s3.write(`/${name}/often`, 'later');
      const [, marker] = /<DeleteMarker>.*?<VersionId>(.*?)</s.exec(
        await source.s3.read(`/${name}?versions&prefix=gone`),
      );
      await source.s3.must('DELETE', `/${name}/gone?versionId=${marker}`);
      assert.match(await moving.must('--follow-deletions'), /sent 1 object /);
      await assertSame();
      assert.doesNotMatch(await moving.must(), /sent|To set up/);
    });

    test("an app's version stays on top, and deletions follow only when asked", async () => {
      const { name, moving } = await scene();
      for (const path of ['a', 'a', 'b', 'b']) await source.s3.write(`/${name}/${path}`, unique(path));
      await moving.must();
      await destination.s3.must('PUT', `/${name}/a`, undefined, { 'x-amz-copy-source': `/${name}/b` });
      await source.s3.write(`/${name}/a`, 'newer');
      const [, oldest] = (await versionsIn(source.s3, name)).at(-1).split(' ');
      await source.s3.must('DELETE', `/${name}/b?versionId=${oldest}`);
      const before = await historyOf(destination.s3, name);
      const { code, stdout } = await moving.run();
      assert.deepEqual([code, /a was changed on both sides/.test(stdout)], [1, true], stdout);
      assert.deepEqual(await historyOf(destination.s3, name), before);
      await moving.must('--accept-loss', 'conflicts', '--follow-deletions');
      assert.deepEqual(await historyOf(destination.s3, name), before.slice(0, -1));
    });

    test('--accept-loss versions copies only the newest, and a later run puts the older ones under it', async () => {
      const { name, moving, assertSame } = await scene();
      for (const text of ['old', 'new']) await source.s3.write(`/${name}/a`, text);
      await moving.must('--accept-loss', 'versions');
      assert.deepEqual(await historyOf(destination.s3, name), (await historyOf(source.s3, name)).slice(0, 1));
      await moving.must();
      await assertSame();
    });

    test('every header arrives, and so does a small object under SSE-KMS', async () => {
      const { name, moving, assertSame } = await scene('');
      await source.s3.must('PUT', `/${name}/secret`, 'text', KMS);
      for (const [header, value] of Object.entries(HEADERS))
        await source.s3.must('PUT', `/${name}/${header}`, 'text', { [header]: value });
      await source.s3.must('PUT', `/${name}/tagged`, 'text', { 'x-amz-tagging': 'a=1' });
      assert.doesNotMatch(await moving.must('--accept-loss', 'encryption'), /sent[^]*sent/);
      await assertSame();
      for (const [header, value] of Object.entries(HEADERS))
        assert.equal((await destination.s3.send('HEAD', `/${name}/${header}`)).headers[header.toLowerCase()], value);

      await source.s3.write(`/${name}/tagged?tagging`, tagging(2));
      await moving.must();
      await assertSame();
      assert.doesNotMatch(await moving.must('--read-tags'), /Changed at the destination/);

      await destination.s3.write(`/${name}/tagged?tagging`, tagging(3));
      await source.s3.write(`/${name}/tagged`, 'newer');
      assert.match((await moving.run()).stdout, /tagged was changed on both sides/);
    });

    test('metadata that is not ASCII arrives, and a header that is refused is a counted loss', async () => {
      const { name, moving } = await scene();
      for (const attribute of ['who=Zoë 日本', 'Content-Disposition=résumé 日本.pdf'])
        await source.mc.withInput('text')('pipe', '--attr', attribute, `s/${name}/${attribute.slice(0, 3)}`);
      const { code, stderr } = await moving.run();
      assert.deepEqual(
        [code, /content-disposition of objects: 1/.test(stderr)],
        title === 'RustFS' ? [1, true] : [0, false],
        stderr,
      );
      assert.doesNotMatch(await moving.must('--accept-loss', 'metadata'), /x-amz-meta-who|sent/);
      assert.deepEqual(await destination.s3.keysIn(name), ['Con', 'who']);
    });

    test('a delete on both sides is no conflict, and a version that was deleted at the destination is named', async () => {
      const { name, moving } = await scene();
      for (const path of ['a', 'b', 'b']) await source.s3.write(`/${name}/${path}`, unique(path));
      await moving.must();
      for (const { s3 } of [source, destination]) await s3.must('DELETE', `/${name}/a`);
      const [, oldest] = (await versionsIn(destination.s3, name)).at(-1).split(' ');
      await destination.s3.must('DELETE', `/${name}/b?versionId=${oldest}`);
      assert.match(await moving.must(), /1 object deleted: b\n/);
    });

    test('a locked restic repository passes its check, and each lock goes on after its proof', async () => {
      const watched = await behindProxy(destination);
      const { name, moving, assertSame } = await scene('--with-lock', watched);
      const [{ accesskey, secretkey }, root] = [source.keys, destination.keys];
      const { shell, assertRestored } = workplace(CLIENTS.restic, {
        AWS_ENDPOINT_URL: source.endpoint,
        BUCKET_NAME: name,
        AWS_ACCESS_KEY_ID: accesskey,
        AWS_SECRET_ACCESS_KEY: secretkey,
      });
      assert.equal(await lockingWith(source.s3, `/${name}/strict`).put('COMPLIANCE', 3), 200);
      await source.s3.write(`/${name}/held`, 'text');
      await source.s3.write(`/${name}/held?legal-hold`, hold('ON'));
      await source.s3.write(`/${name}/held`, 'free');
      await source.mc('retention', 'set', '--default', 'governance', '1d', `s/${name}`);
      await shell(`${RESTIC}; restic init; cd in; restic backup .`);

      await moving.must();
      await assertSame();
      const ofStrict = watched
        .lines(/\/strict/)
        .map((line) => line.replace(/\/\S*strict\??(retention)?.*/, '$1').trim());
      assert.deepEqual(
        ofStrict.filter((call) => !call.startsWith('GET')),
        ['PUT', 'HEAD', 'PUT retention'],
      );
      assert.match(await destination.s3.read(`/${name}?object-lock`), /<Days>1</);
      await shell(`
        export AWS_ENDPOINT_URL=${destination.endpoint} AWS_ACCESS_KEY_ID=${root.accesskey} AWS_SECRET_ACCESS_KEY=${root.secretkey}
        ${RESTIC}; restic --no-lock check --read-data; restic --no-lock restore latest --target out`);
      assertRestored('out');

      const [, held] = (await versionsIn(source.s3, name)).findLast((found) => found.startsWith('held')).split(' ');
      await source.s3.write(`/${name}/held?legal-hold&versionId=${held}`, hold('OFF'));
      assert.equal(await lockingWith(source.s3, `/${name}/strict`).set('COMPLIANCE', 5), 200);
      const until = { 'x-amz-object-lock-mode': 'GOVERNANCE', 'x-amz-object-lock-retain-until-date': inDays(0.5) };
      await source.s3.must('PUT', `/${name}/brief`, 'text', until);
      await moving.must();
      await assertSame();
      assert.match(await destination.s3.read(`/${name}?object-lock`), /<Days>1</);

      const bypass = { 'x-amz-bypass-governance-retention': 'true' };
      assert.equal(await lockingWith(source.s3, `/${name}/brief`).set('COMPLIANCE', 2, bypass), 200);
      assert.equal(await lockingWith(destination.s3, `/${name}/brief`).set('GOVERNANCE', 4), 200);
      assert.match((await moving.run()).stdout, /brief had its retention changed on both sides/);
    });
  });
}

test('from RustFS to MinIO, no key gains a right to old versions', { skip: without('RUSTFS_BIN') }, async () => {
  const [source, destination] = await Promise.all([startRustfs(), startMinio()]);
  const [{ identities, buckets, settings }, keys] = [backendFor(source), newKeys('app')];
  await buckets.create({ name: 'data' });
  await settings.versioning.write('data', {});
  await identities.writePolicy('app', allow(['s3:GetObject', 's3:PutObject', 's3:DeleteObject'], 'data/*'));
  await identities.writeUser({ accessKey: keys.accesskey, secretKey: keys.secretkey });
  await identities.attachPolicies(keys.accesskey, ['app']);
  for (const text of ['old', 'new']) await source.s3.write('/data/a', text);
  const moving = migration(source, destination);
  assert.match((await moving.run('--accept-loss', 'keys')).stdout, /policy app: .*MinIO's forced delete/);
  await moving.must('--accept-loss', 'keys,policies');
  assert.deepEqual(await historyOf(destination.s3, 'data'), await historyOf(source.s3, 'data'));
  const abilities = async ({ endpoint, s3 }, as) => {
    const [app, [, id]] = [s3Client(endpoint, as), (await versionsIn(s3, 'data')).at(-1).split(' ')];
    const calls = ['GET', 'DELETE'].flatMap((method) =>
      [`/data/a?versionId=${id}`, '/data/a'].map((path) => [method, path]),
    );
    const statuses = [];
    for (const call of calls) statuses.push(await app.status(...call));
    return statuses;
  };
  const before = await eventually(() => abilities(source, keys));
  assert.deepEqual(await abilities(destination, moving.keysFor(keys.accesskey)), before);
});
