// How an object is cut into parts. With the parts that it has at the source, it keeps its ETag and its checksum.
import { createHash } from 'node:crypto';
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

/** The ETag that S3 gives an object whose parts have these MD5s. */
export function etagOfParts(md5s: string[]): string {
  const all = Buffer.from(md5s.join(''), 'hex');
  return `${createHash('md5').update(all).digest('hex')}-${md5s.length}`;
}

const sum = (sizes: number[]): number => sizes.reduce((total, size) => total + size, 0);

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

async function partOf(objects: BucketObjects, name: ObjectName, number: number): Promise<PartPlan> {
  const found = await objects.headers(name, number);
  const checksums = only(checksumsIn(found), (_name, value) => !value.includes('-'));
  return { size: Number(found['content-length']), checksums };
}

/** The sizes of a multipart object's parts on MinIO or RustFS, just as they were uploaded. */
export async function partSizesOf(objects: BucketObjects, name: ObjectName, headers: Headers): Promise<number[]> {
  const [size, count] = [Number(headers['content-length']), partCountIn(etagIn(headers))];
  if (count <= 1) return [size];
  const stored = await objects.partSizes(name);
  if (stored.length === count && sum(stored) === size) return stored;
  // The last part may be empty, and the server cannot be asked about an empty part.
  const sizes: number[] = [];
  while (sizes.length < count - 1) sizes.push((await partOf(objects, name, sizes.length + 1)).size);
  if (sum(sizes) > size) throw new Error('the server does not say what parts it has');
  return [...sizes, size - sum(sizes)];
}

async function partsAtSource(objects: BucketObjects, name: ObjectName, headers: Headers): Promise<PartPlan[]> {
  const [size, count] = [Number(headers['content-length']), partCountIn(etagIn(headers))];
  const first = await partOf(objects, name, 1);
  if (Object.keys(first.checksums).length === 0) return first.size > 0 ? evenParts(size, first.size) : [];
  const parts = [first];
  while (parts.length < count) parts.push(await partOf(objects, name, parts.length + 1));
  return parts;
}

function areFit(parts: PartPlan[], size: number): boolean {
  const isFit = (part: PartPlan, index: number): boolean =>
    part.size <= MOST_PART && part.size >= (index < parts.length - 1 ? LEAST_PART : 1);
  return parts.length <= MOST_PARTS && parts.every(isFit) && sum(parts.map((part) => part.size)) === size;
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
