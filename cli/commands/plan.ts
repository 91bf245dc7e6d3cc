import type { ClusterOptions } from '../../kube/live.ts';
import { Forecast, type ForecastOptions } from '../../offline/forecast/forecast.ts';
import { presentInFiles } from '../../offline/forecast/from-files.ts';
import { byId, revisionOf, type Objects } from '../../offline/forecast/revision.ts';
import { readManifests, stopOnErrors } from '../../offline/manifests/manifests.ts';
import { summarize, type Result } from '../../offline/results.ts';
import { Workspace, type WorkspaceOptions } from '../../offline/workspace.ts';
import { PLAN_FORMATS } from '../output/plan-formats.ts';
import { printable } from '../../text/terminal.ts';
import { UserError } from '../../failures/user-error.ts';
import { applyAll, type RunOptions } from '../../offline/apply/apply.ts';
import type { Present } from '../../offline/forecast/present.ts';
import { isLeaving } from '../../schemas/resource.ts';

interface Plan {
  results: Result[];
  unseen: string | undefined;
}

type Options = WorkspaceOptions &
  RunOptions &
  ForecastOptions &
  ClusterOptions & { output: keyof typeof PLAN_FORMATS; namespace: string; from?: string[]; cluster?: boolean };

const FOR_APPLY_ALONE = {
  rotate: '--rotate',
  prove: '--prove',
  replaceKeys: '--replace-keys',
  secretsOut: '--secrets-out',
  prune: '--prune',
  newRecord: '--new-record',
};

async function planForApply(options: Options, paths: string[]): Promise<Plan> {
  const workspace = await Workspace.of(await readManifests(paths, options.namespace), { ...options, rehearses: true });
  stopOnErrors(workspace.errors);
  const { results, unrecorded } = await applyAll(() => Promise.resolve(workspace), options);
  const unseen = `what earlier files had, because apply has no record of ${unrecorded.join(', ')} yet`;
  return { results, unseen: unrecorded.length > 0 ? unseen : undefined };
}

/** The Kubernetes client takes most of a second to load. */
const liveCluster = async (options: Options): Promise<Present> =>
  (await import('../../offline/forecast/from-cluster.ts')).presentInCluster(options);

/** A cluster's own resources, as if they were applied again. */
function declaredIn(objects: Objects): Objects {
  return byId([...objects.values()].filter((object) => object.kind !== 'Namespace' && !isLeaving(object)));
}

async function planForWorker(options: Options, paths: string[]): Promise<Result[]> {
  const { from, cluster, namespace } = options;
  const [, flag] = Object.entries(FOR_APPLY_ALONE).find(([name]) => options[name as keyof Options]) ?? [];
  if (flag) throw new UserError(`${flag} is about apply, and --from and --cluster are about the worker: remove it`);
  if (from?.includes('-') && paths.includes('-'))
    throw new UserError('standard input can be read once: pass the other as a file');

  if (paths.length === 0) {
    const present = await liveCluster(options);
    return new Forecast(present, declaredIn(present.objects), undefined, options).results();
  }
  const files = revisionOf(await readManifests(paths, namespace, from ? 'anything' : 'resources'), options);
  const old = from && (await readManifests(from, namespace, 'an earlier revision'));
  for (const line of old?.overlooked ?? []) console.error(printable(`overlooked in the earlier revision: ${line}`));
  const earlier = old && revisionOf(old, options);
  const present = earlier && !cluster ? presentInFiles(earlier, files) : await liveCluster(options);
  return new Forecast(present, files, earlier, options).results();
}

function unseenBy({ from, cluster }: Options): string | undefined {
  if (from)
    return cluster
      ? undefined
      : "resources that are in neither revision, such as teams' Buckets. For those, add --cluster";
  return 'the removal of a whole Tenant, or of a resource of its own. For that, add --from';
}

export async function run(options: Options, paths: string[]): Promise<void> {
  if (paths.length === 0 && (options.from ?? !options.cluster))
    throw new UserError('name the files to plan, or pass --cluster alone to plan the resources that it has');
  const { results, unseen } =
    (options.from ?? options.cluster)
      ? { results: await planForWorker(options, paths), unseen: unseenBy(options) }
      : await planForApply(options, paths);
  console.log(PLAN_FORMATS[options.output](results, unseen));
  // The plan is often redirected to a file, and its errors must still be seen.
  if (!process.stdout.isTTY)
    for (const { kind, name, error } of results) if (error) console.error(`${kind} ${name}: ${error.message}`);
  const { changed, failed } = summarize(results);
  process.exitCode = failed > 0 ? 1 : changed > 0 ? 2 : 0;
}
