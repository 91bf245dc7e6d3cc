import type { Gauge } from 'prom-client';
import { bucketUsage, readBacklogs, readUsage, replicating, type Usage } from '../../engine/kinds/bucket/usage.ts';
import { likelyCauseOf } from '../../engine/kinds/tier/failures.ts';
import type { ObjectStore } from '../../schemas/kinds/object-store/object-store.ts';
import { keyOf } from '../../schemas/resource.ts';
import type { Tier } from '../../schemas/kinds/tier/tier.ts';
import { TERMS } from '../controllers/cluster-view.ts';
import type { Services } from '../controllers/services.ts';
import { isReady, measuredStores, Meters } from './meters.ts';
import type { Backlog } from '../../backends/contract/replication.ts';
import { waitsForStore } from './health-metrics.ts';
import { bucketSeries } from './bucket-series.ts';
import type { Bucket } from '../../schemas/kinds/bucket/bucket.ts';

/** The metrics about what is in buckets and tiers. */
export function observeUsage(services: Services): void {
  const { metrics, view, sessions, settings } = services;
  const tiers = view.items.Tier;
  const bucketsOn = (store: ObjectStore): Bucket[] => view.index.onStore('Bucket', keyOf(store));
  const ask = async (store: ObjectStore): Promise<Usage> => {
    const { backend } = await sessions.open(store);
    const usage = await readUsage(backend, store, bucketsOn(store), tiers.cache.has(TERMS.onStore(keyOf(store))));
    return { ...usage, backlogs: await readBacklogs(backend, bucketsOn(store)) };
  };
  const meters = new Meters(ask, settings);
  const measure = async (): Promise<[ObjectStore, Usage][]> =>
    (await meters.read((await measuredStores(services)).filter(isReady))).map(([store, usage = {}]) => [store, usage]);
  metrics.bulkSources.push(async () =>
    bucketSeries(
      (await measure()).map(([store, usage]) => ({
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
      for (const [store, { backlogs }] of await measure()) {
        const isWhole = backlogs && replicating(bucketsOn(store)).every((bucket) => backlogs.has(bucket));
        if (isWhole) filled.labels(...keyOf(store).split('/')).set(1);
      }
    },
  );

  const gauge = (
    name: string,
    help: string,
    labels: string[],
    fill: (gauge: Gauge, store: ObjectStore, usage: Usage) => void,
  ): void =>
    metrics.gauge(`tenantry_${name}`, help, ['namespace', 'store', ...labels], async (filled) => {
      for (const [store, usage] of await measure()) fill(filled, store, usage);
    });

  for (const unit of ['bytes', 'objects'] as const) {
    const counted = `${unit}, as the server last counted them.`;
    gauge(`tier_${unit}`, `A tier's ${counted}`, ['tier'], (filled, store, usage) => {
      for (const size of usage.tiers ?? []) filled.labels(...keyOf(store).split('/'), size.name).set(size[unit]);
    });
  }
  gauge(
    'failed_transitions',
    'Objects that the answering server failed to move to a tier, since it started.',
    [],
    (filled, store, { failedTransitions }) => {
      if (failedTransitions !== undefined) filled.labels(...keyOf(store).split('/')).set(failedTransitions);
    },
  );
  const perReplicating = (name: string, help: string, field: keyof Backlog): void =>
    gauge(`replication_${name}`, help, ['bucket'], (filled, store, { backlogs = [] }) => {
      for (const [bucket, backlog] of backlogs) filled.labels(...keyOf(store).split('/'), bucket).set(backlog[field]);
    });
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
