import { createReadStream } from 'node:fs';
import { readdir, stat } from 'node:fs/promises';
import { join } from 'node:path';
import { describeBytes, LIMITS } from '../../schemas/validation/limits.ts';
import { UserError } from '../../failures/user-error.ts';

/** The manifests under a folder, or the path itself. Hidden files and folders are skipped. */
export async function filesAt(path: string): Promise<string[]> {
  if (path === '-' || !(await stat(path).catch(() => undefined))?.isDirectory()) return [path];
  const entries = (await readdir(path, { withFileTypes: true })).filter(
    ({ name }) => !name.startsWith('.') && name !== 'node_modules',
  );
  const files: string[] = [];
  for (const entry of entries.sort((a, b) => (a.name < b.name ? -1 : 1))) {
    if (entry.isDirectory()) files.push(...(await filesAt(join(path, entry.name))));
    else if (/\.(ya?ml|json)$/i.test(entry.name)) files.push(join(path, entry.name));
  }
  return files;
}

export function displayName(path: string): string {
  return path === '-' ? '<stdin>' : path;
}

/** PowerShell's ">" writes UTF-16, with a byte-order mark. */
const ENCODING_BY_MARK: Record<string, string> = { fffe: 'utf-16le', feff: 'utf-16be' };

export async function readText(path: string): Promise<string> {
  const refuse = (why: string): UserError => new UserError(`${displayName(path)}: ${why}`);
  const chunks: Buffer[] = [];
  let size = 0;
  try {
    for await (const chunk of (path === '-' ? process.stdin : createReadStream(path)) as AsyncIterable<Buffer>) {
      if ((size += chunk.length) > LIMITS.fileBytes) break;
      chunks.push(chunk);
    }
  } catch (error) {
    const { code } = error as NodeJS.ErrnoException;
    throw refuse(code === 'ENOENT' ? 'no such file or folder' : `cannot be read (${code})`);
  }
  if (size > LIMITS.fileBytes) throw refuse(`is larger than the limit of ${describeBytes(LIMITS.fileBytes)}: split it`);
  const bytes = Buffer.concat(chunks);
  const encoding = ENCODING_BY_MARK[bytes.toString('hex', 0, 2)];
  if (!encoding && bytes.subarray(0, 2).includes(0))
    throw refuse('looks like UTF-16 with no byte-order mark: save it as UTF-8');
  try {
    // Files joined with cat have a byte-order mark at the start of each.
    return new TextDecoder(encoding, { fatal: true }).decode(bytes).replace(/^\uFEFF/gm, '');
  } catch {
    throw refuse('is not UTF-8 text: save it as UTF-8');
  }
}
