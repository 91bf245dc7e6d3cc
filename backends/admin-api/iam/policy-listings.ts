import { asFailure } from '../../../failures/failure.ts';
import type { JsonObject } from '../../../schemas/values/json.ts';
import { isWorthIt } from '../../contract/bulk.ts';

type Policies = Map<string, JsonObject>;

/** On a server with more users than this, a listing would take too long, and is never tried. */
const MOST_USERS = 2000;
const LONGEST_HOLD_UP_MS = 500;
/** After two slow listings in a row, the next waits this many times as long as the last took: an hour for each second. */
const SLOW_REST = 3600;
const REST_MS = 600_000;

/**
 * All of a server's policies in one call, for the resync. MinIO holds up signed requests while it reads them from disk,
 * so a listing is repeated only where it has proved short.
 */
export class PolicyListings {
  readonly #list: () => Promise<Policies>;
  readonly #now: () => number;
  #restsUntil = 0;
  #wasSlow = false;

  constructor(list: () => Promise<Policies>, now: () => number = () => performance.now()) {
    this.#list = list;
    this.#now = now;
  }

  /** Undefined where `wanted` policies are to be read one by one. `users`: how many the server has. */
  async take(wanted: number, users: number): Promise<Policies | undefined> {
    const startedAt = this.#now();
    if (users > MOST_USERS || !isWorthIt(wanted, users) || startedAt < this.#restsUntil) return undefined;
    let restMs = REST_MS;
    try {
      const policies = await this.#list();
      if (isWorthIt(wanted, policies.size)) restMs = 0;
      return policies;
    } catch (error) {
      // An unreachable server is listed again as soon as it is back, unless it was the listing that ran out of time.
      if (asFailure(error).reason === 'Unreachable') restMs = 0;
      return undefined;
    } finally {
      const tookMs = this.#now() - startedAt;
      const isSlow = tookMs > LONGEST_HOLD_UP_MS;
      if (isSlow && this.#wasSlow) restMs = SLOW_REST * tookMs;
      this.#wasSlow = isSlow;
      this.#restsUntil = this.#now() + restMs;
    }
  }
}
