// Ways in which a run could say that all is well when it is not, each on the server that has it.
import assert from 'node:assert/strict';
import { createHash } from 'node:crypto';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { after, before, describe, test } from 'node:test';
import { load } from 'js-yaml';
import { restoreSettings } from '../../migration/copy/held-settings.ts';
import { startFakeHosted } from '../support/fakes/hosted.ts';
import { assertSame } from '../support/judge.ts';
import { allow, newKeys, unique, valuesOf } from '../support/manifests.ts';
import { migration, pathOf } from '../support/migration.ts';
import { asPlainS3, startSeaweedfs } from '../support/programs/plain-servers.ts';
import { CLI, Daemon, eventually, stopAll, tempDir, tenantry } from '../support/processes.ts';
import { behindProxy, s3Error } from '../support/programs/proxy.ts';
import { inDays, s3Client } from '../support/s3.ts';
import { backendFor, startMinio, startRustfs } from '../support/programs/servers.ts';
import { without } from '../support/tools.ts';

after(stopAll);

const ALL = { history: true, tags: true, locks: true, checksums: true, dates: true, ids: true };
const WITH_LOCK = { 'x-amz-bucket-object-lock-enabled': 'true' };
const locked = () => ({ 'x-amz-object-lock-mode': 'COMPLIANCE', 'x-amz-object-lock-retain-until-date': inDays(1) });
/** To rule hidden objects out takes MinIO 17 rounds of its scanner, which one test waits for. */
const FINAL = ['--final', '--accept-loss', 'uncounted'];
const RULES = [{ id: 'tmp', status: 'Enabled', filter: { prefix: 'tmp/' }, expiration: { days: 7 } }];
const sha256 = (text) => createHash('sha256').update(text).digest('base64');

let source, destination, from, to;
before(async () => {
  [source, destination] = await Promise.all([startMinio({ scansOften: true }), startMinio()]);
  [from, to] = await Promise.all([source, destination].map(behindProxy));
});

async function scene(t, keys, headers) {
  const name = unique('data');
  await source.s3.must('PUT', `/${name}`, undefined, headers);
  for (const key of keys) await source.s3.write(pathOf(name, key), key);
  t.after(() => [from, to].forEach((proxy) => proxy.heal()));
  return { name, moving: migration(from, to, '--buckets', name) };
}

function assertRefused({ code, stdout, stderr }, pattern) {
  assert.deepEqual([code, pattern.test(stderr), /^All /m.test(stdout)], [1, true, false], stdout + stderr);
}

