import { after, describe } from 'node:test';
import { startFakeHosted } from '../support/fakes/hosted.ts';
import { asPlainS3, startPlainGarage, startSeaweedfs } from '../support/programs/plain-servers.ts';
import { stopAll } from '../support/processes.ts';
import { s3Client } from '../support/s3.ts';
import { backendFor, startMinio, startRustfs } from '../support/programs/servers.ts';
import { without } from '../support/tools.ts';
import { contract } from './contract.ts';

after(stopAll);

/** A disposable server, described by JSON: `external` and `keys` as in a Tenant and its Secret, and `lacks`. */
function ownServer() {
  const server = JSON.parse(process.env.PLAIN_S3);
  const { endpoint, region } = server.external;
  return { ...server, endpoint, s3: s3Client(endpoint, server.keys, region) };
}

/** Its default key is missing until the backend rustfs has made it. */
async function startPlainRustfs() {
  const server = await startRustfs();
  await server.s3.write('/sealed');
  await backendFor(server).settings.encryption.write('sealed', { type: 'SSE-S3' });
  return asPlainS3(server, []);
}

const KINDS = [
  ['SeaweedFS', startSeaweedfs],
  [
    'MinIO as plain S3',
    async () => asPlainS3(await startMinio(), ['CORS rules', 'websites', 'abortIncompleteMultipartUpload']),
  ],
  ['Garage as plain S3', startPlainGarage],
  ['RustFS as plain S3', startPlainRustfs, without('RUSTFS_BIN')],
  ['a fake of a hosted service', () => startFakeHosted({ isAdmin: true })],
  ['a server of your own', ownServer, without('PLAIN_S3')],
];
if (process.env.PLAIN_S3) KINDS.splice(0, KINDS.length - 1);
const servers = await Promise.all(KINDS.map(([, start, skip]) => skip || start()));

for (const [index, [title, , skip]] of KINDS.entries()) describe(title, { skip }, () => contract(servers[index]));
