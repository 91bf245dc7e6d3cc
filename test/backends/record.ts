// Records what a real server answers to each of the refusals: tsx test/backends/record.ts BACKEND [RELEASE]
// RELEASE is for a build that names none.
import { mkdirSync, writeFileSync } from 'node:fs';
import { httpTransport } from '../../backends/http/transport.ts';
import { stopAll } from '../support/processes.ts';
import { backendFor, remoteAddressOf, startGarage, startMinio, startRustfs } from '../support/programs/servers.ts';
import { RECORDINGS } from './recordings.ts';
import { prepareRefusals, REFUSALS, refusalsFor, releaseOf } from './refusals.ts';

const [kind, named] = process.argv.slice(2);
const start = { rustfs: startRustfs, minio: startMinio, garage: startGarage }[kind];
const [server, other] = await Promise.all([start(), start()]);
const backend = backendFor(server);
const release = named ?? (await releaseOf(backend));
const remote = await prepareRefusals(backend, other, remoteAddressOf(other));

/** Without secrets, and without what tells of the machine. */
function textOf(body) {
  return body
    .toString()
    .replace(/<(RequestId|HostId)>.*?<\/\1>|,"(RequestId|HostId)":"[^"]*"/g, '')
    .replace(/"(secretAccessKey|hostname)": ?"[^"]*"/g, '"$1": "x"')
    .replace(/"(data|metadata)Partition": ?\{[^}]*\}/g, '"$1Partition": null')
    .replace(/\n\s*/g, '');
}

const recording = {};
for (const name of refusalsFor(backend)) {
  const replies = (recording[name] = []);
  const transport = async (request) => {
    const reply = await httpTransport(60_000)(request);
    replies.push({
      to: `${request.method} ${request.path.split('?')[0]}`,
      status: reply.status,
      body: textOf(reply.body),
    });
    return reply;
  };
  await REFUSALS[name][1](backendFor({ ...server, transport }), remote).catch(() => undefined);
}
mkdirSync(RECORDINGS, { recursive: true });
writeFileSync(new URL(`${kind}-${release}.json`, RECORDINGS), `${JSON.stringify(recording, null, 2)}\n`);
await stopAll();
