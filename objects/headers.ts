// Which of a reply's headers belong to the object, and whether a copy has them.
import { etagIn, type BucketObjects, type Headers, type Tags } from '../backends/contract/objects.ts';
import { asFailure } from '../failures/failure.ts';
import { decodeWords } from '../s3-documents/encoded-words.ts';
import type { Version } from './versions.ts';

/** A stored format: the metadata that marks a migration's copy, where neither its id nor its date does. */
export const STAMP_HEADER = 'x-amz-meta-tenantry-migrated';
const CARRIED =
  /^(x-amz-meta-|(content-(type|encoding|language|disposition)|cache-control|expires|x-amz-website-redirect-location)$)/;
const CHECKSUM = /^x-amz-checksum-(crc|sha)/;

export function only(headers: Headers, isWanted: (name: string, value: string) => boolean): Headers {
  const wanted: Headers = {};
  for (const name in headers) if (isWanted(name, headers[name] as string)) wanted[name] = headers[name] as string;
  return wanted;
}

/** The headers that are the object's own. */
export const carriedIn = (headers: Headers): Headers =>
  only(headers, (name) => CARRIED.test(name) && name !== STAMP_HEADER);

export const checksumsIn = (headers: Headers): Headers => only(headers, (name) => CHECKSUM.test(name));

/** The header x-amz-checksum-crc32 is of the algorithm CRC32. */
export function algorithmHeader(checksums: Headers = {}): Headers {
  const [name] = Object.keys(checksums);
  return name ? { 'x-amz-checksum-algorithm': name.slice(name.lastIndexOf('-') + 1).toUpperCase() } : {};
}

export function taggingHeader(tags: Tags): Headers {
  const pairs = Object.entries(tags).map((tag) => tag.map(encodeURIComponent).join('='));
  return pairs.length > 0 ? { 'x-amz-tagging': pairs.join('&') } : {};
}

function isSameValue(name: string, ours: string, theirs: string): boolean {
  // Not every server ends the checksum of a multipart object with its number of parts.
  if (CHECKSUM.test(name)) return ours.split('-')[0] === theirs.split('-')[0];
  return decodeWords(ours) === decodeWords(theirs) || (name === 'expires' && Date.parse(ours) === Date.parse(theirs));
}

/** The names of the original's headers that the copy lacks, or has with another value. */
export function lostHeaders(original: Headers, copy: Headers): string[] {
  const isLost = (name: string, value: string): boolean =>
    !(name in copy && isSameValue(name, value, copy[name] ?? ''));
  return Object.keys(only({ ...carriedIn(original), ...checksumsIn(original) }, isLost));
}

/** A reply with another ETag is about a newer object, or is a gateway's own page. */
export function demandVersion(headers: Headers, { etag }: Pick<Version, 'etag'>): Headers {
  if (etag && etagIn(headers) !== etag) throw new Error('it was replaced after it was listed');
  return headers;
}

export async function headersOf(objects: BucketObjects, key: string, version: Version): Promise<Headers> {
  const name = { key, id: version.id };
  try {
    return demandVersion(await objects.headers(name), version);
  } catch (error) {
    // The reply to a HEAD has no body, so a GET asks for the server's reason.
    const { httpStatus } = asFailure(error).details;
    if (httpStatus && (await objects.probe(name)) === 'absent')
      throw new Error('it was deleted after it was listed', { cause: error });
    // RustFS denies a HEAD by the right to the current version, and a GET of an id by another right.
    if (httpStatus === 403) await objects.probe({ key });
    throw error;
  }
}
