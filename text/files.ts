import { existsSync, mkdirSync, readFileSync, renameSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { UserError } from '../failures/user-error.ts';

export const PRIVATE = 0o600;

/** Writes atomically. With no text, it only checks that it could. `flag` is the flag that named the path, for errors. */
export function writeWhole(flag: string, path: string, text: string | undefined, mode = 0o644): void {
  const draft = join(dirname(path), `.${basename(path)}.${process.pid}`);
  try {
    mkdirSync(dirname(path), { recursive: true });
    writeFileSync(draft, text ?? '', { mode, flag: 'wx', flush: true });
    if (text !== undefined) renameSync(draft, path);
  } catch (error) {
    throw new UserError(`${flag}: cannot write ${path} (${(error as { code?: string }).code})`);
  } finally {
    if (existsSync(draft)) rmSync(draft);
  }
}

/** Whether something is at the path that does not start with `heading`, and would be lost. */
export function isSomeoneElses(path: string, heading: string): boolean {
  if (!existsSync(path)) return false;
  const stats = statSync(path);
  return !stats.isFile() || (stats.size > 0 && !readFileSync(path, 'utf8').startsWith(heading));
}
