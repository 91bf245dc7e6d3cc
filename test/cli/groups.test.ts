// Disabling a group takes away its rights, and no others.
import assert from 'node:assert/strict';
import { after, test } from 'node:test';
import { provisioned } from '../support/applied.ts';
import { allow, newKeys } from '../support/manifests.ts';
import { stopAll } from '../support/processes.ts';
import { s3Client } from '../support/s3.ts';
import { startMinio, startRustfs } from '../support/servers.ts';
import { without } from '../support/tools.ts';

after(stopAll);

for (const [title, start, skip] of [
  ['MinIO', startMinio],
  ['RustFS', startRustfs, without('RUSTFS_BIN')],
]) {
  test(`${title}: the members of a disabled group keep their own rights`, { skip }, async () => {
    const [server, keys] = [await start(), newKeys()];
    await server.mc('admin', 'user', 'add', 's', keys.accesskey, keys.secretkey);
    const [files, ana] = [provisioned(server), s3Client(server.endpoint, keys)];
    const specWith = (disabled) => ({
      buckets: [{ name: 'data' }],
      policies: [
        { name: 'lists', document: { inline: allow(['s3:ListBucket']) } },
        { name: 'writes', document: { inline: allow(['s3:PutObject']) } },
      ],
      users: [{ name: 'ana', accessKey: keys.accesskey, policies: ['lists'] }],
      groups: [{ name: 'staff', members: ['ana'], policies: ['writes'], disabled }],
    });
    for (const disabled of [undefined, true, false]) {
      await files.apply(specWith(disabled));
      const answers = [await ana.status('GET', '/data'), await ana.status('PUT', '/data/object', 'text')];
      assert.deepEqual(answers, [200, disabled ? 403 : 200]);
    }
  });
}
