import assert from 'node:assert/strict';
import { createHash } from 'node:crypto';
import { after, describe, test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { APP_OBJECTS, writeObject } from '../backends/app-objects.ts';
import { eventually, stopAll, tempFile } from '../support/processes.ts';
import {
  contentsOf,
  NO_RULES,
  rulesTo,
  startTiering,
  TIERING_SERVERS,
  versionsIn,
  writeWithPartChecksums,
} from '../support/tiering.ts';

after(stopAll);

const MiB = 2 ** 20;
const TEXT = 'some text '.repeat(100);
const encryption = { type: 'SSE-S3' };
const BUCKETS = [
  { name: 'open' },
  { name: 'sealed', encryption },
  { name: 'history', versioning: true },
  { name: 'sealed-history', versioning: true, encryption },
];
const NAMES = BUCKETS.map(({ name }) => name);

async function fill({ s3, server }, { name, versioning }, isMinio) {
  // RustFS cannot move an object with Expires to another RustFS.
  const fits = ([key, { isLocked }]) => !isLocked && (isMinio || key !== 'with-expires');
  for (const [key, object] of Object.entries(APP_OBJECTS).filter(fits))
    await writeObject(s3, `/${name}/${key}`, object);
  await writeObject(s3, `/${name}/uneven-parts`, { parts: ['a'.repeat(5 * MiB), 'b'.repeat(6 * MiB), TEXT] });
  await writeWithPartChecksums(s3, `/${name}/parts-with-checksums`, ['c'.repeat(5 * MiB), TEXT]);
  const file = tempFile('file', 'd'.repeat(17 * MiB));
  await server.mc('cp', '--checksum', 'CRC32C', '--tags', 'by=mc', file, `s/${name}/from-mc`);
  for (const checksum of ['CRC32-FO', 'CRC64NVME'])
    await server.mc('cp', '--checksum', checksum, file, `s/${name}/${checksum}`);
  await s3.must('PUT', `/${name}/with-all`, TEXT, {
    ...(isMinio && { expires: 'Wed, 21 Oct 2037 07:28:00 GMT' }),
    'x-amz-checksum-sha256': createHash('sha256').update(TEXT).digest('base64'),
    'x-amz-tagging': 'a%20b=c%2Bd&e=',
    'x-amz-meta-by': 'an app',
  });
  if (!versioning) return;
  for (const text of ['one', 'two', 'three']) await s3.write(`/${name}/edited`, text + TEXT);
  await s3.write(`/${name}/deleted`, TEXT);
  await s3.must('DELETE', `/${name}/deleted`);
}

/** Reads moved objects, and writes and deletes keys, until it is stopped. Resolves to what each key must then hold. */
function startClient(s3) {
  const [wanted, failures] = [new Map(), []];
  let isStopped = false;
  const loop = async (step) => {
    for (let turn = 0; !isStopped; turn++)
      await step(turn).then(
        () => sleep(20),
        ({ message }) => failures.push(message),
      );
  };
  const read = async (turn) => {
    const path =
      turn % 2 ? '/sealed-history/large' : `/${NAMES[(turn / 2) % 4]}/${['plain', 'in-parts', 'with-all'][turn % 3]}`;
    await s3.must('GET', path, undefined, { range: 'bytes=0-99' });
  };
  const change = async (turn) => {
    const [path, text] = [`/sealed-history/busy-${turn % 20}`, turn % 3 ? `new ${turn}` : undefined];
    await (text ? s3.write(path, text) : s3.must('DELETE', path));
    wanted.set(path, text);
  };
  const running = Promise.all([loop(read), loop(change)]);
  return async () => {
    isStopped = true;
    await running;
    assert.deepEqual(failures, []);
    return wanted;
  };
}

for (const [title, start, options] of TIERING_SERVERS) {
  describe(`changing provider on ${title}`, options, () => {
    let world, before;
    const everything = () =>
      Promise.all(
        BUCKETS.map(({ name, versioning = false }) =>
          contentsOf(world.s3, name, { isVersioned: versioning, only: (key) => !key.startsWith('busy-') }),
        ),
      );

    test('a drain is refused while a rule sends objects to the tier, and names each rule', async () => {
      world = await startTiering(start, { remotes: ['OLD', 'NEW'] });
      await world.declare(
        ...BUCKETS.map((bucket) => ({ ...bucket, versioning: undefined, lifecycle: rulesTo('OLD') })),
      );
      for (const name of NAMES) await world.s3.write(`/${name}/older-than-versioning`, TEXT);
      await world.declare(...BUCKETS.map((bucket) => ({ ...bucket, lifecycle: rulesTo('OLD') })));
      await Promise.all(BUCKETS.map((bucket) => fill(world, bucket, title === 'MinIO')));
      await world.s3.write('/history/older-than-versioning', `newer ${TEXT}`);
      const parts = Array.from({ length: 10 }, (_, index) => String(index).repeat(20 * MiB));
      await writeObject(world.s3, '/sealed-history/large', { parts });
      for (let index = 0; index < 20; index++) await world.s3.write(`/sealed-history/busy-${index}`, TEXT);
      for (const name of NAMES) await world.waitUntilMoved(name);
      before = await everything();

      world.front.clear();
      const { code, stdout } = await world.tier('drain', '--writers-stopped', '--relay');
      assert.equal(code, 1);
      for (const name of NAMES)
        assert.match(stdout, new RegExp(`rule cold of bucket ${name} still sends objects to OLD`));
      assert.match(stdout, /Refused, and nothing was changed/);
      assert.deepEqual(world.front.lines(/^(PUT|POST|DELETE)/), []);
    });

    test('verify reads every byte, and finds nothing wrong', async () => {
      const { code, onTier, readable, unreadable } = await world.json('verify', '--read-all');
      assert.deepEqual({ code, unreadable, readable }, { code: 0, unreadable: [], readable: onTier });
      assert.ok(onTier.objects > 70 && onTier.bytes > 300 * MiB);
    });

    test('a dry run says what would be done and set off, and writes nothing', async () => {
      await world.setRules(rulesTo('NEW'), 'open', 'history');
      await world.setRules(NO_RULES, 'sealed', 'sealed-history');
      const { code, buckets, obstacles, effects, staying } = await world.json(
        'drain',
        '--dry-run',
        '--writers-stopped',
      );
      assert.deepEqual({ code, obstacles }, { code: 2, obstacles: [] });
      for (const { name, onTier, toRewrite } of buckets) {
        const moved = (await versionsIn(world.s3, name)).filter(({ storageClass }) => storageClass === 'OLD');
        const stays = staying.find(({ bucket }) => bucket === name);
        assert.deepEqual(
          [onTier.objects, toRewrite.objects + stays.objects, stays.reason],
          [moved.length, moved.length, 'needsRelay'],
        );
      }
      assert.match(effects.join('\n'), /Bucket open: .* move on to NEW/);
      assert.deepEqual(world.front.lines(/^(PUT|POST|DELETE)/), []);
    });

    test('the server copies the versions itself, while a client reads, writes and deletes', async () => {
      world.front.clear();
      const stopClient = startClient(world.s3);
      const { code, problems, rewritten, left, staying } = await world.json('drain', '--writers-stopped');
      const wanted = await stopClient();
      assert.deepEqual({ code, problems }, { code: 1, problems: [] });
      assert.equal(
        left.objects,
        staying.reduce((sum, { objects }) => sum + objects, 0),
      );
      assert.ok(rewritten.bytes > 250 * MiB);
      const passed = world.front.requests.reduce((sum, { body, replyBytes }) => sum + body.length + replyBytes, 0);
      assert.ok(passed < 5 * MiB, `${passed} bytes passed through the command`);
      assert.ok(wanted.size > 3);
      for (const [path, text] of wanted) {
        const reply = await world.s3.send('GET', path);
        assert.equal(reply.status === 404 ? undefined : reply.text, text, path);
      }
    });

    test('with --relay the rest follows, and a second run has nothing to do', async () => {
      const { code, problems, left, staying } = await world.json('drain', '--writers-stopped', '--relay');
      assert.deepEqual(
        { problems, staying, left, code },
        { problems: [], staying: [], left: { objects: 0, bytes: 0 }, code: 0 },
      );
      world.front.clear();
      const again = await world.tier('drain');
      assert.equal(again.code, 0);
      assert.match(again.stdout, /No list shows a version on OLD/);
      assert.deepEqual(world.front.lines(/^(PUT|POST|DELETE)/), []);
    });

    test('the tier is removed once the remote is empty, and until then says what the server waits for', async () => {
      world.tiers[0].deletionPolicy = 'Delete';
      await world.declare();
      world.tiers.shift();
      const remove = async () => {
        const { code, stdout, stderr } = await world.apply('--timeout', '1s');
        return code === 0 ? 'removed' : stdout + stderr;
      };
      const waits =
        /waits for cold\/p\/ on the remote to be empty, though .* which the server never deletes: delete them yourself/;
      await eventually(async () => assert.match(await remove(), waits), 120_000, 2000);
      await world.OLD.mc('rm', '--recursive', '--force', 's/cold/p/');
      await eventually(async () => assert.equal(await remove(), 'removed'), 240_000, 2000);
      assert.match((await world.tier('verify')).stderr, /the server has no tier OLD: it has NEW/);
    });

    test('with the old remote stopped, every version is what it was', async () => {
      await world.OLD.stop();
      await world.waitUntilMoved('history', 'NEW');
      // Without versioning, MinIO must date an object a millisecond later.
      const asBefore = (version, was) =>
        title === 'MinIO' && version.date === was?.date + 1 ? { ...version, date: was.date } : version;
      for (const [at, versions] of (await everything()).entries())
        assert.deepEqual(
          BUCKETS[at].versioning ? versions : versions.map((one, index) => asBefore(one, before[at][index])),
          before[at],
        );
      await stopAll();
    });
  });
}
