import pLimit, { type LimitFunction } from 'p-limit';
import { StsError } from './protocol.ts';
import { getOrAdd } from '../schemas/values/maps.ts';

/** A namespace may use this many seconds of its rate at once, as when all its pods start. */
const BURST_SECONDS = 40;
const AT_ONCE = 16;
/** Tokens that the cluster's keys do not vouch for share this rate. */
const UNVERIFIED_A_SECOND = 5;

interface Allowance {
  left: number;
  countedAt: number;
  /** By the server that the work waits for. An idle queue is dropped. */
  queues: Map<string, LimitFunction>;
}

/** Runs `work` in the namespace's queue for `server`. Throws if that queue is full. */
export type InTurn = <T>(server: string, work: () => Promise<T>) => Promise<T>;

const throttling = (): StsError => new StsError('Throttling', 'too many requests: try again later');

/**
 * Gives each namespace a rate of its own, so that one's flood delays no other. It also has a queue for each server that
 * it waits for, so that a store that hangs delays none of its other stores.
 */
export class RateLimits {
  readonly #perSecond: number;
  readonly #allowances = new Map<string | undefined, Allowance>();

  constructor(perSecond: number) {
    this.#perSecond = perSecond;
    setInterval(() => this.#forgetIdle(), 1000 * BURST_SECONDS).unref();
  }

  /** Throws if the namespace has used up its share. */
  take(namespace: string | undefined): InTurn {
    const perSecond = namespace === undefined ? UNVERIFIED_A_SECOND : this.#perSecond;
    const [now, most] = [performance.now(), namespace === undefined ? perSecond * 4 : perSecond * BURST_SECONDS];
    const share = getOrAdd(this.#allowances, namespace, () => ({ left: most, countedAt: now, queues: new Map() }));
    share.left = Math.min(most, share.left + ((now - share.countedAt) * perSecond) / 1000);
    share.countedAt = now;
    if (share.left < 1) throw throttling();
    share.left--;
    return async (server, work) => {
      const queue = getOrAdd(share.queues, server, () => pLimit(AT_ONCE));
      if (queue.pendingCount >= most) throw throttling();
      return queue(work);
    };
  }

  #forgetIdle(): void {
    for (const [namespace, { countedAt, queues }] of this.#allowances) {
      for (const [server, queue] of queues) if (queue.activeCount === 0) queues.delete(server);
      if (queues.size === 0 && performance.now() - countedAt > 1000 * BURST_SECONDS) this.#allowances.delete(namespace);
    }
  }
}
