import { plan, type PlanOptions } from '../../offline/plan.ts';
import { summarize } from '../../offline/results.ts';
import { PLAN_FORMATS } from '../output/plan-formats.ts';

type Options = PlanOptions & { output: keyof typeof PLAN_FORMATS };

export async function run(options: Options, paths: string[]): Promise<void> {
  const { results, unseen } = await plan(paths, options);
  console.log(PLAN_FORMATS[options.output](results, unseen));
  // The plan is often redirected to a file, and its errors must still be seen.
  if (!process.stdout.isTTY)
    for (const { kind, name, error } of results) if (error) console.error(`${kind} ${name}: ${error.message}`);
  const { changed, failed } = summarize(results);
  process.exitCode = failed > 0 ? 1 : changed > 0 ? 2 : 0;
}
