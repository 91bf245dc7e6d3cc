import assert from 'node:assert/strict';
import { test } from 'node:test';
import { Registry } from 'prom-client';
import { Cache } from '../../../kube/cache.ts';
import { TERMS } from '../../../worker/controllers/cluster-view.ts';
import { Metrics } from '../../../worker/metrics.ts';
import { observeUsage } from '../../../worker/usage/metrics.ts';
import { resource } from '../../support/manifests.ts';

const BACKEND = {
  tiers: { sizes: async () => [{ name: 'COLD', bytes: 2048, objects: 3 }] },
  failedTransitions: async () => 0,
  replicationBacklog: async () => ({ queuedObjects: 5, queuedBytes: 700, failures: 2 }),
};

/** The samples of a worker whose one store has a tier and a bucket that replicates. */
async function scrape({ open = async () => ({ backend: BACKEND }), phase = 'Ready', leads = true } = {}) {
  const [registry, stores] = [new Registry(), new Cache()];
  const metrics = new Metrics(registry);
  metrics.leader.set(Number(leads));
  stores.put({ ...resource('ObjectStore', 'ns', 'prod', { backend: 'rustfs' }), status: { phase } });
  const bucket = { status: { bucketName: 'data', managed: ['replication'] } };
  const view = {
    stores: { cache: stores },
    items: { Tier: { cache: { has: (term) => term === TERMS.onStore('ns/prod'), all: () => [] } } },
    index: { onStore: () => [bucket] },
    shard: { isOpen: () => true },
  };
  observeUsage({ metrics, view, sessions: { open }, settings: { resyncMs: 60_000 } });
  return (await registry.metrics()).split('\n').filter((line) => /^tenantry_\w+\{/.test(line));
}

const STORE = 'namespace="ns",store="prod"';

test("each gauge has the server's value, under its store and its tier or bucket", async () => {
  assert.deepEqual(await scrape(), [
    `tenantry_store_usage_seen{${STORE}} 1`,
    `tenantry_tier_bytes{${STORE},tier="COLD"} 2048`,
    `tenantry_tier_objects{${STORE},tier="COLD"} 3`,
    `tenantry_failed_transitions{${STORE}} 0`,
    `tenantry_replication_queued_objects{${STORE},bucket="data"} 5`,
    `tenantry_replication_queued_bytes{${STORE},bucket="data"} 700`,
    `tenantry_replication_failures{${STORE},bucket="data"} 2`,
  ]);
});

test('what a server does not tell has no sample, and is not taken for zero', async () => {
  const unseen = [`tenantry_store_usage_seen{${STORE}} 0`];
  assert.deepEqual(await scrape({ open: async () => ({ backend: {} }) }), unseen);
  assert.deepEqual(await scrape({ open: () => Promise.reject(new Error('down')) }), unseen);
  assert.deepEqual(await scrape({ phase: 'Failed' }), unseen);
});

test('a standby has no samples', async () => {
  assert.deepEqual(await scrape({ leads: false }), []);
});
