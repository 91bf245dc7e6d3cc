import assert from 'node:assert/strict';
import { after, describe, test } from 'node:test';
import { TIER_TYPES } from '../../schemas/kinds/tier/tier.ts';
import { newCa } from '../support/certificates.ts';
import { startFakeRustfs } from '../support/fakes/rustfs.ts';
import { stopAll } from '../support/processes.ts';
import { backendFor, startGarage, startMinio, startRustfs } from '../support/programs/servers.ts';
import { without } from '../support/tools.ts';
import { contract } from './contract.ts';

after(stopAll);

function linkFakes({ admin }, remote) {
  admin.remotes.set('http://remote.test:9000', { secrets: [remote.keys.secretkey], buckets: remote.buckets });
  admin.slow = true;
  return 'http://remote.test:9000';
}

const KINDS = [
  ['MinIO', startMinio],
  ['Garage', startGarage],
  ['RustFS', startRustfs, without('RUSTFS_BIN')],
  ['fake RustFS', startFakeRustfs],
];
const servers = await Promise.all(KINDS.map(([, start, skip]) => skip || start()));

for (const [index, [title, start, skip]] of KINDS.entries()) {
  describe(title, { skip }, () => contract(servers[index], start, start === startFakeRustfs ? linkFakes : undefined));
}

test('fake RustFS takes every type of tier with exactly its fields, and a new key for each', async () => {
  const server = await startFakeRustfs();
  const { tiers } = backendFor(server);
  server.admin.remotes.set('https://remote.example.com', {
    secrets: ['first', 'second'],
    buckets: new Map([['cold', { objects: new Map() }]]),
  });
  for (const type of TIER_TYPES) {
    const tier = {
      name: type.toUpperCase(),
      type,
      endpoint: 'https://remote.example.com',
      bucket: 'cold',
      prefix: type,
      region: 'r',
      storageClass: '',
    };
    await tiers.add(tier, { accessKey: 'id', secretKey: 'first' }, false);
    await tiers.setKeys(tier, { accessKey: 'id', secretKey: 'second' });
    const { creds, secretKey } = server.admin.tiers.get(tier.name)[type];
    assert.equal(creds ?? secretKey, 'second');
    assert.deepEqual((await tiers.list(true)).at(-1), tier);
  }
});

test('MinIO behind a private CA is trusted only with that CA', async () => {
  const ca = newCa();
  const server = await startMinio({ certificate: ca.issue('127.0.0.1') });
  for (const other of [undefined, newCa().pem])
    await assert.rejects(backendFor(server, other).check(), { severity: 'transient', reason: 'UntrustedCertificate' });
  await backendFor(server, ca.pem).check();
});
