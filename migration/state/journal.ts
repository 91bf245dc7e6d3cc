import { randomBytes } from 'node:crypto';
import { closeSync, copyFileSync, existsSync, fsyncSync, openSync, renameSync, rmSync } from 'node:fs';
import { parseJson } from '../../schemas/values/json.ts';
import { UserError } from '../../failures/user-error.ts';
import { linesIn, type Spool } from '../../objects/spool.ts';
import type { Version } from '../../objects/versions.ts';

// A stored format: a line of JSON for each key that runs have copied, in the order of the keys' bytes.

/** What can change on a version without making another. Each is missing where the version has none. */
export interface Attributes {
  /** A digest. */
  tags?: string;
  retention?: string;
  hold?: string;
}

export interface Copy {
  /** The original. Missing if it has left the source, or the copy differs from it. */
  of?: Version;
  is: Version;
  /** The run that last compared the copy with its original. */
  provedIn?: string;
  /** The tags and locks that the original and the copy last had in common. */
  has?: Attributes;
}

export const newRunId = (): string => randomBytes(6).toString('hex');

/** Earlier releases had shorter run ids, and their proof looked at neither checksums nor version ids. */
export const hasOldProof = ({ provedIn }: Copy): boolean => provedIn?.length === 8;

export interface JournalEntry {
  key: string;
  /** Oldest first. */
  copies: Copy[];
  /** Versions that are about to be sent, so that the next run knows what a killed run may have left. */
  sent?: { run: string; versions: Version[] };
  /** Sent earlier, and not seen to arrive. Up to the time `until`, such a write may still do so. */
  unanswered?: { until: number; versions: Version[] };
  /** Copies of ours that are about to be deleted. */
  removing?: Version[];
  /** The entry was written on the way back, so its source is the first run's destination. */
  isBack?: boolean;
}

/** An entry as a run in the other direction reads it. Only a proved copy may stand for its original. */
function reversed({ key, copies, isBack }: JournalEntry): JournalEntry {
  const turned = copies.flatMap(({ of, is, ...rest }) => (of && rest.provedIn ? [{ ...rest, of: is, is: of }] : []));
  return { key, copies: turned, isBack: !isBack || undefined };
}

/** What runs have put in one bucket of the destination. */
export class Journal {
  readonly #path: string;
  readonly #isBack: boolean;
  /** False after a Job, or a release that kept no journal. Copies are then recognised by id, date and stamp. */
  exists: boolean;

  /** `isValid`: the file is about these two buckets, and not about earlier ones of their name. */
  constructor(path: string, isValid: boolean, isBack = false) {
    this.#path = path;
    this.#isBack = isBack;
    this.exists = isValid && existsSync(path);
  }

  async *entries(): AsyncGenerator<JournalEntry> {
    for await (const line of this.exists ? linesIn(this.#path) : []) {
      const entry = parseJson(line) as JournalEntry | undefined;
      if (!Array.isArray(entry?.copies))
        throw new UserError(
          `--out: ${this.#path} is damaged: restore it, or delete it to compare the two sides afresh`,
        );
      yield Boolean(entry.isBack) === this.#isBack ? entry : reversed(entry);
    }
  }

  /** Replaces the file atomically. */
  save(entries: Spool<JournalEntry>): void {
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
