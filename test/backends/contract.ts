import assert from 'node:assert/strict';
import { before, describe, test } from 'node:test';
import { backendFor, remoteAddressOf } from '../support/servers.ts';
import { corsSuite } from './cors-suite.ts';
import { identitySuite } from './identity-suite.ts';
import { keyringSuite } from './keyring-suite.ts';
import { objectNameSuite } from './object-name-suite.ts';
import { assertUnderstood, prepareRefusals, refusalsFor, releaseOf } from './refusals.ts';
import { backendSuite } from './suite.ts';
import { tierSuite } from './tier-suite.ts';
import { bulkSuite } from './bulk-suite.ts';
import { plainSuite } from './plain-suite.ts';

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
  if (backend.bulkReads) describe('in bulk', () => bulkSuite(server, backend));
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
