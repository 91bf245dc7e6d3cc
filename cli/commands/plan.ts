import { asFailure } from '../../failures/failure.ts';
import { preview } from '../../engine/converge.ts';
import { readManifests, stopOnErrors } from '../manifests/manifests.ts';
import { storeResult, summarize, type Result } from '../offline/results.ts';
import { inDependencyOrder } from '../offline/schedule.ts';
import { Workspace, type Store, type WorkspaceOptions } from '../offline/workspace.ts';
import { PLAN_FORMATS } from '../output/plan-formats.ts';

type Options = WorkspaceOptions & { output: keyof typeof PLAN_FORMATS; namespace: string; parallelism: number };

async function planStore(store: Store, parallelism: number): Promise<Result[]> {
  const failure = await store.backend.check().then(() => undefined, asFailure);
  if (failure) return [storeResult(store, failure)];
  return inDependencyOrder(store, parallelism, ({ job, context, limit }) =>
    limit(() => preview(job.reconciler, job.item, context)),
  );
}

export async function run(options: Options, paths: string[]): Promise<void> {
  const workspace = await Workspace.of(await readManifests(paths, options.namespace), options);
  stopOnErrors(workspace.errors);
  const results = (
    await Promise.all([...workspace.stores.values()].map((store) => planStore(store, options.parallelism)))
  ).flat();
  console.log(PLAN_FORMATS[options.output](results));
  // The plan is often redirected to a file, and its errors must still be seen.
  if (!process.stdout.isTTY)
    for (const { kind, name, error } of results) if (error) console.error(`${kind} ${name}: ${error.message}`);
  const { changed, failed } = summarize(results);
  process.exitCode = failed > 0 ? 1 : changed > 0 ? 2 : 0;
}
