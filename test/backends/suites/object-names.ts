import assert from 'node:assert/strict';
import { test } from 'node:test';
import { createBucket } from './buckets.ts';

const NAMES = [
  ...['a\nb', 'a\rb', 'a\0b', 'a\tb', 'a\\b'],
  ...['a//b', '/lead', 'folder/', 'double//', 'named__XLDIR__', 'b/xl.meta'],
  ...['c/../d', 'c/./d', '..', 'c\\..\\d', 'c/ .. /d', 'c/...'],
  ...['e'.repeat(255), 'e'.repeat(256), 'é'.repeat(128), `${'f'.repeat(246)}/`, `${'f'.repeat(247)}/`],
  ...[19, 20].map((rest) => `${'g'.repeat(200)}/`.repeat(5) + 'h'.repeat(rest)),
];

export function objectNameSuite(backend) {
  test('it keeps exactly the object names that it is said to take', async () => {
    const objects = await backend.objectsOf(await createBucket(backend), true);
    for (const name of NAMES) await objects.write(name, Buffer.from('x'), {}).catch(() => undefined);
    const listed = new Set();
    for await (const { key } of objects.list()) listed.add(key);
    assert.deepEqual(
      NAMES.filter((name) => listed.has(name)),
      NAMES.filter((name) => backend.capabilities.takesObjectName(name)),
    );
  });

  test('it hides an object under another only if it is said to', async () => {
    const objects = await backend.objectsOf(await createBucket(backend), true);
    for (const name of ['a/before', 'a', 'a/', 'a/after/deep']) await objects.write(name, Buffer.alloc(0), {});
    const listed = [];
    for await (const { key } of objects.list()) listed.push(key);
    const nested = backend.capabilities.hidesNestedObjects ? [] : ['a/after/deep', 'a/before'];
    assert.deepEqual(listed, ['a', 'a/', ...nested]);
  });
}
