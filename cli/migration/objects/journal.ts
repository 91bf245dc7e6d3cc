import { closeSync, copyFileSync, existsSync, fsyncSync, openSync, renameSync, rmSync } from 'node:fs';
import { parseJson } from '../../../schemas/json.ts';
import { UserError } from '../../user-error.ts';
import type { Version } from './pairs.ts';
import { linesIn, type Spool } from './spool.ts';

// A stored format: a line of JSON for each key that runs have copied, in the order of the keys' bytes.

/** What can change on a version without making another. Each is missing where the version has none. */
export interface Attributes {
  /** A digest. */
  tags?: string;
  retention?: string;
  hold?: string;
}

export interface Copy {
  /** Missing if that version has left the source, or the copy is not true to it. */
  of?: Version;
  is: Version;
  /** The run that last compared it with its original. */
  provedIn?: string;
  /** As both sides last agreed on them. */
  has?: Attributes;
  /** Its attributes are still to be put on, or to be looked at afterwards. */
  isDue?: boolean;
}

export interface Entry {
  key: string;
  /** Oldest first. */
  copies: Copy[];
  /** Saved before they are sent, so that the next run knows what a killed one may have left. */
  sent?: { run: string; versions: Version[] };
  /** Copies of ours that are about to be deleted. */
  removing?: Version[];
}

/** What runs have put in one bucket of the destination. */
export class Journal {
  readonly #path: string;
  /** Without one, only their stamps tell of copies: those of a Job, or of a release that kept no journal. */
  exists: boolean;

  /** `isValid`: the file is about these two buckets, and not about earlier ones of their name. */
  constructor(path: string, isValid: boolean) {
    this.#path = path;
    this.exists = isValid && existsSync(path);
  }

  async *entries(): AsyncGenerator<Entry> {
    for await (const line of this.exists ? linesIn(this.#path) : []) {
      const entry = parseJson(line) as Entry | undefined;
      if (!Array.isArray(entry?.copies))
        throw new UserError(`--out: ${this.#path} is damaged: restore it, or delete it to go by the stamps alone`);
      yield entry;
    }
  }

  /** Whole or not at all. */
  save(entries: Spool<Entry>): void {
    const draft = `${this.#path}.next`;
    try {
      copyFileSync(entries.flush(), draft);
      const file = openSync(draft, 'r+');
      fsyncSync(file);
      closeSync(file);
      renameSync(draft, this.#path);
      this.exists = true;
    } catch (error) {
      rmSync(draft, { force: true });
      throw new UserError(`--out: cannot write ${this.#path} (${(error as { code?: string }).code})`);
    }
  }

  forget(): void {
    rmSync(this.#path, { force: true });
    this.exists = false;
  }
}
