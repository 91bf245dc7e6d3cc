import { applyFiles, type ApplyOptions } from '../../offline/apply-files.ts';
import { summarize, type Result } from '../../offline/results.ts';
import { PLAN_FORMATS } from '../output/plan-formats.ts';
import { Progress } from '../output/progress.ts';
import { ask, isSomeoneWatching } from '../output/question.ts';
import { UserError } from '../../failures/user-error.ts';

/** Throws unless the plan has no risk, or the person at the terminal takes it. */
async function confirm(plan: Result[]): Promise<void> {
  const { risky, failed } = summarize(plan);
  // What could not be read may hide a risk.
  if (risky + failed === 0) return;
  console.error(PLAN_FORMATS.text(plan));
  if (!(await ask(risky > 0 ? 'Apply this, with its risks?' : 'Not all of it could be planned. Apply it?')))
    throw new UserError('Nothing was changed.');
}

export async function run(options: ApplyOptions & { yes?: boolean }, paths: string[]): Promise<void> {
  const progress = new Progress();
  const applied = await applyFiles(paths, options, {
    confirm: !options.yes && isSomeoneWatching() ? confirm : undefined,
    show: progress.show.bind(progress),
  });
  console.log(progress.summaryOf(applied));
  process.exitCode = summarize(applied.results).failed > 0 ? 1 : 0;
}
