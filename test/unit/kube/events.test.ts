import assert from 'node:assert/strict';
import { test } from 'node:test';
import { setImmediate as turn } from 'node:timers/promises';
import { EventRecorder } from '../../../kube/events.ts';
import { resource } from '../../support/manifests.ts';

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
