import type { ApiClient } from '../http/api-client.ts';
import type { Keys, RecordApi } from '../backend.ts';
import { headerOf } from '../http/transport.ts';

const OBJECT = 'record.json';

export interface RecordAccess {
  /** The key to read with, or undefined if nothing can be there to read. */
  forReading(bucket: string): Promise<{ as?: Keys } | undefined>;
  /** Makes the bucket exist, and gives the key to write with. */
  forWriting(bucket: string, isFirstWrite: boolean): Promise<{ as?: Keys }>;
}

export function s3Records(client: ApiClient, access: RecordAccess): RecordApi {
  return {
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
