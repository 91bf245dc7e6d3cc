import { defined } from '../../schemas/values/json.ts';
import type { ObjectStore, ObjectStoreStatus } from '../../schemas/kinds/object-store/object-store.ts';
import { claimsSomething, type ItemStatus } from '../../schemas/status.ts';
import type { Reconciler } from '../loop/reconciler.ts';
import { addressId } from './server-session.ts';

/** Version 0.1 named no server. Its statuses are about the address at which it last left the store, if that is unchanged. */
function earlierServerOf({ metadata, spec, status }: ObjectStore): string | undefined {
  if (!status || status.serverId || status.earlierServerId) return status?.earlierServerId;
  const wasInUse = status.phase === 'Ready' || status.reason === 'Paused';
  return wasInUse && status.observedGeneration === metadata.generation ? addressId(spec.endpoint) : undefined;
}

/** What a store's status says of its servers, after a check that reached `serverId`, or none. */
export function serversOf(
  store: ObjectStore,
  serverId: string | undefined,
): Pick<ObjectStoreStatus, 'serverId' | 'earlierServerId'> {
  const earlier = earlierServerOf(store);
  const earlierServerId = serverId && earlier === addressId(store.spec.endpoint) ? serverId : earlier;
  return { serverId: serverId ?? store.status?.serverId, earlierServerId };
}

/** An item's status, as far as it holds on the server that answers now. */
export class ServerMemory {
  /** The stored status is about another server. */
  readonly hasMoved: boolean;
  readonly status: ItemStatus;
  readonly #stored: ItemStatus;
  readonly #serverId: string;

  constructor(stored: ItemStatus = {}, reconciler: Reconciler, store: ObjectStore, serverId: string) {
    const about = stored.serverId ?? serversOf(store, serverId).earlierServerId;
    this.hasMoved = claimsSomething(stored) && about !== serverId;
    this.status = this.hasMoved ? defined(reconciler.ownership.portable?.(stored) ?? {}) : stored;
    this.#stored = stored;
    this.#serverId = serverId;
  }

  /** Until something here is ours, what was known of the other server is kept: the endpoint may be a mistake. */
  toStore(status: ItemStatus): ItemStatus {
    if (claimsSomething(status)) return { ...status, serverId: this.#serverId };
    return this.hasMoved ? { ...this.#stored, ...status } : defined({ ...status, serverId: undefined });
  }
}
