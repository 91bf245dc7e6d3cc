import { Inputs } from '../../engine/loop/inputs.ts';
import { readUsage } from '../../engine/kinds/bucket/usage.ts';
import { reachStore, withPortForwardAdvice } from '../../offline/servers.ts';
import type { Item } from '../../schemas/kinds/items.ts';
import { storeKeyOf } from '../../schemas/kinds/definitions.ts';
import type { ObjectStore } from '../../schemas/kinds/object-store/object-store.ts';
import { keyOf } from '../../schemas/resource.ts';
import { printable } from '../../text/terminal.ts';
import { usageTable } from './usage-table.ts';
import { UserError } from '../../failures/user-error.ts';
import { isForbidden, type LiveCluster } from '../../kube/live.ts';
import { describeOffers } from '../output/offers.ts';

const TIMEOUT_MS = 15_000;

/** A team has no root key, and so sees what counts against its limits. */
async function showLimits(cluster: LiveCluster, namespace: string, name: string | undefined): Promise<void> {
  const offers = (await cluster.offers(namespace)).filter(({ storeRef }) => !name || storeRef.name === name);
  if (offers.length === 0)
    throw new UserError(
      `--usage: no such ObjectStore is in, or shared with, namespace ${namespace}: check the name and -n`,
    );
  console.log(describeOffers(offers, namespace));
  console.log("\nWhat the buckets hold is not shown: that takes a store's root key, which the platform team has.");
}

/** `status --usage`. It asks the servers themselves, with each store's root key. */
export async function showUsage(
  cluster: LiveCluster,
  namespace: string | undefined,
  name: string | undefined,
  endpoint: string | undefined,
): Promise<void> {
  const visible = await cluster.listOurs<ObjectStore>('ObjectStore', namespace).catch((error: unknown) => {
    if (namespace && isForbidden(error)) return [];
    throw error;
  });
  const stores = visible.filter(({ metadata }) => !name || metadata.name === name);
  if (stores.length === 0 && namespace) return showLimits(cluster, namespace, name);
  if (stores.length === 0) throw new UserError('--usage: no such ObjectStore: check the name and --context');
  if (endpoint && stores.length > 1)
    throw new UserError(`--endpoint is for one server, and there are ${stores.length}: name one`);
  const allBuckets = await cluster.listOurs<Item>(
    'Bucket',
    stores.some(({ spec }) => spec.sharing) ? undefined : namespace,
  );

  for (const store of stores) {
    const { spec, metadata } = store;
    const buckets = allBuckets
      .filter((item) => item.kind === 'Bucket')
      .filter((bucket) => storeKeyOf(bucket) === keyOf(store));
    const inputs = new Inputs((kind, input) => cluster.input(metadata.namespace, kind, input));
    // Garage tells sizes through its admin API, so that is what --endpoint stands for.
    const { adminEndpoint } = spec;
    const route = adminEndpoint
      ? { adminEndpoint: endpoint, serverName: endpoint && new URL(adminEndpoint).hostname }
      : { endpoint };
    try {
      const backend = await reachStore(spec, inputs, { ...route, requestTimeout: TIMEOUT_MS }, false);
      if (!backend.bucketSizes)
        console.log(`ObjectStore ${keyOf(store)}: plain S3 does not tell what its buckets hold\n`);
      else console.log(`${usageTable(store, buckets, await readUsage(backend, store, buckets, true))}\n`);
    } catch (error) {
      const { message } = withPortForwardAdvice(error).toVerdict(inputs.secrets);
      console.error(printable(`ObjectStore ${keyOf(store)}: ${message}`));
      process.exitCode = 1;
    }
  }
}
