import type { JsonObject } from '../schemas/json.ts';
import type { Keys } from './backend.ts';

/** One version of an object, or without `id` the newest. */
export interface ObjectName {
  key: string;
  id?: string;
}

export interface ListedObject extends ObjectName {
  size: number;
  etag: string;
  modifiedAt: number;
  isMarker?: boolean;
}

export type Headers = Record<string, string>;

/** JavaScript's own order differs only where there are surrogates. */
export function byBytes(a: string, b: string): number {
  if (a === b) return 0;
  if (/[\ud800-\udfff]/.test(a + b)) return Buffer.compare(Buffer.from(a), Buffer.from(b));
  return a < b ? -1 : 1;
}

/** The objects of one bucket, for what a copier cannot tell or do. Lists are in the order of their keys' bytes, unless the backend is generic. */
export interface BucketObjects {
  keys: Keys;
  list(): AsyncGenerator<ListedObject>;
  /** With delete markers. Those of one key come newest first. */
  listVersions(): AsyncGenerator<ListedObject>;
  headers(object: ObjectName): Promise<Headers>;
  /** `end` is past the last byte. Fails if the object no longer has the `etag`. */
  read(object: ObjectName & { etag: string }, start: number, end: number): Promise<Buffer>;
  write(key: string, body: Buffer, headers: Headers): Promise<void>;
  /** Nothing shows until all parts are there. */
  writeParts(key: string, parts: AsyncIterable<Buffer>, headers: Headers): Promise<void>;
  /** Without `id`, a bucket that keeps versions gets a delete marker. */
  remove(object: ObjectName): Promise<void>;
  tags(object: ObjectName): Promise<Record<string, string>>;
  setTags(object: ObjectName, tags: Record<string, string>): Promise<void>;
  setRetention(object: ObjectName, mode: string, until: string): Promise<void>;
  setHold(object: ObjectName, isOn: boolean): Promise<void>;
}

/** A key as its server has it. */
export interface ExportedKey {
  /** Missing where the server does not give it. */
  secretKey?: string;
  /** The user of a service account. */
  parent?: string;
  /** Of a service account that has one. */
  policy?: JsonObject;
  expires?: boolean;
}
