import type { ClusterOptions } from '../../kube/live.ts';
import { copyShare, printJob } from '../../migration/jobs.ts';
import type { Loss } from '../../migration/losses.ts';
import { Migration, type MigrationOptions } from '../../migration/migration.ts';
import { proofOf, section, whatIsLeft, whatIsToDo, whatStays } from '../../migration/report.ts';
import { isOneServer, openSide, type Side } from '../../migration/sides.ts';
import { withSharing } from '../../migration/successor.ts';
import { adviceFor, conclude } from '../../migration/verdict.ts';
import { UserError } from '../../failures/user-error.ts';

interface Options extends Omit<MigrationOptions, 'acceptLoss'>, ClusterOptions {
  from: string;
  to: string;
  acceptLoss?: Loss[];
  job?: number;
  jobImage: string;
  jobPlan?: string;
}

async function endDryRun(migration: Migration, from: Side, to: Side, options: Options): Promise<void> {
  const { items, moves, hasWork, unmarked } = migration;
  const lines = [...(options.final ? [] : whatIsLeft(moves, unmarked)), ...whatStays(items, moves)];
  if (options.kubeconfig ?? options.context) {
    // The Kubernetes client takes most of a second to load.
    const refused = await (
      await import('../../migration/team-forecast.ts')
    ).refusedResources(from, to, migration, options);
    lines.push(...section('The new store would refuse:', refused));
    if (refused.length === 0) lines.push("The new store would refuse no team's resource.");
  }
  for (const line of lines) console.log(line);
  process.exitCode = hasWork ? 2 : 0;
}

/** A second signal ends the run at once. The next run then puts the settings back. */
function restoreOnSignal(migration: Migration): void {
  const stop = (): void => {
    process.off('SIGINT', stop).off('SIGTERM', stop);
    void migration.stop().finally(() => process.exit(1));
  };
  process.on('SIGINT', stop).on('SIGTERM', stop);
}

export async function run(given: Options): Promise<void> {
  const options = { ...given, acceptLoss: given.acceptLoss ?? [] };
  const { namespace, requestTimeout, acceptLoss, dryRun, job, jobPlan } = options;
  if ((options.kubeconfig ?? options.context) && !dryRun)
    throw new UserError('--kubeconfig and --context are for --dry-run: add that, or remove them');
  if (job && options.final) throw new UserError('--final is for the run after the Job: remove it, or remove --job');
  const from = await openSide('--from', options.from, namespace, requestTimeout);
  const to = withSharing(await openSide('--to', options.to, namespace, requestTimeout), from);
  if (await isOneServer(from, to)) throw new UserError('--from and --to lead to the same server: name two');
  if (jobPlan) return copyShare(from, to, jobPlan, options);
  const migration = await Migration.survey(from, to, options);
  const { items, moves, losses, draft } = migration;

  const plan = [...whatIsToDo(items, moves, losses.lines(dryRun), to.backend.capabilities), ...draft.notes];
  // With --job, standard output is for the Job alone.
  (job && !dryRun ? console.error : console.log)(plan.join('\n'));
  const unaccepted = losses.beyond(acceptLoss);
  if (dryRun && unaccepted.length > 0) console.log(adviceFor(acceptLoss, unaccepted));
  if (dryRun) return endDryRun(migration, from, to, options);
  if (unaccepted.length > 0) throw new UserError(`Nothing was written. ${adviceFor(acceptLoss, unaccepted)}`);
  for (const move of moves) move.refuseDoubtfulDeletions();

  await migration.setUp();
  if (job) return printJob(migration, from, to, job, options.jobImage);
  restoreOnSignal(migration);
  for (const move of moves) {
    await move.copyAndProve();
    console.log(proofOf(move));
  }
  const waitUntil = Date.now() + options.timeout;
  for (const move of moves) await move.checkCount(waitUntil);
  await migration.finish();
  conclude(migration, options.out);
}
