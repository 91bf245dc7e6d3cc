import type { RecordApi } from '../../backends/backend.ts';
import { asFailure } from '../../failures/failure.ts';
import type { Item } from '../../schemas/items/all.ts';
import { isObject, parseJson } from '../../schemas/json.ts';
import { idOf, namespaceOf } from '../../schemas/resource.ts';
import { HEARTBEAT_PREFIX } from '../cluster-guard.ts';
import { digestOf } from '../digest.ts';
import { reconcilerOf } from '../kinds/reconcilers.ts';
import { resourceOf, type Entry, type Holding } from './holdings.ts';

// A stored format: `ledger/<the store's namespace>/<its name>/<digest of the entry>`, and `.off` once switched off.
const OFF = '.off';

export const isSwitchedOff = (name: string): boolean => name.endsWith(OFF);

function entryFor(item: Item, holding: Holding): Entry {
  return { kind: item.kind, namespace: namespaceOf(item), name: item.metadata.name, ...holding };
}

/** By name. */
export function entriesOf(item: Item): Map<string, Entry> {
  const entries = reconcilerOf(item)
    .accounting?.holdingsOf(item)
    .map((holding) => entryFor(item, holding));
  return new Map(entries?.map((entry) => [digestOf(entry), entry]));
}

/** A root key that may not keep a ledger still gets all else done. */
function unlessRefused(error: unknown): undefined {
  if (asFailure(error).severity !== 'permanent') throw error;
  return undefined;
}

/**
 * Which resource each key and each team's setting was made for. A key's name does not tell, not even which cluster's it
 * is. The ledger is kept on the server, so it outlives the cluster, and a restore of the server brings it back with the keys.
 */
export class Ledger {
  readonly #records: RecordApi;
  readonly #bucket: string;
  readonly #prefix: string;
  #names = new Set<string>();
  /** Only those that had to be read, which never change. */
  readonly #entries = new Map<string, Entry | undefined>();
  /** The names of those, by resource. After a restore every resource asks. */
  readonly #namesOf = new Map<string, Set<string>>();

  /** `cluster`: its id, or else the uid of its kube-system. */
  constructor(records: RecordApi, cluster: string, storeKey: string) {
    this.#records = records;
    this.#bucket = HEARTBEAT_PREFIX + cluster;
    this.#prefix = `ledger/${storeKey}/`;
  }

  /** Before a write that gives access. */
  async note(item: Item): Promise<void> {
    for (const [name, entry] of entriesOf(item)) await this.add(name, entry).catch(unlessRefused);
  }

  /** Whether a resource of the item's name had it. */
  async had(item: Item, holding: Holding): Promise<boolean> {
    const key = this.#prefix + digestOf(entryFor(item, holding));
    return (await this.#records.get(this.#bucket, key).catch(unlessRefused)) !== undefined;
  }

  /** What a resource of the item's name had, as far as the last count found that with no resource to hold it. */
  leftBy(item: Item): Holding[] {
    return [...(this.#namesOf.get(idOf(item)) ?? [])].flatMap((name) => this.#entries.get(name) ?? []);
  }

  #remember(name: string, entry: Entry | undefined): void {
    this.#entries.set(name, entry);
    if (!entry) return;
    const resource = resourceOf(entry);
    this.#namesOf.set(resource, (this.#namesOf.get(resource) ?? new Set<string>()).add(name));
  }

  #forget(name: string): void {
    const entry = this.#entries.get(name);
    this.#entries.delete(name);
    if (!entry) return;
    const names = this.#namesOf.get(resourceOf(entry));
    names?.delete(name);
    if (names?.size === 0) this.#namesOf.delete(resourceOf(entry));
  }

  async list(): Promise<string[]> {
    const keys = await this.#records.list(this.#bucket, this.#prefix);
    this.#names = new Set(keys.map((key) => key.slice(this.#prefix.length)));
    for (const name of this.#entries.keys()) if (!this.#names.has(name)) this.#forget(name);
    return [...this.#names];
  }

  /** Undefined for one that is gone, or that is not an entry. */
  async read(name: string): Promise<Entry | undefined> {
    if (!this.#entries.has(name)) {
      const fields = parseJson((await this.#records.get(this.#bucket, this.#prefix + name)) ?? '');
      const isEntry =
        isObject(fields) && [fields.kind, fields.namespace, fields.name].every((text) => typeof text === 'string');
      this.#remember(name, isEntry ? (fields as unknown as Entry) : undefined);
    }
    return this.#entries.get(name);
  }

  async add(name: string, entry: Entry): Promise<void> {
    if (this.#names.has(name)) return;
    const put = (mayBeFirst: boolean): Promise<void> =>
      this.#records.put(this.#bucket, this.#prefix + name, JSON.stringify(entry), mayBeFirst);
    // The bucket may have been deleted since it was listed.
    await (this.#names.size === 0 ? put(true) : put(false).catch(() => put(true)));
    this.#names.add(name);
  }

  async remove(name: string): Promise<void> {
    this.#names.delete(name);
    this.#forget(name);
    await this.#records.remove(this.#bucket, this.#prefix + name);
  }

  /** Keys are switched off once. Whoever gives them rights again after that means to. */
  async markSwitchedOff(name: string, entry: Entry, keys: string[]): Promise<void> {
    await this.remove(name + OFF);
    await this.add(name + OFF, { ...entry, keys });
    await this.remove(name);
  }
}
