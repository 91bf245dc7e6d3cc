import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { after, before, describe, test } from 'node:test';
import { load } from 'js-yaml';
import { provisioned } from '../support/applied.ts';
import { CLIENTS, RCLONE_REMOTE, RESTIC, workplace } from '../support/programs/clients.ts';
import { unique } from '../support/manifests.ts';
import { stopAll } from '../support/processes.ts';
import { clientFrom, versionsIn } from '../support/s3.ts';
import { startGarage, startMinio, startRustfs } from '../support/programs/servers.ts';
import { without } from '../support/tools.ts';

after(stopAll);

const NOT_ASKED = !process.env.ALL_CLIENTS && 'set ALL_CLIENTS to install and run the large clients too';
const EXAMPLE = new URL('../../examples/backups/tenant.yaml', import.meta.url);

async function stealAndRestore(server) {
  const { external: _external, credsSecret: _root, ...lists } = load(readFileSync(EXAMPLE, 'utf8')).spec;
  const files = provisioned(server);
  assert.doesNotMatch(await files.apply(lists), /PartlyProtected/);
  const [backup, restore] = ['backup', 'restore'].map((name) => files.valuesIn(name));
  const { shell, assertRestored } = workplace(CLIENTS.restic, backup);
  await shell(`${RESTIC}; restic init; (cd in; restic backup .); restic forget --keep-last 1 --prune; sleep 2`);
  const [stolenAt, kept] = [new Date().toISOString(), await versionsIn(server.s3, 'backups')];

  const thief = clientFrom(backup);
  await shell('sleep 2');
  for (const [key, id] of kept.map((version) => version.split(' '))) {
    await thief.send('DELETE', `/backups/${key}?versionId=${id}`, undefined, {
      'x-amz-bypass-governance-retention': 'true',
    });
    await thief.send('PUT', `/backups/${key}?versionId=${id}`, 'spoilt');
    await thief.send('DELETE', `/backups/${key}`, undefined, { 'x-minio-force-delete': 'true' });
    await thief.send('PUT', `/backups/${key}`, 'spoilt');
  }
  await shell(
    `rclone purge ${RCLONE_REMOTE} || rclone delete ${RCLONE_REMOTE}; rclone cleanup ${RCLONE_REMOTE} || true`,
  );
  assert.deepEqual(await thief.keysIn('backups'), []);

  const asRestorer = `AWS_ACCESS_KEY_ID=${restore.AWS_ACCESS_KEY_ID} AWS_SECRET_ACCESS_KEY=${restore.AWS_SECRET_ACCESS_KEY}`;
  await shell(`
    ${asRestorer} rclone copy ${RCLONE_REMOTE} repository --s3-version-at ${stolenAt}
    export RESTIC_PASSWORD=secret RESTIC_REPOSITORY=repository
    restic check --read-data; restic restore latest --target out`);
  assertRestored('out');
}

for (const [title, start, skip] of [
  ['MinIO', startMinio],
  ['Garage', startGarage],
  ['RustFS', startRustfs, without('RUSTFS_BIN')],
]) {
  describe(title, { skip }, () => {
    let server;
    before(async () => (server = await start()));

    for (const [name, client] of Object.entries(CLIENTS))
      test(
        `${name} does its whole job with nothing but the Secret`,
        { skip: !client.always && NOT_ASKED },
        async () => {
          const files = provisioned(server);
          await files.run('apply', { buckets: [{ name: unique('app'), connectionSecret: { name: 's3' } }] });
          const { shell, assertRestored } = workplace(client, files.valuesIn('s3'));
          await shell(
            start === startGarage && client.onGarage ? client.script.replace(...client.onGarage) : client.script,
          );
          if (client.restores !== false) assertRestored('out');
        },
      );

    if (start !== startGarage)
      test("the example's backups survive all that their key can delete", () => stealAndRestore(server));
  });
}
