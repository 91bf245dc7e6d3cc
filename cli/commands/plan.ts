import type { ClusterOptions } from '../cluster/live.ts';
import { Forecast, type ForecastOptions } from '../forecast/forecast.ts';
import { presentInFiles } from '../forecast/from-files.ts';
import { revisionOf } from '../forecast/revision.ts';
import { readManifests, stopOnErrors } from '../manifests/manifests.ts';
import { summarize, type Result } from '../offline/results.ts';
import { Workspace, type WorkspaceOptions } from '../offline/workspace.ts';
import { PLAN_FORMATS } from '../output/plan-formats.ts';
import { printable } from '../output/terminal.ts';
import { UserError } from '../user-error.ts';
import { applyAll } from '../offline/apply.ts';

type Options = WorkspaceOptions &
  ForecastOptions &
  ClusterOptions & { output: keyof typeof PLAN_FORMATS; namespace: string; from?: string[]; cluster?: boolean };

const FOR_APPLY_ALONE = {
  rotate: '--rotate',
  prove: '--prove',
  replaceKeys: '--replace-keys',
  secretsOut: '--secrets-out',
};

async function planForApply(options: Options, paths: string[]): Promise<Result[]> {
  const workspace = await Workspace.of(await readManifests(paths, options.namespace), { ...options, rehearses: true });
  stopOnErrors(workspace.errors);
  return applyAll(workspace, { parallelism: options.parallelism });
}

async function planForWorker(options: Options, paths: string[]): Promise<Result[]> {
  const { from, cluster, namespace } = options;
  const [, flag] = Object.entries(FOR_APPLY_ALONE).find(([name]) => options[name as keyof Options]) ?? [];
  if (flag) throw new UserError(`${flag} is about apply, and --from and --cluster are about the worker: remove it`);
  if (from?.includes('-') && paths.includes('-'))
    throw new UserError('standard input can be read once: pass the other as a file');

  const files = revisionOf(await readManifests(paths, namespace, from ? 'anything' : 'resources'), options);
  const old = from && (await readManifests(from, namespace, 'an earlier revision'));
  for (const line of old?.overlooked ?? []) console.error(printable(`overlooked in the earlier revision: ${line}`));
  const earlier = old && revisionOf(old, options);
  // The Kubernetes client takes most of a second to load.
  const present =
    earlier && !cluster
      ? presentInFiles(earlier, files)
      : await (await import('../forecast/from-cluster.ts')).presentInCluster(options);
  return new Forecast(present, files, earlier, options).results();
}

function unseenBy({ from, cluster }: Options): string | undefined {
  if (from)
    return cluster
      ? undefined
      : "resources that are in neither revision, such as teams' Buckets. For those, add --cluster";
  return cluster
    ? 'the removal of a whole Tenant, or of a resource of its own. For that, add --from'
    : 'what a worker would delete, undo or revoke. For that, add --from or --cluster';
}

export async function run(options: Options, paths: string[]): Promise<void> {
  const results = await ((options.from ?? options.cluster) ? planForWorker : planForApply)(options, paths);
  console.log(PLAN_FORMATS[options.output](results, unseenBy(options)));
  // The plan is often redirected to a file, and its errors must still be seen.
  if (!process.stdout.isTTY)
    for (const { kind, name, error } of results) if (error) console.error(`${kind} ${name}: ${error.message}`);
  const { changed, failed } = summarize(results);
  process.exitCode = failed > 0 ? 1 : changed > 0 ? 2 : 0;
}
