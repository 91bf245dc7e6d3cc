// A record has the statuses of one store's items, on the store's own server.
import { randomBytes } from 'node:crypto';
import type { Backend, StoredRecord } from '../../backends/contract/backend.ts';
import { RECORDS_BUCKET } from '../../backends/own-buckets.ts';
import { asFailure, permanent, together, type Failure } from '../../failures/failure.ts';
import { ITEMS } from '../../schemas/kinds/items.ts';
import { isObject, parseJson } from '../../schemas/values/json.ts';
import type { TierUse } from '../../schemas/kinds/object-store/object-store.ts';
import type { Risk } from '../../schemas/kinds/object-store/risks.ts';
import { digestOf, keyedDigest } from '../../schemas/values/digest.ts';
import type { RecordEntry } from './entries.ts';

// Stored formats.
const FORMAT = 1;
const PREFIX = 'applied/';

/** A hold is not sealed, so whoever may write objects can put any time there. */
const LONGEST_TAKEOVER_MS = 3_600_000;
/** A server tells an object's age in whole seconds. */
const AGE_STEP_MS = 1000;

/** In a failure's `code`. */
export const DAMAGED = 'DamagedRecord';

export interface Contents {
  entries: RecordEntry[];
  /** It grows with each run that writes. */
  serial?: number;
  /** Unset while only `migrate` or a worker has written it. */
  isApplied?: boolean;
  /** Digests of the workers' records that it has taken over. */
  takenOver?: string[];
  /** As in the store's status. */
  tiers?: TierUse[];
  acceptRisks?: Risk[];
  /** New at each `--rotate`, which makes every Secret look changed. */
  rotation?: string;
  /** New at each `--prove`. */
  proofRequest?: string;
}

/** The run that may write to the store. */
export interface Hold {
  run: string;
  /** For people. */
  by: string;
  /** Different at every write. */
  beat: number;
  /** After this much silence, the run counts as dead. */
  takeoverMs: number;
}

interface Document {
  format: number;
  hold?: Hold;
  /** Missing until the first run has the seal's key. */
  contents?: Contents;
  /** Whoever may write objects can change a record. The seal shows that an administrator wrote it. */
  seal?: string;
}

/** A record as it was read. It is not known yet whether its contents can be believed. */
export interface Snapshot {
  stored: StoredRecord | undefined;
  document: Partial<Document>;
  hold: Hold | undefined;
}

/** A stored format: 64 hex digits of a secret, and then those of `serial`. */
export interface SealKey {
  /** Empty where the server keeps none, so that a seal shows only damage. */
  secret: string;
  /** The serial of the last record that a run left. It exposes a record that was deleted, or put back from earlier. */
  serial: number;
}

export const newSealKey = (): SealKey => ({ secret: randomBytes(32).toString('hex'), serial: 0 });

function holdIn({ hold }: Partial<Document>): Hold | undefined {
  return typeof hold?.by === 'string' && typeof hold.takeoverMs === 'number'
    ? { ...hold, takeoverMs: Math.min(hold.takeoverMs, LONGEST_TAKEOVER_MS) }
    : undefined;
}

export function snapshotOf(stored: StoredRecord | undefined): Snapshot {
  const fields = stored && parseJson(stored.text);
  const document = isObject(fields) ? fields : {};
  return { stored, document, hold: holdIn(document) };
}

/** The hold of a run that may still be at work. */
export function liveHold({ hold, stored }: Snapshot): Hold | undefined {
  return hold && (stored?.ageMs ?? 0) < hold.takeoverMs + AGE_STEP_MS ? hold : undefined;
}

/** The keys of the stores that have a record on the server. */
export async function storesWithRecord({ records }: Backend): Promise<string[]> {
  return (await records.list(RECORDS_BUCKET, PREFIX)).map((key) => key.slice(PREFIX.length));
}

/** One record's place on the server. By default that of `apply`. */
export class RecordFile {
  readonly #backend: Backend;
  readonly #storeKey: string;
  readonly #bucket: string;
  readonly #key: string;

  constructor(backend: Backend, storeKey: string, bucket: string = RECORDS_BUCKET) {
    this.#backend = backend;
    this.#storeKey = storeKey;
    this.#bucket = bucket;
    this.#key = PREFIX + storeKey;
  }

