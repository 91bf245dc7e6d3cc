import { existsSync } from 'node:fs';
import { counted } from '../../schemas/counted.ts';
import type { ClusterOptions } from '../cluster/live.ts';
import type { BucketMove } from '../migration/bucket-move.ts';
import { Losses, type Loss } from '../migration/losses.ts';
import { Migration, type MigrationOptions } from '../migration/migration.ts';
import { jobFor } from '../migration/objects/job.ts';
import { demandRclone } from '../migration/objects/rclone.ts';
import { conflictsIn, proofOf, section, whatIsToDo, whatStays } from '../migration/report.ts';
import { isOneServer, openSide, type Side } from '../migration/sides.ts';
import { withSharing } from '../migration/successor.ts';
import { PRIVATE } from '../output/files.ts';
import { printable } from '../output/terminal.ts';
import { toYaml } from '../output/yaml.ts';
import { UserError } from '../user-error.ts';

interface Options extends Omit<MigrationOptions, 'acceptLoss'>, ClusterOptions {
  from: string;
  to: string;
  acceptLoss?: Loss[];
  dryRun?: boolean;
  job?: number;
  jobImage: string;
}

const adviceFor = (accepted: Loss[], more: Loss[]): string =>
  `To go on without what cannot move, pass --accept-loss ${[...accepted, ...more].join(',')}`;

async function endDryRun(migration: Migration, from: Side, to: Side, options: Options): Promise<void> {
  const { items, moves, hasWork } = migration;
  const lines = whatStays(items, moves);
  if (options.kubeconfig ?? options.context) {
    // The Kubernetes client takes most of a second to load.
    const refused = await (
      await import('../migration/team-forecast.ts')
    ).refusedResources(from, to, migration, options);
    lines.push(...section('The new store would refuse:', refused));
    if (refused.length === 0) lines.push("The new store would refuse no team's resource.");
  }
  for (const line of lines) console.log(line);
  process.exitCode = hasWork ? 2 : 0;
}

/** A Job keeps no order among versions, and would bring back what was deleted from a bucket that is in use. */
const suitsAJob = ({ census, record }: BucketMove): boolean => !census.sendsHistory && !record.wasProved;

async function printJob({ moves, journey, losses }: Migration, { store }: Side, options: Options): Promise<void> {
  const { folder, route } = journey;
  const taken = moves.filter(suitsAJob);
  const others = moves.filter((move) => !suitsAJob(move)).map(({ pair }) => pair.name);
  if (taken.length === 0)
    throw new UserError('--job: each bucket has versions to move, or has been copied: run this without --job');
  if (others.length > 0) console.error(`Left for the run after the Job: ${others.join(', ')}`);
  for (const move of taken) {
    await move.holdSettings();
    // The next run goes by the stamps, which are all that tells of the Job's copies.
    move.pair.journal.forget();
  }
  const { job, secret } = jobFor(
    taken.map(({ pair }) => pair),
    [route.from, route.to],
    {
      ...options,
      name: `${store.metadata.name}-migration`,
      namespace: store.metadata.namespace,
      pods: options.job ?? 1,
      image: options.jobImage,
      hasLostNames: losses.has('names'),
    },
  );
  folder.write('job-secret.yaml', toYaml(secret), PRIVATE);
  process.stdout.write(toYaml(job));
  console.error(
    `Apply ${folder.pathOf('job-secret.yaml')} and this Job. When it has finished, run this again without --job.`,
  );
}

function summarize({ items, moves, draft, journey }: Migration, out: string): void {
  const { acceptLoss } = journey.rules;
  for (const line of whatStays(items, moves)) console.log(line);
  const losses = new Losses();
  for (const { census } of moves) losses.addAll(census.losses);
  const [unaccepted, { log }] = [losses.beyond(acceptLoss), journey.route];
  const differing = moves.flatMap(({ pair, census }) =>
    census.differing.lines().map((line) => `${pair.name}: ${line}`),
  );
  if (unaccepted.length > 0) throw new UserError('Cannot move:', ...losses.lines(), adviceFor(acceptLoss, unaccepted));
  if (differing.length > 0)
    throw new UserError(
      ...differing.map(printable),
      `The two sides differ. If apps still write to the source, stop them.${existsSync(log) ? ` Errors are in ${log}.` : ''} Then run this again.`,
    );
  const hasConflicts = conflictsIn(items, moves).length > 0;
  if (hasConflicts && !acceptLoss.includes('conflicts'))
    throw new UserError(
      `Some changes at the source have not followed. Make both sides the same there, or pass --accept-loss ${[...acceptLoss, 'conflicts'].join(',')}`,
    );
  const hasOthers = moves.some(({ census }) =>
    [census.conflicts, ...Object.values(census.changedThere)].some(({ count }) => count > 0),
  );
  const changed = draft.keyMap.filter(({ isChanged }) => isChanged).length;
  const newKeys = changed > 0 ? ` See key-map.csv there for ${counted(changed, 'new key')}.` : '';
  console.log(`All ${hasOthers ? 'other ' : ''}objects match. The manifests and Secrets are in ${out}.${newKeys}`);
}

export async function run(options: Options): Promise<void> {
  const { namespace, requestTimeout, acceptLoss = [], dryRun, job } = options;
  if ((options.kubeconfig ?? options.context) && !dryRun)
    throw new UserError('--kubeconfig and --context are for --dry-run: add that, or remove them');
  if (!dryRun && !job) demandRclone();
  const from = await openSide('--from', options.from, namespace, requestTimeout);
  const to = withSharing(await openSide('--to', options.to, namespace, requestTimeout), from);
  if (await isOneServer(from, to)) throw new UserError('--from and --to lead to the same server: name two');
  const migration = await Migration.survey(from, to, { ...options, acceptLoss });
  const { items, moves, losses, draft } = migration;

  const plan = [...whatIsToDo(items, moves, losses.lines(dryRun), from.backend.capabilities), ...draft.notes];
  // With --job, standard output is for the Job alone.
  (job && !dryRun ? console.error : console.log)(plan.join('\n'));
  const unaccepted = losses.beyond(acceptLoss);
  if (dryRun && unaccepted.length > 0) console.log(adviceFor(acceptLoss, unaccepted));
  if (dryRun) return endDryRun(migration, from, to, options);
  if (unaccepted.length > 0) throw new UserError(`Nothing was written. ${adviceFor(acceptLoss, unaccepted)}`);

  await migration.setUp();
  if (job) return printJob(migration, to, options);
  for (const move of moves) {
    await move.copyAndProve();
    console.log(proofOf(move));
  }
  await migration.finish();
  summarize(migration, options.out);
}
