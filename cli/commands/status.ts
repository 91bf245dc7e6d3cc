import { LiveCluster, type ClusterOptions, type Resources } from '../../kube/live.ts';
import { follow, lookAround, resourcesIn } from '../../kube/watch.ts';
import { aborted, shutdownSignal } from '../serving/process.ts';
import { isAllReady, overviewOf, type Overview } from '../status/overview.ts';
import { statusTrees } from '../status/tree.ts';
import { UserError } from '../../failures/user-error.ts';
import { showUsage } from '../output/usage.ts';

interface Options extends ClusterOptions {
  namespace?: string;
  allNamespaces?: boolean;
  watch?: boolean;
  check?: boolean;
  output: 'text' | 'json';
  usage?: boolean;
  endpoint?: string;
}

export async function run(options: Options, [name]: string[]): Promise<void> {
  const { watch, check, output } = options;
  const cluster = new LiveCluster(options);
  const namespace = options.allNamespaces ? undefined : (options.namespace ?? cluster.namespace);
  if (options.usage && (watch || check || output === 'json'))
    throw new UserError('--usage shows one moment as a table: remove --watch, --check and -o, or use the metrics');
  if (options.usage) return showUsage(cluster, namespace, name, options.endpoint);

  const { sights, unseen } = await lookAround(cluster, namespace);
  const where = namespace ? `namespace ${namespace}` : 'any namespace';
  const none = name ? `no Tenant named ${name} in ${where}` : `no Tenant or other resource of Tenantry's in ${where}`;
  const format = (overview: Overview): string => {
    if (output === 'json')
      return JSON.stringify(
        { ready: isAllReady(overview), resources: [...overview.states.values()], unseen },
        null,
        watch ? 0 : 2,
      );
    return [
      statusTrees(overview) || none,
      ...(unseen.length > 0 ? [`Not seen, for lack of rights: ${unseen.join('; ')}.`] : []),
    ].join('\n\n');
  };
  let overview = overviewOf(resourcesIn(sights), { namespace, name });
  if (overview.families.length === 0 && name && !watch) throw new UserError(`${none}: check -n and --context`);
  let shown = format(overview);
  console.log(shown);

  if (watch && !(check && isAllReady(overview))) {
    const allReady = new AbortController();
    const signal = AbortSignal.any([shutdownSignal(), allReady.signal]);
    await follow(cluster, sights, signal, (resources: Resources) => {
      overview = overviewOf(resources, { namespace, name });
      if (format(overview) !== shown) {
        if (output === 'text') console.clear();
        console.log(`${output === 'text' ? '\n' : ''}${(shown = format(overview))}`);
      }
      if (check && isAllReady(overview)) allReady.abort();
    });
    await aborted(signal);
  }
  if (check && !isAllReady(overview)) process.exitCode = 1;
}
