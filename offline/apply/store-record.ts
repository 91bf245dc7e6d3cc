import { randomUUID } from 'node:crypto';
import { isDeepStrictEqual as equal } from 'node:util';
import type { Backend } from '../../backends/contract/backend.ts';
import { entryOf, idOfEntry, inOrder, type RecordEntry } from '../../engine/record/entries.ts';
import {
  DAMAGED,
  newSealKey,
  RecordFile,
  type Contents,
  type SealKey,
  type Snapshot,
} from '../../engine/record/record.ts';
import type { Item } from '../../schemas/kinds/items.ts';
import { defined, stableJson } from '../../schemas/values/json.ts';
import type { KeyStatus } from '../../schemas/keys/keys.ts';
import { idOf } from '../../schemas/resource.ts';
import { claimsSomething } from '../../schemas/status.ts';
import { StoreHold } from './hold.ts';
import { asFailure } from '../../failures/failure.ts';

export interface RecordOptions {
  rotate?: boolean;
  prove?: boolean;
  newRecord?: boolean;
  takeoverAfter: number;
  /** For migrate. `moves`: the items are those that are due. `names`: they are those of its manifest, and only recorded. */
  migration?: 'moves' | 'names';
}

type Settings = Omit<Contents, 'entries'>;
type Flags = Pick<RecordEntry, 'adopts' | 'isMigrating'>;

/** One store's record, for the length of one run. */
export class StoreRecord {
  /** The contents as the run found them. Undefined if there was no record. */
  readonly found: Contents | undefined;
  readonly hold: StoreHold;
  readonly settings: Settings;
  readonly #file: RecordFile;
  readonly #snapshot: Snapshot;
  readonly #isMigration: boolean;
  readonly #sealKey: SealKey;
  readonly #comparesAndSwaps: boolean;
  readonly #entries: Map<string, RecordEntry>;
  /** For each item that has made a key, its status from just before. */
  readonly #issuing = new Map<string, KeyStatus>();
  /** By item, the entry that the server has. */
  #saved = new Map<string, RecordEntry>();
  #hasSealKey: boolean;

