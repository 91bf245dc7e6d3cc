// A server with two tiers on remotes of its own kind, and a look at its objects that shares no code with the commands.
import assert from 'node:assert/strict';
import { createHash } from 'node:crypto';
import pLimit from 'p-limit';
import { asStream, resource, secret } from './manifests.ts';
import { eventually, tempFile, tenantry } from './processes.ts';
import { startProxy } from './programs/proxy.ts';
import { remoteAddressOf, startMinio, startRustfs } from './programs/servers.ts';
import { without } from './tools.ts';

export const TIERING_SERVERS = [
  ['MinIO', startMinio, {}],
  ['RustFS', startRustfs, { skip: without('RUSTFS_BIN') }],
];

export const rulesTo = (storageClass) => ({
  rules: [
    {
      id: 'cold',
      transitions: [{ days: 0, storageClass }],
      noncurrentVersionTransitions: [{ noncurrentDays: 0, storageClass }],
    },
  ],
});

export const NO_RULES = { rules: [] };

export async function startTiering(start, { remotes = ['OLD'], scansOften = true, isRemoteProxied = true } = {}) {
  const [server, ...others] = await Promise.all([start({ scansOften }), ...remotes.map(() => start({ kms: false }))]);
  const front = await startProxy(server.endpoint);
  const world = { server, front, s3: server.s3, tiers: [], buckets: [] };
  for (const [index, name] of remotes.entries()) {
    const remote = others[index];
    await remote.s3.write('/cold');
    remote.proxy = await startProxy(remote.endpoint);
    const type = server.external.backend;
    const target = {
      endpoint: remoteAddressOf({ ...remote, endpoint: isRemoteProxied ? remote.proxy.url : remote.endpoint }),
      bucket: 'cold',
      prefix: 'p/',
    };
    world.tiers.push({ name, type, [type]: target, credsSecret: { name: name.toLowerCase() } });
    world[name] = remote;
  }
  const manifests = (endpoint) => {
    const { tiers, buckets } = world;
    const spec = { external: { ...server.external, endpoint }, credsSecret: { name: 'root' }, tiers, buckets };
    const secrets = remotes.map((name) => secret(undefined, name.toLowerCase(), world[name].keys));
    return asStream([secret(undefined, 'root', server.keys), ...secrets, resource('Tenant', undefined, 'prod', spec)]);
  };
  const apply = (...flags) => tenantry(['apply', '-', ...flags], { input: manifests(server.endpoint) });
  const tierArguments = (verb, flags, endpoint = front.url) => [
    'tier',
    verb,
    'OLD',
    tempFile('tenant.yaml', manifests(endpoint)),
    ...flags,
  ];
  const tier = (verb, ...flags) => tenantry(tierArguments(verb, flags));
  return Object.assign(world, {
    apply,
    tier,
    tierArguments,
    /** Adds or changes buckets. */
    async declare(...buckets) {
      world.buckets = [...world.buckets.filter((old) => !buckets.some(({ name }) => name === old.name)), ...buckets];
      const { code, stdout, stderr } = await apply();
      assert.equal(code, 0, stdout + stderr);
    },
    setRules: (lifecycle, ...names) =>
      world.declare(...world.buckets.filter(({ name }) => names.includes(name)).map((one) => ({ ...one, lifecycle }))),
    async json(verb, ...flags) {
      const { code, stdout, stderr } = await tier(verb, '-o', 'json', ...flags);
      assert.ok(stdout, stderr);
      return { code, ...JSON.parse(stdout) };
    },
    /** Until every version of more than 64 bytes has moved. */
    waitUntilMoved: (bucket, tierName = 'OLD', pauseMs = 300) =>
      eventually(
        async () => {
          const large = (await versionsIn(server.s3, bucket)).filter(({ size }) => size > 64);
          assert.deepEqual(
            large.filter(({ storageClass }) => storageClass !== tierName),
            [],
          );
        },
        400 * pauseMs,
        pauseMs,
      ),
  });
}

