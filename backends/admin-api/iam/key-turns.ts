import { createHash } from 'node:crypto';
import type { Keys } from '../../contract/backend.ts';

/** Up to this many keys are all tried in every resync. More take turns. */
const TRIED_IN_A_RESYNC = 40;
/** However many there are, each is tried once in this many resyncs. */
const LONGEST_ROUND = 8;

export type TryKey = (keys: Keys) => Promise<boolean>;

const digestOf = ({ accessKey, secretKey }: Keys): string =>
  createHash('sha256').update(`${accessKey} ${secretKey}`).digest('base64');

/**
 * No list shows that a key's secret was replaced on the server, and a request signed with the key costs a call. So keys
 * that have worked take turns. A key or a secret that is new to us, or that has just failed, is always tried.
 */
export class KeyTurns {
  readonly #tryKey: TryKey;
  /** By the digest of each key that worked when it was last tried, how many resyncs it still sits out. */
  #waits = new Map<string, number>();
  #newcomers = 0;

  constructor(tryKey: TryKey) {
    this.#tryKey = tryKey;
  }

  /** For one resync of `count` keys. A key that it does not ask about is forgotten. */
  forResync(count: number): TryKey {
    const round = Math.min(Math.ceil(count / TRIED_IN_A_RESYNC), LONGEST_ROUND);
    const [earlier, waits] = [this.#waits, new Map<string, number>()];
    this.#waits = waits;
    return async (keys) => {
      const digest = digestOf(keys);
      const wait = waits.get(digest) ?? earlier.get(digest);
      if (wait) {
        waits.set(digest, Math.min(wait, round) - 1);
        return true;
      }
      for (const known of [earlier, waits]) known.delete(digest);
      if (!(await this.#tryKey(keys))) return false;
      // Keys that come together are spread over the round.
      waits.set(digest, wait === undefined ? this.#newcomers++ % round : round - 1);
      return true;
    };
  }
}
