import type { ClusterOptions } from '../kube/live.ts';
import { Forecast, type ForecastOptions } from './forecast/forecast.ts';
import { presentInFiles } from './forecast/from-files.ts';
import { byId, revisionOf, type Objects } from './forecast/revision.ts';
import { mentionsClaims, withClaimsAsBuckets } from './forecast/claims.ts';
import { inputsUsedBy } from './manifests/inputs.ts';
import { readManifests, stopOnErrors, warnOf, type Manifests } from './manifests/manifests.ts';
import type { Result } from './results.ts';
import { Workspace, type WorkspaceOptions } from './workspace.ts';
import { printable } from '../text/terminal.ts';
import { UserError } from '../failures/user-error.ts';
import { applyAll, type RunOptions } from './apply/apply.ts';
import type { Present } from './forecast/present.ts';
import { isLeaving } from '../schemas/resource.ts';

interface Plan {
  results: Result[];
  /** What this kind of plan cannot show. */
  unseen: string | undefined;
}

export type PlanOptions = WorkspaceOptions &
  RunOptions &
  ForecastOptions &
  ClusterOptions & { namespace: string; from?: string[]; cluster?: boolean };

const FOR_APPLY_ALONE = {
  rotate: '--rotate',
  prove: '--prove',
  replaceKeys: '--replace-keys',
  secretsOut: '--secrets-out',
  prune: '--prune',
  newRecord: '--new-record',
};

async function planForApply(options: PlanOptions, paths: string[]): Promise<Plan> {
  const workspace = await Workspace.of(await readManifests(paths, options.namespace), { ...options, rehearses: true });
  stopOnErrors(workspace.errors);
  const { results, unrecorded } = await applyAll(() => Promise.resolve(workspace), options);
  const unseen = `what earlier files had, because apply has no record of ${unrecorded.join(', ')} yet`;
  return { results, unseen: unrecorded.length > 0 ? unseen : undefined };
}

/** The Kubernetes client takes most of a second to load. */
const liveCluster = async (options: PlanOptions): Promise<Present> =>
  (await import('./forecast/from-cluster.ts')).presentInCluster(options);

/** A cluster's own resources, as if they were applied again. */
function declaredIn(objects: Objects): Objects {
  return byId([...objects.values()].filter((object) => object.kind !== 'Namespace' && !isLeaving(object)));
}

/** A resource that is declared elsewhere may use a Secret that these files change. */
function warnOfSkipped({ skipped }: Manifests, { objects }: Present): void {
  if (!skipped) return;
  const used = inputsUsedBy([...objects.values()].filter(({ kind }) => kind !== 'Namespace'));
  const missed = skipped.filter((id) => used.has(id));
  warnOf(missed.map((id) => `${id} is encrypted in the files, so a change to it is not planned: pass it decrypted`));
}

async function planForWorker(options: PlanOptions, paths: string[]): Promise<Result[]> {
  const { from, cluster, namespace } = options;
  const [, flag] = Object.entries(FOR_APPLY_ALONE).find(([name]) => options[name as keyof PlanOptions]) ?? [];
  if (flag) throw new UserError(`${flag} is about apply, and --from and --cluster are about the worker: remove it`);
  if (from?.includes('-') && paths.includes('-'))
    throw new UserError('standard input can be read once: pass the other as a file');

  if (paths.length === 0) {
    const present = await liveCluster(options);
    return new Forecast(present, declaredIn(present.objects), undefined, options).results();
  }
  const manifests = await readManifests(paths, namespace, from ? 'anything' : 'resources or claims');
  const old = from && (await readManifests(from, namespace, 'an earlier revision'));
  for (const line of old?.overlooked ?? []) console.error(printable(`overlooked in the earlier revision: ${line}`));
  const needsClaims = cluster && (mentionsClaims(manifests) || (old !== undefined && mentionsClaims(old)));
  const live = needsClaims ? await (await import('./forecast/from-cluster.ts')).claimsInCluster(options) : undefined;
  const [next, before] = withClaimsAsBuckets(manifests, old, live);
  const [files, earlier] = [revisionOf(next, options), before && revisionOf(before, options)];
  const present = earlier && !cluster ? presentInFiles(earlier, files) : await liveCluster(options);
  if (cluster) warnOfSkipped(manifests, present);
  return new Forecast(present, files, earlier, options).results();
}

function unseenBy({ from, cluster }: PlanOptions): string | undefined {
  if (from)
    return cluster
      ? undefined
      : "resources that are in neither revision, such as teams' Buckets. For those, add --cluster";
  return 'the removal of a whole Tenant, or of a resource of its own. For that, add --from';
}

export async function plan(paths: string[], options: PlanOptions): Promise<Plan> {
  if (paths.length === 0 && (options.from ?? !options.cluster))
    throw new UserError('name the files to plan, or pass --cluster alone to plan the resources that it has');
  if (!(options.from ?? options.cluster)) return planForApply(options, paths);
  return { results: await planForWorker(options, paths), unseen: unseenBy(options) };
}
