import pLimit from 'p-limit';
import { etagIn, type BucketObjects, type Headers, type Tags } from '../../backends/contract/objects.ts';
import { asFailure } from '../../failures/failure.ts';
import { decodeWords } from '../../s3-documents/encoded-words.ts';
import { STAMP_HEADER } from './pairs.ts';
import type { Version } from './versions.ts';

export const CHUNK_BYTES = 4 * 2 ** 20;
/** With two chunks each, this bounds the memory that comparing takes. */
const largeReads = pLimit(4);
const CARRIED =
  /^(x-amz-meta-|(content-(type|encoding|language|disposition)|cache-control|expires|x-amz-website-redirect-location)$)/;
const CHECKSUM = /^x-amz-checksum-(crc|sha)/;

export type Side = 'source' | 'destination';

export const only = (headers: Headers, isWanted: (name: string, value: string) => boolean): Headers =>
  Object.fromEntries(Object.entries(headers).filter(([name, value]) => isWanted(name, value)));

/** The headers that are the object's own. */
export const carriedIn = (headers: Headers): Headers =>
  only(headers, (name) => CARRIED.test(name) && name !== STAMP_HEADER);

export const checksumsIn = (headers: Headers): Headers => only(headers, (name) => CHECKSUM.test(name));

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
    // Only the reply to a read has the server's reason.
    if (asFailure(error).details.httpStatus && (await objects.probe(name)) === 'absent')
      throw new Error('it was deleted after it was listed', { cause: error });
    throw error;
  }
}

function once<T>(known: Map<Version, T>, version: Version, find: () => T): T {
  const found = known.get(version) ?? find();
  known.set(version, found);
  return found;
}

/** Looks at the versions of one key on two servers, and at nothing twice. Whatever it cannot see is an error. */
export class Inspector {
  /** The copies whose bytes were read, and are those of their originals. */
  readonly read = new Set<Version>();
  readonly #sides: Record<Side, BucketObjects | undefined>;
  readonly #key: string;
  readonly #headers = new Map<Version, Promise<Headers>>();
  readonly #tags = new Map<Version, Promise<Tags>>();

  constructor(sides: Record<Side, BucketObjects | undefined>, key: string) {
    this.#sides = sides;
    this.#key = key;
  }

  on(side: Side): BucketObjects {
    return this.#sides[side] as BucketObjects;
  }

  headersOf(side: Side, version: Version): Promise<Headers> {
    return once(this.#headers, version, () => headersOf(this.on(side), this.#key, version));
  }

  async tagsOf(side: Side, version: Version): Promise<Tags> {
    return version.tags ?? once(this.#tags, version, () => this.on(side).tags({ key: this.#key, id: version.id }));
  }

  /** Where the ETags differ, as those of multipart and encrypted objects may, the bytes are read. */
  async haveSameBytes(original: Version, copy: Version, readAll = false): Promise<boolean> {
    const [ours, theirs] = await Promise.all([this.headersOf('source', original), this.headersOf('destination', copy)]);
    const size = Number(ours['content-length']);
    if (size !== Number(theirs['content-length'])) return false;
    if (this.read.has(copy) || (!readAll && original.etag !== '' && original.etag === copy.etag)) return true;
    for (let start = 0; start < size; start += CHUNK_BYTES) {
      const read = (side: Side, version: Version): Promise<Buffer> =>
        this.on(side).read({ key: this.#key, ...version }, start, Math.min(size, start + CHUNK_BYTES));
      const compare = async (): Promise<boolean> => {
        const [one, other] = await Promise.all([read('source', original), read('destination', copy)]);
        return one.equals(other);
      };
      if (!(await (size > CHUNK_BYTES / 8 ? largeReads(compare) : compare()))) return false;
    }
    this.read.add(copy);
    return true;
  }

  async lostHeaders(original: Version, copy: Version): Promise<string[]> {
    return lostHeaders(await this.headersOf('source', original), await this.headersOf('destination', copy));
  }
}
