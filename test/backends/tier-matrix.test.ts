import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { after, describe, test } from 'node:test';
import { newCa } from '../support/certificates.ts';
import { asStream, resource, secret, unique } from '../support/manifests.ts';
import { eventually, stopAll, tempFile, tenantry } from '../support/processes.ts';
import { startProxy } from '../support/programs/proxy.ts';
import { s3Client } from '../support/s3.ts';
import { byName, startGarage, startMinio, startRustfs } from '../support/programs/servers.ts';
import { without } from '../support/tools.ts';
import { APP_OBJECTS, assertReadsBack, writeObject } from './app-objects.ts';

after(stopAll);

/** The table in the manual is what is tested: `[from, type, to, with, plain, SSE-S3]`. */
const ROWS = readFileSync(new URL('../../docs/reference/compatibility.md', import.meta.url), 'utf8')
  .split('## Tiers that were run')[1]
  .split('\n## ')[0]
  .split('\n')
  .filter((line) => /^\| (RustFS|MinIO) /.test(line))
  .map((line) =>
    line
      .split('|')
      .slice(1, -1)
      .map((cell) => cell.replaceAll('`', '').trim()),
  );
assert.ok(ROWS.length >= 15);

const WAIT_SECONDS = 24;

async function garageWithKey() {
  const garage = await startGarage();
  const { id: bucketId } = await garage.call('CreateBucket', { globalAlias: 'cold' });
  const { accessKeyId, secretAccessKey } = await garage.call('CreateKey', { name: 'tier' });
  await garage.call('AllowBucketKey', { bucketId, accessKeyId, permissions: { read: true, write: true, owner: true } });
  const keys = { accesskey: accessKeyId, secretkey: secretAccessKey };
  return { endpoint: garage.endpoint, keys, region: 'garage', s3: s3Client(garage.endpoint, keys, 'garage') };
}

async function withColdBucket(start) {
  const server = await start();
  await server.s3.write('/cold');
  return { ...server, region: 'us-east-1' };
}

const started = {};
const once = (name, start) => (started[name] ??= start());
const SOURCES = { MinIO: startMinio, RustFS: startRustfs };
const remoteOf = (name) => once(`to ${name}`, name === 'Garage' ? garageWithKey : () => withColdBucket(SOURCES[name]));

const ca = newCa();
const sourceOf = (name) =>
  once(`from ${name}`, () => SOURCES[name]({ more: { SSL_CERT_FILE: tempFile('ca.crt', ca.pem) } }));

async function addressOf({ endpoint }, from, isSecure) {
  const { url } = isSecure
    ? await startProxy(endpoint, ca.issue(new URL(byName(endpoint)).hostname))
    : { url: endpoint };
  return from === 'RustFS' ? byName(url) : url;
}

async function apply({ external, keys }, remote, spec) {
  const tenant = resource('Tenant', undefined, 'prod', { external, credsSecret: { name: 'root' }, ...spec });
  const input = asStream([secret(undefined, 'root', keys), secret(undefined, 'cold', remote.keys), tenant]);
  return tenantry(['apply', '-'], { input });
}

const SMALLEST = ['_SUCCESS', 'folder/', 'one-byte', 'empty-in-parts'];
const LOCKED = ['with-retention', 'with-legal-hold'];

/** Of a tier that works, as docs/reference/tiers.md has it. No remote bucket here has object lock. */
function keysThatStay(from, to) {
  if (from === 'MinIO') return ['folder/'];
  // Garage overlooks the headers that RustFS refuses.
  return to === 'Garage' ? SMALLEST : [...SMALLEST, ...LOCKED, 'with-expires'];
}

/** Writes each kind of object, and holds that all read back and that only `staying` did not move. */
async function tryObjects({ s3 }, { name: bucket, objectLock = false }, tier, staying) {
  const objects = Object.entries(APP_OBJECTS).filter(([, { isLocked = false }]) => isLocked === objectLock);
  for (const [key, object] of objects) await writeObject(s3, `/${bucket}/${key}`, object);
  const hasMoved = async (key) => (await s3.storageClass(`/${bucket}/${key}`)) === tier;
  const assertPlaces = async () => {
    const stayed = [];
    for (const [key] of objects) if (!(await hasMoved(key))) stayed.push(key);
    assert.deepEqual(
      stayed,
      objects.map(([key]) => key).filter((key) => staying.includes(key)),
      `${bucket} kept ${stayed}`,
    );
  };
  await eventually(assertPlaces, 2 * WAIT_SECONDS * 1000, 500);
  return async () => {
    for (const [key, object] of objects) await assertReadsBack(s3, `/${bucket}/${key}`, object);
    await assertPlaces();
  };
}

describe('each type of tier, from each server to each', () => {
  for (const [from, type, to, setUp, ...expected] of ROWS) {
    const skip = [from, to].includes('RustFS') && without('RUSTFS_BIN');
    test(
      `${from} to ${to} as ${type}${setUp && ` with ${setUp}`}: plain ${expected[0]}, SSE-S3 ${expected[1]}`,
      { skip },
      async () => {
        const [source, remote] = await Promise.all([sourceOf(from), remoteOf(to)]);
        const stem = unique(`${from}-${type}-${to}`).toLowerCase();
        const name = stem.toUpperCase();
        const target = {
          endpoint: await addressOf(remote, from, setUp.includes('HTTPS')),
          bucket: 'cold',
          prefix: `${stem}/`,
          region: remote.region,
        };
        const tier = { name, type, [type]: target, credsSecret: { name: 'cold' } };
        const proved = await apply(source, remote, { tiers: [{ ...tier, proof: { timeoutSeconds: WAIT_SECONDS } }] });
        const said = proved.code === 0 ? 'moves' : /did not move/.test(proved.stderr) ? 'stays' : 'refused';
        assert.equal(said, expected[0], proved.stderr);
        if (said === 'refused')
          return assert.match(proved.stderr, to === 'Garage' ? /as Garage does.*use type r2/ : /unsigned: use https/);
        const onRemote = async () => (await remote.s3.keysIn('cold')).filter((key) => key.startsWith(target.prefix));
        await eventually(async () => assert.deepEqual(await onRemote(), []), 180_000, 500);

        const lifecycle = { rules: [{ transitions: [{ days: 0, storageClass: name }] }] };
        const encryption = { type: 'SSE-S3' };
        const buckets = [
          { name: `${stem}-plain-locked`, lifecycle, objectLock: true },
          { name: `${stem}-sse-locked`, lifecycle, objectLock: true, encryption },
          { name: `${stem}-plain`, lifecycle },
          { name: `${stem}-sse`, lifecycle, encryption },
        ];
        // Rules wait for a tier whose proof has failed.
        const proof = { disabled: said === 'stays' };
        const applied = await apply(source, remote, { tiers: [{ ...tier, proof }], buckets });
        assert.equal(applied.code, 0, applied.stderr);
        // Each is looked at again at the end, when those that should stay have had their time to move.
        const checks = [];
        for (const bucket of buckets) {
          const moves = expected[bucket.encryption ? 1 : 0] === 'moves';
          checks.push(
            await tryObjects(source, bucket, name, moves ? keysThatStay(from, to) : Object.keys(APP_OBJECTS)),
          );
        }
        for (const check of checks) await check();
      },
    );
  }
});
