import pLimit from 'p-limit';
import { decodeWords } from '../../../s3-documents/encoded-words.ts';
import type { BucketObjects, Headers } from '../../../backends/objects.ts';
import { asFailure } from '../../../failures/failure.ts';
import { STAMP_HEADER, type BucketPair, type Version } from './pairs.ts';

const CHUNK_BYTES = 4 * 1024 * 1024;
/** With two chunks each, this bounds the memory that comparing takes. */
const largeReads = pLimit(4);
const CARRIED =
  /^(x-amz-meta-|(content-(type|encoding|language|disposition)|cache-control|expires|x-amz-website-redirect-location)$)/;

export const isAscii = (text: string): boolean => /^\p{ASCII}*$/u.test(text);

export type Side = 'source' | 'destination';

/** The headers that are the object's own. */
export const carriedIn = (headers: Headers): Headers =>
  Object.fromEntries(Object.entries(headers).filter(([name]) => CARRIED.test(name) && name !== STAMP_HEADER));

/** It was deleted or replaced after it was listed. */
const hasLeft = (error: unknown): boolean => [404, 405, 412, 416].includes(asFailure(error).details.httpStatus ?? 0);

/** Looks at the versions of one key on both servers, and at nothing twice. */
export class Inspector {
  /** The copies whose bytes were read, and are those of their originals. */
  readonly read = new Set<Version>();
  readonly #pair: BucketPair;
  readonly #key: string;
  readonly #headers = new Map<Version, Promise<Headers | undefined>>();

  constructor(pair: BucketPair, key: string) {
    this.#pair = pair;
    this.#key = key;
  }

  /** Undefined if it has left since it was listed. */
  headersOf(side: Side, version: Version): Promise<Headers | undefined> {
    const headers = this.#headers.get(version) ?? this.#fetchHeaders(side, version);
    this.#headers.set(version, headers);
    return headers;
  }

  async tagsOf(side: Side, version: Version): Promise<Record<string, string>> {
    const count = Number((await this.headersOf(side, version))?.['x-amz-tagging-count']);
    return count > 0 ? this.#objects(side).tags({ key: this.#key, ...version }) : {};
  }

  /** Multipart and encrypted objects have ETags that differ, so their bytes are read. */
  async haveSameBytes(original: Version, copy: Version): Promise<boolean> {
    if (original.size !== copy.size) return false;
    if (this.read.has(copy) || (!this.#pair.readAll && original.etag !== '' && original.etag === copy.etag))
      return true;
    for (let start = 0; start < original.size; start += CHUNK_BYTES) {
      const compare = (): Promise<boolean> => this.#haveSameChunk(original, copy, start);
      if (!(await (original.size > CHUNK_BYTES / 8 ? largeReads(compare) : compare()))) return false;
    }
    this.read.add(copy);
    return true;
  }

  /** The names of those that the copy lacks, or has with another value. */
  async lostHeaders(original: Version, copy: Version): Promise<string[]> {
    const [ours = {}, theirs = {}] = await Promise.all([
      this.headersOf('source', original),
      this.headersOf('destination', copy),
    ]);
    const isKept = ([name, value]: [string, string]): boolean =>
      (name in theirs && decodeWords(theirs[name] ?? '') === decodeWords(value)) ||
      (name === 'expires' && Date.parse(theirs[name] ?? '') === Date.parse(value));
    return Object.entries(carriedIn(ours))
      .filter((header) => !isKept(header))
      .map(([name]) => name);
  }

  #objects(side: Side): BucketObjects {
    return this.#pair[side] as BucketObjects;
  }

  async #fetchHeaders(side: Side, version: Version): Promise<Headers | undefined> {
    try {
      return await this.#objects(side).headers({ key: this.#key, ...version });
    } catch (error) {
      if (hasLeft(error)) return undefined;
      throw error;
    }
  }

  async #haveSameChunk(original: Version, copy: Version, start: number): Promise<boolean> {
    const end = Math.min(original.size, start + CHUNK_BYTES);
    const read = (side: Side, version: Version): Promise<Buffer> =>
      this.#objects(side).read({ key: this.#key, ...version }, start, end);
    try {
      const [ours, theirs] = await Promise.all([read('source', original), read('destination', copy)]);
      return ours.length === end - start && ours.equals(theirs);
    } catch (error) {
      if (hasLeft(error)) return false;
      throw error;
    }
  }
}
