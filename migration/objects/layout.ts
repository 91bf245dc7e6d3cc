// How an object is cut into parts. With the parts that it has at the source, it keeps its ETag and its checksum.
import type { BucketObjects, Headers, ObjectName } from '../../backends/contract/objects.ts';
import { etagIn } from '../../backends/contract/objects.ts';
import { asFailure } from '../../failures/failure.ts';
import { checksumsIn, only } from './proof.ts';

const MiB = 2 ** 20;
const [LEAST_PART, USUAL_PART, MOST_PART, MOST_PARTS] = [5 * MiB, 16 * MiB, 5120 * MiB, 10_000];
/** A larger object goes in parts, which are sent side by side, unless that would cost it its checksum. */
const MOST_WHOLE = 200 * MiB;

export interface Cut {
  size: number;
  checksums: Headers;
}

export const partCountIn = (etag: string): number => Number(/-(\d+)$/.exec(etag)?.[1] ?? 0);

function evenCuts(size: number, each: number): Cut[] {
  const sizeOf = (index: number): number => Math.min(each, size - index * each);
  return Array.from({ length: Math.ceil(size / each) }, (_, index) => ({ size: sizeOf(index), checksums: {} }));
}

/** Of the whole, and not a checksum of its parts' checksums. */
function hasWholeChecksum(headers: Headers): boolean {
  if (Object.keys(checksumsIn(headers)).length === 0) return false;
  const isSaidWhole = headers['x-amz-checksum-type'] === 'FULL_OBJECT' || 'x-amz-checksum-crc64nvme' in headers;
  return isSaidWhole || partCountIn(etagIn(headers)) === 0;
}

async function cutsAtSource(objects: BucketObjects, name: ObjectName, headers: Headers): Promise<Cut[]> {
  const [size, count] = [Number(headers['content-length']), partCountIn(etagIn(headers))];
  const cutOf = async (part: number): Promise<Cut> => {
    const found = await objects.headers(name, part);
    const checksums = only(checksumsIn(found), (_name, value) => !value.includes('-'));
    return { size: Number(found['content-length']), checksums };
  };
  const first = await cutOf(1);
  if (Object.keys(first.checksums).length === 0) return first.size > 0 ? evenCuts(size, first.size) : [];
  const cuts = [first];
  while (cuts.length < count) cuts.push(await cutOf(cuts.length + 1));
  return cuts;
}

function areFit(cuts: Cut[], size: number): boolean {
  const isFit = (cut: Cut, index: number): boolean =>
    cut.size <= MOST_PART && cut.size >= (index < cuts.length - 1 ? LEAST_PART : 1);
  return cuts.length <= MOST_PARTS && cuts.every(isFit) && cuts.reduce((sum, cut) => sum + cut.size, 0) === size;
}

/** Undefined for an object that goes in one request. */
export async function cutsOf(objects: BucketObjects, name: ObjectName, headers: Headers): Promise<Cut[] | undefined> {
  const [size, count] = [Number(headers['content-length']), partCountIn(etagIn(headers))];
  if (size === 0 || (hasWholeChecksum(headers) && size <= MOST_PART)) return undefined;
  if (count === 0 && size <= MOST_WHOLE) return undefined;
  const lacking = (error: unknown): Cut[] => {
    // Not every server can be asked about one part.
    if ([400, 416, 501].includes(asFailure(error).details.httpStatus ?? 0)) return [];
    throw error;
  };
  const cuts = count > 0 ? await cutsAtSource(objects, name, headers).catch(lacking) : [];
  if (cuts.length === count && areFit(cuts, size)) return cuts;
  return evenCuts(size, Math.max(USUAL_PART, Math.ceil(size / MOST_PARTS)));
}
