import { UserError } from '../../failures/user-error.ts';
import type { Loss } from '../../migration/losses.ts';
import { migrate, type RunOptions, type RunResult } from '../../migration/run.ts';

const EXIT_CODES: Record<RunResult, number> = { done: 0, incomplete: 1, hasWork: 2 };

export async function run(options: Omit<RunOptions, 'acceptLoss'> & { acceptLoss?: Loss[] }): Promise<void> {
  const { kubeconfig, context, dryRun, job, final, acceptLoss = [] } = options;
  if ((kubeconfig ?? context) && !dryRun)
    throw new UserError('--kubeconfig and --context are for --dry-run: add that, or remove them');
  if (job && final) throw new UserError('--final is for the run after the Job: remove it, or remove --job');
  process.exitCode = EXIT_CODES[await migrate({ ...options, acceptLoss })];
}
