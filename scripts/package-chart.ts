// Packages the chart for a release, with that release's image and function package as its defaults.
import { execFileSync } from 'node:child_process';
import { cpSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { load } from 'js-yaml';
import { CHART } from '../test/support/chart.ts';
import { tool } from '../test/support/tools.ts';

function fail(message: string): never {
  console.error(message);
  process.exit(1);
}

const read = (path: string): Record<string, string> => load(readFileSync(path, 'utf8')) as Record<string, string>;

function checkVersions(version: string): void {
  const chart = read(join(CHART, 'Chart.yaml'));
  const found = {
    'version in package.json': read('package.json').version,
    'version in Chart.yaml': chart.version,
    'appVersion in Chart.yaml': chart.appVersion,
  };
  const stale = Object.entries(found).filter(([, value]) => value !== version);
  if (stale.length > 0) fail(stale.map(([field, value]) => `${field} is ${value}: set it to ${version}`).join('\n'));
}

/** Edits the text, so that `helm show values` keeps its comments. */
function withDefault(values: string, section: string, key: string, value: string): string {
  const line = new RegExp(`^(${section}:\\n(?:  .*\\n)*?  ${key}: ).*`, 'm');
  if (!line.test(values)) fail(`values.yaml has no ${section}.${key}`);
  return values.replace(line, (_line, start: string) => start + JSON.stringify(value));
}

const [version, registry, destination] = process.argv.slice(2);
if (!version || !registry || !destination) fail('usage: package-chart.ts VERSION REGISTRY FOLDER');
checkVersions(version);

let values = readFileSync(join(CHART, 'values.yaml'), 'utf8');
values = withDefault(values, 'image', 'repository', `${registry}/tenantry`);
values = withDefault(values, 'crossplane', 'package', `${registry}/function-tenantry:v${version}`);

const copy = mkdtempSync(join(tmpdir(), 'tenantry-chart-'));
try {
  cpSync(CHART, copy, { recursive: true });
  writeFileSync(join(copy, 'values.yaml'), values);
  execFileSync(tool('helm'), ['package', copy, '--destination', destination], { stdio: 'inherit' });
} finally {
  rmSync(copy, { recursive: true });
}
