import type { JsonObject } from '../../schemas/values/json.ts';

/** One version of an object, or without `id` the newest. */
export interface ObjectName {
  key: string;
  id?: string;
}

export interface ListedObject extends ObjectName {
  /** As it is stored. For an encrypted or compressed object, RustFS lists another size than a read gives. */
  size: number;
  etag: string;
  modifiedAt: number;
  isMarker?: boolean;
  /** Missing for STANDARD. An object that has moved to a tier has the tier's name. */
  storageClass?: string;
  /** Its class is one whose objects must be restored before they are read. */
  isArchived?: boolean;
  /** Where the list has them. It shows none to a key that may not read them. */
  tags?: Tags;
  /** Where the list has them: its metadata, and how it is encrypted. */
  headers?: Headers;
}

/** How many names a server has counted in a bucket, apart from its lists. */
export interface ObjectCount {
  objects: number;
  /** By the server's clock. Missing where the count follows each write. */
  countedAt?: number;
  /**
   * From a server that `hidesNestedObjects`: the count has every hidden object that was written before this time, by
   * our clock. Missing while no such time is known.
   */
  hiddenCountedAt?: number;
}

export type Tags = Record<string, string>;

export interface Locks {
  retention?: { mode: string; until: string };
  isHeld: boolean;
}

/** Bytes that are sent as they come. */
export interface Stream {
  length: number;
  pieces: AsyncIterable<Buffer>;
}

/** Bytes that the server itself reads from an object of the same bucket, if that still has the `etag`. */
export interface Stored {
  from: ObjectName & { etag: string };
  start: number;
  length: number;
}

export interface Part {
  body: Buffer | Stream | Stored;
  /** Its stored checksum, as the header that has it. */
  headers: Headers;
}

/** For a server that `keepsVersionIds`: what a new version is to have in place of a new id and the present time. */
export interface Origin {
  id?: string;
  /** In microseconds since 1970. The server orders a key's versions by it. */
  date: number;
}

export interface WriteOptions {
  origin?: Origin;
  /** The ETag of the object that it is to replace, or null for none. Not every server minds this. */
  replaces?: string | null;
}

export interface UploadOptions extends WriteOptions {
  /** A checksum of the whole object. The server refuses the upload if the parts do not add up to it. */
  wholeChecksum?: Headers;
  /** Runs once all parts are there, and may throw to keep the object from being made. */
  beforeCompleting?(partEtags: string[]): Promise<void>;
}

export type Headers = Record<string, string>;

/** JavaScript's own order differs only where there are surrogates. */
export function byBytes(a: string, b: string): number {
  if (a === b) return 0;
  if (/[\ud800-\udfff]/.test(a + b)) return Buffer.compare(Buffer.from(a), Buffer.from(b));
  return a < b ? -1 : 1;
}

export const etagIn = (headers: Headers): string => (headers.etag ?? '').replaceAll('"', '');

/** The objects of one bucket. Lists are in the order of their keys' bytes, unless the backend is generic. */
export interface BucketObjects {
  list(pageSize?: number): AsyncGenerator<ListedObject>;
  /**
   * With delete markers. The versions of one key come newest first. A generic backend may give a version twice.
   * `isBrief` leaves out tags and headers, which makes the list quicker.
   */
  listVersions(prefix?: string, isBrief?: boolean): AsyncGenerator<ListedObject>;
  /** With `part`, those of that part of a multipart object. A failure has no words of the server's, so it proves nothing. */
  headers(object: ObjectName, part?: number): Promise<Headers>;
  /** Only the server's own error code makes it `absent`. Of the headers, `etag` and `last-modified` are the object's. */
  probe(object: ObjectName): Promise<Headers | 'marker' | 'absent'>;
  /** All of a small object. */
  get(object: ObjectName): Promise<{ headers: Headers; body: Buffer }>;
  /** `end` is past the last byte. Fails if the object no longer has the `etag`. */
  read(object: ObjectName & { etag: string }, start: number, end: number): Promise<Buffer>;
  /** Fails unless the server can read the last byte of an object that is not empty. */
  readEnd(object: ObjectName): Promise<Headers>;
  /** As the server's attributes have them. MinIO gives the stored sizes, which encryption and compression change. */
  partSizes(object: ObjectName): Promise<number[]>;
  /** The server copies a whole object of this bucket, with its metadata and tags. */
  copy(key: string, from: Stored['from'], headers: Headers, origin: Origin): Promise<void>;
  write(key: string, body: Buffer | Stream, headers: Headers, options?: WriteOptions): Promise<Headers>;
  /** Each part is made when its turn comes. Nothing shows until all are there. Resolves to the headers of the last reply. */
  writeParts(
    key: string,
    parts: (() => Part | Promise<Part>)[],
    headers: Headers,
    options?: UploadOptions,
  ): Promise<Headers>;
  /** A second request for the same marker removes it again. */
  writeMarker(key: string, origin: Origin): Promise<void>;
  /** Without `id`, a bucket that keeps versions gets a delete marker. */
  remove(object: ObjectName): Promise<void>;
  tags(object: ObjectName): Promise<Tags>;
  setTags(object: ObjectName, tags: Tags): Promise<void>;
  /** Fails for a key that may not read them, to which `headers` shows none. */
  locks(object: ObjectName): Promise<Locks>;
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
