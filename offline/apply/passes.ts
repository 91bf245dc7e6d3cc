// The order in which one run takes its items.
import type { Backend } from '../../backends/contract/backend.ts';
import { inBulk, isWorthIt } from '../../backends/contract/bulk.ts';
import type { ItemOutcome, MemoryHost } from '../memory-host.ts';
import { transient } from '../../failures/failure.ts';
import { ITEM_KINDS, nameOf, type Item } from '../../schemas/kinds/items.ts';
import { inputsOf, storeKeyOf } from '../../schemas/kinds/definitions.ts';
import { persist } from './persist.ts';
import { objectKey } from '../../schemas/resource.ts';
import type { Reason } from '../../schemas/reasons/reasons.ts';
import { writersOf } from '../generated-secrets.ts';

export interface Work {
  host: MemoryHost;
  /** What the files have. */
  declared: Item[];
  /** What they no longer have. */
  leaving: Item[];
  /** By store. */
  backends: Map<string, Backend>;
  deadline: number;
  /** Told each time that an item has been taken as far as it goes for now. */
  tried(outcome: ItemOutcome): void;
}

const MOST_ROUNDS = 8;
const HELD: Reason[] = ['InUse', 'NameConflict', 'SecretConflict'];

/** Makes many new buckets without reading each back. Resolves to a backend that reads them all back at once. */
async function makeBuckets(host: MemoryHost, buckets: Item[], backend: Backend): Promise<Backend | undefined> {
  const bulk = inBulk(backend, () => ({ buckets: buckets.length, identities: 0 }));
  const mayPay = bulk.buckets.isExported !== undefined && isWorthIt(buckets.length, 0);
  const listed = mayPay && (await backend.buckets.list().catch(() => undefined));
  if (!listed || !isWorthIt(buckets.length, listed.length)) return undefined;
  const existing = new Set(listed);
  const isNew = (item: Item): boolean => !existing.has(nameOf(item)) && !host.usesOthers(item);
  let isInTrouble = false;
  // The rest are left to the usual way, which waits and tries again.
  const beforeWrite = (): Promise<void> =>
    isInTrouble ? Promise.reject(transient('Progressing', 'it is tried again')) : Promise.resolve();
  const make = async (item: Item): Promise<void> => {
    const { failure } = await host.reconcile(item, { onlyWrites: true, beforeWrite });
    isInTrouble ||= failure?.parts.some(({ reason }) => reason !== 'Progressing') ?? false;
  };
  await Promise.all(buckets.filter(isNew).map(make));
  return bulk;
}

/** Runs every item to its end, as a worker would. */
export class Passes {
  readonly #work: Work;
  readonly #outcomes = new Map<Item, ItemOutcome>();
  /** When each item's last try began. */
  readonly #triedAt = new Map<Item, number>();
  /** By key, when each generated Secret was last written. */
  readonly #writtenAt = new Map<string, number>();

  constructor(work: Work) {
    this.#work = work;
  }

  async run(): Promise<ItemOutcome[]> {
    const { host, declared, leaving } = this.#work;
    // Closing access comes first, and waits for no retry.
    await this.#remove(0);
    const exports = await this.#makeBuckets();
    const exportFor = (item: Item): Backend | undefined =>
      item.kind === 'Bucket' ? exports.get(storeKeyOf(item)) : undefined;
    await host.inOrder(declared, (item) => this.#apply(item, this.#work.deadline, exportFor(item)));

    // A leaving item may have waited for a declared item, or the other way round.
    for (let round = 0; round < MOST_ROUNDS; round++) {
      const before = this.#progress();
      await this.#remove(this.#work.deadline);
      const due = declared.filter(
        (item) => host.isDue(item) || this.#hasNewSecret(item) || this.#isHeldByAnother(item),
      );
      await host.inOrder(due, (item) => this.#apply(item, this.#work.deadline));
      if (this.#progress() === before) break;
    }
    const all = [...declared, ...leaving];
    return all.flatMap((item) => this.#outcomes.get(item) ?? []);
  }

  /** Whether it failed on a key that a tier used, or a name that a leaving item had. Either may be free by now. */
  #isHeldByAnother(item: Item): boolean {
    return this.#outcomes.get(item)?.failure?.parts.some(({ reason }) => HELD.includes(reason)) ?? false;
  }

  /** Whether a Secret that it reads was written since its last try, as when a tier's remote key is rotated. */
  #hasNewSecret(item: Item): boolean {
    if (this.#writtenAt.size === 0) return false;
    const triedAt = this.#triedAt.get(item) ?? 0;
    const writtenAt = (name: string): number => this.#writtenAt.get(objectKey(item.metadata.namespace, name)) ?? 0;
    return inputsOf(item).some(({ kind, name }) => kind === 'Secret' && writtenAt(name) > triedAt);
  }

  #progress(): number {
    return [...this.#outcomes.values()].reduce((sum, { actions, isGone }) => sum + actions.length + Number(isGone), 0);
  }

  async #makeBuckets(): Promise<Map<string, Backend | undefined>> {
    const { host, declared, backends } = this.#work;
    const onStore = async ([key, backend]: [string, Backend]): Promise<[string, Backend | undefined]> => {
      const buckets = declared.filter((item) => item.kind === 'Bucket' && storeKeyOf(item) === key);
      return [key, await makeBuckets(host, buckets, backend)];
    };
    return new Map(await Promise.all([...backends].map(onStore)));
  }

  /** Items that use others are removed first. */
  async #remove(deadline: number): Promise<void> {
    for (const kind of ITEM_KINDS.toReversed()) {
      const left = this.#work.leaving.filter((item) => item.kind === kind && !this.#outcomes.get(item)?.isGone);
      await Promise.all(left.map((item) => this.#apply(item, deadline)));
    }
  }

  async #apply(item: Item, deadline: number, exported?: Backend): Promise<void> {
    const { host } = this.#work;
    let tries = 0;
    const actionsBefore = this.#outcomes.get(item)?.actions.length ?? 0;
    const attempt = (): Promise<ItemOutcome> => {
      this.#triedAt.set(item, performance.now());
      return host.reconcile(item, tries++ === 0 ? { inBulk: () => exported } : {});
    };
    const outcome = await persist(`${item.kind} ${nameOf(item)}`, deadline, attempt);
    this.#outcomes.set(item, outcome);
    if (outcome.actions.slice(actionsBefore).some(({ category }) => category === 'inCluster'))
      for (const key of writersOf([item]).keys()) this.#writtenAt.set(key, performance.now());
    this.#work.tried(outcome);
  }
}
