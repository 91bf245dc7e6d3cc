// Seeded edits, kills and bad replies between real servers. Whenever a final run exits 0, the judge must agree.
import assert from 'node:assert/strict';
import { createHash } from 'node:crypto';
import { after, test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import pLimit from 'p-limit';
import { assertSame } from '../support/judge.ts';
import { migration, pathOf } from '../support/migration.ts';
import { startSeaweedfs } from '../support/programs/plain-servers.ts';
import { CLI, Daemon, stopAll } from '../support/processes.ts';
import { htmlPage, startProxy } from '../support/programs/proxy.ts';
import { seededRandom } from '../support/random.ts';
import { inDays, s3Client } from '../support/s3.ts';
import { backendFor, startGarage, startMinio, startRustfs } from '../support/programs/servers.ts';
import { without } from '../support/tools.ts';

after(stopAll);

const SEED = Number(process.env.SEED ?? 1);
const ROUNDS = Number(process.env.ROUNDS ?? 1);
const NAMES = ['with space', 'café/crème', '100%25 %', 'a+b&c=d', 'x.y', 'x/y', 'x-y/z', '日本/😀', 'q?#', 'large'];
/** More than a page, and a folder that SeaweedFS's next page skips. */
const MANY = Array.from({ length: 1030 }, (_, index) => `${index < 1010 ? 'logs' : 'logs-old'}/${index} é`);

const FULL = { history: true, tags: true, locks: true, encryption: true, typedLocks: true };
const SERVERS = {
  MinIO: { start: () => startMinio({ scansOften: true }), ...FULL, checksums: true, ids: true },
  RustFS: { start: () => startRustfs({ scansOften: true }), ...FULL, checksums: true, ids: true },
  // It takes the type from an object that it locks.
  SeaweedFS: { start: startSeaweedfs, ...FULL, encryption: false, typedLocks: false },
  Garage: { start: startGarage, checksums: true },
};

/** The server with a proxy before its S3 API. On Garage, the test's own key gets each bucket once that exists. */
async function started(title) {
  const server = await SERVERS[title].start();
  const proxy = await startProxy(server.endpoint);
  const external = { ...server.external, endpoint: proxy.url, iamEndpoint: undefined };
  const side = { ...SERVERS[title], server, proxy, external, keys: server.keys, s3: server.s3, allow() {} };
  if (server.s3) return side;
  const { accessKeyId, secretAccessKey } = await server.call('CreateKey', { name: 'test' });
  side.s3 = s3Client(server.endpoint, { accesskey: accessKeyId, secretkey: secretAccessKey }, 'garage');
  side.allow = (bucket) => server.garage('bucket', 'allow', bucket, '--read', '--write', '--key', accessKeyId);
  return side;
}

async function makeBucket(side, name, can) {
  if (!side.server.s3) return side.server.garage('bucket', 'create', name).then(() => side.allow(name));
  const isLocked = name === 'locked' && can.locks;
  await side.s3.must('PUT', `/${name}`, undefined, isLocked ? { 'x-amz-bucket-object-lock-enabled': 'true' } : {});
  const { settings } = backendFor(side.server);
  if (name === 'history' && can.history) await settings.versioning.write(name, {});
  if (can.encryption) await settings.encryption.write(name, { type: 'SSE-S3' });
}

async function writeInParts({ s3 }, path, text, headers) {
  const id = encodeURIComponent(
    /<UploadId>(.*?)</.exec(await s3.must('POST', `${path}?uploads`, undefined, headers))[1],
  );
  let parts = '';
  for (const [index, body] of [text.padEnd(5 * 2 ** 20, text), text].entries()) {
    const { etag } = (await s3.send('PUT', `${path}?partNumber=${index + 1}&uploadId=${id}`, body)).headers;
    parts += `<Part><PartNumber>${index + 1}</PartNumber><ETag>${etag}</ETag></Part>`;
  }
  return s3.send('POST', `${path}?uploadId=${id}`, `<CompleteMultipartUpload>${parts}</CompleteMultipartUpload>`);
}

/** An app. It remembers each name and version that it wrote. */
function appOn(side, can, random, names) {
  const versions = [];
  async function write(bucket, key) {
    const [path, text] = [pathOf(bucket, key), random.pick(['', 'same', `text ${random.pick([1, 2, 3, 4, 5, 6])}`])];
    const headers = {
      'Content-Type':
        bucket === 'locked' && !can.typedLocks ? 'application/octet-stream' : random.pick(['text/plain', 'image/png']),
      ...(random.chance(0.5) && { 'x-amz-meta-by': random.pick(['ana', 'ben']), 'Cache-Control': 'max-age=60' }),
      ...(can.tags && random.chance(0.4) && { 'x-amz-tagging': `n=${random.pick([1, 2])}&a%20b=c` }),
    };
    const checksum = can.checksums && { 'x-amz-checksum-sha256': createHash('sha256').update(text).digest('base64') };
    const reply = await (key === 'large'
      ? writeInParts(side, path, `${text}.`, headers)
      : side.s3.send('PUT', path, text, { ...headers, ...(random.chance(0.5) && checksum) }));
    assert.equal(reply.status, 200, reply.text);
    const id = can.history && bucket !== 'flat' && reply.headers['x-amz-version-id'];
    versions.push({ bucket, key, path, query: id ? `&versionId=${id}` : '' });
    names[bucket].add(key);
  }
  const tagging = () =>
    `<Tagging><TagSet><Tag><Key>k</Key><Value>${random.pick([1, 2, 3])}</Value></Tag></TagSet></Tagging>`;
  const retention = () =>
    `<Retention><Mode>COMPLIANCE</Mode><RetainUntilDate>${inDays(2)}</RetainUntilDate></Retention>`;
  const hold = () => `<LegalHold><Status>${random.pick(['ON', 'ON', 'OFF'])}</Status></LegalHold>`;

  // An edit of a version that has gone is refused, and changes nothing.
  async function edit() {
    const { bucket, key, path, query } = random.pick(versions);
    const isLocked = bucket === 'locked' && can.locks;
    const edits = [
      () => write(bucket, key),
      async () => (await side.s3.status('HEAD', path)) === 200 && side.s3.must('DELETE', path),
      () => can.tags && side.s3.send('PUT', `${path}?tagging${query}`, tagging()),
      () => isLocked && side.s3.send('PUT', `${path}?retention${query}`, retention()),
      () => isLocked && side.s3.send('PUT', `${path}?legal-hold${query}`, hold()),
      // Only where a marker that comes to hide nothing can move too.
      () => bucket === 'history' && can.ids && side.s3.send('DELETE', `${path}?${query.slice(1)}`),
    ];
    await random.pick(edits)();
  }
  return { write, edit };
}

/** Spoils some of the requests for objects. Resolves once those that it held back have arrived. */
function spoil({ proxy }, random) {
  const late = [];
  const faults = [
    htmlPage(404),
    htmlPage(502),
    htmlPage(200),
    (response) => response.destroy(),
    (response, forward) => forward().then(() => response.destroy()),
    (response, forward) =>
      late.push(
        sleep(1)
          .then(() => response.destroy())
          .then(() => sleep(700))
          .then(forward)
          .catch(() => undefined),
      ),
  ];
  proxy.intercept = ({ url }) =>
    /^\/(flat|history|locked)\/(?!logs)[^?]/.test(url) && random.chance(0.04) && random.pick(faults);
  return async () => {
    proxy.heal();
    await Promise.all(late);
    proxy.clear();
  };
}

/** A spoiled reply to a bucket's encryption trial ends a run before it copies, and the user then runs it again. */
async function killWhileCopying({ args }, proxy) {
  const writesTo = (bucket) => proxy.lines(new RegExp(`^PUT /${bucket}/.`)).length;
  for (let tries = 1; writesTo('flat') === 0; tries++) {
    const run = new Daemon(process.execPath, [CLI, ...args], {}, () => true);
    for (await run.start(); run.running && writesTo('history') <= 4;) await sleep(5);
    assert.ok(writesTo('flat') > 0 || tries < 3, run.output);
    await run.stop();
  }
}

async function scenario(from, to, manyIn) {
  const [source, destination] = await Promise.all([started(from), started(to)]);
  const can = Object.fromEntries(
    Object.keys(SERVERS.MinIO).map((name) => [name, Boolean(source[name] && destination[name])]),
  );
  const [random, chaos] = [seededRandom(SEED), seededRandom(SEED + 1)];
  const names = { flat: new Set(), history: new Set(), locked: new Set() };
  const [buckets, theirs] = [Object.keys(names), new Map()];
  const app = appOn(source, can, random, names);
  for (const bucket of buckets) {
    await makeBucket(source, bucket, can);
    for (const key of [...NAMES, ...NAMES.slice(0, 3)]) await app.write(bucket, key);
  }
  if (manyIn) await pLimit(8).map(MANY, (key) => source.s3.write(pathOf(manyIn, key), key));
  if (manyIn) await source.s3.must('DELETE', pathOf(manyIn, MANY.at(-1)));

  const accepted = ['--accept-loss', 'conflicts,settings,policies,keys,uncounted'];
  const moving = migration(source, destination, ...accepted);
  async function judge(note, [one, other] = [source, destination]) {
    for (const bucket of buckets) {
      await destination.allow(bucket);
      const aspects = { ...can, history: can.history && bucket !== 'flat', dates: can.ids };
      const keys = [...names[bucket]].filter((key) => !theirs.has(pathOf(bucket, key)));
      await assertSame(one, other, bucket, keys, aspects, `with seed ${SEED}, ${note}`);
    }
    for (const [path, text] of theirs) assert.equal(await destination.s3.read(path), text, `${path}, ${note}`);
  }
  const edit = async (whose, count) => {
    for (let left = count; left > 0; left--) await whose.edit();
  };

  for (const step of ['killed', ...Array(ROUNDS).fill('spoiled')]) {
    const heals = [source, destination].map((side) => spoil(side, chaos));
    let result;
    if (step === 'spoiled') result = await moving.run('--final');
    else await killWhileCopying(moving, destination.proxy);
    for (const heal of heals) await heal();
    if (result?.code === 0) await judge(`after\n${result.stdout}`);
    await edit(app, 25);
    await destination.allow('flat');
    const path = pathOf('flat', random.pick(NAMES));
    await destination.s3.write(path, theirs.set(path, `the app's, ${theirs.size}`).get(path));
  }
  const said = await moving.must('--final', '--follow-deletions');
  for (const key of manyIn ? MANY.slice(1000) : []) names[manyIn].add(key);
  if (manyIn) await assertSame(source, destination, manyIn, MANY.slice(0, 1000), {});
  await judge(`after\n${said}`);

  const moved = appOn(destination, can, random, names);
  for (const bucket of buckets)
    for (const key of ['made there', ...NAMES.slice(3, 6)])
      if (!theirs.has(pathOf(bucket, key))) await moved.write(bucket, key);
  await edit(moved, 15);
  const { code, stdout, stderr } = await moving.back('--final', '--accept-loss', 'conflicts,keys,uncounted');
  assert.equal(code, 0, stdout + stderr);
  await judge(`after the way back\n${stdout}`, [destination, source]);
}

for (const [from, to, manyIn] of [
  ['MinIO', 'MinIO'],
  ['SeaweedFS', 'MinIO', 'history'],
  ['MinIO', 'SeaweedFS'],
  ['MinIO', 'Garage'],
  ['Garage', 'SeaweedFS'],
  ['MinIO', 'RustFS', 'history'],
  ['RustFS', 'MinIO'],
]) {
  const skip = [from, to].includes('RustFS') && without('RUSTFS_BIN');
  test(`from ${from} to ${to} and back`, { skip }, async (t) => {
    t.after(stopAll);
    await scenario(from, to, manyIn);
  });
}
