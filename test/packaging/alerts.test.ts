// The chart's alerts, in Prometheus's own engine.
import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { load } from 'js-yaml';
import { renderChart } from '../support/chart.ts';
import { assertAlerts, expecting, NEEDS_PROMTOOL, RULES } from '../support/programs/promtool.ts';
import { ROOT } from '../support/tools.ts';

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
  TenantryStoreFailing: [1, 0].map((value) => ({ [`tenantry_store_failing{${STORE}}`]: steady(value) })),
  TenantryTierUnhealthy: [0, 1].map((value) => ({ [`tenantry_tier_healthy{${STORE},tier="COLD"}`]: steady(value) })),
  TenantryTransitionsFailing: [
    { [`tenantry_tier_transitions_failing{${STORE},tier="COLD",cause="ObjectLock"}`]: steady(1) },
    { [`tenantry_failed_transitions{${STORE}}`]: steady(7) },
  ],
  // Those that only wait for their store are in tenantry_items alone.
  TenantryItemsNotReady: [
    { [`tenantry_items_not_ready{${STORE},kind="Bucket"}`]: steady(1) },
    { 'tenantry_items{instance="a",kind="Bucket",phase="Failed"}': steady(1) },
  ],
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

const alertsIn = ({ groups }) => groups[0].rules.filter(({ alert }) => alert);
const named = (...names) => names.map((alertname) => ({ alertname }));
const each = (series, valuesOf) =>
  Object.fromEntries(Object.entries(series).map(([name, was]) => [name, valuesOf(was)]));

test('each alert fires for its trouble alone, and not just short of it', { skip: NEEDS_PROMTOOL }, async () => {
  assert.deepEqual(
    Object.keys(CASES),
    alertsIn(load(readFileSync(RULES, 'utf8'))).map(({ alert }) => alert),
  );
  const tests = Object.entries(CASES).flatMap(([name, [trouble, none]]) => [
    expecting({ ...HEALTHY, ...trouble }, { 90: named(name) }),
    expecting({ ...HEALTHY, ...none }, { 90: [] }),
  ]);
  await assertAlerts([...tests, expecting({}, { 90: named('TenantryHasNoLeader') })]);
});

test(
  'an alert outlasts the loss of its store or of the worker, and ends once all is seen to be well',
  { skip: NEEDS_PROMTOOL },
  async () => {
    // The trouble lasts for 90 minutes, nothing is seen for 90, and then the trouble is over for 90.
    const gap = 'stale _x89';
    const ofStore = (name, usual, meanwhile) => ({
      [`tenantry_store_${name}{${STORE}}`]: [steady(usual), meanwhile ?? gap, steady(usual)].join(' '),
    });
    const storeFails = {
      ...each(HEALTHY, () => '1+0x272'),
      ...ofStore('failing', 0, steady(1)),
      ...ofStore('items_seen', 1, steady(0)),
      ...ofStore('usage_seen', 1, steady(0)),
    };
    const workerGoes = {
      ...each(HEALTHY, (values) => `${values} ${gap} ${values}`),
      ...ofStore('failing', 0),
      ...ofStore('items_seen', 1),
      ...ofStore('usage_seen', 1),
    };
    const { TenantryHasNoLeader: _leader, TenantryStoreFailing: _store, ...others } = CASES;
    const tests = Object.entries(others).flatMap(([name, [trouble, none]]) => {
      const series = {
        ...each(trouble, (values) => `${values} ${gap}`),
        ...Object.fromEntries(
          Object.entries(none).map(([one, values]) => [one, `${trouble[one] ?? '_x91'} ${gap} ${values}`]),
        ),
      };
      return [
        expecting({ ...storeFails, ...series }, { 175: named(name, 'TenantryStoreFailing'), 270: [] }),
        expecting({ ...workerGoes, ...series }, { 175: named(name, 'TenantryHasNoLeader'), 270: [] }),
      ];
    });
    const failedBefore = { ...workerGoes, [`tenantry_store_failing{${STORE}}`]: `${steady(1)} ${gap} ${steady(0)}` };
    const storeIsDeleted = {
      ...each(HEALTHY, () => '1+0x272'),
      ...each(
        { ...CASES.TenantryStoreFailing[0], ...CASES.TenantryBucketPublicUndeclared[0] },
        (values) => `${values} ${gap}`,
      ),
    };
    await assertAlerts([
      ...tests,
      expecting(failedBefore, { 175: named('TenantryStoreFailing', 'TenantryHasNoLeader'), 270: [] }),
      expecting(storeIsDeleted, { 100: [] }),
    ]);
  },
);

test('each alert links to a runbook that says what it means, how to confirm it and what to do', () => {
  const runbookUrl = 'https://wiki.example.com/a$1/runbooks.md?b="c"';
  const { spec } = renderChart({ metrics: { prometheusRule: { enabled: true, runbookUrl } } }).find(
    ({ kind }) => kind === 'PrometheusRule',
  );
  const sections = readFileSync(join(ROOT, 'docs/guides/runbooks.md'), 'utf8').split('\n## ');
  assert.equal(alertsIn(spec).length, Object.keys(CASES).length);
  for (const { alert, annotations } of alertsIn(spec)) {
    assert.equal(annotations.runbook_url, `${runbookUrl}#${alert.toLowerCase()}`);
    assert.match(
      sections.find((section) => section.startsWith(`${alert}\n`)) ?? alert,
      /\*\*Means\.\*\*.*\*\*Confirm\.\*\*.*\*\*Do\.\*\*/s,
    );
  }
});
