import type { LedgerEntry } from './holdings.ts';

// A stored format: `handed-over/<keyring>` holds the whole key of that keyring's latest entry, in any store's ledger.
const PREFIX = 'handed-over/';

/** The ledger's bucket. */
export interface Records {
  list(prefix: string): Promise<string[]>;
  get(key: string): Promise<string | undefined>;
  put(key: string, text: string): Promise<void>;
  remove(key: string): Promise<void>;
}

/**
 * Finds an entry by its keyring. Only keyrings that were ever handed over have such a pointer, since any other is named
 * after its resource. Entries are given by their whole keys.
 */
export class Handovers {
  readonly #records: Records;
  readonly #isHandedOver: (entry: LedgerEntry) => boolean;
  /** The entries whose pointer is known to be right, or not to be needed. */
  #checked = new Set<string>();

  constructor(records: Records, isHandedOver: (entry: LedgerEntry) => boolean) {
    this.#records = records;
    this.#isHandedOver = isHandedOver;
  }

  entryKeyOf(keyring: string): Promise<string | undefined> {
    return this.#records.get(PREFIX + keyring);
  }

  mayNeedPointer(key: string, { keyring }: LedgerEntry): boolean {
    return keyring !== undefined && !this.#checked.has(key);
  }

  /** A keyring that has come back to its namesake has a pointer to correct. */
  async pointTo(key: string, entry: LedgerEntry): Promise<void> {
    if (!this.mayNeedPointer(key, entry)) return;
    const found = await this.#records.get(PREFIX + entry.keyring);
    if (found === undefined ? this.#isHandedOver(entry) : found !== key)
      await this.#records.put(PREFIX + entry.keyring, key);
    this.#checked.add(key);
  }

  /** Given all that are held and on the server, one list spares `pointTo` a read for each. */
  async review(held: Map<string, LedgerEntry>): Promise<void> {
    this.#checked = new Set([...this.#checked].filter((key) => held.has(key)));
    const unchecked = [...held].filter(([key, entry]) => this.mayNeedPointer(key, entry));
    if (unchecked.length === 0) return;
    const pointers = new Set(await this.#records.list(PREFIX));
    for (const [key, entry] of unchecked)
      if (!pointers.has(PREFIX + entry.keyring) && !this.#isHandedOver(entry)) this.#checked.add(key);
  }
}
