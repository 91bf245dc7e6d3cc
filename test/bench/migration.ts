// The second half of the run is a check of its own: killed halfway, run again, and one object overwritten.
import assert from 'node:assert/strict';
import { randomBytes } from 'node:crypto';
import { appendFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import pLimit from 'p-limit';
import { migration, ODD_NAMES, pathOf } from '../support/migration.ts';
import { CLI, Daemon, eventually, mustRun, tempFile } from '../support/processes.ts';
import { s3Client } from '../support/s3.ts';
import { startGarage, startMinio, startRustfs } from '../support/servers.ts';
import { tool } from '../support/tools.ts';
import { duration, medians, peakMegabytes, range, timed, within } from './measure.ts';

const SMALL = Number(process.env.BENCH_OBJECTS ?? 20_000);
const LONG = 3_600_000;
const START = { garage: startGarage, rustfs: startRustfs }[process.env.BENCH_DESTINATION ?? 'garage'];

async function fill(minio) {
  await minio.mc('mb', 's/data', 's/tenth', 's/none');
  const paths = [
    ...range(SMALL).map((index) => `/data/${index % 100}/${index}`),
    ...range(SMALL / 10).map((index) => `/tenth/${index}`),
  ];
  await pLimit(16).map(paths, (path, index) =>
    minio.s3.write(path, index % 100 ? randomBytes(512).toString('hex') : ''),
  );
  // RustFS refuses a line break.
  for (const name of ODD_NAMES.filter((name) => !name.includes('\n')))
    await minio.s3.write(pathOf('data', name), name.endsWith('/') ? '' : name);
  const large = tempFile('large', '');
  for (let mebibytes = 0; mebibytes < 1024; mebibytes += 16) appendFileSync(large, randomBytes(16 * 2 ** 20));
  await minio.mc('cp', large, 's/data/large');
}

async function keysOn(server, bucket) {
  if (server.s3) return server.keys;
  const { accessKeyId, secretAccessKey } = await server.call('CreateKey', { name: 'bench' });
  await server.garage('bucket', 'allow', bucket, '--read', '--write', '--key', accessKeyId);
  return { accesskey: accessKeyId, secretkey: secretAccessKey };
}
const regionOf = (server) => (server.s3 ? 'us-east-1' : 'garage');
const remoteOf = (server, keys) =>
  `:s3,provider=Minio,endpoint='${server.endpoint}',region=${regionOf(server)},access_key_id=${keys.accesskey},secret_access_key=${keys.secretkey},no_check_bucket=true,no_head=true:data`;

async function bareRclone(minio) {
  const destination = await START();
  await (destination.s3?.write('/data') ?? destination.garage('bucket', 'create', 'data'));
  const remotes = [remoteOf(minio, minio.keys), remoteOf(destination, await keysOn(destination, 'data'))];
  const ms = await timed(() =>
    mustRun(tool('rclone'), ['copy', ...remotes, '--metadata', '--transfers=16', '--checkers=16']),
  );
  await destination.stop();
  return ms;
}

/** Notes the most that is left of the heap after a garbage collection. */
const PROBE = `let most = 0;
  setInterval(() => { gc(); most = Math.max(most, process.memoryUsage().heapUsed); }, 2000).unref();
  process.on('exit', () => console.log('heap', most));`;

/** Resolves to its output, and the most memory that it had. */
async function measured(moving, ...flags) {
  const args = ['--expose-gc', '--require', tempFile('probe.cjs', PROBE), CLI, ...moving.args, ...flags];
  const daemon = await new Daemon(process.execPath, args, moving.env, () => true).start();
  let megabytes = 0;
  for (; daemon.running; await sleep(200)) megabytes = Math.max(megabytes, peakMegabytes(daemon));
  assert.equal((await daemon.exited)[0], 0, daemon.output);
  const heap = Math.max(...[...daemon.output.matchAll(/^heap (\d+)/gm)].map(([, bytes]) => bytes / 1e6));
  return { output: daemon.output, memory: `${Math.round(megabytes)} MB, heap ${heap.toFixed(1)} MB` };
}

async function* compared(minio) {
  const bareMs = await bareRclone(minio);
  const destination = await START();
  const moving = migration(minio, destination);
  const tenth = await measured(moving, '--buckets', 'tenth');
  let whole;
  const wholeMs = await timed(async () => (whole = await measured(moving, '--buckets', 'data')));
  const copyMs = Number(/data: sent \d+ objects in ([\d.]+) s/.exec(whole.output)[1]) * 1000;
  yield within(1.15, `\`migrate\`, the copy: ${SMALL} small objects and 1 GiB`, copyMs, 'bare rclone', bareMs);
  yield within(undefined, 'the same, with the count of losses and the proof', wholeMs, 'bare rclone', bareMs);
  yield {
    work: 'its own peak memory',
    measured: whole.memory,
    beside: `a tenth of the objects: ${tenth.memory}`,
  };
  await destination.stop();
}

async function* interrupted(minio) {
  const destination = await START();
  const moving = migration(minio, destination);
  const first = await new Daemon(
    process.execPath,
    [CLI, ...moving.args, '--buckets', 'data'],
    moving.env,
    () => true,
  ).start();
  await eventually(() => first.output.includes('To copy'), LONG);
  const keysThere = await eventually(() => keysOn(destination, 'data'));
  const s3 = s3Client(destination.endpoint, keysThere, regionOf(destination));
  await eventually(async () => (await s3.status('HEAD', '/data/5/5')) === 200, LONG, 200);
  await first.stop('SIGTERM');
  const { output } = await measured(moving, '--buckets', 'data');
  await s3.write('/data/1/1', randomBytes(512).toString('hex'));
  yield { work: 'killed halfway, the next run', measured: /sent \d+ objects/.exec(output)[0] };
  await moving.must('--buckets', 'none');
  const again = async () => assert.match(await moving.must('--buckets', 'data'), /1 object written: 1\/1\n/);
  const list = (server, keys) =>
    mustRun(tool('rclone'), ['lsf', '-R', '--fast-list', '--files-only', '--format=ps', remoteOf(server, keys)]);
  const [againMs, emptyMs, listingMs] = await medians(
    again,
    () => moving.must('--buckets', 'none'),
    () => list(minio, minio.keys).then(() => list(destination, keysThere)),
  );
  yield within(2, 'a run with nothing to copy', againMs, 'rclone lists both sides', listingMs);
  yield within(
    2,
    `the same, less the ${duration(emptyMs)} of a run on an empty bucket`,
    againMs - emptyMs,
    'that listing',
    listingMs,
  );
  await destination.stop();
}

/** Ten to a key, to MinIO. */
async function* versions(minio) {
  const destination = await startMinio();
  const moving = migration(minio, destination);
  const runs = [];
  for (const [bucket, count] of [
    ['few', SMALL / 10],
    ['history', SMALL],
  ]) {
    await minio.mc('mb', '--with-versioning', `s/${bucket}`);
    await pLimit(16).map(range(count / 10), async (index) => {
      for (let version = 0; version < 10; version++)
        await minio.s3.write(`/${bucket}/${index}`, randomBytes(512).toString('hex'));
    });
    const run = {};
    run.ms = await timed(async () => Object.assign(run, await measured(moving, '--buckets', bucket)));
    runs.push(run);
  }
  const [few, { ms, output, memory }] = runs;
  const [, seconds] = new RegExp(`history: sent ${SMALL} objects in ([\\d.]+) s`).exec(output);
  yield { work: `${SMALL} versions, with the proof`, measured: duration(ms), beside: `the copy alone: ${seconds} s` };
  yield { work: 'its peak memory', measured: memory, beside: `a tenth of them: ${few.memory}` };
}

export async function* migrating() {
  const minio = await startMinio();
  await fill(minio);
  if (!process.env.BENCH_DESTINATION) yield* compared(minio);
  yield* interrupted(minio);
  if (!process.env.BENCH_DESTINATION) yield* versions(minio);
}
