import { createCRC32, createCRC64, createSHA1, createSHA256, type IHasher } from 'hash-wasm';

/** By the header that has the checksum. The numbers are the CRCs' polynomials, with their bits reversed. */
const HASHERS: Record<string, () => Promise<IHasher>> = {
  'x-amz-checksum-crc32': () => createCRC32(),
  'x-amz-checksum-crc32c': () => createCRC32(0x82f63b78),
  'x-amz-checksum-crc64nvme': () => createCRC64('9a6c9329ac4bc9b5'),
  'x-amz-checksum-sha1': createSHA1,
  'x-amz-checksum-sha256': createSHA256,
};

/** The value of that header for these bytes. */
export async function checksumOf(header: string, pieces: AsyncIterable<Buffer> | Buffer[]): Promise<string> {
  const hasher = await HASHERS[header]?.();
  if (!hasher) throw new Error(`its ${header} cannot be worked out, and would be lost`);
  for await (const piece of pieces) hasher.update(piece);
  return Buffer.from(hasher.digest('binary')).toString('base64');
}
