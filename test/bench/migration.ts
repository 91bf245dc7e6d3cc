// Every run here must exit 0, so each figure includes the proof.
import { randomBytes } from 'node:crypto';
import { appendFileSync, rmSync } from 'node:fs';
import pLimit from 'p-limit';
import { migration } from '../support/migration.ts';
import { eventually, mustRun, tempFile } from '../support/processes.ts';
import { backendFor, startGarage, startMinio, startRustfs } from '../support/programs/servers.ts';
import { s3Client } from '../support/s3.ts';
import { tool } from '../support/tools.ts';
import { duration, measured, median, medians, range, timed, under, within } from './measure.ts';

const SMALL = Number(process.env.BENCH_OBJECTS ?? 20_000);
const LARGE = 2;
/** 65 s for 20,000. */
const MS_FOR_A_VERSION = 3.25;
const START = { garage: startGarage, rustfs: startRustfs }[process.env.BENCH_DESTINATION ?? 'garage'];

const text = () => randomBytes(512).toString('hex');

async function keysOn(server, bucket) {
  if (server.s3) return server.keys;
  const { accessKeyId, secretAccessKey } = await server.call('CreateKey', { name: 'bench' });
  await server.garage('bucket', 'allow', bucket, '--read', '--write', '--key', accessKeyId);
  return { accesskey: accessKeyId, secretkey: secretAccessKey };
}

async function remoteOf(server, bucket) {
  const { accesskey, secretkey } = await keysOn(server, bucket);
  const region = server.s3 ? 'us-east-1' : 'garage';
  return `:s3,provider=Minio,endpoint='${server.endpoint}',region=${region},access_key_id=${accesskey},secret_access_key=${secretkey},no_check_bucket=true,no_head=true:${bucket}`;
}

/** Or the next run would be timed while the kernel writes this one's data to disk. */
async function discard(server) {
  await server.stop();
  for (const folder of server.folders ?? []) rmSync(folder, { recursive: true });
  await mustRun('sync', []);
}

async function bareRclone(minio, bucket) {
  const destination = await START();
  await (destination.s3?.write(`/${bucket}`) ?? destination.garage('bucket', 'create', bucket));
  const remotes = [await remoteOf(minio, bucket), await remoteOf(destination, bucket)];
  const ms = await timed(() =>
    mustRun(tool('rclone'), ['copy', ...remotes, '--metadata', '--transfers=16', '--checkers=16']),
  );
  await discard(destination);
  return ms;
}

/** Fetches each page, and reads of it only where the next begins. `markers`: by parameter, the element that has it. */
async function bareListing(s3, path, markers) {
  for (let from = ''; ;) {
    const page = await s3.read(path + from);
    if (!page.includes('<IsTruncated>true<')) return;
    const valueOf = (name) => encodeURIComponent(new RegExp(`<${name}>(.*?)<`).exec(page)?.[1] ?? '');
    from = Object.entries(markers)
      .map(([parameter, name]) => `&${parameter}=${valueOf(name)}`)
      .join('');
  }
}

/** Alternating runs, each to a new server: rclone's median time, ours, and our peak memory. */
async function besideRclone(minio, bucket) {
  const [bareMs, runs] = [[], []];
  await mustRun('sync', []);
  while (runs.length < 3) {
    bareMs.push(await bareRclone(minio, bucket));
    const destination = await START();
    runs.push(await measured(migration(minio, destination), bucket, false));
    await discard(destination);
  }
  const megabytes = Math.max(...runs.map((run) => run.megabytes));
  return { bareMs: median(bareMs), ms: median(runs.map((run) => run.ms)), megabytes };
}

async function* smallObjects(minio) {
  await minio.mc('mb', 's/data', 's/tenth', 's/none');
  const paths = [
    ...range(SMALL).map((index) => `/data/${index % 100}/${index}`),
    ...range(SMALL / 10).map((index) => `/tenth/${index}`),
  ];
  await pLimit(16).map(paths, (path, index) => minio.s3.write(path, index % 100 ? text() : ''));
  const { ms, bareMs } = await besideRclone(minio, 'data');
  yield within(1.5, `\`migrate\`: ${SMALL} objects, copied and proved`, ms, 'bare rclone', bareMs);
  const destination = await START();
  const moving = migration(minio, destination, '--accept-loss', 'uncounted');
  const [tenth, whole] = [await measured(moving, 'tenth'), await measured(moving, 'data')];
  yield { work: 'its peak memory', measured: whole.memory, beside: `a tenth of the objects: ${tenth.memory}` };

  await eventually(async () => (await backendFor(minio).objectCount('data'))?.objects === SMALL, 600_000, 1000);
  await moving.must('--buckets', 'none');
  const remotes = [await remoteOf(minio, 'data'), await remoteOf(destination, 'data')];
  const list = (remote) => mustRun(tool('rclone'), ['lsf', '-R', '--fast-list', '--files-only', '--format=ps', remote]);
  const there = destination.s3 ?? s3Client(destination.endpoint, await keysOn(destination, 'data'), 'garage');
  const listWithTags = async () => {
    const markers = { 'key-marker': 'NextKeyMarker', 'version-id-marker': 'NextVersionIdMarker' };
    await bareListing(minio.s3, '/data?versions&metadata=true', markers);
    await bareListing(there, '/data?list-type=2', { 'continuation-token': 'NextContinuationToken' });
  };
  const [againMs, emptyMs, listingMs, rcloneMs] = await medians(
    () => moving.must('--buckets', 'data', '--final'),
    () => moving.must('--buckets', 'none', '--final'),
    listWithTags,
    () => list(remotes[0]).then(() => list(remotes[1])),
  );
  yield within(2, 'a final run with nothing to copy', againMs, 'bare listings, with tags', listingMs);
  yield within(undefined, 'the same', againMs, 'rclone lists both sides, without tags', rcloneMs);
  yield { work: 'the same on an empty bucket', measured: duration(emptyMs) };
  await destination.stop();
}

async function* largeObjects(minio) {
  const large = tempFile('large', '');
  for (let mebibytes = 0; mebibytes < 1024; mebibytes += 16) appendFileSync(large, randomBytes(16 * 2 ** 20));
  await minio.mc('mb', 's/large');
  for (const index of range(LARGE)) await minio.mc('cp', large, `s/large/${index}`);
  const { ms, bareMs, megabytes } = await besideRclone(minio, 'large');
  yield within(1.1, `${LARGE} objects of 1 GiB`, ms, 'bare rclone', bareMs);
  yield under(400, 'MB', 'its peak memory', megabytes);
}

/** Ten to a key, to MinIO. */
async function* versions(minio) {
  const moving = migration(minio, await startMinio());
  const runs = [];
  for (const [bucket, count] of Object.entries({ few: SMALL / 10, history: SMALL })) {
    await minio.mc('mb', '--with-versioning', `s/${bucket}`);
    await pLimit(16).map(range(count / 10), async (index) => {
      for (let version = 0; version < 10; version++) await minio.s3.write(`/${bucket}/${index}`, text());
    });
    runs.push(await measured(moving, bucket));
  }
  const [few, { ms, memory }] = runs;
  yield under(MS_FOR_A_VERSION * SMALL, 'ms', `${SMALL} versions, with the proof`, ms);
  yield { work: 'its peak memory', measured: memory, beside: `a tenth of them: ${few.memory}` };
}

export async function* migrating() {
  for (const part of [smallObjects, largeObjects, versions]) {
    const minio = await startMinio();
    yield* part(minio);
    await minio.stop();
  }
}
