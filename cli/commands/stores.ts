import { LiveCluster, type ClusterOptions } from '../../kube/live.ts';
import { describeOffers } from '../output/offers.ts';

interface Options extends ClusterOptions {
  namespace?: string;
  output: 'text' | 'json';
}

export async function run(options: Options): Promise<void> {
  const cluster = new LiveCluster(options);
  const namespace = options.namespace ?? cluster.namespace;
  const stores = await cluster.offers(namespace);
  console.log(options.output === 'json' ? JSON.stringify({ stores }, null, 2) : describeOffers(stores, namespace));
}
