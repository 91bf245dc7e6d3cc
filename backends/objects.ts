import type { JsonObject } from '../schemas/json.ts';
import type { Keys } from './backend.ts';

export interface ListedObject {
  key: string;
  size: number;
  etag: string;
  modifiedAt: number;
}

export type Headers = Record<string, string>;

/** The objects of one bucket, for what a copier cannot tell or do. Lists are in the order of their keys' bytes. */
export interface BucketObjects {
  keys: Keys;
  list(): AsyncGenerator<ListedObject>;
  /** Old versions and delete markers. */
  countOldVersions(): Promise<number>;
  headers(key: string): Promise<Headers>;
  /** `end` is past the last byte. */
  read(key: string, start: number, end: number): Promise<Buffer>;
  write(key: string, body: Buffer, headers: Headers): Promise<void>;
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