describe('from MinIO to MinIO', () => {
  test('an object that MinIO hides under another shows in its count, and keeps its copy', async (t) => {
    const { name, moving } = await scene(t, ['a', 'a/hidden', 'b/copied']);
    await eventually(async () => (await backendFor(source).objectCount(name))?.objects === 3);
    const { stdout: foreseen } = await moving.run(...FINAL, '--dry-run');
    assert.deepEqual([/wait for a new count/.test(foreseen), /unlisted/.test(foreseen)], [true, false], foreseen);
    assertRefused(
      await moving.run(...FINAL, '--timeout', '1s'),
      /unlisted \(1\)[^]*--accept-loss uncounted,unlisted$/m,
    );
    await source.s3.write(`/${name}/b`, 'b');
    const { stdout } = await moving.run('--final', '--accept-loss', 'names');
    assert.match(stdout, /unlisted \(1\).*\n.*b\/copied/);
    assert.equal(await destination.s3.read(`/${name}/b/copied`), 'b/copied');
  });

  test('the way back writes over a marker that has no id, where versioning is suspended', async (t) => {
    const { name, moving } = await scene(t, []);
    const versioning = (status) => `<VersioningConfiguration><Status>${status}</Status></VersioningConfiguration>`;
    await source.s3.write(`/${name}?versioning`, versioning('Enabled'));
    await source.s3.write(`/${name}/a`, 'first');
    await source.s3.write(`/${name}?versioning`, versioning('Suspended'));
    await source.s3.must('DELETE', `/${name}/a`);
    await moving.must(...FINAL);
    await destination.s3.write(`/${name}/a`, "the app's");
    const { code, stdout, stderr } = await moving.back('--final', '--buckets', name, '--accept-loss', 'uncounted,keys');
    assert.equal(code, 0, stdout + stderr);
    assert.equal(await source.s3.read(`/${name}/a`), "the app's");
  });

  test('an object that is written after the last listing is not taken for a hidden one', async (t) => {
    const { name, moving } = await scene(t, ['a']);
    from.intercept = async ({ line }) => {
      if (!line.includes('datausageinfo')) return;
      await source.s3.write(`/${name}/late`, 'late');
      await eventually(async () => (await backendFor(source).objectCount(name))?.objects === 2);
    };
    assert.match(await moving.must(), /not final/);
  });

  test('a run that is not final copies past deletions and says so, and a final one follows them', async (t) => {
    const { name, moving } = await scene(t, ['gone', 'stays']);
    await moving.must();
    await source.s3.must('DELETE', `/${name}/gone`);
    await source.s3.write(`/${name}/new`, 'new');
    assert.match(await moving.must(), /not final[^]*delete, as the source has, in \S+ 1 object\n/);
    assert.deepEqual(await destination.s3.keysIn(name), ['gone', 'new', 'stays']);
    assert.match(await moving.must(...FINAL), /^All objects match/m);
    assert.deepEqual(await destination.s3.keysIn(name), ['new', 'stays']);

    for (const key of ['new', 'stays']) await source.s3.must('DELETE', `/${name}/${key}`);
    assertRefused(await moving.run(...FINAL), /is empty now.*--accept-loss deletions.*--follow-deletions/);
  });

  test('a write on either side during a final run is neither overwritten nor passed over', async (t) => {
    const { name, moving } = await scene(t, ['a']);
    to.intercept = async ({ line }) =>
      void (/^PUT \S+\/a$/.test(line) && (await destination.s3.write(`/${name}/a`, "the app's")));
    assertRefused(await moving.run('--final', '--accept-loss', 'unlisted'), /--accept-loss unlisted,conflicts/);
    assert.equal(await destination.s3.read(`/${name}/a`), "the app's");

    await destination.s3.must('DELETE', `/${name}/a`);
    to.intercept = async ({ line }) =>
      void (/^PUT \S+\/a$/.test(line) && (await source.s3.write(`/${name}/late`, 'late')));
    assertRefused(await moving.run('--final', '--accept-loss', 'unlisted'), /apps wrote to \S+ at the source/);
    await destination.s3.must('DELETE', `/${name}/late`);
    assertRefused(
      await moving.run('--final', '--accept-loss', 'unlisted'),
      /changed at the destination before the cut-over/,
    );
  });

  test('a final run finds a deleted bucket, lost tags and holds, and a write to a bucket that it had done', async (t) => {
    const [first, second] = [await startMinio(), await startMinio()];
    const proxy = await behindProxy(second);
    t.after(() => Promise.all([first.stop(), second.stop()]));
    const moving = migration(first, proxy);
    const final = () => moving.run('--final', '--accept-loss', 'unlisted');
    const hold = (status) => `<LegalHold><Status>${status}</Status></LegalHold>`;
    for (const name of ['aaa', 'gone', 'zzz'])
      await first.s3.must('PUT', `/${name}`, undefined, name === 'zzz' ? WITH_LOCK : {});
    await first.s3.must('PUT', '/aaa/tagged', 'text', { 'x-amz-tagging': 'a=1' });
    await first.s3.must('PUT', '/zzz/held', 'text', { 'x-amz-object-lock-legal-hold': 'ON' });
    await moving.must();

    await second.s3.must('DELETE', '/gone');
    assertRefused(await final(), /bucket gone was deleted at the destination.*--buckets gone/);
    await first.s3.must('DELETE', '/gone');
    await second.s3.must('DELETE', '/aaa/tagged?tagging');
    await second.s3.write('/zzz/held?legal-hold', hold('OFF'));
    const weakened = await final();
    assertRefused(weakened, /changed at the destination before the cut-over/);
    assert.match(weakened.stdout, /aaa: 1 object written: tagged\n.*zzz: 1 object written: held/);

    await first.s3.write('/zzz/new', 'text');
    proxy.intercept = async ({ line }) =>
      void (/^PUT \/zzz\/new/.test(line) && (await first.s3.write('/aaa/tagged', 'late')));
    assertRefused(await final(), /apps wrote to aaa at the source/);
  });

  test('a bucket that is made at the source during a final run is not left behind in silence', async (t) => {
    const [first, second] = [await startMinio(), await startMinio()];
    const proxy = await behindProxy(second);
    t.after(() => Promise.all([first.stop(), second.stop()]));
    const moving = migration(first, proxy);
    proxy.intercept = async ({ line }) => {
      const [, name] = /^PUT \/old\/makes-(\w+)/.exec(line) ?? [];
      if (name) await first.s3.write(`/${name}`);
    };
    await first.s3.write('/old');
    await first.s3.write('/old/makes-one', 'text');
    assertRefused(await moving.run(...FINAL), /made at the source during this run: one\./);
    assert.match(await moving.must(...FINAL), /^one: 0 objects match/m);
    await first.s3.write('/old/makes-two', 'text');
    assert.match(await moving.must(...FINAL, '--buckets', 'old'), /Keep the source.*\n {2}two\n/);
  });

  test('a second run on one folder is refused before it reads, and a run that is told to end puts settings back', async (t) => {
    const { name, moving } = await scene(t, ['a']);
    const { lifecycle } = backendFor(destination).settings;
    await backendFor(source).settings.lifecycle.write(name, RULES);
    await moving.must();
    const rules = await lifecycle.read(name);
    await source.s3.write(`/${name}/b`, 'b');
    let [release, step] = [undefined, new RegExp(`^GET /${name}\\?.*versions=`)];
    from.intercept = ({ line }) => step.test(line) && !release && new Promise((resolve) => (release = resolve));
    const first = await new Daemon(process.execPath, [CLI, ...moving.args], {}, () => true).start();
    await eventually(() => release !== undefined);
    assertRefused(await moving.run(), /process \d+ is using this folder/);
    const goOn = release;
    [release, step] = [undefined, /^GET \S+\/b\?/];
    goOn();
    await eventually(async () => (await lifecycle.read(name)) === undefined);
    assert.deepEqual([await first.stop('SIGTERM'), await lifecycle.read(name)], [1, rules]);
  });

  test('a key that may not read locks, and an archived object, are refused before any write', async (t) => {
    const { name, moving } = await scene(t, [], WITH_LOCK);
    await source.s3.must('PUT', `/${name}/a`, 'text', locked());
    const [{ identities }, keys] = [backendFor(source), newKeys('blind')];
    const denial = { ...allow(['s3:GetObjectRetention']).Statement[0], Effect: 'Deny' };
    await identities.writePolicy('blind', { ...allow(['s3:*']), Statement: [...allow(['s3:*']).Statement, denial] });
    await identities.writeUser({ accessKey: keys.accesskey, secretKey: keys.secretkey });
    await identities.attachPolicies(keys.accesskey, ['blind']);
    t.after(() => identities.removeUser(keys.accesskey));
    to.clear();
    assertRefused(
      await migration(asPlainS3({ ...source, keys }), to, '--buckets', name).run(),
      /with its tags and locks/,
    );

    const archived = (await source.s3.read(`/${name}?versions&metadata=true`)).replace('STANDARD', 'GLACIER');
    from.intercept = ({ line }) =>
      line.startsWith(`GET /${name}?`) && line.includes('versions')
        ? (response) => response.end(archived)
        : /^GET \S+\/a\?versionId/.test(line) && s3Error(403, 'InvalidObjectState');
    assertRefused(await moving.run(), /a cannot be read: it is archived/);
    assert.deepEqual(to.writes(), []);
  });

  test("a Job's pods share the history out, with checksums, and the last run follows what changed meanwhile", async (t) => {
    const keys = Array.from({ length: 12 }, (_, index) => `key ${index}`);
    const { name, moving } = await scene(t, [...keys, ...keys], WITH_LOCK);
    const flat = (await scene(t, ['changed', 'gone'])).name;
    await source.s3.must('DELETE', pathOf(name, keys[0]));
    await source.s3.must('PUT', `/${name}/strict`, 'text', locked());
    const { headers } = await source.s3.send('PUT', `/${name}/marker`, 'text');
    for (const query of ['', `?versionId=${headers['x-amz-version-id']}`])
      await source.s3.must('DELETE', `/${name}/marker${query}`);
    const start = await source.s3.must('POST', `/${name}/parts?uploads`, undefined, {
      'x-amz-checksum-algorithm': 'SHA256',
    });
    const upload = `/${name}/parts?uploadId=${/<UploadId>(.*?)</.exec(start)[1]}`;
    let parts = '';
    for (const [index, body] of ['a'.repeat(6 * 2 ** 20), 'b'.repeat(5 * 2 ** 20), 'c'].entries()) {
      const sum = sha256(body);
      const { etag } = (
        await source.s3.send('PUT', `${upload}&partNumber=${index + 1}`, body, { 'x-amz-checksum-sha256': sum })
      ).headers;
      parts += `<Part><PartNumber>${index + 1}</PartNumber><ETag>${etag}</ETag><ChecksumSHA256>${sum}</ChecksumSHA256></Part>`;
    }
    await source.s3.must('POST', upload, `<CompleteMultipartUpload>${parts}</CompleteMultipartUpload>`);
    const whole = 'w'.repeat(9 * 2 ** 20);
    await source.s3.must('PUT', `/${name}/whole`, whole, { 'x-amz-checksum-sha256': sha256(whole) });

    const both = ['--buckets', `${name},${flat}`];
    const [{ args }] = load(await moving.must(...both, '--job', '2')).spec.template.spec.containers;
    const mounted = tempDir();
    for (const [file, text] of Object.entries(
      valuesOf(load(readFileSync(join(moving.out, 'job-secret.yaml'), 'utf8'))),
    ))
      writeFileSync(join(mounted, file), text);
    for (const index of ['0', '1']) {
      const own = args.map((arg) => arg.replace('/tmp/out', join(mounted, index)).replace('/etc/migration', mounted));
      const { code, stdout, stderr } = await tenantry(own, { env: { JOB_COMPLETION_INDEX: index } });
      assert.deepEqual([code, /sent \d+ objects/.test(stdout)], [0, true], stdout + stderr);
    }
    await source.s3.write(`/${flat}/changed`, 'newer');
    await source.s3.must('DELETE', `/${flat}/gone`);
    assert.deepEqual((await moving.must(...both, ...FINAL)).match(/\S+: sent \d+/g), [`${flat}: sent 1`]);
    await assertSame(source, destination, name, [...keys, 'strict', 'marker', 'parts', 'whole'], ALL);
    await assertSame(source, destination, flat, ['changed', 'gone'], ALL);
  });

  test('a group that has left takes only its own rights along, and a name from an earlier move is no obstacle', async (t) => {
    const { name, moving } = await scene(t, ['a']);
    const [{ identities }, keys] = [backendFor(source), newKeys('member')];
    await identities.writePolicy('readonly-as-before', allow(['s3:ListBucket']));
    await identities.writePolicy('readonly', allow(['s3:GetObject']));
    await identities.writeUser({ accessKey: keys.accesskey, secretKey: keys.secretkey });
    await identities.attachPolicies(keys.accesskey, ['readonly', 'readonly-as-before']);
    t.after(() => identities.removeUser(keys.accesskey));
    await source.mc('admin', 'group', 'add', 's', 'writers', keys.accesskey);
    await source.mc('admin', 'policy', 'attach', 's', 'writeonly', '--group', 'writers');
    const app = s3Client(destination.endpoint, keys);
    const tried = () =>
      Promise.all([
        app.status('GET', `/${name}/a`),
        app.status('GET', `/${name}`),
        app.status('PUT', `/${name}/b`, ''),
      ]);
    await moving.must('--accept-loss', 'policies');
    assert.deepEqual(await tried(), [200, 200, 200]);
    await source.mc('admin', 'group', 'remove', 's', 'writers', keys.accesskey);
    await source.mc('admin', 'group', 'remove', 's', 'writers');
    await moving.must('--accept-loss', 'policies');
    assert.deepEqual(await tried(), [200, 200, 403]);
  });
});

