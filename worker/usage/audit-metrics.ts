import { countOn, type Counts } from '../../audit/checks/counts.ts';
import type { Item } from '../../schemas/kinds/items.ts';
import type { ObjectStore } from '../../schemas/kinds/object-store/object-store.ts';
import { keyOf } from '../../schemas/resource.ts';
import { TERMS, type ClusterView } from '../controllers/cluster-view.ts';
import type { Services } from '../controllers/services.ts';
import { gaugeText } from './bucket-series.ts';
import { waitsForStore } from './health-metrics.ts';
import { measuredStores, Meters } from './meters.ts';
import type { KeyStatus } from '../../schemas/keys/keys.ts';
import { asFailure } from '../../failures/failure.ts';

const RESYNCS_BETWEEN_COUNTS = 10;

/** The items of every store that leads to this store's server. */
function itemsNear(store: ObjectStore, view: ClusterView): Item[] {
  return [...view.stores.cache.all()]
    .filter((other) => other.status?.serverId === store.status?.serverId)
    .flatMap((other) => view.findItems(TERMS.onStore(keyOf(other))));
}

function* keyAges(stores: ObjectStore[], view: ClusterView): Generator<[string, number]> {
  for (const store of stores) {
    for (const item of view.findItems(TERMS.onStore(keyOf(store)))) {
      const { kind, metadata, status } = item;
      const { keys }: KeyStatus = status ?? {};
      const issuedAt = keys?.[0]?.issuedAt;
      // While it waits for its store, its status no longer tells whether it is disabled.
      if (!issuedAt || status?.reason === 'Disabled' || waitsForStore(item, view)) continue;
      const labels = `namespace="${metadata.namespace}",store="${store.metadata.name}",kind="${kind}",name="${metadata.name}"`;
      yield [labels, Math.max(0, Math.floor((Date.now() - Date.parse(issuedAt)) / 1000))];
    }
  }
}

/** The metrics about what `tenantry audit` would find. */
export function observeAudit(services: Services): void {
  const { metrics, view, sessions, settings, log } = services;
  const everyMs = RESYNCS_BETWEEN_COUNTS * settings.resyncMs;
  async function count(store: ObjectStore): Promise<Counts> {
    const unseen: string[] = [];
    try {
      return await countOn((await sessions.open(store)).backend, () => itemsNear(store, view), everyMs, unseen);
    } catch (error) {
      unseen.push(asFailure(error).toVerdict([]).message);
      throw error;
    } finally {
      for (const what of unseen) log.warn({ store: keyOf(store) }, `not counted for the metrics of audit: ${what}`);
    }
  }
  const meters = new Meters(count, services, RESYNCS_BETWEEN_COUNTS);
  meters.gauge('tenantry_undeclared_items', 'What is on the server, and no resource stands for.', ['kind'], (counts) =>
    Object.entries(counts.undeclared).map(([kind, count]) => [count, kind]),
  );
  meters.gauge(
    'tenantry_public_buckets',
    'Buckets that can be reached with no key, by whether a Bucket asks for that.',
    ['declared'],
    ({ publicBuckets }) => [
      [publicBuckets.declared, 'true'],
      [publicBuckets.undeclared, 'false'],
    ],
  );
  metrics.bulkSources.push(async () =>
    gaugeText(
      'tenantry_key_age_seconds',
      'The age of the generated key in a Secret.',
      keyAges(await measuredStores(services), view),
    ),
  );
}