const field = (xml, name) => new RegExp(`<${name}>(.*?)</${name}>`, 's').exec(xml)?.[1];
export const pathOf = (bucket, key) => `/${bucket}/${key.split('/').map(encodeURIComponent).join('/')}`;

/** With delete markers, in the server's order. */
export async function versionsIn(s3, bucket) {
  const versions = [];
  for (let from = ''; ;) {
    const page = await s3.read(`/${bucket}?versions&metadata=true&encoding-type=url${from}`);
    const decoded = (text) => decodeURIComponent(text.replaceAll('+', ' '));
    for (const [xml, type] of page.matchAll(/<(Version|DeleteMarker)>.*?<\/\1>/gs))
      versions.push({
        key: decoded(field(xml, 'Key')),
        id: field(xml, 'VersionId') || 'null',
        date: Date.parse(field(xml, 'LastModified')),
        isMarker: type === 'DeleteMarker',
        size: Number(field(xml, 'Size') ?? 0),
        storageClass: field(xml, 'StorageClass'),
      });
    if (field(page, 'IsTruncated') !== 'true') return versions;
    const marker = encodeURIComponent(decoded(field(page, 'NextKeyMarker')));
    from = `&key-marker=${marker}&version-id-marker=${field(page, 'NextVersionIdMarker') ?? ''}`;
  }
}

const OWN = /^(etag|expires|cache-control|content-|x-amz-(meta-|checksum-(crc|sha)|server-side-encryption|website))/;

/** All that a client can learn of each version, apart from where it is kept. */
export async function contentsOf(s3, bucket, { isVersioned = true, only = () => true } = {}) {
  const listed = (await versionsIn(s3, bucket)).filter(({ key, isMarker }) => only(key) && (isVersioned || !isMarker));
  return pLimit(4).map(listed, async ({ key, id, date, isMarker }) => {
    if (isMarker) return { key, id, date, isMarker };
    const path = `${pathOf(bucket, key)}?${isVersioned ? `versionId=${id}` : ''}`;
    const [{ headers }, body, tagging] = await Promise.all([
      s3.send('HEAD', path, undefined, { 'x-amz-checksum-mode': 'ENABLED' }),
      s3.read(path),
      s3.read(`${path}&tagging`),
    ]);
    const isOwn = (name) =>
      OWN.test(name) && !(name === 'etag' && headers['x-amz-server-side-encryption'] === 'aws:kms');
    return {
      key,
      id,
      date,
      bytes: createHash('sha256').update(body).digest('hex'),
      headers: Object.fromEntries(Object.entries(headers).filter(([name]) => isOwn(name))),
      tags: (tagging.match(/<Tag>.*?<\/Tag>/gs) ?? []).sort(),
    };
  });
}

const sha256 = (text) => createHash('sha256').update(text).digest('base64');

/** As today's SDKs upload a large object: with a checksum of each part. */
export async function writeWithPartChecksums(s3, path, parts) {
  const started = await s3.must('POST', `${path}?uploads`, undefined, { 'x-amz-checksum-algorithm': 'SHA256' });
  const upload = `${path}?uploadId=${encodeURIComponent(field(started, 'UploadId'))}`;
  const listed = [];
  for (const [index, part] of parts.entries()) {
    const checksum = { 'x-amz-checksum-sha256': sha256(part) };
    const { headers } = await s3.send('PUT', `${upload}&partNumber=${index + 1}`, part, checksum);
    listed.push(
      `<Part><PartNumber>${index + 1}</PartNumber><ETag>${headers.etag}</ETag><ChecksumSHA256>${sha256(part)}</ChecksumSHA256></Part>`,
    );
  }
  await s3.must('POST', upload, `<CompleteMultipartUpload>${listed.join('')}</CompleteMultipartUpload>`);
}
