import type { SharedRead } from '../../concurrency/shared-read.ts';
import type { Deployment } from './deployment.ts';

/**
 * The versions that a server last gave. It is slow to describe itself while a node is down, and work on keys must not
 * wait for that. A worker asks at each check of the store.
 */
export class KnownVersions {
  /** Undefined until the server has been asked. */
  last: string[] | undefined;
  readonly #deployment: SharedRead<Deployment>;

  constructor(deployment: SharedRead<Deployment>) {
    this.#deployment = deployment;
  }

  async refresh(): Promise<string[]> {
    this.last = (await this.#deployment.recent()).versions;
    return this.last;
  }

  /** Asks only the first time. Empty if the server does not tell. */
  async get(): Promise<string[]> {
    return this.last ?? this.refresh().catch(() => []);
  }
}
