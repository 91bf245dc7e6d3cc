import { execFileSync } from 'node:child_process';
import { loadAll } from 'js-yaml';
import { ROOT, tool } from './tools.ts';

export const CHART = 'deploy/helm/tenantry';

export function renderChart(values = {}) {
  const args = [
    'template',
    'tenantry',
    CHART,
    '--namespace',
    'tenantry-system',
    '--kube-version',
    '1.34.0',
    '--values',
    '-',
  ];
  const output = execFileSync(tool('helm'), args, {
    cwd: ROOT,
    input: JSON.stringify(values),
    encoding: 'utf8',
    stdio: 'pipe',
  });
  return loadAll(output).filter(Boolean);
}
