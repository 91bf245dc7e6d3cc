import type { Backend } from '../../backends/contract/backend.ts';
import { SharedRead } from '../../concurrency/shared-read.ts';
import { stale } from '../../failures/failure.ts';
import { ClusterGuard, type ClusterIdentity } from './cluster-guard.ts';
import type { ObjectStore } from '../../schemas/kinds/object-store/object-store.ts';
import type { Ledger } from '../keys/accounting/ledger.ts';

/** A stored format. It stands in for a server's id where that is not known. */
export const addressId = (endpoint: string): string => `at ${new URL(endpoint).origin}`;

/** A burst of writes shares one question of who is answering. */
const ID_REUSE_MS = 2000;

export interface OpenStore {
  store: ObjectStore;
  session: ServerSession;
  clusterId: string | undefined;
  ledger?: Ledger;
}

/** A store's server: who it is, and whether this cluster may write to it. */
export class ServerSession {
  readonly backend: Backend;
  readonly #cluster: ClusterIdentity | undefined;
  readonly #reads: SharedRead<string>;
  #id: string | undefined;
  #guard: { serverId: string; guard: ClusterGuard } | undefined;

  /** `earlier`: the session at the same address that this one replaces. */
  constructor(
    backend: Backend,
    cluster: ClusterIdentity | undefined,
    earlier?: ServerSession,
    idReuseMs: number = ID_REUSE_MS,
  ) {
    this.backend = backend;
    this.#cluster = cluster;
    this.#reads = new SharedRead(() => this.#identify(), idReuseMs);
    this.#guard = earlier && earlier.#guard;
  }

  /** Resolves to the server's id, as last seen. Throws if another cluster holds the server. */
  async enter(): Promise<string> {
    const id = this.#id ?? (await this.#reads.recent());
    await this.#guard?.guard.check(this.backend);
    return id;
  }

  /** Another server can appear behind an address at any time. */
  async beforeWrite(id: string): Promise<void> {
    if ((await this.#reads.recent()) !== id) throw stale('another server answers at the endpoint now');
    await this.#guard?.guard.check(this.backend);
  }

  /** Resolves to the server's id, if it can be used. Keeps the heartbeat. */
  async check(): Promise<string> {
    await this.backend.check();
    const id = await this.#reads.fresh();
    await this.#guard?.guard.beat(this.backend);
    return id;
  }

  /** Only reads. The server is identified first, so that its marks are forgotten if another takes its place. */
  async learnMarks(): Promise<void> {
    if (!this.backend.buckets.learnMarks) return;
    await this.#reads.recent();
    await this.backend.buckets.learnMarks();
  }

  async #identify(): Promise<string> {
    const serverId = (await this.backend.serverId?.()) ?? addressId(this.backend.endpoint);
    if (this.#id !== undefined && this.#id !== serverId) this.backend.buckets.forgetMarks();
    if (this.#cluster && this.#guard?.serverId !== serverId)
      this.#guard = { serverId, guard: new ClusterGuard(this.#cluster) };
    return (this.#id = serverId);
  }
}
