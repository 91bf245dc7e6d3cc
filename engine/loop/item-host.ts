import type { Item } from '../../schemas/kinds/items.ts';
import type { ObjectStore } from '../../schemas/kinds/object-store/object-store.ts';
import type { KubeObject } from '../../schemas/resource.ts';
import type { Condition, ItemStatus, Verdict } from '../../schemas/status.ts';
import type { GraceClock } from './grace-clock.ts';
import type { Inputs } from './inputs.ts';
import type { Relations } from '../relations/relations.ts';
import type { CheckSts, Mode } from './context.ts';
import type { Action, ItemEvent } from './action.ts';
import type { ConnectionSecrets } from '../../schemas/keys/connection-secrets.ts';
import type { ServerSession } from '../store/server-session.ts';
import type { Ledger } from '../keys/accounting/ledger.ts';
import type { Backend } from '../../backends/contract/backend.ts';
import type { Neighbours } from '../relations/neighbours.ts';

/** One item in its cluster, for the length of one reconcile. */
export interface ItemHost {
  item: Item;
  /** By default, the worker's. */
  mode?: Mode;
  store: ObjectStore | undefined;
  namespace(name: string | undefined): KubeObject | undefined;
  clusterId: string | undefined;
  inputs: Inputs;
  relations: Relations;
  grace: GraceClock;
  /** Missing where there is nowhere to keep them. */
  connectionSecrets: ConnectionSecrets | undefined;
  /** The server's list has a key of the item's that its status lacks. */
  hasStrayKeys?: boolean;
  checkSts?: CheckSts;
  onlyWrites?: boolean;
  settleMs: number;
  open(store: ObjectStore): Promise<ServerSession>;
  /** Only where it is at least as new as the item's last write. */
  inBulk?(session: ServerSession, serverId: string): Backend | undefined;
  /** Missing where nothing is left running that could account for keys. */
  ledgerOf?(session: ServerSession): Ledger;
  /** The status that `apply` left on the server, if it has had the item since the worker last did. */
  statusFromApply?(session: ServerSession, serverId: string): Promise<ItemStatus | undefined>;
  /** Missing where `relations` knows all that there is. */
  refresh?: Neighbours['refresh'];
  /** Asks the cluster itself whether the store, its Tenant or its namespace is being deleted. By default, the cache tells. */
  isStoreGoing?(): Promise<boolean>;
  /** Whether deleting the resource waits for the engine. */
  setFinalizer(wanted: boolean): Promise<void>;
  /** Must be durable when it returns, or else when `beforeWrite` does. */
  publish(status: ItemStatus, verdict: Verdict, conditions: Condition[]): Promise<void>;
  /** Throws if the item may not write. */
  beforeWrite?(): Promise<void>;
  recheckAt(time: number): void;
  /** Resolves once the Event is stored. */
  recordEvent(event: ItemEvent): Promise<void>;
  /** For an Event that may be dropped under load. */
  queueEvent(event: ItemEvent): void;
  /** Told of each write that succeeded, or that ended in an error and may have taken effect. */
  performed?(action: Action<ItemStatus>, isConfirmed: boolean): void;
}
