import assert from 'node:assert/strict';
import { before, test } from 'node:test';
import { canonicalRules } from '../../../s3-documents/lifecycle.ts';
import { newSecret, unique } from '../../support/manifests.ts';
import { eventually } from '../../support/processes.ts';
import { backendFor, remoteAddressOf } from '../../support/programs/servers.ts';
import { createBucket, failsWith } from './buckets.ts';

/** What every RustFS and MinIO must do with tiers. `link` tells a fake where its remote is, and gives that address. */
export function tierSuite(start, link) {
  const needsReal = { skip: link && 'the fake does not move objects' };
  let server, remote, endpoint, backend, good;
  before(async () => {
    [server, remote] = await Promise.all([start(), start()]);
    endpoint = link?.(server, remote) ?? remoteAddressOf(remote);
    [backend, good] = [backendFor(server), { accessKey: remote.keys.accesskey, secretKey: remote.keys.secretkey }];
    await remote.s3.write('/cold');
  });
  const newBucket = () => createBucket(backend);
  const newTier = (fields) => {
    const name = unique('tier').toUpperCase();
    return {
      name,
      type: server.external.backend,
      endpoint,
      bucket: 'cold',
      prefix: `${name}/`,
      region: '',
      storageClass: '',
      ...fields,
    };
  };
  const verifies = (name) => eventually(() => backend.tiers.verify(name), 5000);

  test('tiers added at once are all listed, and can be removed', async () => {
    const tiers = [newTier(), newTier(), newTier()];
    await Promise.all(tiers.map((tier) => backend.tiers.add(tier, good, false)));
    const listed = async () =>
      (await backend.tiers.list(true)).filter(({ name }) => tiers.some((tier) => tier.name === name));
    assert.deepEqual(new Set(await listed()), new Set(tiers));
    await failsWith(backend.tiers.add(tiers[0], good, false), 'stale', 'Progressing');
    for (const { name } of tiers) await backend.tiers.remove(name);
    assert.deepEqual(await listed(), []);
    await assert.rejects(backend.tiers.remove('clear'), RangeError);
  });

  test('a prefix with data needs force to add, and keeps its tier from being removed', async () => {
    const tier = newTier();
    await remote.s3.write(`/cold/${tier.prefix}old`, 'data');
    await failsWith(backend.tiers.add(tier, good, false), 'permanent', 'RemoteNotEmpty');
    await backend.tiers.add(tier, good, true);
    await failsWith(backend.tiers.remove(tier.name), 'permanent', 'InUse');
  });

  for (const holdsData of [false, true]) {
    test(`a wrong new key leaves the tier working, on ${holdsData ? 'a used' : 'an empty'} prefix`, async () => {
      const tier = newTier();
      await backend.tiers.add(tier, good, false);
      if (holdsData) await remote.s3.write(`/cold/${tier.prefix}old`, 'data');
      await failsWith(backend.tiers.setKeys(tier, { ...good, secretKey: newSecret() }), 'permanent', 'RemoteRejected');
      await verifies(tier.name);
      await backend.tiers.setKeys(tier, good);
      await verifies(tier.name);
      assert.doesNotMatch(await server.s3.read(`/${server.external.backend}/admin/v3/tier`), /TNT\./);
    });
  }

  test('a rule needs its tier, and a transition after 0 days reads back', async () => {
    const [name, tier] = [await newBucket(), newTier()];
    const rules = canonicalRules([
      {
        transitions: [{ days: 0, storageClass: tier.name }],
        noncurrentVersionTransitions: [{ noncurrentDays: 0, storageClass: tier.name }],
      },
    ]);
    await failsWith(backend.settings.lifecycle.write(name, rules), 'transient', 'WaitingForTier');
    await backend.tiers.add(tier, good, false);
    await verifies(tier.name);
    await backend.settings.lifecycle.write(name, rules);
    assert.deepEqual(await backend.settings.lifecycle.read(name), rules);
  });

  test('an encrypted object moves to the remote as ciphertext, and reads back whole', needsReal, async () => {
    const [name, tier, text] = [await newBucket(), newTier(), 'plain text '.repeat(50_000)];
    await backend.tiers.add(tier, good, false);
    await verifies(tier.name);
    await backend.settings.encryption.write(name, { type: 'SSE-S3' });
    await backend.settings.lifecycle.write(
      name,
      canonicalRules([{ transitions: [{ days: 0, storageClass: tier.name }] }]),
    );
    await server.s3.write(`/${name}/object`, text);
    await eventually(async () => (await server.s3.storageClass(`/${name}/object`)) === tier.name);
    const [moved] = (await remote.s3.keysIn('cold')).filter((key) => key.startsWith(tier.prefix));
    assert.doesNotMatch(await remote.s3.read(`/cold/${moved}`), /plain text/);
    await backend.tiers.setKeys(tier, good);
    await eventually(async () => (await server.s3.read(`/${name}/object`)) === text);
  });
}
