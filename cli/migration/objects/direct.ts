import { setTimeout as sleep } from 'node:timers/promises';
import pLimit from 'p-limit';
import type { BucketObjects, Headers } from '../../../backends/objects.ts';
import { parseBytes } from '../../../schemas/quantity.ts';
import { amend } from './attributes.ts';
import type { Work } from './compare.ts';
import { movesTags, STAMP_HEADER, stampOfVersion, type BucketPair, type Version } from './pairs.ts';
import type { Progress } from './progress.ts';
import { carriedIn, Inspector, isAscii } from './proof.ts';
import { asFailure } from '../../../failures/failure.ts';

// What rclone cannot do, by plain S3 calls.

const PART_BYTES = 8 * 2 ** 20;
const MOST_PARTS = 10_000;
/** With a part each, this bounds the memory that sending takes. */
const largeObjects = pLimit(4);

export class DirectSender {
  readonly #pair: BucketPair;
  readonly #destination: BucketObjects;
  readonly #progress: Progress;
  readonly #bytesPerMs: number;
  /** When the bytes that were read so far are within the limit. */
  #freeAt = 0;

  /** `bwlimit` is as rclone has it. */
  constructor(pair: BucketPair, progress: Progress, bwlimit: string | undefined) {
    this.#pair = pair;
    this.#destination = pair.destination as BucketObjects;
    this.#progress = progress;
    this.#bytesPerMs = bwlimit ? parseBytes(`${bwlimit.toUpperCase()}i`) / 1000 || Infinity : Infinity;
  }

  /** One after the other, and none after a failure, so that versions keep their order. */
  async carryOut({ key, hasHistory, toRemove, toAmend, toSend, isDirect }: Work): Promise<void> {
    for (const { id } of toRemove.toReversed()) await this.#destination.remove(hasHistory ? { key, id } : { key });
    for (const amendment of toAmend) await amend(this.#destination, key, amendment);
    for (const version of isDirect ? toSend : []) {
      const send = (): Promise<void> => (version.isMarker ? this.#mark(key) : this.#send(key, version));
      await (version.size > PART_BYTES / 8 ? largeObjects(send) : send());
      this.#progress.add(1, 0);
    }
  }

  /** In RustFS's lists only the time, to the millisecond, tells where among the versions a marker lies. */
  async #mark(key: string): Promise<void> {
    await sleep(2);
    await this.#destination.remove({ key });
    await sleep(2);
  }

  async #send(key: string, version: Version): Promise<void> {
    const inspector = new Inspector(this.#pair, key);
    const found = await inspector.headersOf('source', version);
    if (!found) throw new Error('it has left the source');
    const tags = Object.entries(movesTags(this.#pair) ? await inspector.tagsOf('source', version) : {});
    const headers: Headers = {
      ...carriedIn(found),
      ...(tags.length > 0 && { 'x-amz-tagging': tags.map((tag) => tag.map(encodeURIComponent).join('=')).join('&') }),
      [STAMP_HEADER]: stampOfVersion(this.#pair, key, version),
    };
    const plainer = Object.entries(headers).filter(([name, value]) => name.startsWith('x-amz-') || isAscii(value));
    try {
      await this.#write(key, version, headers);
    } catch (error) {
      // RustFS takes only ASCII in a standard header. The proof counts what is left out.
      if (asFailure(error).details.httpStatus !== 400 || plainer.length === Object.keys(headers).length) throw error;
      await this.#write(key, version, Object.fromEntries(plainer));
    }
  }

  async #write(key: string, version: Version, headers: Headers): Promise<void> {
    if (version.size > PART_BYTES) await this.#destination.writeParts(key, this.#partsOf(key, version), headers);
    else await this.#destination.write(key, await this.#read(key, version, 0), headers);
  }

  async *#partsOf(key: string, version: Version): AsyncGenerator<Buffer> {
    const readsPerPart = Math.ceil(version.size / PART_BYTES / MOST_PARTS);
    for (let start = 0; start < version.size;) {
      const reads: Buffer[] = [];
      for (; reads.length < readsPerPart && start < version.size; start += PART_BYTES)
        reads.push(await this.#read(key, version, start));
      yield Buffer.concat(reads);
    }
  }

  async #read(key: string, version: Version, start: number): Promise<Buffer> {
    const bytes = await this.#pair.source.read({ key, ...version }, start, Math.min(version.size, start + PART_BYTES));
    this.#freeAt = Math.max(this.#freeAt, performance.now()) + bytes.length / this.#bytesPerMs;
    if (this.#freeAt > performance.now() + 1) await sleep(this.#freeAt - performance.now());
    this.#progress.add(0, bytes.length);
    return bytes;
  }
}
