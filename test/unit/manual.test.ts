import assert from 'node:assert/strict';
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { test } from 'node:test';
import { tenantry } from '../support/processes.ts';
import { ROOT } from '../support/tools.ts';

const inDocs = readdirSync(join(ROOT, 'docs'), { recursive: true, encoding: 'utf8' })
  .filter((name) => name.endsWith('.md'))
  .map((name) => join('docs', name));
const pages = ['README.md', 'CHANGELOG.md', ...inDocs].map((page) => join(ROOT, page));
const textOf = (path) => readFileSync(path, 'utf8').replace(/^```.*?^```/gms, '');
const anchorOf = (heading) =>
  heading
    .toLowerCase()
    .replace(/[^\w -]/g, '')
    .replaceAll(' ', '-');
const anchorsIn = (path) => [...textOf(path).matchAll(/^#+ (.*)/gm)].map(([, heading]) => anchorOf(heading));

test('every link in the manual leads somewhere', () => {
  const links = pages.flatMap((page) =>
    [...textOf(page).matchAll(/\]\((?!https:)([^)#]*)#?([^)]*)\)/g)].map(([, file, anchor]) => ({
      page,
      target: file ? join(dirname(page), file) : page,
      anchor,
    })),
  );
  assert.ok(links.length > 100);
  assert.deepEqual(
    links.filter(({ target, anchor }) => !existsSync(target) || (anchor && !anchorsIn(target).includes(anchor))),
    [],
  );
});

test('every whole manifest in the manual is valid', async () => {
  const manifests = pages.flatMap((page) =>
    [...readFileSync(page, 'utf8').matchAll(/^```yaml\n(.*?)^```$/gms)]
      .map(([, input]) => ({ page, input }))
      .filter(({ input }) => /^apiVersion: (tenantry\.dev|objectbucket\.io)\//m.test(input)),
  );
  assert.ok(manifests.length >= 20);
  for (const { page, input } of manifests) {
    const { code, stdout, stderr } = await tenantry(['validate', '-'], { input });
    assert.deepEqual({ code, stderr }, { code: 0, stderr: '' }, `${page}:\n${stdout}${stderr}`);
  }
});
