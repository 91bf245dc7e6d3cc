// How an object is cut into parts. With the parts that it has at the source, it keeps its ETag and its checksum.
import type { BucketObjects, Headers, ObjectName } from '../backends/contract/objects.ts';
import { etagIn } from '../backends/contract/objects.ts';
import { asFailure } from '../failures/failure.ts';
import { checksumsIn, only } from './headers.ts';

const MiB = 2 ** 20;
const [LEAST_PART, USUAL_PART, MOST_PART, MOST_PARTS] = [5 * MiB, 16 * MiB, 5120 * MiB, 10_000];
/** A larger object goes in parts, which are sent side by side, unless that would cost it its checksum. */
const MOST_WHOLE = 200 * MiB;

export interface PartPlan {
  size: number;
  checksums: Headers;
}

export interface Layout {
  parts: PartPlan[];
  /** The parts have the sizes that they have at the source, so the copy should get the original's ETag. */
  isAsAtSource: boolean;
}

export const partCountIn = (etag: string): number => Number(/-(\d+)$/.exec(etag)?.[1] ?? 0);

function evenParts(size: number, each: number): PartPlan[] {
  const sizeOf = (index: number): number => Math.min(each, size - index * each);
  return Array.from({ length: Math.ceil(size / each) }, (_, index) => ({ size: sizeOf(index), checksums: {} }));
}

/** Whether the stored checksum is of the whole object, and not made of its parts' checksums. */
function hasWholeChecksum(headers: Headers): boolean {
  if (Object.keys(checksumsIn(headers)).length === 0) return false;
  const isSaidWhole = headers['x-amz-checksum-type'] === 'FULL_OBJECT' || 'x-amz-checksum-crc64nvme' in headers;
  return isSaidWhole || partCountIn(etagIn(headers)) === 0;
}

async function partsAtSource(objects: BucketObjects, name: ObjectName, headers: Headers): Promise<PartPlan[]> {
  const [size, count] = [Number(headers['content-length']), partCountIn(etagIn(headers))];
  const partOf = async (number: number): Promise<PartPlan> => {
    const found = await objects.headers(name, number);
    const checksums = only(checksumsIn(found), (_name, value) => !value.includes('-'));
    return { size: Number(found['content-length']), checksums };
  };
  const first = await partOf(1);
  if (Object.keys(first.checksums).length === 0) return first.size > 0 ? evenParts(size, first.size) : [];
  const parts = [first];
  while (parts.length < count) parts.push(await partOf(parts.length + 1));
  return parts;
}

function areFit(parts: PartPlan[], size: number): boolean {
  const isFit = (part: PartPlan, index: number): boolean =>
    part.size <= MOST_PART && part.size >= (index < parts.length - 1 ? LEAST_PART : 1);
  return parts.length <= MOST_PARTS && parts.every(isFit) && parts.reduce((sum, part) => sum + part.size, 0) === size;
}

/** Undefined for an object that goes in one request. */
export async function layoutOf(
  objects: BucketObjects,
  name: ObjectName,
  headers: Headers,
): Promise<Layout | undefined> {
  const [size, count] = [Number(headers['content-length']), partCountIn(etagIn(headers))];
  if (size === 0 || (hasWholeChecksum(headers) && size <= MOST_PART)) return undefined;
  if (count === 0 && size <= MOST_WHOLE) return undefined;
  const lacking = (error: unknown): PartPlan[] => {
    // Not every server can be asked about one part.
    if ([400, 416, 501].includes(asFailure(error).details.httpStatus ?? 0)) return [];
    throw error;
  };
  const parts = count > 0 ? await partsAtSource(objects, name, headers).catch(lacking) : [];
  if (parts.length === count && areFit(parts, size)) return { parts, isAsAtSource: true };
  return { parts: evenParts(size, Math.max(USUAL_PART, Math.ceil(size / MOST_PARTS))), isAsAtSource: false };
}
