import { UserError } from '../../failures/user-error.ts';
import { LiveCluster, type ClusterOptions } from '../../kube/live.ts';
import { showStatus, type StatusOptions } from '../status/show.ts';
import { showUsage } from '../status/usage.ts';

interface Options extends ClusterOptions, StatusOptions {
  namespace?: string;
  allNamespaces?: boolean;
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

  const isReady = await showStatus(cluster, namespace, name, options);
  if (check && !isReady) process.exitCode = 1;
}
