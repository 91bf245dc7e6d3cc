import pLimit from 'p-limit';
import { asFailure, type Failure } from '../../failures/failure.ts';
import type { Item } from '../../schemas/kinds/items.ts';
import { storeKeyOf } from '../../schemas/kinds/definitions.ts';
import { idOf } from '../../schemas/resource.ts';
import type { StoreRecord } from './store-record.ts';
import { unless } from '../../failures/overlook.ts';

/** A hold lasts for half the takeover, and so outlasts the wait for the next renewal. */
const RENEWALS_PER_TAKEOVER = 3;

const unlessPermanent = unless(({ severity }) => severity === 'permanent');

/**
 * Keeps the statuses of one run in the records of its stores. It holds none of them until the first write, and then all,
 * so a run with nothing to do writes nothing, and no two runs wait for each other.
 */
export class Keeper {
  /** By store, what keeps the run from writing for good. */
  readonly refusals = new Map<string, Failure>();
  /** All stores were held, so the run may have changed a server. */
  hasStarted = false;
  readonly #records: Map<string, StoreRecord>;
  readonly #takeoverMs: number;
  readonly #oneAtATime = pLimit(1);
  #hasEnded = false;
  #beats: NodeJS.Timeout | undefined;
  #renewing: Promise<void> | undefined;

  constructor(records: Map<string, StoreRecord>, takeoverMs: number) {
    this.#records = new Map([...records].sort(([a], [b]) => (a < b ? -1 : 1)));
    this.#takeoverMs = takeoverMs;
  }

  /** Another run came first, and this one has changed nothing. What it has read is out of date. */
  get mustStartAgain(): boolean {
    return !this.hasStarted && [...this.#records.values()].some(({ hold }) => hold.isLost);
  }

  note(item: Item): void {
    this.#recordOf(item).note(item);
  }

  forget(item: Item): void {
    this.#recordOf(item).forget(idOf(item));
  }

  /** Whether the item can write without a `save`. */
  isSaved(item: Item): boolean {
    return this.hasStarted && this.#recordOf(item).isSaved(item);
  }

  /** Saves all that was noted. */
  save(): Promise<void> {
    return this.#oneAtATime(async () => {
      if (this.#hasEnded) return;
      const [refusal] = this.refusals.values();
      if (refusal) throw refusal;
      if (!this.hasStarted) await this.#start();
      for (const [key, record] of this.#records) await this.#noting(key, record.save());
    });
  }

  /** Throws if writing is no longer allowed. */
  async beforeWrite(item: Item): Promise<void> {
    if (!this.#recordOf(item).hold.isFresh) await this.#renew();
  }

  /** Saves what the run has come to, and lets the next one in. It may be called again after a failure. */
  async finish(): Promise<void> {
    const records = [...this.#records];
    const isOutdated = records.some(([, record]) => record.isOutdated);
    await this.#oneAtATime(async () => {
      if (!this.hasStarted && this.refusals.size === 0 && isOutdated) await this.#start().catch(unlessPermanent);
      this.stop();
      for (const [key, record] of records.filter(([, { hold }]) => hold.isTaken))
        await this.#noting(key, record.release(this.hasStarted)).catch(unlessPermanent);
    });
  }

  stop(): void {
    this.#hasEnded = true;
    clearInterval(this.#beats);
  }

  async #start(): Promise<void> {
    for (const [key, record] of this.#records) await this.#noting(key, record.take());
    this.hasStarted = true;
    // A beat that fails shows at the next write.
    const beat = (): void => void this.#renew().catch(() => undefined);
    this.#beats = setInterval(beat, this.#takeoverMs / RENEWALS_PER_TAKEOVER).unref();
  }

  #renew(): Promise<void> {
    return (this.#renewing ??= this.save().finally(() => (this.#renewing = undefined)));
  }

  async #noting(store: string, work: Promise<void>): Promise<void> {
    try {
      await work;
    } catch (error) {
      const failure = asFailure(error);
      if (failure.severity === 'permanent') this.refusals.set(store, failure);
      throw failure;
    }
  }

  #recordOf(item: Item): StoreRecord {
    return this.#records.get(storeKeyOf(item)) as StoreRecord;
  }
}
