import { createHash } from 'node:crypto';
import type { Keys } from '../../contract/backend.ts';

/** Up to this many keys are all tried in every resync. More take turns. */
const TRIED_IN_A_RESYNC = 40;
/** However many keys there are, each is tried at least once in this many resyncs. */
const LONGEST_ROUND = 8;

export type TryKey = (keys: Keys) => Promise<boolean>;

interface Turn {
  /** How many resyncs the key still sits out. */
  wait: number;
  /** The number of the last resync that asked about it. */
  askedIn: number;
}

const digestOf = ({ accessKey, secretKey }: Keys): string =>
  createHash('sha256').update(`${accessKey} ${secretKey}`).digest('base64');

/**
 * No list shows that a key's secret was replaced on the server, and a request signed with the key costs a call. So keys
 * that have worked take turns. A key or a secret that is new to us, or that has just failed, is always tried.
 */
export class KeyTurns {
  readonly #tryKey: TryKey;
  /** By the digest of each key that worked when it was last tried. */
  readonly #turns = new Map<string, Turn>();
  #resyncs = 0;
  #newcomers = 0;

  constructor(tryKey: TryKey) {
    this.#tryKey = tryKey;
  }

  /** For one resync of `count` keys. Forgets the keys that no resync has asked about for a whole round. */
  forResync(count: number): TryKey {
    const round = Math.min(Math.ceil(count / TRIED_IN_A_RESYNC), LONGEST_ROUND);
    const askedIn = ++this.#resyncs;
    for (const [digest, turn] of this.#turns) if (askedIn - turn.askedIn > LONGEST_ROUND) this.#turns.delete(digest);
    return async (keys) => {
      const digest = digestOf(keys);
      const { wait } = this.#turns.get(digest) ?? {};
      if (wait) {
        this.#turns.set(digest, { wait: Math.min(wait, round) - 1, askedIn });
        return true;
      }
      this.#turns.delete(digest);
      if (!(await this.#tryKey(keys))) return false;
      // New keys get different waits, so that they are not all due in the same resync.
      this.#turns.set(digest, { wait: wait === undefined ? this.#newcomers++ % round : round - 1, askedIn });
      return true;
    };
  }
}
