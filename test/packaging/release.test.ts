import assert from 'node:assert/strict';
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { loadAll } from 'js-yaml';
import { mustRun, run, tempDir } from '../support/processes.ts';
import { ROOT, tool } from '../support/tools.ts';

const { version } = JSON.parse(readFileSync(join(ROOT, 'package.json'), 'utf8'));
const packageChart = (...args) =>
  run(process.execPath, ['--import', 'tsx', 'scripts/package-chart.ts', ...args], { cwd: ROOT });

test('actionlint and shellcheck find no fault in the workflows, or in the example', async () => {
  const workflows = readdirSync(join(ROOT, '.github/workflows')).map((name) => `.github/workflows/${name}`);
  const args = [
    '-shellcheck',
    tool('shellcheck'),
    ...workflows,
    'examples/pull-request/plan.yaml',
    'examples/without-a-cluster/workflow.yaml',
  ];
  assert.deepEqual(await run(tool('actionlint'), args, { cwd: ROOT }), { code: 0, stdout: '', stderr: '' });
});

test("a released chart uses that release's image and function package", async () => {
  const folder = tempDir();
  const { code, stderr } = await packageChart(version, 'registry.example.org/team', folder);
  assert.equal(code, 0, stderr);
  const args = ['template', join(folder, `tenantry-${version}.tgz`), '--kube-version=1.34.0', '--set=host=crossplane'];
  const objects = loadAll(await mustRun(tool('helm'), args));
  const specOf = (kind) => objects.find((object) => object?.kind === kind).spec;
  assert.deepEqual(
    [specOf('Deployment').template.spec.containers[0].image, specOf('Function').package],
    [`registry.example.org/team/tenantry:${version}`, `registry.example.org/team/function-tenantry:v${version}`],
  );
});

test('a tag that is not the version in the sources releases nothing', async () => {
  const folder = tempDir();
  const { code, stderr } = await packageChart('99.0.0', 'registry.example.org/team', folder);
  assert.deepEqual([code, readdirSync(folder)], [1, []]);
  assert.match(stderr, /appVersion in Chart.yaml is .*: set it to 99.0.0/);
});

test('the image has no native code, which one build for every architecture relies on', () => {
  const { packages } = JSON.parse(readFileSync(join(ROOT, 'package-lock.json'), 'utf8'));
  const forOnePlatform = Object.entries(packages).filter(([, { dev, cpu, os }]) => !dev && (cpu || os));
  const binaries = Object.entries(packages)
    .filter(([path, { dev, optional }]) => path && !dev && !optional)
    .flatMap(([path]) => readdirSync(join(ROOT, path), { recursive: true }).filter((file) => file.endsWith('.node')));
  assert.deepEqual([...forOnePlatform, ...binaries], []);
});
