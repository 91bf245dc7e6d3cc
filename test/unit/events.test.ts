import assert from 'node:assert/strict';
import { test } from 'node:test';
import { setImmediate as turn } from 'node:timers/promises';
import { EventRecorder } from '../../worker/kube/events.ts';
import { resource } from '../support/manifests.ts';
import { oneBucket } from '../support/one-bucket.ts';

test("a namespace's burst of changes is rationed, and its warnings and another's changes are not", async () => {
  const sent = [];
  const client = { request: async ({ body }) => sent.push(`${body.involvedObject.namespace} ${body.reason}`) };
  const events = new EventRecorder(client, { info: () => undefined, warn: () => undefined });
  const record = (namespace, type, reason) => turn(events.record(resource('Bucket', namespace, 'a'), { type, reason }));
  for (let count = 0; count < 200; count++) await record('noisy', 'Normal', 'Changed');
  await record('noisy', 'Warning', 'Rejected');
  await record('quiet', 'Normal', 'Changed');
  assert.deepEqual(sent.slice(49), ['noisy Changed', 'noisy Rejected', 'quiet Changed']);
});

test('a change to notifications warns that several RustFS servers need a restart, and one server does not', async () => {
  for (const count of [1, 4]) {
    const notifications = [{ target: 'hook', events: ['s3:ObjectCreated:*'] }];
    const { world, server, reconcile } = await oneBucket('storage', { notifications });
    server.count = count;
    world.restart();
    world.apply('EventTarget', 'storage', 'hook', { webhook: { endpoint: 'https://a.example.com' } });
    await world.reconcile('hook', 0);
    await reconcile();
    await reconcile();
    assert.equal(world.events.filter(({ reason }) => reason === 'RestartNeeded').length, count === 1 ? 0 : 1);
  }
});
