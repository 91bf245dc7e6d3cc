import pLimit, { type LimitFunction } from 'p-limit';
import { StsError } from './protocol.ts';

/** So many seconds of its rate may come at once, as when all its pods start. */
const BURST_SECONDS = 40;
const AT_ONCE = 16;
/** Tokens that the cluster's keys do not vouch for share this rate. */
const STRANGERS_A_SECOND = 5;

interface Share {
  left: number;
  countedAt: number;
  limit: LimitFunction;
}

/** Gives each namespace a rate and a queue of its own, so that one's flood delays no other. */
export class Shares {
  readonly #perSecond: number;
  readonly #shares = new Map<string | undefined, Share>();

  constructor(perSecond: number) {
    this.#perSecond = perSecond;
    setInterval(() => this.#forgetIdle(), 1000 * BURST_SECONDS).unref();
  }

  /** Throws if the namespace has used up its share. */
  take(namespace: string | undefined): LimitFunction {
    const perSecond = namespace === undefined ? STRANGERS_A_SECOND : this.#perSecond;
    const [now, most] = [performance.now(), namespace === undefined ? perSecond * 4 : perSecond * BURST_SECONDS];
    const share = this.#shares.get(namespace) ?? { left: most, countedAt: now, limit: pLimit(AT_ONCE) };
    this.#shares.set(namespace, share);
    share.left = Math.min(most, share.left + ((now - share.countedAt) * perSecond) / 1000);
    share.countedAt = now;
    if (share.left < 1 || share.limit.pendingCount >= most)
      throw new StsError('Throttling', 'too many requests: try again later');
    share.left--;
    return share.limit;
  }

  #forgetIdle(): void {
    for (const [namespace, { countedAt, limit }] of this.#shares)
      if (limit.activeCount === 0 && performance.now() - countedAt > 1000 * BURST_SECONDS)
        this.#shares.delete(namespace);
  }
}
