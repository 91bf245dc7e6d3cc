import assert from 'node:assert/strict';
import { test } from 'node:test';
import { startFakeRustfs } from '../../support/fakes/rustfs.ts';
import { backendFor } from '../../support/programs/servers.ts';

const MiB = 2 ** 20;

test('a record that can be written can be read, and one that could not be read is refused', async () => {
  const { records } = backendFor(await startFakeRustfs());
  const [bucket, key] = ['tnt.records', 'applied/storage/prod'];
  const text = JSON.stringify('x'.repeat(3 * MiB));
  const stored = await records.write(bucket, text, undefined, undefined, key);
  for (const excessive of [JSON.stringify('x'.repeat(32 * MiB)), JSON.stringify(Array(2_000_001).fill(0))])
    await assert.rejects(records.write(bucket, excessive, stored, undefined, key), {
      reason: 'LimitExceeded',
      message: /the record tnt.records\/applied\/storage\/prod .*several stores/,
    });
  assert.ok((await records.read(bucket, key)).text === text);
});
