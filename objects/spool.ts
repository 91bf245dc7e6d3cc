import { appendFileSync, createReadStream, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createInterface } from 'node:readline';

const HELD = 1000;
let [folder, serial] = ['', 0];

/** A path in a folder that only this user can read, and that goes when the process does. */
function scratchFile(): string {
  if (!folder) {
    folder = mkdtempSync(join(tmpdir(), 'tenantry-migrate-'));
    process.on('exit', () => rmSync(folder, { recursive: true, force: true }));
  }
  return join(folder, String(++serial));
}

export async function* linesIn(path: string): AsyncGenerator<string> {
  const input = createReadStream(path);
  try {
    yield* createInterface({ input });
  } finally {
    input.destroy();
  }
}

/** A list on disk, so that memory does not grow with it. */
export class Spool<T> {
  count = 0;
  readonly #path = scratchFile();
  #held: string[] = [];

  constructor() {
    writeFileSync(this.#path, '');
  }

  add(entry: T): void {
    this.count++;
    // readline would take U+2028 and U+2029 for the end of a line.
    const line = JSON.stringify(entry).replaceAll('\u2028', '\\u2028').replaceAll('\u2029', '\\u2029');
    if (this.#held.push(`${line}\n`) >= HELD) this.flush();
  }

  async *entries(): AsyncGenerator<T> {
    for await (const line of linesIn(this.flush())) yield JSON.parse(line) as T;
  }

  /** Gives the file, which has one line of JSON for each entry. */
  flush(): string {
    appendFileSync(this.#path, this.#held.join(''));
    this.#held = [];
    return this.#path;
  }
}
