import { createHash } from 'node:crypto';
import pMap from 'p-map';
import { unexpectedReply } from '../../failures/classify.ts';
import { asFailure, permanent } from '../../failures/failure.ts';
import { element, elements, textOf, toXml } from '../../s3-documents/xml.ts';
import { defined } from '../../schemas/values/json.ts';
import type { Keys } from '../contract/backend.ts';
import type { ApiClient, Call } from '../http/api-client.ts';
import { decodeXml } from '../http/decoding.ts';
import type { HttpReply } from '../http/transport.ts';
import { etagIn } from '../contract/objects.ts';
import type { BucketObjects, Headers, ObjectName, Origin, Part } from '../contract/objects.ts';
import type { Stored, Stream, UploadOptions, WriteOptions } from '../contract/objects.ts';
import { listObjects, versionPages } from './object-lists.ts';
import { taggingOf, tagsIn } from './settings/tags.ts';

const PARTS_AT_ONCE = 4;
const ABSENT = ['NoSuchKey', 'NoSuchVersion'];
const NO_LOCK = ['NoSuchObjectLockConfiguration', 'ObjectLockConfigurationNotFoundError', 'NoSuchObjectLegalHold'];
const WITH_CHECKSUMS = { 'x-amz-checksum-mode': 'ENABLED' };
/** The body is not hashed a second time for the signature. Its MD5 is what is checked. */
const UNSIGNED = { 'X-Amz-Content-Sha256': 'UNSIGNED-PAYLOAD' };

/** S3 demands one with a setting, and with any upload that gets a retention. */
const withChecksum = (body: string | Buffer, headers?: Headers): Pick<Call, 'body' | 'headers'> => ({
  body,
  headers: { ...headers, 'Content-MD5': createHash('md5').update(body).digest('base64') },
});

function sending(body: Buffer | Stream, headers: Headers): Pick<Call, 'body' | 'pieces' | 'headers'> {
  if (Buffer.isBuffer(body)) return withChecksum(body, headers);
  return { pieces: body.pieces, headers: { ...headers, ...UNSIGNED, 'Content-Length': String(body.length) } };
}

/** The signer adds a type unless it finds one spelt so. */
const forSigning = ({ 'content-type': type, ...headers }: Headers): Headers => ({
  ...headers,
  ...(type && { 'Content-Type': type }),
});

/** A reply's headers come with a character for each byte. */
function headersIn(reply: HttpReply | undefined): Headers {
  const headers: Headers = {};
  for (const name in reply?.headers) {
    const text = String(reply.headers[name]);
    headers[name] = /[\x80-\xff]/.test(text) ? Buffer.from(text, 'latin1').toString() : text;
  }
  return headers;
}

/** As a server that replicates to this one sends them. */
function originHeaders(origin: Origin | undefined): Headers {
  if (!origin) return {};
  const micros = String(origin.date % 1000).padStart(3, '0');
  return {
    'x-minio-source-replication-request': 'true',
    // RustFS takes MinIO's name for all else, and only its own for sending no notification.
    'x-rustfs-source-replication-request': 'true',
    'x-minio-source-mtime': new Date(Math.floor(origin.date / 1000)).toISOString().replace('Z', `${micros}Z`),
    ...(origin.id && { 'x-minio-source-version-id': origin.id }),
  };
}

function conditionHeaders(replaces: WriteOptions['replaces']): Headers {
  if (replaces === undefined) return {};
  return replaces === null ? { 'If-None-Match': '*' } : { 'If-Match': `"${replaces}"` };
}

/** The header x-amz-checksum-crc32 is the element ChecksumCRC32. */
const asElements = (checksums: Headers): Headers =>
  Object.fromEntries(
    Object.entries(checksums).map(([name, value]) => [`Checksum${name.split('-').at(-1)?.toUpperCase()}`, value]),
  );

function copying(bucket: string, { key, id, etag }: Stored['from']): Headers {
  const path = [bucket, ...key.split('/')].map(encodeURIComponent).join('/');
  return {
    'x-amz-copy-source': `/${path}${id === undefined ? '' : `?versionId=${encodeURIComponent(id)}`}`,
    'x-amz-copy-source-if-match': `"${etag}"`,
  };
}