test('to SeaweedFS, a folder arrives, a locked object keeps its type, and a name that it rewrites is a loss', async (t) => {
  const { name } = await scene(t, ['scans\\a.pdf'], WITH_LOCK);
  await source.s3.write(`/${name}/folder/`, '');
  await source.s3.must('PUT', `/${name}/typed`, 'text', { ...locked(), 'Content-Type': 'image/png' });
  const seaweedfs = await startSeaweedfs();
  const moving = migration(source, asPlainS3(seaweedfs), '--buckets', name);
  assert.match(await moving.must('--accept-loss', 'names'), /names \(1\).*\n.*scans\\a.pdf\n/);
  await assertSame(source, seaweedfs, name, ['typed'], { history: true, locks: true });
  assert.equal(await seaweedfs.s3.status('HEAD', `/${name}/folder/`), 200);
  await source.s3.write(`/${name}/typed?legal-hold`, '<LegalHold><Status>ON</Status></LegalHold>');
  assertRefused(await moving.run('--accept-loss', 'names'), /Nothing was written.*names,metadata/);
});

test('a setting is put back though a late read shows it as if it had never been taken off', async () => {
  const hosted = await startFakeHosted({ isAdmin: true });
  await hosted.s3.must('PUT', '/data');
  await backendFor(hosted).settings.lifecycle.write('data', RULES);
  const rules = await backendFor(hosted).settings.lifecycle.read('data');
  hosted.lateMs = 60_000;
  await s3Client(hosted.endpoint, hosted.keys).must('DELETE', '/data?lifecycle');
  hosted.lateMs = 0;
  await restoreSettings(backendFor(hosted), 'data', { held: { lifecycle: rules } }, () => undefined);
  assert.match(await hosted.s3.read('/data?lifecycle'), /<Days>7</);
});

