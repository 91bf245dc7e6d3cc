import assert from 'node:assert/strict';
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { dump } from 'js-yaml';
import { debianPackage } from '../../pods/node/debian.ts';
import { run, tempFile } from '../processes.ts';
import { ROOT } from '../tools.ts';

export const RULES = join(ROOT, 'deploy/helm/tenantry/files/alerts.yaml');
export const NEEDS_PROMTOOL = !existsSync('/etc/debian_version') && "needs Debian's promtool";

/** `series` has a sample a minute. `firing` has, by minute, the labels of each alert that must fire then, and no other may. */
export function expecting(series, firing, labels = ['alertname']) {
  const textOf = (alert) => labels.flatMap((label) => (alert[label] ? `${label}="${alert[label]}"` : [])).join();
  return {
    interval: '1m',
    input_series: Object.entries(series).map(([name, values]) => ({ series: name, values })),
    promql_expr_test: Object.entries(firing).map(([minute, alerts]) => ({
      expr: `count by (${labels}) (ALERTS{alertstate="firing"})`,
      eval_time: `${minute}m`,
      exp_samples: alerts.map((alert) => ({ labels: `{${textOf(alert)}}`, value: 1 })),
    })),
  };
}

/** Runs the chart's alerts in Prometheus's own engine. */
export async function assertAlerts(tests) {
  const file = tempFile('alerts.yaml', dump({ rule_files: [RULES], tests }, { noRefs: true }));
  const promtool = join(debianPackage('promtool', 'prometheus'), 'usr/bin/promtool');
  const { code, stdout, stderr } = await run(promtool, ['test', 'rules', file]);
  assert.equal(code, 0, stdout + stderr);
}
