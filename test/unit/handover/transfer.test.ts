import assert from 'node:assert/strict';
import { test } from 'node:test';
import { stepsOf } from '../../../handover/transfer.ts';
import { resource } from '../../support/manifests.ts';

test('a handover gives the new resource what the old one has on the server, and not why the old one failed', async () => {
  const failedFor = (missing) => ({ phase: 'Failed', reason: 'SecretNotFound', cause: { missing } });
  const user = (name, status) => ({ ...resource('User', 'storage', name, { storeRef: { name: 'prod' } }), status });
  const onServer = { owned: true, serverId: 'server', accessKeyIds: ['app'] };
  const from = user('old', { ...onServer, ...failedFor('old-key') });

  for (const own of [failedFor('new-key'), { phase: 'Pending', reason: 'Paused' }]) {
    const written = [];
    const cluster = { client: { request: async ({ body }) => written.push(body[0].value) } };
    const { giving } = await stepsOf({ from, to: user('new', own) }, { cluster, serverId: 'server' });
    for (const step of giving) await step.run();
    assert.deepEqual(written, [{ ...onServer, ...own }]);
  }
});