  private constructor(
    backend: Backend,
    file: RecordFile,
    snapshot: Snapshot,
    sealKey: SealKey | undefined,
    { rotate, prove, newRecord, takeoverAfter, migration }: RecordOptions,
  ) {
    try {
      this.found = file.contentsOf(snapshot, sealKey);
    } catch (error) {
      if (!newRecord || asFailure(error).details.code !== DAMAGED) throw error;
    }
    const { entries = [], ...settings } = this.found ?? {};
    this.settings = settings;
    if (rotate) this.settings.rotation = randomUUID();
    if (prove) this.settings.proofRequest = randomUUID();
    this.#entries = new Map(entries.map((entry) => [idOfEntry(entry), entry]));
    this.#file = file;
    this.#isMigration = migration !== undefined;
    this.#snapshot = snapshot;
    this.#sealKey = sealKey ?? newSealKey();
    this.#hasSealKey = sealKey !== undefined;
    this.#comparesAndSwaps = backend.capabilities.comparesAndSwaps ?? false;
    this.hold = new StoreHold(file, snapshot, takeoverAfter, this.#comparesAndSwaps);
  }

  /** Throws if the record cannot be believed. Undefined if it must be read again. */
  static async of(
    backend: Backend,
    file: RecordFile,
    snapshot: Snapshot,
    options: RecordOptions,
  ): Promise<StoreRecord | undefined> {
    const sealKey = await file.readSealKey();
    // Another run may have ended between the two reads.
    const isBehind = (sealKey?.serial ?? 0) > (snapshot.document.contents?.serial ?? 0);
    if (isBehind && (await file.read()).stored?.text !== snapshot.stored?.text) return undefined;
    return new StoreRecord(backend, file, snapshot, sealKey, options);
  }

  /** No run of `apply` has had the store yet, or since a worker did, so what the files name is adopted. */
  get isFirst(): boolean {
    return this.settings.isApplied !== true;
  }

  /** A secret that is the same in every run, until `--rotate`. */
  get salt(): string {
    return `${this.#sealKey.secret} ${this.settings.rotation ?? ''}`;
  }

  get entries(): RecordEntry[] {
    return [...this.#entries.values()];
  }

  entryFor(item: Item): RecordEntry | undefined {
    return this.#entries.get(idOf(item));
  }

  put(entry: RecordEntry): void {
    this.#entries.set(idOfEntry(entry), defined(entry));
  }

  note(item: Item, flags?: Flags): void {
    const { adopts, isMigrating } = flags ?? this.entryFor(item) ?? {};
    const { issuing, keys, rotatedFor }: KeyStatus = item.status ?? {};
    if (issuing) this.#issuing.set(idOf(item), { issuing, keys, rotatedFor });
    const isSettled = item.status?.phase === 'Ready';
    // A bucket that is in transit must not count as its Bucket's yet.
    const status = this.#isMigration ? { ...item.status, ownerMark: undefined } : item.status;
    this.put({ ...entryOf({ ...item, status }), adopts: isSettled ? undefined : adopts, isMigrating });
  }

  forget(id: string): void {
    this.#entries.delete(id);
  }

  isSaved(item: Item): boolean {
    const entry = this.entryFor(item);
    return this.hold.isTaken && equal(this.#saved.get(idOf(item)), entry && this.#whileRunning(entry));
  }

  /** Whether the server's record is not what this run would leave. */
  get isOutdated(): boolean {
    const contents = this.#contents(this.entries);
    if (this.found) return this.#snapshot.hold !== undefined || stableJson(contents) !== stableJson(this.found);
    return this.#snapshot.stored !== undefined || this.#sealKey.serial > 0 || contents.entries.length > 0;
  }

  /** Takes the hold, and saves no more than the run has found: another store may turn out to be taken. */
  async take(): Promise<void> {
    await this.hold.keep((hold) => this.#file.textOf(this.found, this.#sealKey, hold));
    if (this.#hasSealKey) return;
    const startedAt = performance.now();
    // Read again: that a server has no bucket tags shows only once the record's bucket is there.
    if ((await this.#file.readSealKey()) === undefined) await this.#file.writeSealKey(this.#sealKey);
    // Without compare-and-swap, another store's first run may be writing the same key.
    if (!this.#comparesAndSwaps) await this.hold.waitForRivals(startedAt);
    const stored = await this.#file.readSealKey();
    // Digests have already been made with this run's key, so the run starts again with the stored key.
    if (stored !== undefined && stored.secret !== this.#sealKey.secret) {
      await this.release(false);
      throw this.hold.lose();
    }
    this.#hasSealKey = true;
  }

  async save(): Promise<void> {
    const entries = this.entries.map((entry) => this.#whileRunning(entry));
    const contents = { ...this.#contents(entries), serial: this.#lastSerial + 1 };
    await this.hold.keep((hold) => this.#file.textOf(contents, this.#sealKey, hold));
    this.#saved = new Map(entries.map((entry) => [idOfEntry(entry), entry]));
  }

  /** `hasRun`: the run got past its first save. Otherwise the record is left as it was found. */
  async release(hasRun: boolean): Promise<void> {
    const serial = this.#lastSerial + 2;
    const contents = hasRun ? { ...this.#contents(this.entries), serial } : this.found;
    await this.hold.release(contents && this.#file.textOf(contents, this.#sealKey));
    // If this fails, the next run that writes catches up.
    if (hasRun) await this.#file.writeSealKey({ ...this.#sealKey, serial }).catch(() => undefined);
  }

  get #lastSerial(): number {
    return Math.max(this.found?.serial ?? 0, this.#sealKey.serial);
  }

  /** A new key counts as handed over only when the run ends, because a machine that dies takes its file along. */
  #whileRunning(entry: RecordEntry): RecordEntry {
    const before = this.#issuing.get(idOfEntry(entry));
    return before ? { ...entry, status: defined({ ...entry.status, ...before }) } : entry;
  }

  #contents(entries: RecordEntry[]): Contents {
    const kept = entries.filter(({ status, adopts }) => adopts ?? claimsSomething(status));
    return defined({ ...this.settings, entries: inOrder(kept) });
  }
}
