// What a pool relies on for its events, on two real RustFS servers.
import assert from 'node:assert/strict';
import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { once } from 'node:events';
import { createServer } from 'node:net';
import { after, before, describe, test } from 'node:test';
import { provisioned } from '../support/applied.ts';
import { newKeys, unique } from '../support/manifests.ts';
import { freePort } from '../support/ports.ts';
import { Daemon, eventually, stopAll, tempDir } from '../support/processes.ts';
import { s3Client } from '../support/s3.ts';
import { backendFor, RUSTFS_QUIET, startRustfs } from '../support/programs/servers.ts';
import { without } from '../support/tools.ts';
import { startWebhook, newWebhook } from '../support/programs/webhook.ts';
import { httpTransport } from '../../backends/http/transport.ts';

after(stopAll);

async function startTwoServers(more) {
  const keys = newKeys('root');
  const places = [];
  for (const folder of [tempDir(), tempDir()]) {
    const drives = [0, 1].map((index) => join(folder, `rustfs${index}`));
    for (const drive of drives) mkdirSync(drive);
    places.push({ address: `127.0.0.1:${await freePort()}`, drives });
  }
  const volumes = places.flatMap(({ address, drives }) => drives.map((drive) => `http://${address}${drive}`));
  const env = {
    ...RUSTFS_QUIET,
    RUSTFS_VOLUMES: volumes.join(' '),
    RUSTFS_ACCESS_KEY: keys.accesskey,
    RUSTFS_SECRET_KEY: keys.secretkey,
    RUSTFS_UNSAFE_BYPASS_DISK_CHECK: true,
    ...more,
  };
  const start = async ({ address, drives }) => {
    const [endpoint, s3] = [`http://${address}`, s3Client(`http://${address}`, keys)];
    const daemon = new Daemon(process.env.RUSTFS_BIN, [], { ...env, RUSTFS_ADDRESS: address }, () => s3.read('/'));
    return Object.assign(await daemon.start(), { external: { backend: 'rustfs', endpoint }, keys, s3, drives });
  };
  return Promise.all(places.map(start));
}

describe('two RustFS servers', { skip: without('RUSTFS_BIN') }, () => {
  let first, second, hook, applyWith;
  before(async () => {
    hook = await startWebhook();
    [first, second] = await startTwoServers({
      RUSTFS_NOTIFY_ENABLE: true,
      RUSTFS_AUDIT_ENABLE: true,
      RUSTFS_OUTBOUND_ALLOW_ORIGINS: hook.origin,
    });
    // In a pool, each server has a folder of its own at this path. Here the two share one.
    const queueDir = join(first.drives[0], '.rustfs.sys');
    const eventTargets = [{ name: 'hook', webhook: { endpoint: hook.origin }, queueDir }];
    applyWith = (notifications) =>
      provisioned(first).apply({ eventTargets, buckets: [{ name: 'data', notifications }] });
    await applyWith([]);
  });
  const forPrefix = (prefix) => [{ target: 'hook', events: ['s3:ObjectCreated:*'], prefix }];
  async function write(server, prefix) {
    const key = `data/${unique(prefix)}`;
    await server.s3.write(`/${key}`, 'text');
    return key;
  }
  const untilSecondNotifies = (prefix) =>
    eventually(async () => {
      const key = await write(second, prefix);
      return eventually(() => hook.eventFor(key), 5000);
    });

  test('the server that did not take a change to notifications follows it', async () => {
    await applyWith(forPrefix('old'));
    await untilSecondNotifies('old');
    await applyWith(forPrefix('new'));
    await untilSecondNotifies('new');
    const unwanted = await write(second, 'old');
    await untilSecondNotifies('new');
    assert.equal(hook.eventFor(unwanted), false);
  });

  test('an event for a target that is down arrives once it is up, even across a restart', async () => {
    hook.stop();
    const key = await write(first, 'new');
    await backendFor(first).settings.notifications.write('data', [...forPrefix('new'), ...forPrefix('while-down')]);
    await first.stop('SIGTERM');
    await first.start();
    await hook.start();
    await eventually(() => hook.eventFor(key));
    await untilSecondNotifies('while-down');
    assert.doesNotMatch(await first.s3.read('/'), /rustfs-webhook/);
  });

  test('the audit log has the requests of the server that was not told of its target', async () => {
    const queueDir = join(first.drives[0], '.rustfs.sys');
    const webhook = { endpoint: `${hook.origin}/audit` };
    await provisioned(first).apply({ eventTargets: [{ name: 'siem', webhook, queueDir, auditLog: true }] });
    await eventually(
      async () => {
        await write(second, 'audited');
        return hook.received.some(({ url, entry }) => url === '/audit' && entry.api?.object?.startsWith('audited'));
      },
      40_000,
      1000,
    );
  });
});

test(
  'a new target that is down blocks no other, though its write timed out',
  { skip: without('RUSTFS_BIN') },
  async () => {
    const [up, down] = [await startWebhook(), await newWebhook()];
    const more = { RUSTFS_NOTIFY_ENABLE: true, RUSTFS_OUTBOUND_ALLOW_ORIGINS: `${up.origin},${down.origin}` };
    const server = await startRustfs({ more });
    const send = httpTransport(60_000);
    const transport = async (request) => {
      const reply = await send(request);
      if (request.method === 'PUT' && request.path.endsWith('/down'))
        throw new DOMException('deadline', 'TimeoutError');
      return reply;
    };
    const { eventTargets } = backendFor({ ...server, transport });
    const write = (name, { origin }) => eventTargets.write({ name, type: 'webhook', values: { endpoint: origin } });

    await assert.rejects(write('down', down));
    await write('up', up);
    const names = (await eventTargets.list(true)).map(({ name }) => name);
    assert.deepEqual(names, ['up']);
  },
);

test('a new target with a queue that never answers blocks no other', { skip: without('RUSTFS_BIN') }, async () => {
  const [up, silent] = [await startWebhook(), createServer((socket) => socket.unref().on('error', () => undefined))];
  await once(silent.listen(0, '127.0.0.1').unref(), 'listening');
  const endpoint = `http://127.0.0.1:${silent.address().port}`;
  const more = { RUSTFS_NOTIFY_ENABLE: true, RUSTFS_OUTBOUND_ALLOW_ORIGINS: `${up.origin},${endpoint}` };
  const { eventTargets } = backendFor(await startRustfs({ more }));
  const write = (name, values) => eventTargets.write({ name, type: 'webhook', values });

  await assert.rejects(write('silent', { endpoint, queueDir: tempDir() }), { reason: 'TargetDown' });
  await write('up', { endpoint: up.origin });
  const names = (await eventTargets.list(true)).map(({ name }) => name);
  assert.deepEqual(names, ['up']);
});
