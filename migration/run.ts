// A whole run of `migrate`, from opening the two servers to the verdict.
import type { ClusterOptions } from '../kube/live.ts';
import { copyShare, printJob } from './job/job.ts';
import { Migration, type MigrationOptions } from './migration.ts';
import { proofOf, section, whatIsInDoubt, whatIsLeft, whatIsToDo, whatStays } from './report.ts';
import { isOneServer, openSide, type Side } from './sides.ts';
import { withSharing } from './teams/successor.ts';
import { adviceFor, conclude } from './verdict.ts';
import { UserError } from '../failures/user-error.ts';
import { checkCount } from './count-check.ts';
import { watchForBuckets } from './cut-over.ts';

export interface RunOptions extends MigrationOptions, ClusterOptions {
  from: string;
  to: string;
  job?: number;
  jobImage: string;
  jobPlan?: string;
}

/** What the exit code is to say. A refusal is thrown. */
export type RunResult = 'done' | 'hasWork' | 'incomplete';

async function endDryRun(migration: Migration, from: Side, to: Side, options: RunOptions): Promise<RunResult> {
  const { items, moves, hasWork, unmarked } = migration;
  const left = options.final
    ? section('Without --dry-run, this will:', whatIsInDoubt(moves))
    : whatIsLeft(moves, unmarked);
  const lines = [...left, ...whatStays(items, moves)];
  if (options.kubeconfig ?? options.context) {
    // The Kubernetes client takes most of a second to load.
    const { refusedResources } = await import('./teams/forecast.ts');
    const refused = await refusedResources(from, to, migration, options);
    lines.push(...section('The new store would refuse:', refused));
    if (refused.length === 0) lines.push("The new store would refuse no team's resource.");
  }
  for (const line of lines) console.log(line);
  return hasWork ? 'hasWork' : 'done';
}

/** Puts held settings back on a signal. A second signal ends the run at once, and leaves that to the next run. */
function restoreOnSignal(migration: Migration): void {
  const stop = (): void => {
    process.off('SIGINT', stop).off('SIGTERM', stop);
    void migration.stop().finally(() => process.exit(1));
  };
  process.on('SIGINT', stop).on('SIGTERM', stop);
}

async function copyAndProve(migration: Migration, { timeout }: RunOptions): Promise<void> {
  restoreOnSignal(migration);
  for (const move of migration.moves) {
    await move.copyAndProve();
    console.log(proofOf(move));
  }
  const waitUntil = Date.now() + timeout;
  for (const move of migration.moves) await checkCount(move, migration.context.from, waitUntil);
  await migration.finish();
}

export async function migrate(options: RunOptions): Promise<RunResult> {
  const { namespace, requestTimeout, acceptLoss, dryRun, job, jobPlan } = options;
  const from = await openSide('--from', options.from, namespace, requestTimeout);
  const to = withSharing(await openSide('--to', options.to, namespace, requestTimeout), from);
  if (await isOneServer(from, to)) throw new UserError('--from and --to lead to the same server: name two');
  if (jobPlan) return (await copyShare(from, to, jobPlan, options)) ? 'done' : 'incomplete';
  const madeSince = options.final && !dryRun ? await watchForBuckets(from.backend) : undefined;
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
  if (job) await printJob(migration, from, to, job, options.jobImage);
  else {
    await copyAndProve(migration, options);
    conclude(migration, options, (await madeSince?.()) ?? []);
  }
  return 'done';
}
