// MinIO lists no a/b beside an object a. A final run exits 0 only if its count rules that out, or the user accepts it.
import assert from 'node:assert/strict';
import { after, before, describe, test } from 'node:test';
import { migration } from '../support/migration.ts';
import { eventually, stopAll } from '../support/processes.ts';
import { backendFor, startMinio } from '../support/programs/servers.ts';

after(stopAll);

const NAMES = [...'abcdefgh'];

let destination;
before(async () => (destination = await startMinio()));

async function countedBucket(source, name) {
  await source.s3.must('PUT', `/${name}`);
  for (const key of NAMES) await source.s3.write(`/${name}/${key}`, key);
  await eventually(async () => (await backendFor(source).objectCount(name))?.objects === NAMES.length);
  // Runs on one store would wait for each other.
  return migration(source, { ...destination, place: ['storage', name] }, '--buckets', name);
}

describe('a final run from MinIO', { concurrency: true }, () => {
  test('on one drive, waits until all of the count is new, and so finds what was hidden just before it', async () => {
    const source = await startMinio({ scansOften: true });
    const [clean, hiding] = await Promise.all(['clean', 'hiding'].map((name) => countedBucket(source, name)));
    for (const key of NAMES) await source.s3.write(`/hiding/${key}/hidden`, key);
    const [said, { code, stderr }] = await Promise.all([clean.must('--final'), hiding.run('--final')]);
    assert.deepEqual([/^All objects match/m.test(said), said.includes('Not seen')], [true, false], said);
    assert.deepEqual([code, /unlisted \(8\)/.test(stderr)], [1, true], stderr);
  });

  test('with no time to wait, ends with the flags that would help', async () => {
    const moving = await countedBucket(await startMinio({ scansOften: true }), 'hurried');
    assert.match(
      (await moving.run('--final', '--dry-run')).stdout,
      /--timeout 20m or more, or --accept-loss uncounted/,
    );
    const { code, stdout, stderr } = await moving.run('--final', '--timeout', '1s');
    assert.match(stdout, /hurried: waiting up to 1 s for the source's count/);
    assert.deepEqual([code, /--timeout[^]*--accept-loss uncounted$/m.test(stderr)], [1, true], stderr);
  });

  test('on several drives, which never count hidden objects, is refused before any write', async () => {
    const source = await startMinio({ scansOften: true, drives: 4, more: { MINIO_CI_CD: '1' } });
    const moving = await countedBucket(source, 'spread');
    await source.s3.write('/spread/a/hidden', 'text');
    const { code, stderr } = await moving.run('--final');
    assert.deepEqual([code, /Nothing was written.*--accept-loss uncounted/.test(stderr)], [1, true], stderr);
    assert.match(await moving.must('--final', '--accept-loss', 'uncounted'), /Not seen:\n.*spread/);
  });

  test('on several drives, is refused before any write also while there is no count', async () => {
    const source = await startMinio({ drives: 4, more: { MINIO_CI_CD: '1' } });
    await source.s3.must('PUT', '/fresh');
    await source.s3.write('/fresh/a', 'text');
    const moving = migration(source, { ...destination, place: ['storage', 'fresh'] });
    const { code, stderr } = await moving.run('--final', '--timeout', '1s');
    assert.deepEqual([code, /Nothing was written.*--accept-loss uncounted/.test(stderr)], [1, true], stderr);
  });

  test('deletes a copy that the destination hides, and names the buckets that it leaves out', async () => {
    const source = await startMinio();
    for (const name of ['turned', 'later']) await source.s3.must('PUT', `/${name}`);
    const moving = migration(source, { ...destination, place: ['storage', 'turned'] }, '--buckets', 'turned');
    const old = ['/turned/a/b', '/turned/f'];
    for (const path of old) await source.s3.write(path, 'old');
    await moving.must();
    for (const path of old) await source.s3.must('DELETE', path);
    for (const path of ['/turned/a', '/turned/f/b']) await source.s3.write(path, 'new');
    assert.match((await moving.run()).stderr, /f\/b is hidden .* --follow-deletions/);
    assert.match(await moving.must('--final', '--accept-loss', 'uncounted'), /Keep the source.*\n {2}later\n/);
    assert.deepEqual(await destination.s3.keysIn('turned'), ['a', 'f/b']);
    assert.equal(await destination.s3.status('GET', '/turned/a/b'), 404);
  });
});
