const MOST_BYTES = 1024;
const MOST_SEGMENT_BYTES = 255;
/** What a final slash is stored as. */
const FOLDER_SUFFIX = '__XLDIR__';

export const isDots = (segment: string): boolean => ['.', '..'].includes(segment.trim());

/** MinIO and RustFS keep an object under its name as a path on disk. */
export function fitsAsPath(key: string): boolean {
  if (Buffer.byteLength(key) > MOST_BYTES || key.includes('\0')) return false;
  if (key.startsWith('/') || key.includes('//') || key.endsWith(FOLDER_SUFFIX)) return false;
  if (key.split('/').some(isDots)) return false;
  const onDisk = key.replace(/\/$/, FOLDER_SUFFIX).split('/');
  return onDisk.every((segment) => Buffer.byteLength(segment) <= MOST_SEGMENT_BYTES);
}
