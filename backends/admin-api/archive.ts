import type { UnzipFile } from 'fflate';
import { unexpectedReply } from '../../failures/classify.ts';
import { Failure, permanent } from '../../failures/failure.ts';
import { describeBytes } from '../../schemas/validation/limits.ts';
import type { ApiClient, Call } from '../http/api-client.ts';

const DEFLATED = 8;
/** The record that a whole archive ends with. */
const END_SIGNATURE = 'PK\x05\x06';
const END_BYTES = 22;
/** zlib allocates a chunk for each file, and most files are smaller than this. */
const INFLATE_CHUNK_BYTES = 1024;

export interface ArchiveReader {
  /** The largest size of one file, packed or unpacked. */
  mostBytes: number;
  onFile(name: string, content: Buffer): void;
}

function tooLarge({ operation }: Call, mostBytes: number): Failure {
  return permanent('LimitExceeded', `${operation}: a file is larger than the limit of ${describeBytes(mostBytes)}`);
}

function collect(file: UnzipFile, call: Call, reader: ArchiveReader): void {
  // Loaded only now, since most commands read no archive.
  const { inflateRawSync } = process.getBuiltinModule('node:zlib');
  const pieces: Uint8Array[] = [];
  let size = 0;
  file.ondata = (error, piece, isLast) => {
    if (error) throw error;
    if ((size += piece.length) > reader.mostBytes) throw tooLarge(call, reader.mostBytes);
    pieces.push(piece);
    if (!isLast) return;
    const packed = Buffer.concat(pieces);
    const limits = { maxOutputLength: reader.mostBytes, chunkSize: Math.max(INFLATE_CHUNK_BYTES, packed.length) };
    reader.onFile(file.name, file.compression === DEFLATED ? inflateRawSync(packed, limits) : packed);
  };
  file.start();
}

/** Reads a zip file as it comes, and holds one file at a time. No error repeats what is in it. */
export async function readArchive(client: ApiClient, call: Call, reader: ArchiveReader): Promise<void> {
  const { Unzip, UnzipPassThrough } = await import('fflate');
  const archive = new Unzip((file) => collect(file, call, reader));
  // zlib does the inflating, since fflate's takes no limit and is slow for many small files.
  archive.register(
    class extends UnzipPassThrough {
      static override compression = DEFLATED;
    },
  );
  let ending = Buffer.alloc(0);
  const take = (piece: Buffer, isLast = false): void => {
    ending = Buffer.concat([ending, piece.subarray(-END_BYTES)]).subarray(-END_BYTES);
    try {
      archive.push(piece, isLast);
    } catch (error) {
      if (error instanceof Failure) throw error;
      const isTooLarge = (error as { code?: unknown }).code === 'ERR_BUFFER_TOO_LARGE';
      throw isTooLarge ? tooLarge(call, reader.mostBytes) : unexpectedReply(call.operation);
    }
  };
  // RustFS makes the whole archive before it sends any of it.
  const reply = await client.send({ ...call, isSlow: true, onData: take });
  take(reply?.body ?? Buffer.alloc(0), true);
  if (!ending.toString('latin1').startsWith(END_SIGNATURE)) throw unexpectedReply(call.operation);
}
