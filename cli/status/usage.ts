import { Inputs } from '../../engine/loop/inputs.ts';
import { bucketUsage, readUsage, usageInStatuses } from '../../engine/kinds/bucket/usage.ts';
import { reachStore, withPortForwardAdvice } from '../../offline/servers.ts';
import type { Bucket } from '../../schemas/kinds/bucket/bucket.ts';
import { storeKeyOf } from '../../schemas/kinds/definitions.ts';
import { MOST_RETAINED_SHOWN, type ObjectStore } from '../../schemas/kinds/object-store/object-store.ts';
import type { StoreOfferStatus } from '../../schemas/kinds/store-offer/store-offer.ts';
import { keyOf, namespaceOf, objectKey } from '../../schemas/resource.ts';
import { printable } from '../../text/terminal.ts';
import { leftBucketsOf, type SeenInCluster } from './left-buckets.ts';
import { usageTables } from './usage-table.ts';
import { usageCsv, usageJson, type StoreUsage } from './usage-report.ts';
import { UserError } from '../../failures/user-error.ts';
import { isForbidden, type LiveCluster } from '../../kube/live.ts';
import { describeOffers } from '../output/offers.ts';

const TIMEOUT_MS = 15_000;
const FORMATS = { text: usageTables, json: usageJson, csv: usageCsv };

export interface UsageOptions {
  endpoint?: string;
  output?: keyof typeof FORMATS;
}

const onStore = (buckets: Bucket[], store: string): Bucket[] => buckets.filter((one) => storeKeyOf(one) === store);

/** A team has no root key, and so sees the sizes that the worker last wrote into its Buckets. */
function seenByTeam({ storeRef, used }: StoreOfferStatus, namespace: string, buckets: Bucket[]): StoreUsage {
  const store = objectKey(storeRef.namespace, storeRef.name);
  const retained = (used.retainedBuckets ?? []).map((bucket) => ({
    namespace,
    bucket,
    place: `${store} ${bucket}`,
    size: undefined,
    quota: undefined,
    isRetained: true,
  }));
  return { store, buckets: [...usageInStatuses(onStore(buckets, store)), ...retained] };
}

/** Asks the server itself, with the store's root key. The buckets of a store that fails are listed with no size. */
async function askServer(
  store: ObjectStore,
  seen: SeenInCluster,
  cluster: LiveCluster,
  endpoint: string | undefined,
): Promise<StoreUsage> {
  const { spec, metadata, status } = store;
  const buckets = onStore(seen.buckets, keyOf(store));
  const inputs = new Inputs((kind, input) => cluster.input(metadata.namespace, kind, input));
  // Garage tells sizes through its admin API, so that is what --endpoint stands for.
  const { adminEndpoint } = spec;
  const route = adminEndpoint
    ? { adminEndpoint: endpoint, serverName: endpoint && new URL(adminEndpoint).hostname }
    : { endpoint };
  const mayLackBuckets = (status?.retainedBuckets?.length ?? 0) >= MOST_RETAINED_SHOWN;
  const known = { store: keyOf(store), mayLackBuckets };
  try {
    const backend = await reachStore(spec, inputs, { ...route, requestTimeout: TIMEOUT_MS }, false);
    const usage = await readUsage(backend, store, buckets, true);
    const left = backend.bucketSizes && (await leftBucketsOf(store, backend, seen));
    return {
      ...known,
      buckets: [...bucketUsage(buckets, store, usage), ...(left?.buckets ?? [])],
      mayLackBucketsOf: left?.mayLackOwn ? namespaceOf(store) : undefined,
      tiers: usage.tiers,
      hasNoSizes: !backend.bucketSizes,
    };
  } catch (error) {
    const { message } = withPortForwardAdvice(error).toVerdict(inputs.secrets);
    return { ...known, buckets: bucketUsage(buckets, store, {}), mayLackBucketsOf: namespaceOf(store), error: message };
  }
}

async function visibleStores(cluster: LiveCluster, namespace: string | undefined): Promise<ObjectStore[]> {
  return cluster.listOurs<ObjectStore>('ObjectStore', namespace).catch((error: unknown) => {
    if (namespace && isForbidden(error)) return [];
    throw error;
  });
}

/** Who may not list every namespace sees the Buckets of their own, which are all that an unshared store has. */
async function readCluster(
  cluster: LiveCluster,
  namespace: string | undefined,
  asked: ObjectStore[],
): Promise<SeenInCluster> {
  const read = async (scope: string | undefined): Promise<SeenInCluster> => {
    const stores = await cluster.listOurs<ObjectStore>('ObjectStore', scope);
    const isShared = asked.some(({ spec, status }) => spec.sharing ?? status?.retainedBuckets);
    const buckets = await cluster.listOurs<Bucket>('Bucket', isShared ? undefined : scope);
    return { stores, buckets, isWhole: scope === undefined };
  };
  return read(undefined).catch((error: unknown) => {
    if (namespace && isForbidden(error)) return read(namespace);
    throw error;
  });
}

async function showToTeam(
  cluster: LiveCluster,
  namespace: string,
  name: string | undefined,
  output: keyof typeof FORMATS,
): Promise<void> {
  const offers = (await cluster.offers(namespace)).filter(({ storeRef }) => !name || storeRef.name === name);
  if (offers.length === 0)
    throw new UserError(
      `--usage: no such ObjectStore is in, or shared with, namespace ${namespace}: check the name and -n`,
    );
  const buckets = await cluster.listOurs<Bucket>('Bucket', namespace);
  if (output === 'text') console.log(`${describeOffers(offers, namespace)}\n`);
  process.stdout.write(FORMATS[output](offers.map((offer) => seenByTeam(offer, namespace, buckets))));
}

/** `status --usage`. */
export async function showUsage(
  cluster: LiveCluster,
  namespace: string | undefined,
  name: string | undefined,
  { endpoint, output = 'text' }: UsageOptions,
): Promise<void> {
  const stores = (await visibleStores(cluster, namespace)).filter(({ metadata }) => !name || metadata.name === name);
  if (stores.length === 0 && namespace) return showToTeam(cluster, namespace, name, output);
  if (stores.length === 0) throw new UserError('--usage: no such ObjectStore: check the name and --context');
  if (endpoint && stores.length > 1)
    throw new UserError(`--endpoint is for one server, and there are ${stores.length}: name one`);
  const seen = await readCluster(cluster, namespace, stores);

  const found: StoreUsage[] = [];
  for (const store of stores) found.push(await askServer(store, seen, cluster, endpoint));
  process.stdout.write(FORMATS[output](found));
  for (const { store, error } of found.filter((one) => one.error)) {
    console.error(printable(`ObjectStore ${store}: ${error}`));
    process.exitCode = 1;
  }
}
