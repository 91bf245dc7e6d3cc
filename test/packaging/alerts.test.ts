// The chart's alerts, in Prometheus's own engine.
import assert from 'node:assert/strict';
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { dump, load } from 'js-yaml';
import { debianPackage } from '../pods/node/debian.ts';
import { run, tempFile } from '../support/processes.ts';
import { ROOT } from '../support/tools.ts';

const RULES = join(ROOT, 'deploy/helm/tenantry/files/alerts.yaml');
const STORE = 'namespace="storage",store="prod"';
const DAY = 86400;

const steady = (value) => `${value}+0x90`;
const rising = (step) => `0+${step}x90`;
const leads = (value, instance = 'a') => ({ [`tenantry_leader{instance="${instance}"}`]: steady(value) });
const HEALTHY = { ...leads(1), 'tenantry_shards{instance="a"}': steady(1) };

/** For each alert, a sample a minute that must fire it, and one that must fire none. */
const CASES = {
  TenantryHasNoLeader: [
    { ...leads(0, 'b'), 'tenantry_shards{instance="b"}': steady(2) },
    { ...leads(0, 'b'), 'tenantry_shards{instance="b"}': steady(1) },
  ],
  TenantryTierUnhealthy: [0, 1].map((value) => ({ [`tenantry_tier_healthy{${STORE},tier="COLD"}`]: steady(value) })),
  TenantryTransitionsFailing: [
    { [`tenantry_tier_transitions_failing{${STORE},tier="COLD",cause="ObjectLock"}`]: steady(1) },
    { [`tenantry_failed_transitions{${STORE}}`]: steady(7) },
  ],
  // A standby's cache has the same items, and does not count.
  TenantryItemsNotReady: ['a', 'b'].map((instance) => ({
    ...leads(0, 'b'),
    'tenantry_items{instance="a",kind="Bucket",phase="Ready"}': steady(5),
    [`tenantry_items{instance="${instance}",kind="Bucket",phase="Failed"}`]: steady(1),
  })),
  TenantryKeepsRepairingDrift: [1, 0.1].map((step) => ({
    'tenantry_drift_repairs_total{kind="Bucket"}': rising(step),
  })),
  TenantryQuotaNearlyFull: [95, 85].map((bytes) => ({
    [`tenantry_bucket_bytes{${STORE},bucket="data"}`]: steady(bytes),
    [`tenantry_bucket_quota_bytes{${STORE},bucket="data"}`]: steady(100),
    [`tenantry_bucket_bytes{${STORE},bucket="no-quota"}`]: steady(1000),
  })),
  TenantryReplicationFailing: [rising(1), steady(7)].map((values) => ({
    [`tenantry_replication_failures{${STORE},bucket="data"}`]: values,
  })),
  TenantryBucketPublicUndeclared: [1, 0].map((count) => ({
    [`tenantry_public_buckets{${STORE},declared="false"}`]: steady(count),
    [`tenantry_public_buckets{${STORE},declared="true"}`]: steady(3),
  })),
  TenantryUndeclaredItems: [1, 0].map((count) => ({
    [`tenantry_undeclared_items{${STORE},kind="User"}`]: steady(count),
  })),
  TenantryKeysOld: [91, 89].map((days) => ({
    [`tenantry_key_age_seconds{${STORE},kind="AccessKey",name="app"}`]: steady(days * DAY),
  })),
  TenantryStsFailing: ['ServiceUnavailable', 'AccessDenied'].map((result) => ({
    [`tenantry_sts_requests_total{namespace="team",result="${result}"}`]: rising(1),
  })),
};

function expecting(firing, series) {
  return {
    interval: '1m',
    input_series: Object.entries(series).map(([name, values]) => ({ series: name, values })),
    promql_expr_test: [
      {
        expr: 'count by (alertname) (ALERTS{alertstate="firing"})',
        eval_time: '90m',
        exp_samples: firing.map((name) => ({ labels: `{alertname="${name}"}`, value: 1 })),
      },
    ],
  };
}

const skip = !existsSync('/etc/debian_version') && "needs Debian's promtool";

test('each alert fires for its trouble alone, and not just short of it', { skip }, async () => {
  const [{ rules }] = load(readFileSync(RULES, 'utf8')).groups;
  assert.deepEqual(
    Object.keys(CASES),
    rules.map(({ alert }) => alert),
  );
  const tests = Object.entries(CASES).flatMap(([name, [trouble, none]]) => [
    expecting([name], { ...HEALTHY, ...trouble }),
    expecting([], { ...HEALTHY, ...none }),
  ]);
  const withNoWorker = expecting(['TenantryHasNoLeader'], {});
  const file = tempFile(
    'alerts.yaml',
    dump({ rule_files: [RULES], tests: [...tests, withNoWorker] }, { noRefs: true }),
  );
  const promtool = join(debianPackage('promtool', 'prometheus'), 'usr/bin/promtool');
  const { code, stdout, stderr } = await run(promtool, ['test', 'rules', file]);
  assert.equal(code, 0, stdout + stderr);
});
