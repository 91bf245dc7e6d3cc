import assert from 'node:assert/strict';
import { join } from 'node:path';
import { Pool } from 'undici';
import { hookMap } from '../hosts/cases.ts';
import { resource } from '../support/manifests.ts';
import { freePort } from '../support/ports.ts';
import { Daemon, startTenantry, tempFile } from '../support/processes.ts';
import { startMinio } from '../support/programs/servers.ts';
import { ROOT } from '../support/tools.ts';
import { startWorld } from '../support/world.ts';
import { median, range } from './measure.ts';

const SECONDS = 3;
const CONNECTIONS = 4;

async function requestsPerSecond(url, body) {
  const pool = new Pool(url, { connections: CONNECTIONS });
  const endAt = performance.now() + SECONDS * 1000;
  let [count, text] = [0, ''];
  const load = async () => {
    for (; performance.now() < endAt; count++) {
      const reply = await pool.request({
        method: 'POST',
        path: '/metacontroller/sync',
        headers: { 'content-type': 'application/json' },
        body,
      });
      text = await reply.body.arrayBuffer();
      assert.equal(reply.statusCode, 200);
    }
  };
  await Promise.all(range(CONNECTIONS).map(load));
  await pool.close();
  return { rate: count / SECONDS, text: Buffer.from(text).toString() };
}

/** Requests made of what a real API server holds for a Ready Tenant, less managedFields, which would favour us. */
async function realRequests(sizes) {
  const [world, minio] = await Promise.all([startWorld({ host: 'builtin' }), startMinio()]);
  const bodies = [];
  for (const size of sizes) {
    const space = await world.space(minio);
    const buckets = range(size).map((index) => ({
      name: `${space.name}-${index}`,
      anonymous: 'Download',
      lifecycle: { rules: [{ id: 'old', expiration: { days: 30 } }] },
    }));
    await world.kube.ready(await world.kube.apply(space.tenant({ buckets })), 600_000);
    const list = async (...kinds) =>
      hookMap(
        (
          await Promise.all(
            kinds.map(async (kind) =>
              (await world.kube.list(kind, space.name)).map((object) => ({ kind, apiVersion: 'v1', ...object })),
            ),
          )
        ).flat(),
        'v1',
      );
    const request = {
      parent: await world.kube.get(resource('Tenant', space.name, 'prod')),
      children: await list('ObjectStore', 'Bucket'),
      related: await list('Secret'),
    };
    bodies.push(Buffer.from(JSON.stringify(request, (key, value) => (key === 'managedFields' ? undefined : value))));
  }
  await world.stop();
  return bodies;
}

export async function* syncHook() {
  const sizes = [10, 1000];
  for (const [index, body] of (await realRequests(sizes)).entries()) {
    const ours = await startTenantry(['serve']);
    const { text } = await requestsPerSecond(ours.url, body);
    assert.equal(JSON.parse(text).status.phase, 'Ready');
    const PORT = await freePort();
    await new Daemon(
      process.execPath,
      [join(ROOT, 'test/bench/bare-hook.js'), tempFile('reply.json', text)],
      { PORT },
      ({ output }) => output.includes('listening'),
    ).start();
    const urls = [ours.url, `http://127.0.0.1:${PORT}`];
    assert.equal((await requestsPerSecond(urls[1], body)).text, text);

    const rates = [[], []];
    for (const side of [0, 1, 0, 1, 0, 1]) rates[side].push((await requestsPerSecond(urls[side], body)).rate);
    const [rate, bare] = rates.map(median);
    const result = `${(rate / bare).toFixed(2)} of its rate`;
    yield {
      work: `sync hook, ${sizes[index].toLocaleString('en')} items`,
      measured: `${rate.toFixed(0)}/s`,
      beside: `bare fastify: ${bare.toFixed(0)}/s`,
      result,
      target: 'at least 0.5',
      met: rate / bare >= 0.5,
    };
    await ours.stop('SIGTERM');
  }
}
