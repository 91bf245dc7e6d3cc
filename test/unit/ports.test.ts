import assert from 'node:assert/strict';
import { test } from 'node:test';

test('test files that run side by side never get the same port, though nothing listens on it yet', async () => {
  // Two copies of the module share nothing, like two processes.
  const copies = [await import('../support/ports.ts?one'), await import('../support/ports.ts?other')];
  assert.notEqual(copies[0].freePort, copies[1].freePort);
  const ports = [];
  for (let round = 0; round < 500; round++) ports.push(...(await Promise.all(copies.map((copy) => copy.freePort()))));
  assert.equal(new Set(ports).size, 1000);
});
