import pLimit from 'p-limit';
import type { BucketObjects, ListedObject } from '../../backends/objects.ts';
import { canBeCopied } from './copy.ts';
import { isOurs, objectPairsIn, type BucketPair } from './pairs.ts';
import { Spool } from './spool.ts';
import { forEach } from '../../concurrency/for-each.ts';

const CHUNK_BYTES = 4 * 1024 * 1024;
const MOST_NAMED = 20;
/** With two chunks each, this bounds the memory that comparing takes. */
const largeReads = pLimit(4);

export interface Proof {
  matching: number;
  /** Of those, the ones whose bytes were read. */
  read: number;
  differing: number;
  /** The first of them, with how. */
  named: string[];
  /** Those of them that may be copied again. */
  toCopy: Spool;
}

async function haveSameBytes(
  source: BucketObjects,
  destination: BucketObjects,
  { key, size }: ListedObject,
): Promise<boolean> {
  for (let start = 0; start < size; start += CHUNK_BYTES) {
    const end = Math.min(size, start + CHUNK_BYTES);
    const compare = async (): Promise<boolean> => {
      const [ours, theirs] = await Promise.all([source.read(key, start, end), destination.read(key, start, end)]);
      return ours.length === end - start && ours.equals(theirs);
    };
    if (!(await (size > CHUNK_BYTES / 8 ? largeReads(compare) : compare()))) return false;
  }
  return true;
}

/** By name, size and checksum. Multipart and encrypted objects have checksums that differ, so their bytes are read. */
export async function prove(pair: BucketPair, readsAll: boolean, parallelism: number): Promise<Proof> {
  const proof: Proof = { matching: 0, read: 0, differing: 0, named: [], toCopy: new Spool() };
  const whatDiffers = async (original: ListedObject, copy: ListedObject | undefined): Promise<string | undefined> => {
    if (!copy || !pair.destination) return 'is missing';
    if (copy.size !== original.size) return 'has another size';
    if (!readsAll && original.etag !== '' && copy.etag === original.etag) return undefined;
    if (!(await haveSameBytes(pair.source, pair.destination, original))) return 'has other bytes';
    return void proof.read++;
  };
  await forEach(objectPairsIn(pair), parallelism, async ([original, copy]) => {
    // One that cannot be copied was accepted as a loss.
    if (!original || (!copy && !canBeCopied(pair, original))) return;
    const how = await whatDiffers(original, copy);
    if (!how) return void proof.matching++;
    const mayCopy = !copy || (await isOurs(pair, copy.key));
    if (mayCopy && canBeCopied(pair, original)) proof.toCopy.add(original);
    const wayOut = mayCopy ? '' : ', and was not written by a migration, so it is left: delete it to have it copied';
    if (++proof.differing <= MOST_NAMED) proof.named.push(`${original.key} ${how}${wayOut}`);
  });
  return proof;
}
