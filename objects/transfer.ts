// One version, from one server to another, and a look at what arrived.
import { createHash, type Hash } from 'node:crypto';
import pLimit from 'p-limit';
import { etagIn } from '../backends/contract/objects.ts';
import type { BucketObjects, Headers, Stream, Tags, WriteOptions } from '../backends/contract/objects.ts';
import { asFailure } from '../failures/failure.ts';
import { TOO_LARGE } from '../backends/http/transport.ts';
import { etagOfParts, layoutOf, partCountIn, type Layout } from './parts.ts';
import {
  algorithmHeader,
  carriedIn,
  checksumsIn,
  demandVersion,
  headersOf,
  lostHeaders,
  only,
  taggingHeader,
} from './headers.ts';
import { CHUNK_BYTES } from './inspector.ts';
import type { Version } from './versions.ts';

/** Each upload holds a few chunks, so these limits bound the memory that large objects take. */
const [inOneStream, inParts] = [pLimit(6), pLimit(2)];

export interface Transfer extends WriteOptions {
  from: BucketObjects;
  to: BucketObjects;
  key: string;
  version: Version;
  /** The destination gives the copy a version id by which it can be read. */
  isVersioned: boolean;
  moreHeaders: Headers;
  /** The tags that the copy is to have, given the original's headers. */
  tagsOf(headers: Headers): Promise<Tags>;
  /** Called for each piece that was read. It may make the transfer wait. */
  onRead(bytes: number): Promise<void>;
  /** Runs just before the object's last bytes are sent, and may throw to keep the copy from being made. */
  beforeLastBytes(): Promise<void>;
}

/** What the destination showed of a copy right after it was written. */
export interface Receipt {
  id?: string;
  etag: string;
  lastModified?: string;
  /** True if size and ETag prove the copy's bytes. If not, the bytes are still to be compared. */
  hasSameBytes: boolean;
  lost: string[];
  hasTags: boolean;
}

/**
 * Resolves to the reply's headers, and to the ETag that a server gives these bytes if it uses MD5, where that
 * was worked out.
 */
type Upload = (
  headers: Headers,
  withChecksums: boolean,
  options: WriteOptions,
) => Promise<[reply: Headers, expectedEtag?: string]>;

/** What it takes to read a version piece by piece. */
export type Reading = Pick<Transfer, 'from' | 'key' | 'version' | 'onRead'> &
  Partial<Pick<Transfer, 'beforeLastBytes'>>;

export function streamOf(transfer: Reading, start: number, length: number, hash?: Hash, isLast = true): Stream {
  const { from, key, version } = transfer;
  const end = start + length;
  async function* pieces(): AsyncGenerator<Buffer> {
    for (let at = start; at < end; at += CHUNK_BYTES) {
      const piece = await from.read({ key, ...version }, at, Math.min(end, at + CHUNK_BYTES));
      await transfer.onRead(piece.length);
      hash?.update(piece);
      if (isLast && at + piece.length === end) await transfer.beforeLastBytes?.();
      yield piece;
    }
  }
  return { length, pieces: pieces() };
}

function wholeUpload(transfer: Transfer, original: Headers, body: Buffer | undefined): Upload {
  const { to, key, version } = transfer;
  return async (given, withChecksums, options) => {
    const headers = { ...given, ...(withChecksums && checksumsIn(original)) };
    if (body) {
      await transfer.beforeLastBytes();
      return [await to.write(key, body, headers, options)];
    }
    // An original in one part has the ETag that its copy should get.
    const hash = partCountIn(version.etag) > 0 ? createHash('md5') : undefined;
    const stream = streamOf(transfer, 0, Number(original['content-length']), hash);
    return [await inOneStream(() => to.write(key, stream, headers, options)), hash?.digest('hex')];
  };
}

