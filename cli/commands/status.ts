import { pino } from 'pino';
import type { Tenant } from '../../schemas/tenant.ts';
import { ours, pathOf } from '../../worker/kube/api.ts';
import { isNotFound, KubeClient, loadKubeConfig, namespaceIn } from '../../worker/kube/client.ts';
import { Informer } from '../../worker/kube/informer.ts';
import { statusTree } from '../output/status-tree.ts';
import { aborted, shutdownSignal } from '../serving/process.ts';
import { UserError } from '../user-error.ts';
import { showUsage } from './usage.ts';

interface Options {
  namespace?: string;
  allNamespaces?: boolean;
  watch?: boolean;
  usage?: boolean;
  endpoint?: string;
  kubeconfig?: string;
  context?: string;
}

export async function run(options: Options, [name]: string[]): Promise<void> {
  const config = loadKubeConfig(options.kubeconfig, options.context);
  const client = new KubeClient(config);
  const namespace = options.allNamespaces ? undefined : (options.namespace ?? namespaceIn(config));
  if (options.usage && options.watch)
    throw new UserError('--usage shows one moment: remove --watch, or use the metrics');
  if (options.usage) return showUsage(client, namespace, name, options.endpoint);
  const none = `no Tenant${name ? ` named ${name}` : ''} in ${namespace ? `namespace ${namespace}` : 'any namespace'}`;
  const trees = (tenants: Iterable<Tenant>): string =>
    [...tenants]
      .filter(({ metadata }) => !name || metadata.name === name)
      .map(statusTree)
      .join('\n\n');

  const { items } = await client
    .request<{ items: Tenant[] }>({ operation: 'list Tenants', method: 'GET', path: pathOf(ours('Tenant'), namespace) })
    .catch((error: unknown) => {
      throw isNotFound(error)
        ? new UserError('this cluster has no Tenant kind: install Tenantry, or check --context')
        : error;
    });
  let shown = trees(items);
  if (!shown && name && !options.watch) throw new UserError(`${none}: check -n and --context`);
  console.log(shown || none);
  if (!options.watch) return;

  const signal = shutdownSignal();
  const informer = new Informer<Tenant>(
    client,
    ours('Tenant'),
    { namespaces: namespace ? [namespace] : [] },
    pino({ level: 'warn' }, process.stderr),
  );
  const show = (): void => {
    const next = trees(informer.cache.all());
    if (next === shown) return;
    console.clear();
    console.log(`\n${(shown = next) || none}`);
  };
  await informer.start(signal);
  show();
  informer.cache.onChange(show);
  await aborted(signal);
}
