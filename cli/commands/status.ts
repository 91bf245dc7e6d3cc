import { UserError } from '../../failures/user-error.ts';
import { LiveCluster, type ClusterOptions } from '../../kube/live.ts';
import { showStatus, type StatusOptions } from '../status/show.ts';
import { showUsage, type UsageOptions } from '../status/usage.ts';

interface Options extends ClusterOptions, Omit<StatusOptions, 'output'>, UsageOptions {
  namespace?: string;
  allNamespaces?: boolean;
  usage?: boolean;
}

export async function run(options: Options, [name]: string[]): Promise<void> {
  const { watch, check, output = 'text' } = options;
  const cluster = new LiveCluster(options);
  const namespace = options.allNamespaces ? undefined : (options.namespace ?? cluster.namespace);
  if (options.usage && (watch || check))
    throw new UserError('--usage shows one moment: remove --watch and --check, or use the metrics');
  if (options.usage) return showUsage(cluster, namespace, name, options);
  if (output === 'csv') throw new UserError('-o csv is for --usage: add that, or use -o json');

  const isReady = await showStatus(cluster, namespace, name, { ...options, output });
  if (check && !isReady) process.exitCode = 1;
}
