// Writes one version back in its place, in one of three ways.
import { buffer } from 'node:stream/consumers';
import { etagIn } from '../../backends/contract/objects.ts';
import type { BucketObjects, Headers, Origin, Part, Stored, Stream, Tags } from '../../backends/contract/objects.ts';
import { checksumOf } from '../../objects/checksums.ts';
import { algorithmHeader, carriedIn, checksumsIn, only, STAMP_HEADER, taggingHeader } from '../../objects/headers.ts';
import { etagOfParts, partCountIn, partSizesOf } from '../../objects/parts.ts';
import { streamOf, type Reading } from '../../objects/transfer.ts';
import { classesIn, ENCRYPTION, type Moved } from '../moved.ts';
import { keepsEtag, mustReplaceMetadata, wayOf, type Case } from './ways.ts';

export interface Rewrite extends Case {
  objects: BucketObjects;
  version: Moved;
  tags: Tags;
  /** Called before bytes are copied, or after they were read. It may make the rewrite wait. */
  onBytes(bytes: number): Promise<void>;
  /** Throws if an app has changed the version since it was looked at. It runs as late as can be. */
  lastLook(): Promise<void>;
}

const EMPTY = Buffer.alloc(0);
const MOST_HELD_BYTES = 16 * 2 ** 20;
const REDUCED = 'REDUCED_REDUNDANCY';
const REPLICATION = 'x-amz-replication-status';

/** How the version is stored. No copy takes these from its source. */
function storageHeaders(headers: Headers): Headers {
  const isOfEncryption = (name: string): boolean =>
    name === ENCRYPTION || (name.startsWith(ENCRYPTION) && headers[ENCRYPTION] === 'aws:kms');
  return {
    ...only(headers, (name, value) => isOfEncryption(name) || (name === REPLICATION && value === 'REPLICA')),
    'x-amz-storage-class': classesIn(headers).includes(REDUCED) ? REDUCED : 'STANDARD',
  };
}

/** A migration's stamp is kept too, since a later run of that migration knows its copy by it. */
const ownHeaders = (headers: Headers): Headers => ({
  ...carriedIn(headers),
  ...only(headers, (name) => name === STAMP_HEADER),
});

const originOf = ({ id, date = 0 }: Case): Origin => ({ id, date });

const allHeaders = ({ headers, tags }: Rewrite): Headers => ({
  ...ownHeaders(headers),
  ...storageHeaders(headers),
  ...taggingHeader(tags),
});

function sourceOf({ version: { key, id, etag }, rules }: Rewrite): Stored['from'] {
  return { key, id: id && rules.sourceIdOf(id), etag };
}

function readingOf(rewrite: Rewrite): Reading {
  const { objects, version } = rewrite;
  return { from: objects, key: version.key, version, onRead: (bytes) => rewrite.onBytes(bytes) };
}

async function copy(rewrite: Rewrite): Promise<void> {
  const { objects, version, headers, rules } = rewrite;
  const replacing = mustReplaceMetadata(rewrite) && { ...ownHeaders(headers), 'x-amz-metadata-directive': 'REPLACE' };
  const given = { ...replacing, ...storageHeaders(headers), ...rules.copyHeaders() };
  await objects.copy(version.key, sourceOf(rewrite), given, originOf(rewrite));
}

/** The server holds the bytes against the checksum and the MD5 before it keeps them. */
async function relayWhole(rewrite: Rewrite): Promise<void> {
  const { objects, version, headers, rules } = rewrite;
  const size = Number(headers['content-length']);
  const isMd5 = !rules.randomEtagsUnder.includes(headers[ENCRYPTION] ?? '');
  const md5 = isMd5 && size > 0 && { 'Content-MD5': Buffer.from(version.etag, 'hex').toString('base64') };
  const reading = { ...readingOf(rewrite), beforeLastBytes: () => rewrite.lastLook() };
  // A server that locks no copy takes the key's lock for a whole conditional write, which would keep us from reading.
  const replaces = rules.locksCopies || size === 0 ? version.etag : undefined;
  const given = { ...allHeaders(rewrite), ...checksumsIn(headers), ...md5 };
  await objects.write(version.key, size === 0 ? EMPTY : streamOf(reading, 0, size), given, {
    origin: originOf(rewrite),
    replaces,
  });
}

function isOfWholeObject(headers: Headers): boolean {
  const type = headers['x-amz-checksum-type'];
  return type ? type === 'FULL_OBJECT' : Object.values(checksumsIn(headers)).some((value) => !value.includes('-'));
}

async function copiedPart(rewrite: Rewrite, start: number, length: number): Promise<Part> {
  await rewrite.onBytes(length);
  return { body: length === 0 ? EMPTY : { from: sourceOf(rewrite), start, length }, headers: {} };
}

/** A part's checksum goes before its bytes, and RustFS does not keep it. So a part too large to hold is read twice. */
async function relayedPart(rewrite: Rewrite, start: number, length: number): Promise<Part> {
  const [name] = Object.keys(checksumsIn(rewrite.headers));
  const stream = (): Stream => streamOf(readingOf(rewrite), start, length);
  const held = length <= MOST_HELD_BYTES ? await buffer(stream().pieces) : undefined;
  const headers = name ? { [name]: await checksumOf(name, held ? [held] : stream().pieces) } : {};
  return { body: held ?? stream(), headers };
}

/** With the parts that it has, so that it keeps its ETag and its checksum. */
async function inParts(rewrite: Rewrite, isRelayed: boolean): Promise<void> {
  const { objects, version, headers } = rewrite;
  const checksum = checksumsIn(headers);
  let end = 0;
  const parts = (await partSizesOf(objects, version, headers)).map((length) => {
    const start = end;
    end += length;
    return () => (isRelayed ? relayedPart : copiedPart)(rewrite, start, length);
  });
  const whole = isOfWholeObject(headers) ? { 'x-amz-checksum-type': 'FULL_OBJECT' } : undefined;
  await objects.writeParts(
    version.key,
    parts,
    { ...allHeaders(rewrite), ...algorithmHeader(checksum), ...whole },
    {
      origin: originOf(rewrite),
      replaces: version.etag,
      wholeChecksum: whole && { ...checksum, ...whole },
      async beforeCompleting(etags) {
        if (keepsEtag(rewrite) && etagOfParts(etags) !== version.etag)
          throw new Error('the remote gave other bytes than were written, so it was left as it is');
        await rewrite.lastLook();
      },
    },
  );
}

export function writeBack(rewrite: Rewrite): Promise<void> {
  const way = wayOf(rewrite);
  if (way === 'copy') return copy(rewrite);
  return partCountIn(etagIn(rewrite.headers)) > 0 ? inParts(rewrite, way === 'relay') : relayWhole(rewrite);
}
