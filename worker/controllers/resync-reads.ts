import type { Backend } from '../../backends/contract/backend.ts';
import { inBulk, isWorthIt } from '../../backends/contract/bulk.ts';
import { wantedBy } from '../../engine/loop/bulk.ts';
import type { ServerSession } from '../../engine/store/server-session.ts';
import { TERMS, type ClusterView } from './cluster-view.ts';
import type { WorkerSettings } from './settings.ts';

interface Pass {
  serverId: string;
  /** Missing for a store with few items. */
  backend: Backend | undefined;
}

/** Gives the items of one resync one read of their store to share. */
export class ResyncReads {
  readonly #view: ClusterView;
  readonly #settings: WorkerSettings;
  readonly #passes = new Map<ServerSession, Pass>();

  constructor(view: ClusterView, settings: WorkerSettings) {
    this.#view = view;
    this.#settings = settings;
  }

  of(storeKey: string, session: ServerSession, serverId: string): Backend | undefined {
    const current = this.#passes.get(session);
    return (current?.serverId === serverId ? current : this.#begin(storeKey, session, serverId)).backend;
  }

  /** A shared read lasts for as long as a resync takes, so no item is checked twice against the same read. */
  #begin(storeKey: string, session: ServerSession, serverId: string): Pass {
    const { resyncMs, resyncRate } = this.#settings;
    const items = this.#view.findItems(TERMS.onStore(storeKey));
    const wanted = { ...wantedBy(items), isRoutine: true };
    const isLarge = session.backend.bulkReads && isWorthIt(Math.max(wanted.buckets, wanted.identities), 0);
    const pass = { serverId, backend: isLarge ? inBulk(session.backend, () => wanted) : undefined };
    this.#passes.set(session, pass);
    const end = (): void => void (this.#passes.get(session) === pass && this.#passes.delete(session));
    setTimeout(end, Math.max(resyncMs, (1000 * items.length) / resyncRate)).unref();
    return pass;
  }
}
