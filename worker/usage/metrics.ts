import { bucketUsage, readBacklogs, readUsage, replicating, type Usage } from '../../engine/kinds/bucket/usage.ts';
import { likelyCauseOf } from '../../engine/kinds/tier/failures.ts';
import type { ObjectStore } from '../../schemas/kinds/object-store/object-store.ts';
import { keyOf } from '../../schemas/resource.ts';
import type { Tier } from '../../schemas/kinds/tier/tier.ts';
import { TERMS } from '../controllers/cluster-view.ts';
import type { Services } from '../controllers/services.ts';
import { measuredStores, Meters } from './meters.ts';
import type { Backlog } from '../../backends/contract/replication.ts';
import { waitsForStore } from './health-metrics.ts';
import { bucketSeries } from './bucket-series.ts';
import type { Bucket } from '../../schemas/kinds/bucket/bucket.ts';

/** The metrics about what is in buckets and tiers. */
export function observeUsage(services: Services): void {
  const { metrics, view, sessions } = services;
  const tiers = view.items.Tier;
  const bucketsOn = (store: ObjectStore): Bucket[] => view.index.onStore('Bucket', keyOf(store));
  const ask = async (store: ObjectStore): Promise<Usage> => {
    const { backend } = await sessions.open(store);
    const usage = await readUsage(backend, store, bucketsOn(store), tiers.cache.has(TERMS.onStore(keyOf(store))));
    return { ...usage, backlogs: await readBacklogs(backend, bucketsOn(store)) };
  };
  const meters = new Meters(ask, services);
  metrics.bulkSources.push(async () =>
    bucketSeries(
      (await meters.read()).map(([store, usage = {}]) => ({
        store: store.metadata.name,
        rows: bucketUsage(bucketsOn(store), store, usage),
      })),
    ),
  );

  metrics.gauge(
    'tenantry_store_usage_seen',
    "1 while the store's sizes, and the state of its replication, can be read.",
    ['namespace', 'store'],
    async (filled) => {
      for (const store of await measuredStores(services)) filled.labels(...keyOf(store).split('/')).set(0);
      for (const [store, { backlogs } = {}] of await meters.read()) {
        const isWhole = backlogs && replicating(bucketsOn(store)).every((bucket) => backlogs.has(bucket));
        if (isWhole) filled.labels(...keyOf(store).split('/')).set(1);
      }
    },
  );

  for (const unit of ['bytes', 'objects'] as const)
    meters.gauge(`tenantry_tier_${unit}`, `A tier's ${unit}, as the server last counted them.`, ['tier'], (usage) =>
      (usage.tiers ?? []).map((size) => [size[unit], size.name]),
    );
  meters.gauge(
    'tenantry_failed_transitions',
    'Objects that the answering server failed to move to a tier, since it started.',
    [],
    ({ failedTransitions }) => [[failedTransitions]],
  );
  const perReplicating = (name: string, help: string, field: keyof Backlog): void =>
    meters.gauge(`tenantry_replication_${name}`, help, ['bucket'], ({ backlogs = [] }) =>
      [...backlogs].map(([bucket, backlog]) => [backlog[field], bucket]),
    );
  perReplicating('queued_objects', 'Objects that wait to be copied.', 'queuedObjects');
  perReplicating('queued_bytes', 'Bytes that wait to be copied.', 'queuedBytes');
  perReplicating('failures', 'Copies that failed, since the server started.', 'failures');
  metrics.gauge(
    'tenantry_tier_healthy',
    '1 if the tier is Ready. Missing while it waits for its store.',
    ['namespace', 'store', 'tier'],
    (filled) => {
      for (const tier of tiers.cache.all()) {
        const { metadata, spec, status } = tier;
        if (waitsForStore(tier, view)) continue;
        filled
          .labels(metadata.namespace ?? '', spec.storeRef.name, spec.name ?? '')
          .set(Number(status?.phase === 'Ready'));
      }
    },
  );
  metrics.gauge(
    'tenantry_tier_transitions_failing',
    '1 while the server fails to move some objects, with the likely cause.',
    ['namespace', 'store', 'tier', 'cause'],
    (filled) => {
      for (const { metadata, spec, status } of tiers.cache.all() as Iterable<Tier>) {
        const cause = likelyCauseOf(status?.failedTransitions);
        if (cause) filled.labels(metadata.namespace ?? '', spec.storeRef.name, spec.name, cause).set(1);
      }
    },
  );
}
