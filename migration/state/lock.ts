import { mkdirSync, readdirSync, rmdirSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { UserError } from '../../failures/user-error.ts';

function isRunning(pid: number): boolean {
  try {
    return process.kill(pid, 0);
  } catch (error) {
    return (error as NodeJS.ErrnoException).code === 'EPERM';
  }
}

/**
 * Holds `folder` until the process ends. Each run writes a file of its own and then looks for others, so that of two
 * that start together at least one sees the other, and a dead run's file needs no taking over.
 */
export function holdLock(given: string): void {
  const folder = resolve(given);
  const own = join(folder, `lock.${process.pid}`);
  let made: string | undefined;
  try {
    made = mkdirSync(dirname(folder), { recursive: true });
    made = [made, mkdirSync(folder, { recursive: true, mode: 0o700 })].find(Boolean);
    writeFileSync(own, '');
  } catch (error) {
    throw new UserError(`--out: cannot write ${own} (${(error as NodeJS.ErrnoException).code})`);
  }
  process.on('exit', () => {
    rmSync(own, { force: true });
    // A run that was refused leaves no empty folder.
    for (let path = folder; made && path.startsWith(made) && readdirSync(path).length === 0; path = dirname(path))
      rmdirSync(path);
  });
  for (const name of readdirSync(folder)) {
    const [path, pid] = [join(folder, name), Number(/^lock\.(\d+)$/.exec(name)?.[1])];
    if (!pid || pid === process.pid) continue;
    if (isRunning(pid))
      throw new UserError(
        `--out: process ${pid} is using this folder: wait for it, or if it is no migration, delete ${path}`,
      );
    rmSync(path, { force: true });
  }
}