/** `listsTags`: the server can add tags to its list of versions. */
export function bucketObjects(client: ApiClient, bucket: string, keys: Keys, listsTags = false): BucketObjects {
  const about = ({ key, id }: ObjectName, operation: string, method: Call['method'], query?: Call['query']): Call => ({
    operation,
    method,
    path: [bucket, ...key.split('/')],
    query: { ...query, ...(id !== undefined && { versionId: id }) },
    as: keys,
    isObject: true,
    isSlow: true,
  });
  const set = async (object: ObjectName, part: string, body: string): Promise<void> =>
    void (await client.send({
      ...about(object, `write object ${part}`, 'PUT', { [part]: '' }),
      ...withChecksum(body),
    }));

  async function headers(object: ObjectName, part?: number): Promise<Headers> {
    const call = about(object, 'look at object', 'HEAD', part ? { partNumber: String(part) } : undefined);
    return headersIn(await client.send({ ...call, headers: WITH_CHECKSUMS }));
  }

  async function probe(object: ObjectName): ReturnType<BucketObjects['probe']> {
    const call = { ...about(object, 'read object', 'GET'), headers: { Range: 'bytes=0-0' }, absent: ABSENT };
    try {
      const reply = await client.send(call);
      if (reply && !reply.headers.etag) throw unexpectedReply(call.operation);
      return reply ? headersIn(reply) : 'absent';
    } catch (error) {
      const { code } = asFailure(error).details;
      if (code === 'MethodNotAllowed') return 'marker';
      // An empty object has no first byte.
      if (code === 'InvalidRange') return headers(object);
      throw error;
    }
  }

  async function partSizes(object: ObjectName): Promise<number[]> {
    const found: number[] = [];
    for (let after = '0'; ;) {
      const headers = { 'x-amz-object-attributes': 'ObjectParts', 'x-amz-part-number-marker': after };
      const call = { ...about(object, 'read object parts', 'GET', { attributes: '' }), headers, isList: true };
      const reply = await client.xml(call, 'GetObjectAttributesResponse', 'getObjectAttributesResponse');
      const page = element(reply, 'ObjectParts');
      const listed = elements(page, 'Part');
      for (const part of listed) found.push(Number(part.Size));
      if (page.IsTruncated !== 'true' || listed.length === 0) return found;
      after = textOf(page, 'NextPartNumberMarker');
    }
  }

  /** Resolves to the part's ETag. */
  async function sendPart(call: Call, { body, headers }: Part): Promise<string> {
    if (!('from' in body)) return headersIn(await client.send({ ...call, ...sending(body, headers) })).etag ?? '';
    const range = { 'x-amz-copy-source-range': `bytes=${body.start}-${body.start + body.length - 1}` };
    const result = await client.xml(
      { ...call, headers: { ...copying(bucket, body.from), ...range } },
      'CopyPartResult',
    );
    return textOf(result ?? {}, 'ETag');
  }

  async function sendParts(
    key: string,
    uploadId: string,
    parts: (() => Part | Promise<Part>)[],
    options: UploadOptions,
  ): Promise<Headers> {
    let size = 0;
    const send = async (make: (typeof parts)[number], index: number): Promise<{ PartNumber: number; ETag: string }> => {
      const call = about({ key }, 'write part', 'PUT', { partNumber: String(index + 1), uploadId });
      const part = await make();
      size += part.body.length;
      return { PartNumber: index + 1, ETag: await sendPart(call, part), ...asElements(part.headers) };
    };
    const sent = await pMap(parts, send, { concurrency: PARTS_AT_ONCE });
    await options.beforeCompleting?.(sent.map(({ ETag }) => etagIn({ etag: ETag })));
    const body = toXml('CompleteMultipartUpload', { Part: sent });
    const { origin, replaces } = options;
    const headers = {
      ...options.wholeChecksum,
      ...originHeaders(origin),
      // Without it, RustFS takes an encrypted object for an empty one.
      ...(origin && { 'x-minio-replication-actual-object-size': String(size) }),
      // Here a condition is held against the newest version, whichever is being written.
      ...(!origin?.id && conditionHeaders(replaces)),
    };
    const call = { ...about({ key }, 'complete upload', 'POST', { uploadId }), body, headers };
    const reply = await client.send(call);
    // A failure can come after the status 200.
    const result = reply && (await decodeXml(reply.body, ['CompleteMultipartUploadResult']));
    if (!result) throw unexpectedReply(call.operation);
    return { ...headersIn(reply), etag: textOf(result, 'ETag') };
  }

  return {
    list: (pageSize) =>
      listObjects(client, bucket, { as: keys, query: pageSize ? { 'max-keys': String(pageSize) } : {} }),
    async *listVersions(prefix, isBrief) {
      const query = defined({ prefix, metadata: listsTags && !isBrief ? 'true' : undefined }) as Headers;
      for await (const { versions } of versionPages(client, bucket, keys, query)) yield* versions;
    },
    headers,
    probe,
    async get(object) {
      const reply = await client.send({
        ...about(object, 'read object', 'GET'),
        headers: WITH_CHECKSUMS,
        isList: true,
      });
      return { headers: headersIn(reply), body: reply?.body ?? Buffer.alloc(0) };
    },
    async read(object, start, end) {
      if (end <= start) return Buffer.alloc(0);
      const call = { ...about(object, 'read object', 'GET'), headers: { Range: `bytes=${start}-${end - 1}` } };
      const reply = await client.send({ ...call, isList: true });
      // Some servers hold If-Match against the newest version, whichever is asked for.
      if (object.etag && etagIn(headersIn(reply)) !== object.etag)
        throw permanent('Rejected', 'read object: it was replaced meanwhile').with({ httpStatus: 412 });
      if (reply?.body.length !== end - start) throw unexpectedReply(call.operation);
      return reply.body;
    },
    async readEnd(object) {
      const call = { ...about(object, 'read object', 'GET'), headers: { Range: 'bytes=-1' } };
      const reply = await client.send(call);
      if (reply?.body.length !== 1 || !reply.headers.etag) throw unexpectedReply(call.operation);
      return headersIn(reply);
    },
    partSizes,
    async copy(key, from, given, origin) {
      const headers = { ...forSigning(given), ...copying(bucket, from), ...originHeaders(origin) };
      await client.xml({ ...about({ key, id: origin.id }, 'copy object', 'PUT'), headers }, 'CopyObjectResult');
    },
    async write(key, body, given, { origin, replaces } = {}) {
      const all = { ...forSigning(given), ...originHeaders(origin), ...conditionHeaders(replaces) };
      return headersIn(
        await client.send({ ...about({ key, id: origin?.id }, 'write object', 'PUT'), ...sending(body, all) }),
      );
    },
    async writeParts(key, parts, given, options = {}) {
      const call = {
        ...about({ key, id: options.origin?.id }, 'start upload', 'POST', { uploads: '' }),
        headers: { ...forSigning(given), ...originHeaders(options.origin) },
      };
      const uploadId = textOf((await client.xml(call, 'InitiateMultipartUploadResult')) ?? {}, 'UploadId');
      try {
        return await sendParts(key, uploadId, parts, options);
      } catch (error) {
        await client.send(about({ key }, 'abort upload', 'DELETE', { uploadId })).catch(() => undefined);
        throw error;
      }
    },
    async writeMarker(key, origin) {
      const asMarker = { 'x-minio-source-deletemarker': 'true', 'x-amz-replication-status': 'REPLICA' };
      const call = about({ key, id: origin.id }, 'write delete marker', 'DELETE');
      await client.send({ ...call, headers: { ...originHeaders(origin), ...asMarker } });
    },
    remove: async (object) => void (await client.send(about(object, 'delete object', 'DELETE'))),
    tags: async (object) =>
      tagsIn(await client.xml(about(object, 'read object tags', 'GET', { tagging: '' }), 'Tagging')),
    setTags: (object, tags) => set(object, 'tagging', taggingOf(tags)),
    async locks(object) {
      const asking = (part: string): Call => ({
        ...about(object, `read object ${part}`, 'GET', { [part]: '' }),
        absent: NO_LOCK,
      });
      const [retention = {}, hold = {}] = await Promise.all([
        client.xml(asking('retention'), 'Retention', 'ObjectLockRetention'),
        client.xml(asking('legal-hold'), 'LegalHold', 'ObjectLockLegalHold'),
      ]);
      const [mode, until] = [textOf(retention, 'Mode'), textOf(retention, 'RetainUntilDate')];
      return { retention: mode && until ? { mode, until } : undefined, isHeld: textOf(hold, 'Status') === 'ON' };
    },
    setRetention: (object, Mode, RetainUntilDate) =>
      set(object, 'retention', toXml('Retention', { Mode, RetainUntilDate })),
    setHold: (object, isOn) => set(object, 'legal-hold', toXml('LegalHold', { Status: isOn ? 'ON' : 'OFF' })),
  };
}
