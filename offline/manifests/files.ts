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

function encodingOf([first, second]: Buffer): string {
  // PowerShell's ">" writes UTF-16.
  if ((first === 0xff && second === 0xfe) || (first && second === 0)) return 'utf-16le';
  return (first === 0xfe && second === 0xff) || (first === 0 && second) ? 'utf-16be' : 'utf-8';
}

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
  try {
    // Files joined with cat have a byte-order mark at the start of each.
    return new TextDecoder(encodingOf(bytes), { fatal: true }).decode(bytes).replace(/^\uFEFF/gm, '');
  } catch {
    throw refuse('is not UTF-8 text: save it as UTF-8');
  }
}
