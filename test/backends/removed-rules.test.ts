import assert from 'node:assert/strict';
import { after, test } from 'node:test';
import { eventually, stopAll } from '../support/processes.ts';
import { backendFor, startRustfs } from '../support/programs/servers.ts';
import { without } from '../support/tools.ts';

after(stopAll);

const EXPIRY = { id: 'all', status: 'Enabled', expiration: { date: '2020-01-01' } };
const ABORT = { id: 'uploads', status: 'Enabled', abortIncompleteMultipartUpload: { daysAfterInitiation: 1 } };

test(
  'on RustFS, an expiry that is removed or disabled deletes nothing more',
  { skip: without('RUSTFS_BIN') },
  async () => {
    const server = await startRustfs({ scansOften: true });
    const [{ s3 }, { lifecycle }] = [server, backendFor(server).settings];
    const next = {
      removed: undefined,
      disabled: [{ ...EXPIRY, status: 'Disabled' }],
      replaced: [ABORT],
      witness: [EXPIRY],
    };
    const buckets = Object.keys(next);
    const writeAndScan = async (key, emptied) => {
      for (const bucket of buckets) await s3.write(`/${bucket}/${key}`, 'text');
      for (const bucket of emptied) await eventually(async () => (await s3.keysIn(bucket)).length === 0);
    };
    for (const bucket of buckets) await s3.write(`/${bucket}`).then(() => lifecycle.write(bucket, [EXPIRY]));
    await writeAndScan('first', buckets);
    for (const bucket of buckets) await lifecycle.write(bucket, next[bucket]);
    for (const key of ['during-a-scan', 'kept', 'later', 'last']) await writeAndScan(key, ['witness']);
    for (const bucket of ['removed', 'disabled', 'replaced']) {
      assert.equal(await s3.read(`/${bucket}/kept`), 'text');
      assert.deepEqual(
        (await lifecycle.read(bucket))?.map(({ id }) => id),
        next[bucket]?.map(({ id }) => id),
      );
    }
  },
);
