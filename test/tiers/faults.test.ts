// What verify finds, what a drain refuses or leaves, and what happens when it races with an app or is killed.
import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { after, before, describe, test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { writeObject } from '../backends/app-objects.ts';
import { CLI, eventually, stopAll } from '../support/processes.ts';
import { afterDoing, htmlPage, s3Error } from '../support/programs/proxy.ts';
import { inDays } from '../support/s3.ts';
import { contentsOf, NO_RULES, rulesTo, startTiering, TIERING_SERVERS, versionsIn } from '../support/tiering.ts';

after(stopAll);

const WRITES = /^(PUT|POST|DELETE)/;
const COPIES = /^PUT \/[^/]+\/([^?]+)/;
const KEY = Buffer.alloc(32, 7);
const CUSTOMERS_KEY = {
  'x-amz-server-side-encryption-customer-algorithm': 'AES256',
  'x-amz-server-side-encryption-customer-key': KEY.toString('base64'),
  'x-amz-server-side-encryption-customer-key-md5': createHash('md5').update(KEY).digest('base64'),
};
const textOf = (length) => 'x'.repeat(length);
const numbered = (count) =>
  Object.fromEntries(Array.from({ length: count }, (_, index) => [`key-${index}`, textOf(100 + index)]));

/** By bucket: its settings, and its objects. */
const BUCKETS = {
  // The lengths tell their copies apart on the remote.
  harmed: [{}, { whole: textOf(1000), lost: textOf(1001), 'cut-short': textOf(1002), changed: textOf(1003) }],
  many: [{ versioning: true }, numbered(40)],
  killed: [{ versioning: true, encryption: { type: 'SSE-S3' } }, numbered(40)],
  raced: [{ versioning: true }, numbered(4)],
  'raced-plain': [{}, numbered(2)],
  limited: [{}, numbered(3)],
  unproved: [{ versioning: true }, numbered(4)],
  spoiled: [{ versioning: true }, { a: textOf(1010), b: textOf(1011), c: textOf(1012) }],
  stripped: [{ versioning: true }, {}],
  'stripped-plain': [{}, {}],
  outage: [{ versioning: true }, numbered(2)],
  hiccup: [{ versioning: true }, numbered(1)],
  gateway: [{ versioning: true }, numbered(2)],
  restored: [{ versioning: true }, numbered(1)],
  odd: [{}, numbered(1)],
  locked: [{ objectLock: true }, numbered(4)],
};

for (const [title, start, options] of TIERING_SERVERS) {
  describe(`tier verify and drain on ${title}`, options, () => {
    const isMinio = title === 'MinIO';
    let world, s3, onRemote;
    const copyOf = (size) => `/cold/${/<Key>(.*?)</.exec(onRemote.find((xml) => xml.includes(`<Size>${size}<`)))[1]}`;
    const drain = (bucket, ...flags) => world.json('drain', '--buckets', bucket, ...flags);
    const onTier = async (bucket) =>
      (await versionsIn(s3, bucket)).filter((one) => one.storageClass === 'OLD' && !one.isMarker);
    const causesIn = (problems) => Object.fromEntries(problems.map(({ key, cause }) => [key, cause]));

    before(async () => {
      world = await startTiering(start);
      ({ s3 } = world);
      const names = Object.keys(BUCKETS);
      await world.declare(...names.map((name) => ({ name, ...BUCKETS[name][0], lifecycle: rulesTo('OLD') })));
      for (const name of names)
        await Promise.all(Object.entries(BUCKETS[name][1]).map(([key, body]) => s3.write(`/${name}/${key}`, body)));
      await writeObject(s3, '/harmed/changed-part', { parts: [textOf(1004)] });
      await s3.must('PUT', '/harmed/lost-reduced', textOf(1005), { 'x-amz-storage-class': 'REDUCED_REDUNDANCY' });
      await s3.must('PUT', '/hiccup/tagged', textOf(150), { 'x-amz-tagging': 'a=1' });
      for (const path of ['stripped', 'stripped-plain'].flatMap((name) =>
        ['a', 'b', 'c'].map((key) => `/${name}/${key}`),
      ))
        await s3.must('PUT', path, textOf(160), { 'x-amz-meta-author': 'ana' });
      // MinIO takes a customer's key only over TLS.
      if (!isMinio) await s3.must('PUT', '/odd/customers', textOf(200), CUSTOMERS_KEY);
      for (const name of names) await world.waitUntilMoved(name);
      await world.setRules(NO_RULES, ...names);
      onRemote = (await world.OLD.s3.read('/cold?list-type=2')).match(/<Contents>.*?<\/Contents>/gs);
    });
    after(stopAll);

    test('verify names what the remote has lost or changed, and never writes', async () => {
      for (const size of [1001, 1005]) await world.OLD.s3.must('DELETE', copyOf(size));
      await world.OLD.s3.write(copyOf(1002), textOf(500));
      await world.OLD.s3.write(copyOf(1003), 'y'.repeat(1003));
      await world.OLD.s3.write(copyOf(1004), 'y'.repeat(1004));
      world.front.clear();
      world.OLD.proxy.clear();

      const quick = await world.json('verify');
      const cutShort = isMinio ? 'damaged' : 'lost';
      assert.deepEqual(
        [quick.code, causesIn(quick.unreadable)],
        [
          2,
          { lost: 'lost', 'lost-reduced': 'lost', 'cut-short': cutShort, ...(!isMinio && { customers: 'needsKey' }) },
        ],
      );
      assert.equal(quick.readable.objects, quick.onTier.objects - quick.unreadable.length);
      const { code, stdout } = await world.tier('verify', '--read-all', '--buckets', 'harmed');
      assert.equal(code, 2);
      for (const key of ['changed', 'changed-part'])
        assert.match(stdout, new RegExp(`^harmed/${key}: the remote has other bytes`, 'm'));
      assert.match(stdout, /OLD has 6 versions .*: 1 can be read, and 5 cannot/);
      assert.deepEqual([...world.front.lines(WRITES), ...world.OLD.proxy.lines(WRITES)], []);
    });

    for (const [what, answer, cause] of [
      ['refuses the key', s3Error(403, 'InvalidAccessKeyId'), 'remoteRefuses'],
      ['is down', (response) => response.destroy(), 'remoteDown'],
    ]) {
      test(`verify calls nothing lost when the remote ${what}`, async (context) => {
        world.OLD.proxy.fail(/./, answer);
        context.after(() => world.OLD.proxy.heal());
        const { code, unreadable, readable } = await world.json('verify', '--buckets', 'limited');
        assert.deepEqual([code, readable.objects], [2, 0]);
        assert.deepEqual([...new Set(Object.values(causesIn(unreadable)))], [isMinio ? cause : 'remoteUnusable']);
      });
    }

    test('a drain names what it cannot read, and keeps no wrong bytes of a part', async () => {
      await s3.must('DELETE', '/harmed/changed');
      const { code, problems, rewritten } = await drain('harmed', '--writers-stopped');
      assert.deepEqual([code, rewritten.objects], [1, 1]);
      assert.deepEqual(
        (await onTier('harmed')).map(({ key }) => key),
        ['changed-part', 'cut-short', 'lost', 'lost-reduced'],
      );
      assert.deepEqual(problems.map(({ key }) => key).sort(), ['changed-part', 'cut-short', 'lost', 'lost-reduced']);
    });

    test('a restored version is not called checked, and is drained without the mark by which the server would delete it', async () => {
      const markOf = async () => (await s3.send('HEAD', '/restored/key-0')).headers['x-amz-restore'];
      const [{ id }] = await versionsIn(s3, 'restored');
      await s3.must(
        'POST',
        `/restored/key-0?restore&versionId=${id}`,
        '<RestoreRequest xmlns="http://s3.amazonaws.com/doc/2006-03-01/"><Days>5</Days></RestoreRequest>',
      );
      await eventually(async () => assert.match(await markOf(), /ongoing-request="false"/));
      // RustFS gives a version that it restores a new date.
      const was = await contentsOf(s3, 'restored');
      assert.deepEqual(causesIn((await world.json('verify', '--buckets', 'restored')).unreadable), {
        'key-0': 'restored',
      });
      assert.equal((await drain('restored', '--writers-stopped')).code, 0);
      assert.equal(await markOf(), undefined);
      await world.setRules(rulesTo('OLD'), 'restored');
      await world.waitUntilMoved('restored');
      assert.deepEqual(await contentsOf(s3, 'restored'), was);
    });

    test('locked versions stay, and are counted with the end of the last lock', async () => {
      const until = inDays(2);
      const retain = (key, date) =>
        s3.write(
          `/locked/${key}?retention`,
          `<Retention><Mode>GOVERNANCE</Mode><RetainUntilDate>${date}</RetainUntilDate></Retention>`,
        );
      await retain('key-0', inDays(1));
      await retain('key-1', until);
      await s3.write('/locked/key-2?legal-hold', '<LegalHold><Status>ON</Status></LegalHold>');
      const locked = { name: 'locked', objectLock: true, lifecycle: NO_RULES };
      await world.declare({ ...locked, objectLockConfiguration: { mode: 'Compliance', days: 1 } });
      const first = await drain('locked', '--writers-stopped');
      assert.deepEqual(first.staying.map(({ reason, objects }) => `${objects} ${reason}`).sort(), [
        '1 defaultRetention',
        '3 locked',
      ]);

      await s3.write(
        '/locked?object-lock',
        '<ObjectLockConfiguration><ObjectLockEnabled>Enabled</ObjectLockEnabled></ObjectLockConfiguration>',
      );
      world.buckets = world.buckets.filter(({ name }) => name !== 'locked');
      const { code, staying, rewritten } = await drain('locked', '--writers-stopped');
      const [{ objects, lockedUntil, legalHolds }] = staying;
      assert.deepEqual(
        [code, rewritten.objects, objects, Date.parse(lockedUntil), legalHolds],
        [1, 1, 3, Date.parse(until), 1],
      );
    });

    test('a lack of room or of quota is refused by name, and --max-bytes drains a part', async (context) => {
      await world.declare({ name: 'limited', lifecycle: NO_RULES, quota: { size: 350 } });
      const disk = { totalspace: 1000, availspace: 200, pool_index: 0 };
      const info = JSON.stringify(isMinio ? { Disks: [disk] } : { info: { disks: [disk] } });
      world.front.fail(/storageinfo/, (response) => response.end(info));
      context.after(() => world.front.heal());
      const refused = await drain('limited', '--writers-stopped');
      assert.deepEqual(
        [refused.code, refused.obstacles.map(({ kind }) => kind), refused.left.objects],
        [1, ['room', 'quota'], 3],
      );

      await world.declare({ name: 'limited', lifecycle: NO_RULES, quota: { size: '1Mi' } });
      const part = await drain('limited', '--writers-stopped', '--max-bytes', '0.14K');
      assert.deepEqual([part.code, part.rewritten.objects, part.staying[0].reason], [1, 1, 'overLimit']);
    });

    test('a copy that misses a version which can be read is no problem, and the version counts as left', async (context) => {
      context.after(() => world.front.heal());
      world.front.fail(/^PUT \/gateway\//, s3Error(404, 'NoSuchVersion'));
      const { code, problems, left } = await drain('gateway', '--writers-stopped');
      assert.deepEqual([code, problems, left.objects], [1, [], 2]);
    });

    test("a gateway's page is no proof that a version is gone, and a lost reply is no failure", async (context) => {
      context.after(() => world.front.heal());
      world.front.fail(/^(HEAD|GET) \/gateway\/key/, htmlPage(404));
      const hidden = await world.tier('drain', '--buckets', 'gateway', '--writers-stopped');
      assert.equal(hidden.code, 1);
      assert.match(hidden.stdout + hidden.stderr, /HTTP 404, not from the storage server/);
      world.front.fail(/^PUT \/gateway\//, afterDoing(htmlPage(502)));
      const { code, rewritten } = await drain('gateway', '--writers-stopped');
      assert.deepEqual([code, rewritten.objects], [0, 2]);
    });

    test('the first version that fails its proof stops the drain', async (context) => {
      context.after(() => world.front.heal());
      const copied = new Set();
      world.front.intercept = ({ method, url, line }) => {
        if (COPIES.test(line)) copied.add(url);
        return (
          method === 'HEAD' && copied.has(url) && ((response) => response.writeHead(200, { etag: '"other"' }).end())
        );
      };
      const { code, stoppedBy, problems } = await drain('many', '--writers-stopped');
      assert.deepEqual([code, stoppedBy, problems.length, copied.size], [1, 'proof', 1, 1]);
    });

    test('wrong bytes stop the drain at once, also after a version of that shape was proved', async () => {
      await world.OLD.s3.write(copyOf(1011), 'y'.repeat(1011));
      const { code, stoppedBy, problems } = await drain('spoiled', '--writers-stopped', '--transfers', '1');
      assert.deepEqual([code, stoppedBy, causesIn(problems)], [1, 'proof', { b: 'differs' }]);
      assert.match(problems[0].message, /the remote gave other bytes/);
      assert.deepEqual(
        (await onTier('spoiled')).map(({ key }) => key),
        ['c'],
      );
    });

    for (const bucket of ['stripped', 'stripped-plain'])
      test(`metadata that a rewrite drops in ${bucket} stops the drain, though its reply is right`, async (context) => {
        context.after(() => world.front.heal());
        const copyWithoutMetadata =
          ({ url, headers }) =>
          async (response) => {
            const kept = Object.entries(headers).filter(([name]) => /^x-(minio|rustfs|amz-(copy|storage))/.test(name));
            const replacing = { 'x-amz-metadata-directive': 'REPLACE', 'Content-Type': 'application/octet-stream' };
            response.end(await s3.must('PUT', url, undefined, { ...Object.fromEntries(kept), ...replacing }));
          };
        world.front.intercept = (request) => COPIES.exec(request.line)?.[1] === 'b' && copyWithoutMetadata(request);
        const { code, problems } = await drain(bucket, '--writers-stopped', '--transfers', '1');
        assert.deepEqual([code, causesIn(problems), problems.length], [1, { b: 'differs' }, 1]);
        assert.match(problems[0].message, /x-amz-meta-author was ana/);
        assert.deepEqual(
          (await onTier(bucket)).map(({ key }) => key),
          ['c'],
        );
      });

    test('a rewrite that the server does not show is asked for again, and then named as unproved', async (context) => {
      context.after(() => world.front.heal());
      const [copied, refused] = [new Set(), new Set()];
      world.front.intercept = ({ method, url, line }) => {
        if (COPIES.test(line)) copied.add(COPIES.exec(line)[1]);
        const key = /key-\d/.exec(url)?.[0];
        if (method !== 'HEAD' || !copied.has(key) || (key === 'key-0' && refused.has(key))) return undefined;
        refused.add(key);
        return htmlPage(502);
      };
      const { code, stoppedBy, rewritten, problems } = await drain('unproved', '--writers-stopped', '--transfers', '1');
      assert.deepEqual(
        [code, stoppedBy, rewritten.objects, causesIn(problems), [...copied]],
        [1, 'proof', 1, { 'key-1': 'unproved' }, ['key-0', 'key-1']],
      );
      assert.match(problems[0].message, /HTTP 502.*the ETag [0-9a-f]{32}, 101 bytes/);
    });

    test('an outage that outlasts the run does not keep it from naming what it could not prove', async (context) => {
      context.after(() => world.front.heal());
      let isDown = false;
      world.front.intercept = ({ line }) => {
        if (isDown) return htmlPage(502);
        isDown = COPIES.test(line) && line.includes('key-0');
        return undefined;
      };
      const flags = ['--buckets', 'outage', '--writers-stopped', '--transfers', '1'];
      const { code, stdout, stderr } = await world.tier('drain', ...flags);
      assert.equal(code, 1);
      assert.match(stderr, /^Stopping: outage\/key-0 .*may have been rewritten/m);
      assert.match(stdout, /^outage\/key-0 .*may have been rewritten/m);
      assert.match(stdout, /^Not done: what is left could not be listed \(outage: .*HTTP 502/m);
    });

    test("a gateway's errors while tags are read back are waited out, and are no damage", async (context) => {
      context.after(() => world.front.heal());
      let downUntil = 0;
      world.front.intercept = ({ line }) => {
        if (COPIES.test(line) && line.includes('tagged')) downUntil = Date.now() + 3000;
        return line.includes('tagging') && Date.now() < downUntil ? htmlPage(502) : undefined;
      };
      const { code, problems, rewritten } = await drain('hiccup', '--writers-stopped');
      assert.deepEqual([code, problems, rewritten.objects], [0, [], 2]);
    });

    test('two drains at once both leave every version as it was', async () => {
      const was = await contentsOf(s3, 'many');
      const runs = await Promise.all([1, 2].map(() => drain('many', '--writers-stopped')));
      assert.deepEqual(
        runs.map(({ code, problems }) => [code, problems]),
        [
          [0, []],
          [0, []],
        ],
      );
      assert.deepEqual(await contentsOf(s3, 'many'), was);
    });

    test('killed again and again, a drain loses nothing and goes on', async (context) => {
      context.after(() => world.front.heal());
      const was = await contentsOf(s3, 'killed');
      for (const killAt of [1, 6, 12]) {
        const child = spawn(process.execPath, [
          CLI,
          ...world.tierArguments('drain', ['--buckets', 'killed', '--writers-stopped']),
        ]);
        let copies = 0;
        world.front.intercept = ({ line }) => {
          if (COPIES.test(line) && ++copies === killAt) setTimeout(() => child.kill('SIGKILL'), 3);
        };
        assert.deepEqual(await once(child, 'exit'), [null, 'SIGKILL']);
        assert.deepEqual(await contentsOf(s3, 'killed'), was);
      }
      assert.equal((await drain('killed', '--writers-stopped')).code, 0);
      assert.deepEqual(await contentsOf(s3, 'killed'), was);
    });

    /** Has the app act on each key while the server waits for that key's bytes from the remote. */
    async function racing(bucket, actions, ...flags) {
      const acting = [];
      let key;
      world.front.intercept = ({ line }) => {
        key = COPIES.exec(line)?.[1] ?? key;
      };
      world.OLD.proxy.intercept = async ({ method }) => {
        const action = method === 'GET' && actions[key];
        delete actions[key];
        if (action) acting.push(action(`/${bucket}/${key}`));
        // The server may free the remote's copy only after the drain has read it.
        if (action || method === 'DELETE') await sleep(action ? 300 : 1500);
      };
      const report = await drain(bucket, '--transfers', '1', ...flags).finally(() =>
        [world.front, world.OLD.proxy].map((proxy) => proxy.heal()),
      );
      await Promise.all(acting);
      assert.deepEqual(Object.keys(actions), []);
      return report;
    }

    const overwrite = (path) => s3.write(path, 'newer');
    const remove = (path) => s3.must('DELETE', path);
    const idOf = async (key) => (await versionsIn(s3, 'raced')).find((version) => version.key === key).id;

    if (isMinio) {
      test('nothing is rewritten until the writers have stopped, since MinIO reads before it locks', async () => {
        world.front.clear();
        const { code, staying } = await world.json('drain', '--buckets', 'raced,raced-plain');
        assert.deepEqual([code, staying.map(({ reason }) => reason)], [1, ['versionWriters', 'writers']]);
        assert.deepEqual(world.front.lines(WRITES), []);
        // This is why: a user who says so wrongly loses the app's write.
        await racing('raced-plain', { 'key-0': overwrite }, '--writers-stopped');
        assert.equal(await s3.read('/raced-plain/key-0'), textOf(100));
      });

      test("with versioning, an app's write or delete of a key wins", async () => {
        const { code } = await racing('raced', { 'key-0': overwrite, 'key-1': remove }, '--writers-stopped');
        assert.deepEqual(
          [code, await s3.read('/raced/key-0'), await s3.status('GET', '/raced/key-1')],
          [0, 'newer', 404],
        );
      });
      return;
    }

    test("an app's write, delete or tag during the copy wins, with no flag", async () => {
      const id = await idOf('key-2');
      const tag = (path) =>
        s3.write(`${path}?tagging`, '<Tagging><TagSet><Tag><Key>a</Key><Value>b</Value></Tag></TagSet></Tagging>');
      const actions = {
        'key-0': overwrite,
        'key-1': remove,
        'key-2': (path) => remove(`${path}?versionId=${id}`),
        'key-3': tag,
      };
      const runs = [
        await racing('raced', actions),
        await racing('raced-plain', { 'key-0': overwrite, 'key-1': remove }),
      ];
      assert.deepEqual(
        runs.map(({ code, problems }) => [code, problems]),
        [
          [0, []],
          [0, []],
        ],
      );
      for (const bucket of ['raced', 'raced-plain'])
        assert.deepEqual(
          [await s3.read(`/${bucket}/key-0`), await s3.status('GET', `/${bucket}/key-1`)],
          ['newer', 404],
        );
      assert.deepEqual(
        (await versionsIn(s3, 'raced')).filter(({ key }) => key === 'key-2'),
        [],
      );
      assert.match(await s3.read('/raced/key-3?tagging'), /<Value>b</);
    });

    test("a version under a customer's key stays, and holds up no other", async () => {
      const { code, rewritten, staying } = await drain('odd');
      assert.deepEqual([code, rewritten.objects, staying.map(({ reason }) => reason)], [1, 1, ['needsKey']]);
    });

    test('empty encrypted objects that a rule of old has moved are named, and mended', async () => {
      const buckets = [{ name: 'empties' }, { name: 'empty-versions', versioning: true }];
      await world.declare(...buckets.map((bucket) => ({ ...bucket, encryption: { type: 'SSE-S3' } })));
      const rule =
        '<Rule><ID>old</ID><Status>Enabled</Status><Filter><Prefix></Prefix></Filter><Transition><Days>0</Days><StorageClass>OLD</StorageClass></Transition></Rule>';
      for (const { name } of buckets) {
        await s3.write(`/${name}?lifecycle`, `<LifecycleConfiguration>${rule}</LifecycleConfiguration>`);
        await s3.must('PUT', `/${name}/_SUCCESS`, '', { 'x-amz-meta-job': '7', 'x-amz-tagging': 'a=b' });
        await eventually(async () => (await onTier(name)).length === 1);
        await s3.must('DELETE', `/${name}?lifecycle`);
        const was = await versionsIn(s3, name);
        assert.deepEqual(causesIn((await world.json('verify', '--buckets', name)).unreadable), {
          _SUCCESS: 'emptyEncrypted',
        });
        assert.equal((await drain(name, '--writers-stopped')).code, 0);
        const [{ id, date, headers, tags }] = await contentsOf(s3, name);
        assert.deepEqual([id, date, tags.length], [was[0].id, was[0].date, 1]);
        assert.deepEqual(
          [headers['content-length'], headers['x-amz-meta-job'], headers['x-amz-server-side-encryption']],
          ['0', '7', 'AES256'],
        );
      }
    });
  });
}
