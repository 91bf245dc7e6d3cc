// A copy on several machines: the run that prints the Job, and the run in each of its pods.
import { readFileSync } from 'node:fs';
import { without } from '../../backends/contract/capabilities.ts';
import { PRIVATE } from '../../text/files.ts';
import { printable } from '../../text/terminal.ts';
import { toYaml } from '../../text/yaml.ts';
import { UserError } from '../../failures/user-error.ts';
import { BucketMove } from '../bucket-move.ts';
import { OutFolder, emptyState } from '../state/folder.ts';
import { rulesOf, type Migration, type MigrationOptions } from '../migration.ts';
import { jobFor, type JobPlan } from './manifests.ts';
import { proofOf } from '../report.ts';
import type { Side } from '../sides.ts';
import type { RunContext } from '../pairing.ts';
import { runRounds } from '../copy/rounds.ts';

export async function printJob(
  { moves, context }: Migration,
  from: Side,
  to: Side,
  pods: number,
  image: string,
): Promise<void> {
  const { folder, state, rules } = context;
  // A pod has no journal, and would bring back what was deleted from a bucket that is in use.
  const isFresh = ({ record, pair }: BucketMove): boolean => !record.wasProved && !context.opposite?.buckets[pair.name];
  const [taken, others] = [moves.filter(isFresh), moves.filter((move) => !isFresh(move))];
  if (taken.length === 0) throw new UserError('--job: each bucket has been copied: run this without --job');
  if (others.length > 0)
    console.error(`Left for the run after the Job: ${others.map(({ pair }) => pair.name).join(', ')}`);
  for (const move of taken) {
    await move.holdSettings();
    move.record.hadJob = true;
    move.pair.journal.forget();
  }
  context.save();
  const buckets = taken.map(({ entry: { name, versioning, objectLock, encryption } }) => ({
    name,
    versioning,
    objectLock,
    encryption,
  }));
  const flags = [
    `--transfers=${rules.transfers}`,
    ...(rules.bwlimit ? [`--bwlimit=${rules.bwlimit}`] : []),
    // Only the run after the Job can show what is lost of the metadata, and ask about it.
    `--accept-loss=${[...new Set([...rules.acceptLoss, 'metadata', 'deletions'])].join(',')}`,
  ];
  const { job, secret } = jobFor(from, to, { pods, buckets, lacks: state.lacks }, image, flags);
  folder.write('job-secret.yaml', toYaml(secret), PRIVATE);
  process.stdout.write(toYaml(job));
  console.error(
    `Apply ${folder.pathOf('job-secret.yaml')} and this Job. When it has finished, run this again without --job.`,
  );
}

/**
 * Copies the names whose hash is this pod's, and resolves to whether all of them arrived.
 * A pod changes no setting, deletes no object of an app's, and locks nothing.
 */
export async function copyShare(from: Side, to: Side, planFile: string, options: MigrationOptions): Promise<boolean> {
  const { pods, buckets, lacks } = JSON.parse(readFileSync(planFile, 'utf8')) as JobPlan;
  const index = Number(process.env.JOB_COMPLETION_INDEX);
  if (!(index < pods)) throw new UserError("--job-plan is for a Job's pod, which has JOB_COMPLETION_INDEX");
  const folder = new OutFolder(options.out);
  folder.lock();
  const capabilities = lacks ? without(to.backend.capabilities, lacks) : to.backend.capabilities;
  const rules = { ...rulesOf(options), share: { index, of: pods } };
  const destination = { ...to.backend, capabilities };
  const context: RunContext = { from: from.backend, to: destination, rules, folder, state: emptyState(), save() {} };
  let isComplete = true;
  for (const entry of buckets) {
    const move = await BucketMove.survey(entry, context);
    await move.open();
    await runRounds(move, folder.pathOf('copy.log'));
    const { differing, failures, losses } = move.comparison;
    console.log([proofOf(move), ...differing.lines().map(printable), ...losses.lines()].join('\n'));
    if (failures > 0 || losses.beyond(rules.acceptLoss).length > 0) isComplete = false;
  }
  return isComplete;
}
