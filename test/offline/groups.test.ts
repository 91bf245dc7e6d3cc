// What a member loses with its group, by real requests.
import assert from 'node:assert/strict';
import { after, test } from 'node:test';
import { provisioned } from '../support/applied.ts';
import { allow, newKeys } from '../support/manifests.ts';
import { stopAll } from '../support/processes.ts';
import { s3Client } from '../support/s3.ts';
import { startMinio, startRustfs } from '../support/programs/servers.ts';
import { without } from '../support/tools.ts';

after(stopAll);

for (const [title, start, skip] of [
  ['MinIO', startMinio],
  ['RustFS', startRustfs, without('RUSTFS_BIN')],
]) {
  test(
    `${title}: a disabled group cuts its members off, as its plan says, and an emptied one does not`,
    { skip },
    async () => {
      const [server, keys] = [await start(), newKeys()];
      await server.mc('admin', 'user', 'add', 's', keys.accesskey, keys.secretkey);
      const [files, ana] = [provisioned(server), s3Client(server.endpoint, keys)];
      const specWith = (group) => ({
        buckets: [{ name: 'data' }],
        policies: [
          { name: 'lists', document: { inline: allow(['s3:ListBucket']) } },
          { name: 'writes', document: { inline: allow(['s3:PutObject']) } },
        ],
        users: [{ name: 'ana', accessKey: keys.accesskey, policies: ['lists'] }],
        groups: [{ name: 'staff', members: ['ana'], policies: ['writes'], ...group }],
      });
      async function answersAfter(group) {
        await files.apply(specWith(group));
        return [await ana.status('GET', '/data'), await ana.status('PUT', '/data/object', 'text')];
      }
      assert.deepEqual(await answersAfter({}), [200, 200]);
      assert.match((await files.run('plan', specWith({ disabled: true }))).text, /its members lose all their rights/);
      assert.deepEqual(await answersAfter({ disabled: true }), [403, 403]);
      for (const command of ['plan', 'apply'])
        assert.match((await files.run(command, specWith({ disabled: true }))).text, /^No changes/);
      assert.deepEqual(await answersAfter({ disabled: false, policies: [] }), [200, 403]);
    },
  );
}