function uploadInParts(transfer: Transfer, original: Headers, layout: Layout): Upload {
  // MD5 is a third of the work, and is needless where the original's ETag is the one to expect.
  const needsMd5 = !layout.isAsAtSource || 'x-amz-server-side-encryption' in original;
  return async (given, withChecksums, options) => {
    const hashes = needsMd5 ? layout.parts.map(() => createHash('md5')) : [];
    let start = 0;
    const parts = layout.parts.map(({ size, checksums }, index) => {
      const body = streamOf(transfer, start, size, hashes[index], index === layout.parts.length - 1);
      start += size;
      return () => ({ body, headers: withChecksums ? checksums : {} });
    });
    const headers = { ...given, ...(withChecksums && algorithmHeader(layout.parts[0]?.checksums)) };
    const reply = await inParts(() => transfer.to.writeParts(transfer.key, parts, headers, options));
    return [reply, needsMd5 ? etagOfParts(hashes.map((hash) => hash.digest('hex'))) : undefined];
  };
}

async function open(transfer: Transfer): Promise<[original: Headers, Upload]> {
  const { from, key, version } = transfer;
  const name = { key, id: version.id };
  if (version.size <= CHUNK_BYTES && partCountIn(version.etag) === 0) {
    // A list may give the size of a compressed object.
    const found = await from.get(name).catch((error: unknown) => {
      if (asFailure(error).details.code !== TOO_LARGE) throw error;
    });
    if (found) {
      await transfer.onRead(found.body.length);
      return [demandVersion(found.headers, version), wholeUpload(transfer, found.headers, found.body)];
    }
  }
  const headers = await headersOf(from, key, version);
  const layout = await layoutOf(from, name, headers);
  const empty = headers['content-length'] === '0' ? Buffer.alloc(0) : undefined;
  return [headers, layout ? uploadInParts(transfer, headers, layout) : wholeUpload(transfer, headers, empty)];
}

/**
 * After a refusal, tries without conditions, non-ASCII headers or checksums. The receipt names the headers lost
 * by that.
 */
async function uploadLeniently(
  upload: Upload,
  original: Headers,
  all: Headers,
  given: WriteOptions,
): ReturnType<Upload> {
  // RustFS takes only ASCII in a standard header.
  const plainer = only(all, (name, value) => name.startsWith('x-amz-') || /^\p{ASCII}*$/u.test(value));
  let [headers, withChecksums, options] = [all, Object.keys(checksumsIn(original)).length > 0, given];
  for (;;) {
    try {
      return await upload(headers, withChecksums, options);
    } catch (error) {
      const { code, httpStatus } = asFailure(error).details;
      const isRefused = code !== undefined && (httpStatus === 400 || httpStatus === 501);
      // One release of MinIO answers If-None-Match on a missing object with NoSuchKey.
      const lacksConditions = code === 'NotImplemented' || (code === 'NoSuchKey' && options.replaces === null);
      if (lacksConditions && options.replaces !== undefined) options = { origin: options.origin };
      else if (isRefused && Object.keys(plainer).length < Object.keys(headers).length) headers = plainer;
      else if (isRefused && withChecksums && code !== 'RequestTimeout') withChecksums = false;
      else throw error;
    }
  }
}

/** Undefined if another write has come between the copy and the look at it. */
export async function copyVersion(transfer: Transfer): Promise<Receipt | undefined> {
  const { to, key, version, origin, replaces } = transfer;
  const [original, upload] = await open(transfer);
  const tags = await transfer.tagsOf(original);
  const headers: Headers = {
    ...carriedIn(original),
    ...taggingHeader(tags),
    ...transfer.moreHeaders,
  };
  const [reply, expectedEtag] = await uploadLeniently(upload, original, headers, { origin, replaces });

  const id = origin?.id ?? (transfer.isVersioned ? reply['x-amz-version-id'] : undefined);
  const copy = await to.headers({ key, id });
  const etag = etagIn(copy);
  if (etag === '' || etag !== etagIn(reply)) return undefined;
  const isSameEtag = etag === version.etag || etag === expectedEtag;
  return {
    id,
    etag,
    lastModified: copy['last-modified'],
    hasSameBytes: isSameEtag && copy['content-length'] === original['content-length'],
    lost: lostHeaders(original, copy),
    hasTags: Object.keys(tags).length > 0,
  };
}
