import { applyAll, tryToApply, type Run, type RunOptions } from './apply/apply.ts';
import { readManifests, stopOnErrors, type Manifests } from './manifests/manifests.ts';
import type { Result } from './results.ts';
import { warnOfIsolation } from './servers.ts';
import { Workspace, type WorkspaceOptions } from './workspace.ts';

export type ApplyOptions = WorkspaceOptions &
  RunOptions & { namespace: string; timeout: number; requestTimeout: number };

interface Viewer {
  /** Is given the plan before anything is changed, and throws to stop the run. */
  confirm?: (plan: Result[]) => Promise<void>;
  show: (result: Result, total: number, hasSeveralStores: boolean) => void;
}

async function workspaceOf(manifests: Manifests, options: ApplyOptions, rehearses: boolean): Promise<Workspace> {
  const requestTimeout = Math.min(options.requestTimeout, options.timeout);
  const workspace = await Workspace.of(manifests, { ...options, requestTimeout, rehearses });
  stopOnErrors(workspace.errors);
  workspace.secretFile?.checkWritable();
  return workspace;
}

export async function applyFiles(paths: string[], options: ApplyOptions, { confirm, show }: Viewer): Promise<Run> {
  const manifests = await readManifests(paths, options.namespace);
  for (;;) {
    const plan = confirm && (await applyAll(() => workspaceOf(manifests, options, true), { ...options, waits: true }));
    if (plan) await confirm(plan.results);
    const workspace = await workspaceOf(manifests, options, false);
    const progress = (result: Result, total: number): void => show(result, total, workspace.stores.size > 1);
    const applied = await tryToApply(workspace, { ...options, agreedOn: plan?.basis, progress });
    // Another run came first, so the plan may be another one now.
    if (!applied) continue;
    for (const result of applied.results) progress(result, applied.total);
    for (const [key, { session }] of workspace.stores) await warnOfIsolation(key, session.backend);
    return applied;
  }
}
