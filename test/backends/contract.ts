import assert from 'node:assert/strict';
import { before, describe, test } from 'node:test';
import { backendFor, remoteAddressOf } from '../support/programs/servers.ts';
import { corsSuite } from './suites/cors.ts';
import { identitySuite } from './suites/identities.ts';
import { keyringSuite } from './suites/keyrings.ts';
import { objectNameSuite } from './suites/object-names.ts';
import { assertUnderstood, prepareRefusals, refusalsFor, releaseOf } from './refusals.ts';
import { backendSuite } from './suites/buckets.ts';
import { tierSuite } from './suites/tiers.ts';
import { bulkSuite } from './suites/bulk.ts';
import { plainSuite } from './suites/plain-s3.ts';

/** All that a server must do. `start` starts another like it. A fake has `link`, which tells it where its remote is. */
export function contract(server, start, link) {
  const [backend, isFake] = [backendFor(server), link !== undefined];
  if (backend.versions)
    test('it tells its version', async (t) => {
      const versions = await backend.versions();
      t.diagnostic(`${versions}: release ${(await releaseOf(backend)) ?? 'unknown'}`);
      assert.equal(versions.length, 1);
    });
  backendSuite(server, backend, start);
  const hasCors = backend.settings.cors && !server.lacks?.includes('CORS rules');
  if (hasCors && !isFake) corsSuite(server, backend);
  if (backend.keyring) keyringSuite(server, backend, isFake);
  if (backend.identities) identitySuite(server, backend, isFake);
  if (backend.bulkReads && backend.identities) describe('in bulk', () => bulkSuite(server, backend));
  if (backend.tiers) describe('tiers', () => tierSuite(start, link));
  if (backend.findLacks) plainSuite(server, backend);
  if (isFake || backend.findLacks) return;
  objectNameSuite(backend);
  describe('refusals', () => {
    let remote;
    before(async () => {
      const other = backend.tiers && (await start());
      remote = await prepareRefusals(backend, other, other && remoteAddressOf(other));
    });
    for (const name of refusalsFor(backend))
      test(name, async () => assertUnderstood(name, backend, remote, await releaseOf(backend)));
  });
}
