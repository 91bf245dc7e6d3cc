// Whether a store of another cluster is at work. A heartbeat cannot tell: a cluster without an id has none, and one with an
// id goes on beating after that store is deleted. So a question is left in the store's ledger, and its next count removes it.
import type { RecordApi } from '../../../backends/contract/backend.ts';
import { HEARTBEAT_PREFIX } from '../../store/cluster-guard.ts';
import { QUESTION } from './entry-names.ts';

/** `asked`: it is too early to tell. */
export type Presence = 'answered' | 'asked' | 'silent';

/** One store's ledger in another cluster. */
export interface FarLedger {
  cluster: string;
  prefix: string;
}

interface Question {
  /** By our own clock, because clocks need not agree. */
  lastLookAt: number;
  silentMs: number;
  /** The latest time at which the store is known to have been at work. */
  heardAt: number | undefined;
}

export class RollCall {
  readonly #records: RecordApi;
  readonly #asker: string;
  readonly #patienceMs: number;
  readonly #questions = new Map<string, Question>();

  constructor(records: RecordApi, asker: string, patienceMs: number) {
    this.#records = records;
    this.#asker = asker;
    this.#patienceMs = patienceMs;
  }

  async presenceOf({ cluster, prefix }: FarLedger): Promise<Presence> {
    const bucket = HEARTBEAT_PREFIX + cluster;
    const key = prefix + QUESTION + this.#asker;
    const isOpen = (await this.#records.get(bucket, key)) !== undefined;
    if (!isOpen) await this.#records.put(bucket, key, '', false);

    const now = performance.now();
    const earlier = this.#questions.get(`${bucket}/${key}`);
    const sinceMs = earlier ? now - earlier.lastLookAt : 0;
    // A long gap between two looks may have been an outage of the server, in which nobody could answer.
    const silentMs = isOpen ? (earlier?.silentMs ?? 0) + Math.min(sinceMs, this.#patienceMs / 2) : 0;
    const heardAt = isOpen ? earlier?.heardAt : earlier?.lastLookAt;
    this.#questions.set(`${bucket}/${key}`, { lastLookAt: now, silentMs, heardAt });
    if (silentMs >= this.#patienceMs) return 'silent';
    return heardAt !== undefined && now - heardAt < this.#patienceMs ? 'answered' : 'asked';
  }
}
