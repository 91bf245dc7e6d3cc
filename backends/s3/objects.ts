import { createHash } from 'node:crypto';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { elements, textOf, toXml } from '../../s3-documents/xml.ts';
import type { JsonObject } from '../../schemas/json.ts';
import type { Keys } from '../backend.ts';
import type { ApiClient, Call } from '../http/api-client.ts';
import { type BucketObjects, type ListedObject, type Headers, type ObjectName, byBytes } from '../objects.ts';
import { unexpectedReply } from '../../failures/classify.ts';
import { decodeXml } from '../http/decoding.ts';
import { headerOf } from '../http/transport.ts';
import { taggingOf, tagsIn } from './tags.ts';
import { permanent } from '../../failures/failure.ts';

/** A usual page is parsed with no pause. */
const PAGE_BYTES = 512 * 1024;
const VERSIONS = 'ListVersionsResult';

/** Keys are asked for URL-encoded, because XML cannot hold every character. MinIO writes a space as "+". */
function decoded(page: JsonObject, text: string): string {
  try {
    return page.EncodingType === 'url' ? decodeURIComponent(text.replaceAll('+', ' ')) : text;
  } catch {
    throw unexpectedReply('list objects');
  }
}

async function pageOf(client: ApiClient, bucket: string, root: string, more: Partial<Call>): Promise<JsonObject> {
  const query = { 'encoding-type': 'url', ...more.query };
  const call: Call = { operation: 'list objects', method: 'GET', path: [bucket], isList: true, ...more, query };
  // A document is read by the names of its elements, which would lose the order of versions and markers among each other.
  const asVersions = (body: Buffer): Buffer =>
    root === VERSIONS
      ? Buffer.from(
          body
            .toString()
            .replaceAll('<DeleteMarker>', '<Version><IsMarker>true</IsMarker>')
            .replaceAll('</DeleteMarker>', '</Version>'),
        )
      : body;
  return (await client.read(call, (body) => decodeXml(asVersions(body), [root], PAGE_BYTES))) ?? {};
}

function listed(page: JsonObject, entry: JsonObject): ListedObject {
  return {
    key: decoded(page, textOf(entry, 'Key')),
    etag: textOf(entry, 'ETag').replaceAll('"', ''),
    size: Number(entry.Size ?? 0),
    modifiedAt: Date.parse(textOf(entry, 'LastModified')),
  };
}

/** RustFS gives a page's markers before all its versions. */
function inListOrder(a: { version: ListedObject; isLatest: boolean }, b: typeof a): number {
  const byKey = byBytes(a.version.key, b.version.key);
  return byKey || Number(b.isLatest) - Number(a.isLatest) || b.version.modifiedAt - a.version.modifiedAt;
}

type Query = Record<string, string>;

/** The server makes the next page while the caller works on this one. */
async function* pagesOf(
  read: (from: Query) => Promise<JsonObject>,
  after: (page: JsonObject) => Query,
): AsyncGenerator<JsonObject> {
  for (let coming: Promise<JsonObject> | undefined = read({}); coming;) {
    const page: JsonObject = await coming;
    coming = page.IsTruncated === 'true' ? read(after(page)) : undefined;
    // A caller that stops early never asks for it.
    coming?.catch(() => undefined);
    // The request leaves only in a later turn of the event loop.
    if (coming) await nextTurn();
    yield page;
  }
}

async function* listVersions(client: ApiClient, bucket: string, as: Keys): AsyncGenerator<ListedObject> {
  const pages = pagesOf(
    (from) => pageOf(client, bucket, VERSIONS, { as, query: { versions: '', ...from } }),
    (page) => ({
      'key-marker': decoded(page, textOf(page, 'NextKeyMarker')),
      'version-id-marker': textOf(page, 'NextVersionIdMarker'),
    }),
  );
  for await (const page of pages) {
    const versions = elements(page, 'Version').map((entry) => {
      const version: ListedObject = listed(page, entry);
      version.id = textOf(entry, 'VersionId') || 'null';
      if (entry.IsMarker === 'true') version.isMarker = true;
      return { version, isLatest: entry.IsLatest === 'true' };
    });
    for (const { version } of versions.sort(inListOrder)) yield version;
  }
}

