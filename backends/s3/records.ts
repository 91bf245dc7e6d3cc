import type { ApiClient, Call } from '../http/api-client.ts';
import type { Keys, RecordApi } from '../backend.ts';
import { headerOf } from '../http/transport.ts';
import { elements, textOf } from '../../s3-documents/xml.ts';
import type { JsonObject } from '../../schemas/json.ts';

const OBJECT = 'record.json';

export interface RecordAccess {
  /** The key to read with, or undefined if nothing can be there to read. */
  forReading(bucket: string): Promise<{ as?: Keys } | undefined>;
  /** Makes the bucket exist, and gives the key to write with. */
  forWriting(bucket: string, isFirstWrite: boolean): Promise<{ as?: Keys }>;
}

export function s3Records(client: ApiClient, access: RecordAccess): RecordApi {
  const about = (bucket: string, key: string, operation: string, method: Call['method']): Call => ({
    operation,
    method,
    path: [bucket, ...key.split('/')],
    absent: method === 'PUT' ? [] : ['NoSuchBucket', 'NoSuchKey'],
  });
  return {
    async list(bucket, prefix) {
      const [reader, keys] = [await access.forReading(bucket), [] as string[]];
      const call = { operation: 'list records', method: 'GET' as const, path: [bucket], isList: true, ...reader };
      for (let next: Record<string, string> | undefined = reader && {}; next;) {
        const query = { 'list-type': '2', prefix, ...next };
        const page: JsonObject =
          (await client.xml({ ...call, query, absent: ['NoSuchBucket'] }, 'ListBucketResult')) ?? {};
        keys.push(...elements(page, 'Contents').map((entry) => textOf(entry, 'Key')));
        next =
          page.IsTruncated === 'true' ? { 'continuation-token': textOf(page, 'NextContinuationToken') } : undefined;
      }
      return keys;
    },
    async get(bucket, key) {
      const reader = await access.forReading(bucket);
      return reader && (await client.send({ ...about(bucket, key, 'read record', 'GET'), ...reader }))?.body.toString();
    },
    async put(bucket, key, text, mayBeFirst) {
      const writer = await access.forWriting(bucket, mayBeFirst);
      await client.send({ ...about(bucket, key, 'write record', 'PUT'), body: text, ...writer });
    },
    async remove(bucket, key) {
      await client.send({
        ...about(bucket, key, 'delete record', 'DELETE'),
        ...(await access.forWriting(bucket, false)),
      });
    },
    async read(bucket) {
      const key = await access.forReading(bucket);
      const absent = ['NoSuchBucket', 'NoSuchKey'];
      const reply =
        key &&
        (await client.send({ operation: 'read heartbeat', method: 'GET', path: [bucket, OBJECT], absent, ...key }));
      return (
        reply && {
          text: reply.body.toString(),
          version: headerOf(reply, 'etag') ?? '',
          versionId: headerOf(reply, 'x-amz-version-id'),
        }
      );
    },
    async write(bucket, text, replaces, lastCheck) {
      const key = await access.forWriting(bucket, !replaces);
      lastCheck?.();
      const headers: Record<string, string> = replaces ? { 'If-Match': replaces.version } : { 'If-None-Match': '*' };
      const reply = await client.send({
        operation: 'write heartbeat',
        method: 'PUT',
        path: [bucket, OBJECT],
        headers,
        body: text,
        ...key,
      });
      // Site replication turns versioning on, and every beat would stay for good.
      const { versionId } = replaces ?? {};
      if (!versionId || !reply || [undefined, versionId].includes(headerOf(reply, 'x-amz-version-id'))) return;
      const old = {
        operation: 'delete old heartbeat',
        method: 'DELETE' as const,
        path: [bucket, OBJECT],
        query: { versionId },
      };
      await client.send({ ...old, ...key }).catch(() => undefined);
    },
  };
}