describe('under a quota on RustFS', { skip: without('RUSTFS_BIN') }, () => {
  async function limited(t, options) {
    const [minio, rustfs] = await Promise.all([startMinio(), startRustfs(options)]);
    t.after(() => Promise.all([minio.stop(), rustfs.stop()]));
    await minio.s3.write('/limited');
    await minio.s3.write('/limited/a', 'text');
    await minio.mc('quota', 'set', 's/limited', '--size', '1GiB');
    const proxy = await behindProxy(rustfs);
    return {
      minio,
      proxy,
      moving: migration(minio, proxy, ...FINAL),
      upload: () => rustfs.s3.status('PUT', '/limited/b', 'text'),
    };
  }

  test('a final run does not end well while uploads are refused', async (t) => {
    const { moving, upload } = await limited(t, { more: { RUSTFS_SCANNER_ENABLED: false } });
    assertRefused(await moving.run('--timeout', '20s'), /refuses uploads to limited until its scanner/);
    assert.equal(await upload(), 503);
  });

  test('a final run waits until they are taken, and notices a write meanwhile', async (t) => {
    const { minio, proxy, moving, upload } = await limited(t);
    proxy.failOnce(/quota-stats/, async (response) => {
      await minio.s3.write('/limited/late', 'text');
      proxy.fail(/quota-stats/, s3Error(503, 'ServiceUnavailable'));
      setTimeout(() => proxy.heal(), 1000);
      s3Error(503, 'ServiceUnavailable')(response);
    });
    assertRefused(await moving.run('--timeout', '5m'), /apps wrote to limited at the source/);
    await moving.must('--timeout', '5m');
    assert.equal(await upload(), 200);
  });
});
