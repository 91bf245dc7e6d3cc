import { elements, textOf } from '../../s3-documents/xml.ts';
import { asList, type JsonObject } from '../../schemas/json.ts';
import type { Keys } from '../backend.ts';
import type { ApiClient, Call } from '../http/api-client.ts';
import type { BucketObjects, ListedObject } from '../objects.ts';
import { unexpectedReply } from '../../failures/classify.ts';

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
  return (await client.xml(call, root)) ?? {};
}

export async function* listObjects(
  client: ApiClient,
  bucket: string,
  more: Partial<Call>,
): AsyncGenerator<ListedObject> {
  for (let next: Record<string, string> | undefined = {}; next;) {
    const query: Call['query'] = { 'list-type': '2', ...more.query, ...next };
    const page = await pageOf(client, bucket, 'ListBucketResult', { ...more, query });
    for (const entry of elements(page, 'Contents')) {
      const [key, etag] = [decoded(page, textOf(entry, 'Key')), textOf(entry, 'ETag').replaceAll('"', '')];
      yield { key, etag, size: Number(entry.Size), modifiedAt: Date.parse(textOf(entry, 'LastModified')) };
    }
    next = page.IsTruncated === 'true' ? { 'continuation-token': textOf(page, 'NextContinuationToken') } : undefined;
  }
}

export function bucketObjects(client: ApiClient, bucket: string, keys: Keys): BucketObjects {
  const about = (key: string, operation: string, method: Call['method']): Call => ({
    operation,
    method,
    path: [bucket, ...key.split('/')],
    as: keys,
    isObject: true,
  });
  return {
    keys,
    list: () => listObjects(client, bucket, { as: keys }),
    async countOldVersions() {
      let count = 0;
      for (let next: Record<string, string> | undefined = {}; next;) {
        const found: JsonObject = await pageOf(client, bucket, 'ListVersionsResult', {
          as: keys,
          query: { versions: '', ...next },
        });
        count +=
          asList(found.DeleteMarker).length +
          elements(found, 'Version').filter(({ IsLatest }) => IsLatest !== 'true').length;
        const markers = {
          'key-marker': decoded(found, textOf(found, 'NextKeyMarker')),
          'version-id-marker': textOf(found, 'NextVersionIdMarker'),
        };
        next = found.IsTruncated === 'true' ? markers : undefined;
      }
      return count;
    },
    async headers(key) {
      const { headers = {} } = (await client.send(about(key, 'look at object', 'HEAD'))) ?? {};
      return Object.fromEntries(Object.entries(headers).map(([name, value]) => [name, String(value)]));
    },
    async read(key, start, end) {
      if (end <= start) return Buffer.alloc(0);
      const call = {
        ...about(key, 'read object', 'GET'),
        headers: { Range: `bytes=${start}-${end - 1}` },
        isList: true,
      };
      return (await client.send(call))?.body ?? Buffer.alloc(0);
    },
    async write(key, body, { 'content-type': type, ...headers }) {
      await client.send({
        ...about(key, 'write object', 'PUT'),
        headers: { ...headers, ...(type && { 'Content-Type': type }) },
        body,
      });
    },
  };
}
