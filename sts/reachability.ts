import { setTimeout as sleep } from 'node:timers/promises';
import type { BackingServer } from '../schemas/keys/sts.ts';

/** How long a server's answer is trusted. A server that has not answered is tried whenever the worker asks. */
const TRUSTED_MS = 600_000;
/** A server that hangs must not hold up the answer about the others. */
const LONGEST_WAIT_MS = 1000;

/** Which servers this process can reach. The worker cannot know that, since a network policy may treat the two differently. */
export class Reachability {
  readonly #answers: (server: BackingServer) => Promise<boolean>;
  readonly #known = new Map<string, { answers: boolean; at: number }>();
  readonly #trying = new Map<string, Promise<void>>();

  constructor(answers: (server: BackingServer) => Promise<boolean>) {
    this.#answers = answers;
  }

  /** By account, for those of `servers` that have been tried. */
  async of(servers: BackingServer[]): Promise<Record<string, boolean>> {
    const byAccount = new Map(servers.map((server) => [server.account, server]));
    for (const account of this.#known.keys()) if (!byAccount.has(account)) this.#known.delete(account);
    const tries = [...byAccount.values()].filter((server) => this.#isDue(server)).map((server) => this.#try(server));
    await Promise.race([Promise.all(tries), sleep(LONGEST_WAIT_MS, undefined, { ref: false })]);
    return Object.fromEntries([...this.#known].map(([account, { answers }]) => [account, answers]));
  }

  #isDue({ account }: BackingServer): boolean {
    const known = this.#known.get(account);
    return !this.#trying.has(account) && (!known?.answers || performance.now() - known.at > TRUSTED_MS);
  }

  #try(server: BackingServer): Promise<void> {
    const trying = this.#answers(server).then((answers) => {
      this.#known.set(server.account, { answers, at: performance.now() });
      this.#trying.delete(server.account);
    });
    this.#trying.set(server.account, trying);
    return trying;
  }
}
