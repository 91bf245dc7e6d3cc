import { readManifests, stopOnErrors, type Manifests } from '../../offline/manifests/manifests.ts';
import { applyAll, tryToApply, type Run, type RunOptions } from '../../offline/apply/apply.ts';
import { summarize } from '../../offline/results.ts';
import { Workspace, type WorkspaceOptions } from '../../offline/workspace.ts';
import { PLAN_FORMATS } from '../output/plan-formats.ts';
import { Progress } from '../output/progress.ts';
import { ask, isSomeoneWatching } from '../output/question.ts';
import { warnOfIsolation } from '../../offline/servers.ts';
import { UserError } from '../../failures/user-error.ts';

type Options = WorkspaceOptions &
  RunOptions & { namespace: string; timeout: number; requestTimeout: number; yes?: boolean };

async function workspaceOf(manifests: Manifests, options: Options, rehearses: boolean): Promise<Workspace> {
  const requestTimeout = Math.min(options.requestTimeout, options.timeout);
  const workspace = await Workspace.of(manifests, { ...options, requestTimeout, rehearses });
  stopOnErrors(workspace.errors);
  workspace.secretFile?.checkWritable();
  return workspace;
}

/** Throws unless the plan has no risk, or the person at the terminal takes it. */
async function agreedPlan(manifests: Manifests, options: Options): Promise<Run> {
  const plan = await applyAll(() => workspaceOf(manifests, options, true), { ...options, waits: true });
  const { risky, failed } = summarize(plan.results);
  // What could not be read may hide a risk.
  if (risky + failed === 0) return plan;
  console.error(PLAN_FORMATS.text(plan.results));
  if (await ask(risky > 0 ? 'Apply this, with its risks?' : 'Not all of it could be planned. Apply it?')) return plan;
  throw new UserError('Nothing was changed.');
}

export async function run(options: Options, paths: string[]): Promise<void> {
  const manifests = await readManifests(paths, options.namespace);
  for (;;) {
    const agreed = !options.yes && isSomeoneWatching() ? await agreedPlan(manifests, options) : undefined;
    const workspace = await workspaceOf(manifests, options, false);
    const progress = new Progress(workspace.stores.size > 1);
    const applied = await tryToApply(workspace, {
      ...options,
      agreedOn: agreed?.basis,
      progress: (result, total) => progress.show(result, total),
    });
    // Another run came first, so the plan may be another one now.
    if (!applied) continue;
    for (const result of applied.results) progress.show(result, applied.total);
    for (const [key, { session }] of workspace.stores) await warnOfIsolation(key, session.backend);
    console.log(progress.summaryOf(applied));
    process.exitCode = summarize(applied.results).failed > 0 ? 1 : 0;
    return;
  }
}
