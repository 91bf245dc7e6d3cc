import { asFailure, permanent, stale } from '../../failures/failure.ts';
import { excessInJson } from '../../schemas/validation/json-size.ts';
import { describeBytes, LIMITS } from '../../schemas/validation/limits.ts';
import type { ApiClient, Call } from '../http/api-client.ts';
import type { Keys, RecordApi } from '../contract/backend.ts';
import { headerOf } from '../http/transport.ts';
import { listObjects } from './object-lists.ts';

export const HEARTBEAT = 'record.json';

const nounFor = (key: string): string => (key === HEARTBEAT ? 'heartbeat' : 'record');

/** Holds for writes as for reads, so that nothing is stored that could not be read again. */
function demandWithinLimits(bucket: string, key: string, body: Buffer): void {
  const isLong = body.length > LIMITS.listReplyBytes;
  const excess = isLong ? `is larger than the limit of ${describeBytes(LIMITS.listReplyBytes)}` : excessInJson(body);
  if (excess)
    throw permanent('LimitExceeded', `the record ${bucket}/${key} ${excess}: divide its items among several stores`);
}

export interface RecordAccess {
  /** The key to read with, or undefined if the bucket cannot exist yet. */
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
      const call = { operation: 'list records', query: { prefix }, absent: ['NoSuchBucket'], ...reader };
      for await (const { key } of reader ? listObjects(client, bucket, call) : []) keys.push(key);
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
    async read(bucket, key = HEARTBEAT) {
      const reader = await access.forReading(bucket);
      const call = { ...about(bucket, key, `read ${nounFor(key)}`, 'GET'), isList: key !== HEARTBEAT };
      const reply = reader && (await client.send({ ...call, ...reader }));
      if (!reply) return undefined;
      demandWithinLimits(bucket, key, reply.body);
      const ageMs = Date.parse(headerOf(reply, 'date') ?? '') - Date.parse(headerOf(reply, 'last-modified') ?? '');
      return {
        text: reply.body.toString(),
        version: headerOf(reply, 'etag') ?? '',
        versionId: headerOf(reply, 'x-amz-version-id'),
        ageMs: Number.isNaN(ageMs) ? undefined : ageMs,
      };
    },
    async write(bucket, text, replaces, lastCheck, key = HEARTBEAT) {
      demandWithinLimits(bucket, key, Buffer.from(text));
      const writer = await access.forWriting(bucket, !replaces);
      lastCheck?.();
      const headers: Record<string, string> = replaces ? { 'If-Match': replaces.version } : { 'If-None-Match': '*' };
      const call = { ...about(bucket, key, `write ${nounFor(key)}`, 'PUT'), body: text, ...writer };
      const reply = await client.send({ ...call, headers }).catch((error: unknown) => {
        if (asFailure(error).details.code !== 'NoSuchKey') throw error;
        if (replaces) throw stale(`the ${nounFor(key)} was deleted meanwhile`);
        // One release of MinIO refuses `If-None-Match: *` for an object that is missing, so the write is sent without it.
        lastCheck?.();
        return client.send(call);
      });
      const [version, versionId] = ['etag', 'x-amz-version-id'].map((name) => reply && headerOf(reply, name));
      // Site replication turns versioning on, so the replaced version is deleted, or every heartbeat would stay for good.
      if (replaces?.versionId && versionId && versionId !== replaces.versionId) {
        const old = {
          ...about(bucket, key, `delete old ${nounFor(key)}`, 'DELETE'),
          query: { versionId: replaces.versionId },
        };
        await client.send({ ...old, ...writer }).catch(() => undefined);
      }
      // Garage gives a version id on a write, but a delete of any id removes the newest version. It gives no id on a read,
      // so an id is passed on only if the replaced record had one.
      return version ? { text, version, versionId: replaces?.versionId && versionId } : undefined;
    },
  };
}
