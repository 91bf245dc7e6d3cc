import { Inputs } from '../../engine/inputs.ts';
import { readUsage } from '../../engine/kinds/bucket/usage.ts';
import { connectStore, readCa } from '../../engine/store-inputs.ts';
import { asFailure } from '../../failures/failure.ts';
import type { Item } from '../../schemas/items/all.ts';
import { storeKeyOf, type Kind } from '../../schemas/kinds.ts';
import type { ObjectStore } from '../../schemas/object-store.ts';
import { keyOf } from '../../schemas/resource.ts';
import { CORE, ours, pathOf } from '../../worker/kube/api.ts';
import type { KubeClient } from '../../worker/kube/client.ts';
import { printable } from '../output/terminal.ts';
import { usageTable } from '../output/usage-table.ts';
import { UserError } from '../user-error.ts';

const TIMEOUT_MS = 15_000;

/** `status --usage`. It asks the servers themselves, with each store's root key. */
export async function showUsage(
  client: KubeClient,
  namespace: string | undefined,
  name: string | undefined,
  endpoint: string | undefined,
): Promise<void> {
  const list = async <T>(kind: Kind, where: string | undefined): Promise<T[]> =>
    (
      await client.request<{ items: T[] }>({
        operation: `list ${ours(kind).plural}`,
        method: 'GET',
        path: pathOf(ours(kind), where),
      })
    ).items;
  const stores = (await list<ObjectStore>('ObjectStore', namespace)).filter(
    ({ metadata }) => !name || metadata.name === name,
  );
  if (stores.length === 0)
    throw new UserError('--usage: no such ObjectStore here: pass -n with the namespace of the store');
  if (endpoint && stores.length > 1)
    throw new UserError(`--endpoint is for one server, and there are ${stores.length}: name one`);
  const allBuckets = await list<Item>('Bucket', stores.some(({ spec }) => spec.sharing) ? undefined : namespace);

  for (const store of stores) {
    const { spec, metadata } = store;
    const buckets = allBuckets.filter((bucket) => storeKeyOf(bucket) === keyOf(store));
    const inputs = new Inputs((kind, input) => client.find(CORE[kind], metadata.namespace, input));
    const field = spec.adminEndpoint ? 'adminEndpoint' : 'endpoint';
    const serverName = endpoint && new URL(spec[field] ?? '').hostname;
    try {
      const access = { inputs: () => inputs, timeoutMs: TIMEOUT_MS, ca: await readCa(spec, inputs), serverName };
      const backend = connectStore({ ...spec, [field]: endpoint ?? spec[field] }, access);
      if (!backend.bucketSizes)
        console.log(`ObjectStore ${keyOf(store)}: plain S3 does not tell what its buckets hold\n`);
      else console.log(`${usageTable(store, buckets, await readUsage(backend, buckets, true))}\n`);
    } catch (error) {
      const { reason, message } = asFailure(error).toVerdict(inputs.secrets);
      const wayOut =
        reason === 'Unreachable' ? ': from outside the cluster, port-forward to it and pass --endpoint' : '';
      console.error(printable(`ObjectStore ${keyOf(store)}: ${message}${wayOut}`));
      process.exitCode = 1;
    }
  }
}
