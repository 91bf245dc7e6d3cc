import type { Backend } from '../../backends/contract/backend.ts';
import { inBulk, isWorthIt } from '../../backends/contract/bulk.ts';
import { wantedBy } from '../../engine/loop/bulk.ts';
import type { ServerSession } from '../../engine/store/server-session.ts';
import { TERMS, type ClusterView } from './cluster-view.ts';
import { paceOf } from './pace.ts';
import type { WorkerSettings } from './settings.ts';

interface Pass {
  serverId: string;
  startedAt: number;
  /** What its items take at the resync's highest rate. */
  leastMs: number;
  /** Missing for a store with few items. */
  backend: Backend | undefined;
}

/** Gives the items of one resync one read of their store to share. */
export class ResyncReads {
  readonly #view: ClusterView;
  readonly #settings: WorkerSettings;
  readonly #passes = new WeakMap<ServerSession, Pass>();

  constructor(view: ClusterView, settings: WorkerSettings) {
    this.#view = view;
    this.#settings = settings;
  }

  /** A shared read lasts for as long as its store's resync takes, so no item is checked twice against the same read. */
  of(storeKey: string, session: ServerSession, serverId: string): Backend | undefined {
    const current = this.#passes.get(session);
    const { resyncMs } = paceOf(this.#view.stores.cache.get(storeKey), this.#settings);
    const isCurrent =
      current?.serverId === serverId && performance.now() - current.startedAt < Math.max(resyncMs, current.leastMs);
    return (isCurrent ? current : this.#begin(storeKey, session, serverId)).backend;
  }

  #begin(storeKey: string, session: ServerSession, serverId: string): Pass {
    const items = this.#view.findItems(TERMS.onStore(storeKey));
    const wanted = { ...wantedBy(items), isRoutine: true };
    const isLarge = session.backend.bulkReads && isWorthIt(Math.max(wanted.buckets, wanted.identities), 0);
    const pass = {
      serverId,
      startedAt: performance.now(),
      leastMs: (1000 * items.length) / this.#settings.resyncRate,
      backend: isLarge ? inBulk(session.backend, () => wanted) : undefined,
    };
    this.#passes.set(session, pass);
    return pass;
  }
}
