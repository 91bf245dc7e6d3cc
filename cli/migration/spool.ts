import { appendFileSync, createReadStream, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createInterface } from 'node:readline';

export interface Spooled {
  key: string;
  size: number;
}

const HELD = 1000;
let [folder, serial] = ['', 0];

/** A path in a folder that only this user can read, and that goes when the process does. */
export function scratchFile(): string {
  if (!folder) {
    folder = mkdtempSync(join(tmpdir(), 'tenantry-migrate-'));
    process.on('exit', () => rmSync(folder, { recursive: true, force: true }));
  }
  return join(folder, String(++serial));
}

/** A list of objects on disk, so that memory does not grow with it. */
export class Spool {
  count = 0;
  bytes = 0;
  readonly #path = scratchFile();
  #held: string[] = [];

  constructor() {
    writeFileSync(this.#path, '');
  }

  add({ key, size }: Spooled): void {
    this.count++;
    this.bytes += size;
    if (this.#held.push(`${JSON.stringify({ key, size })}\n`) >= HELD) this.#flush();
  }

  async *entries(): AsyncGenerator<Spooled> {
    this.#flush();
    for await (const line of createInterface({ input: createReadStream(this.#path) }))
      yield JSON.parse(line) as Spooled;
  }

  #flush(): void {
    appendFileSync(this.#path, this.#held.join(''));
    this.#held = [];
  }
}
