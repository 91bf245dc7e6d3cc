import pLimit from 'p-limit';
import type { BucketObjects, Headers, Tags } from '../backends/contract/objects.ts';
import { headersOf, lostHeaders } from './headers.ts';
import type { Version } from './versions.ts';
import { getOrAdd } from '../schemas/values/maps.ts';

export const CHUNK_BYTES = 4 * 2 ** 20;
/** Each comparison holds two chunks, so this limit bounds the memory that comparing takes. */
const largeReads = pLimit(4);

export type BucketSide = 'source' | 'destination';

/** Reads and caches the headers and tags of one key's versions on two servers. Whatever it cannot read is an error. */
export class Inspector {
  /** The copies whose bytes were read, and are those of their originals. */
  readonly read = new Set<Version>();
  readonly #sides: Record<BucketSide, BucketObjects | undefined>;
  readonly #key: string;
  readonly #headers = new Map<Version, Promise<Headers>>();
  readonly #tags = new Map<Version, Promise<Tags>>();

  constructor(sides: Record<BucketSide, BucketObjects | undefined>, key: string) {
    this.#sides = sides;
    this.#key = key;
  }

  on(side: BucketSide): BucketObjects {
    return this.#sides[side] as BucketObjects;
  }

  headersOf(side: BucketSide, version: Version): Promise<Headers> {
    return getOrAdd(this.#headers, version, () => headersOf(this.on(side), this.#key, version));
  }

  async tagsOf(side: BucketSide, version: Version): Promise<Tags> {
    return version.tags ?? getOrAdd(this.#tags, version, () => this.on(side).tags({ key: this.#key, id: version.id }));
  }

  /** Where the ETags differ, as those of multipart and encrypted objects may, the bytes are read. */
  async haveSameBytes(original: Version, copy: Version, readAll = false): Promise<boolean> {
    const [ours, theirs] = await Promise.all([this.headersOf('source', original), this.headersOf('destination', copy)]);
    const size = Number(ours['content-length']);
    if (size !== Number(theirs['content-length'])) return false;
    if (this.read.has(copy) || (!readAll && original.etag !== '' && original.etag === copy.etag)) return true;
    for (let start = 0; start < size; start += CHUNK_BYTES) {
      const read = (side: BucketSide, version: Version): Promise<Buffer> =>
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
