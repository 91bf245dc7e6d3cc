// Every drain here must exit 0, so each figure includes the look before it and the proof.
import { randomBytes } from 'node:crypto';
import pLimit from 'p-limit';
import { writeObject } from '../backends/app-objects.ts';
import { startMinio } from '../support/programs/servers.ts';
import { NO_RULES, pathOf, rulesTo, startTiering, versionsIn } from '../support/tiering.ts';
import { measured, median, range, timed, within } from './measure.ts';

const COUNT = Number(process.env.BENCH_OBJECTS ?? 10_000);
const ROUNDS = 3;
const MiB = 2 ** 20;

async function bareCopies(s3, bucket) {
  await pLimit(16).map(await versionsIn(s3, bucket), ({ key, id, date }) => {
    const path = `${pathOf(bucket, key)}?versionId=${id}`;
    return s3.must('PUT', path, undefined, {
      'x-amz-copy-source': path,
      'x-amz-storage-class': 'STANDARD',
      'x-minio-source-replication-request': 'true',
      'x-minio-source-mtime': new Date(date).toISOString(),
    });
  });
}

export async function* draining() {
  const world = await startTiering(startMinio, { scansOften: false, isRemoteProxied: false });
  const timedBuckets = range(ROUNDS).flatMap((round) => [`bare-${round}`, `whole-${round}`]);
  const counts = {
    ...Object.fromEntries(timedBuckets.map((name) => [name, COUNT])),
    probed: COUNT,
    tenth: COUNT / 10,
    large: 0,
  };
  const names = Object.keys(counts);
  await world.declare(...names.map((name) => ({ name, versioning: true, lifecycle: rulesTo('OLD') })));
  const paths = names.flatMap((name) => range(counts[name]).map((index) => `/${name}/${index % 100}/${index}`));
  await pLimit(16).map(paths, (path) => world.s3.write(path, randomBytes(512).toString('hex')));
  await writeObject(world.s3, '/large/object', { parts: range(64).map(() => 'x'.repeat(16 * MiB)) });
  for (const name of names) await world.waitUntilMoved(name, 'OLD', 3000);
  await world.setRules(NO_RULES, ...names);

  const command = (verb, ...flags) => ({ args: world.tierArguments(verb, flags, world.server.endpoint) });
  const verified = await measured(command('verify'), 'whole-0', false);
  const readEnds = async () =>
    pLimit(16).map(await versionsIn(world.s3, 'bare-0'), ({ key, id }) =>
      world.s3.must('GET', `${pathOf('bare-0', key)}?versionId=${id}`, undefined, { range: 'bytes=-1' }),
    );
  yield within(
    undefined,
    `\`tier verify\`: ${COUNT} objects`,
    verified.ms,
    'a listing and bare reads',
    await timed(readEnds),
  );

  const drain = command('drain', '--writers-stopped');
  const tenth = await measured(drain, 'tenth');
  const [bareMs, drainMs] = [[], []];
  for (const round of range(ROUNDS)) {
    bareMs.push(await timed(() => bareCopies(world.s3, `bare-${round}`)));
    // The probe's collections take time, so the runs that are timed have none.
    drainMs.push((await measured(drain, `whole-${round}`, false)).ms);
  }
  yield within(
    1.3,
    `\`tier drain\`: ${COUNT} objects, proved`,
    median(drainMs),
    'a listing and bare copies',
    median(bareMs),
  );
  const probed = await measured(drain, 'probed');
  yield { work: 'its peak memory', measured: probed.memory, beside: `a tenth of the objects: ${tenth.memory}` };
  const large = await measured(drain, 'large', false);
  yield { work: 'the same for one object of 1 GiB', measured: `${Math.round(large.megabytes)} MB` };
}
