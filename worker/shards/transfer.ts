import { KeyedLock } from '../../concurrency/keyed-lock.ts';
import { Failure } from '../../failures/failure.ts';
import type { ObjectStore } from '../../schemas/kinds/object-store/object-store.ts';
import { keyOf } from '../../schemas/resource.ts';
import type { Services } from '../controllers/services.ts';
import type { LeaderLease } from '../../kube/lease.ts';
import { ObjectWriter } from '../../kube/writes.ts';
import { holderOf } from './assignment.ts';
import { getOrAdd } from '../../schemas/values/maps.ts';

const LOOK_AGAIN_MS = 1000;

/**
 * Moves stores between shards. `status.shard` names a store's one writer, and only whoever has that shard's Lease
 * changes it: its own leader, once its work on the store has ended, or another when no leader renews the Lease.
 */
export class Transfers {
  readonly #services: Services;
  readonly #leaseOf: (index: number) => LeaderLease;
  readonly #leases = new Map<number, LeaderLease>();
  readonly #locks = new KeyedLock();

  constructor(services: Services, leaseOf: (index: number) => LeaderLease) {
    this.#services = services;
    this.#leaseOf = leaseOf;
  }

  /** For a store that is not open to us: takes the next step of its move, if that is ours to take. */
  async advance(store: ObjectStore): Promise<Failure | undefined> {
    const { shard } = this.#services.view;
    const [holder, wanted] = [holderOf(store), shard.wantedFor(keyOf(store))];
    if (holder === wanted || ![holder, wanted].includes(shard.index)) return undefined;
    if (holder === shard.index) await this.#services.dispatcher.finished(keyOf(store));
    if (holder === undefined || holder === shard.index) return this.#give(store, wanted).then(() => undefined);
    if (await this.#whileAbsent(holder, () => this.#give(store, wanted))) return undefined;
    const message = `waiting for shard ${holder} to give the store up`;
    return new Failure('transient', 'Progressing', message, { retryAfterMs: LOOK_AGAIN_MS });
  }

  /** Fails as stale if the store has changed since it was judged. */
  async #give(store: ObjectStore, shard: number): Promise<void> {
    const { client, view, events } = this.#services;
    await new ObjectWriter(client, view.stores, store).setStatus({ ...store.status, shard });
    const from = holderOf(store);
    if (from !== undefined)
      events.record(store, { type: 'Normal', reason: 'ShardChanged', message: `moved from shard ${from} to ${shard}` });
  }

  #whileAbsent(holder: number, work: () => Promise<void>): Promise<boolean> {
    const lease = getOrAdd(this.#leases, holder, () => this.#leaseOf(holder));
    return this.#locks.hold(String(holder), () => lease.borrow(work));
  }
}