export async function* listObjects(
  client: ApiClient,
  bucket: string,
  more: Partial<Call>,
): AsyncGenerator<ListedObject> {
  const pages = pagesOf(
    (from) =>
      pageOf(client, bucket, 'ListBucketResult', { ...more, query: { 'list-type': '2', ...more.query, ...from } }),
    (page) => ({ 'continuation-token': textOf(page, 'NextContinuationToken') }),
  );
  for await (const page of pages) for (const entry of elements(page, 'Contents')) yield listed(page, entry);
}

/** S3 demands one with a setting, and with any upload that gets a retention. */
const withChecksum = (body: string | Buffer, headers?: Headers): Pick<Call, 'body' | 'headers'> => ({
  body,
  headers: { ...headers, 'Content-MD5': createHash('md5').update(body).digest('base64') },
});

/** The signer adds a type unless it finds one spelt so. */
const forSigning = ({ 'content-type': type, ...headers }: Headers): Headers => ({
  ...headers,
  ...(type && { 'Content-Type': type }),
});

export function bucketObjects(client: ApiClient, bucket: string, keys: Keys): BucketObjects {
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

  async function sendParts(key: string, uploadId: string, parts: AsyncIterable<Buffer>): Promise<void> {
    const Part: { PartNumber: number; ETag?: string }[] = [];
    for await (const body of parts) {
      const PartNumber = Part.length + 1;
      const reply = await client.send({
        ...about({ key }, 'write part', 'PUT', { partNumber: String(PartNumber), uploadId }),
        ...withChecksum(body),
      });
      Part.push({ PartNumber, ETag: reply && headerOf(reply, 'etag') });
    }
    const body = toXml('CompleteMultipartUpload', { Part });
    await client.xml(
      { ...about({ key }, 'complete upload', 'POST', { uploadId }), body },
      'CompleteMultipartUploadResult',
    );
  }

  return {
    keys,
    list: () => listObjects(client, bucket, { as: keys }),
    listVersions: () => listVersions(client, bucket, keys),
    async headers(object) {
      const { headers = {} } = (await client.send(about(object, 'look at object', 'HEAD'))) ?? {};
      return Object.fromEntries(
        Object.entries(headers).map(([name, value]) => [name, Buffer.from(String(value), 'latin1').toString()]),
      );
    },
    async read(object, start, end) {
      if (end <= start) return Buffer.alloc(0);
      // Some servers hold If-Match against the newest version, whichever is asked for.
      const condition = object.etag && object.id === undefined && { 'If-Match': `"${object.etag}"` };
      const headers = { Range: `bytes=${start}-${end - 1}`, ...condition };
      const reply = await client.send({ ...about(object, 'read object', 'GET'), headers, isList: true });
      // Of all versions, only that one can be overwritten.
      const etag = object.id === 'null' && object.etag && reply && headerOf(reply, 'etag');
      if (etag && etag.replaceAll('"', '') !== object.etag)
        throw permanent('Rejected', 'read object: it was replaced meanwhile').with({ httpStatus: 412 });
      return reply?.body ?? Buffer.alloc(0);
    },
    write: async (key, body, headers) =>
      void (await client.send({
        ...about({ key }, 'write object', 'PUT'),
        ...withChecksum(body, forSigning(headers)),
      })),
    async writeParts(key, parts, headers) {
      const call = { ...about({ key }, 'start upload', 'POST', { uploads: '' }), headers: forSigning(headers) };
      const uploadId = textOf((await client.xml(call, 'InitiateMultipartUploadResult')) ?? {}, 'UploadId');
      try {
        await sendParts(key, uploadId, parts);
      } catch (error) {
        await client.send(about({ key }, 'abort upload', 'DELETE', { uploadId })).catch(() => undefined);
        throw error;
      }
    },
    remove: async (object) => void (await client.send(about(object, 'delete object', 'DELETE'))),
    tags: async (object) =>
      tagsIn(await client.xml(about(object, 'read object tags', 'GET', { tagging: '' }), 'Tagging')),
    setTags: (object, tags) => set(object, 'tagging', taggingOf(tags)),
    setRetention: (object, Mode, RetainUntilDate) =>
      set(object, 'retention', toXml('Retention', { Mode, RetainUntilDate })),
    setHold: (object, isOn) => set(object, 'legal-hold', toXml('LegalHold', { Status: isOn ? 'ON' : 'OFF' })),
  };
}