  async read(): Promise<Snapshot> {
    return snapshotOf(await this.#allowed(this.#backend.records.read(this.#bucket, this.#key)));
  }

  /** Fails as stale if the record is no longer `replaces`, on servers that can tell. */
  write(text: string, replaces: StoredRecord | undefined): Promise<StoredRecord | undefined> {
    return this.#allowed(this.#backend.records.write(this.#bucket, text, replaces, undefined, this.#key));
  }

  remove(): Promise<void> {
    return this.#backend.records.remove(this.#bucket, this.#key);
  }

  /** Undefined until one is made. */
  async readSealKey(): Promise<SealKey | undefined> {
    const { seals } = this.#backend;
    const value = seals ? await this.#allowed(seals.read(digestOf(this.#storeKey))) : '';
    return value === undefined
      ? undefined
      : { secret: value.slice(0, 64), serial: parseInt(value.slice(64) || '0', 16) };
  }

  async writeSealKey({ secret, serial }: SealKey): Promise<void> {
    const { seals } = this.#backend;
    if (!seals || (seals.isShared && serial > 0)) return;
    await this.#allowed(seals.write(digestOf(this.#storeKey), secret + serial.toString(16)));
  }

  textOf(contents: Contents | undefined, sealKey: SealKey, hold?: Hold): string {
    const seal = contents && this.#sealOf(contents, sealKey);
    return JSON.stringify({ format: FORMAT, hold, seal, contents } satisfies Document);
  }

  /** Undefined if there is no record. Throws if it cannot be believed. */
  contentsOf({ stored, document }: Snapshot, sealKey: SealKey | undefined): Contents | undefined {
    const contents = stored && this.#sealedIn(document, sealKey);
    const isOld = this.#bucket === RECORDS_BUCKET && (contents?.serial ?? 0) < (sealKey?.serial ?? 0);
    if (isOld) throw this.#damaged(contents ? 'is older than the one that the last run left' : 'is gone');
    return contents;
  }

  #sealedIn({ format, contents, seal, hold }: Partial<Document>, sealKey: SealKey | undefined): Contents | undefined {
    if (typeof format === 'number' && format > FORMAT) throw this.#newer();
    if (format !== FORMAT || !(contents ?? hold)) throw this.#damaged('cannot be read');
    if (!contents) return undefined;
    if (sealKey === undefined) throw this.#damaged('cannot be checked, because the key of its seal is gone');
    if (seal !== this.#sealOf(contents, sealKey)) throw this.#damaged('was changed by something other than Tenantry');
    if (contents.entries.some(({ kind }) => !Object.hasOwn(ITEMS, kind))) throw this.#newer();
    return contents;
  }

  #sealOf(contents: Contents, { secret }: SealKey): string {
    return keyedDigest(secret, JSON.stringify([this.#storeKey, contents]));
  }

  get #title(): string {
    return `the record ${this.#bucket}/${this.#key}`;
  }

  #damaged(how: string): Failure {
    const fix =
      'Restore its latest version, or pass --new-record, which adopts what the files name and removes nothing';
    return permanent('UnusableRecord', `${this.#title} ${how}. ${fix}`).with({ code: DAMAGED });
  }

  #newer(): Failure {
    return permanent('UnusableRecord', `${this.#title} is from a newer version of Tenantry: use that version`);
  }

  async #allowed<T>(call: Promise<T>): Promise<T> {
    try {
      return await call;
    } catch (error) {
      const { reason, message } = asFailure(error);
      if (reason !== 'AccessDenied') throw error;
      const { seals, capabilities } = this.#backend;
      const onBucket = `s3:CreateBucket, ListBucket, GetObject, PutObject and DeleteObject on the bucket ${capabilities.isGeneric ? 'tnt--records-*' : this.#bucket}`;
      const rights = seals
        ? `${onBucket}, and ${seals.rights}`
        : 'GetBucketInfo, CreateBucket, ListKeys, GetKeyInfo, CreateKey and AllowBucketKey';
      const refusal = `the root key may not keep the record of what was applied, which needs ${rights}`;
      // The server's own words may blame a proxy.
      throw together([permanent(reason, refusal), permanent(reason, message)]) as Failure;
    }
  }
}
