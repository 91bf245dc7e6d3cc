import type { Backend } from '../../backends/contract/backend.ts';
import type { ConnectionSecrets } from '../../schemas/keys/connection-secrets.ts';
import type { ObjectStore } from '../../schemas/kinds/object-store/object-store.ts';
import type { ItemLedger } from '../keys/accounting/item-ledger.ts';
import type { TierUses } from '../keys/of-tiers/tier-keys.ts';
import type { Neighbours } from '../relations/neighbours.ts';
import type { RemovalNotes } from '../store/removal-notes.ts';
import type { Permission } from '../tenancy/sharing.ts';
import type { Inputs } from './inputs.ts';

/** Throws unless `tenantry sts` can serve the namespace, and reaches the server of `account` if it has to. */
export type CheckSts = (namespace: string, account: string | undefined) => Promise<void>;

/** The cluster that an item is in. Without one, only `id` and `permissionOf` mean anything. */
export interface Cluster {
  id: string | undefined;
  /** The uid of kube-system. It tells apart the keys of clusters that have no id. */
  uid?: string;
  permissionOf(namespace: string): Permission;
  checkSts?: CheckSts;
}

/** The world around one item: a cluster for the worker, files for the command line. */
export interface Context {
  store: ObjectStore;
  backend: Backend;
  /** Missing before the first call to the server. `isAnother`: the item's status was about another server. */
  server?: { id: string; isAnother: boolean };
  /** What the store allows the item's namespace. */
  permission: Permission;
  mode: Mode;
  cluster: Cluster;
  neighbours: Neighbours;
  tiers: TierUses;
  inputs: Inputs;
  /** Missing where there is nowhere to keep them. */
  connectionSecrets?: ConnectionSecrets;
  /** Only a worker keeps one. */
  ledger?: ItemLedger;
  removalNotes: RemovalNotes;
}

/** How a host differs from the worker, for which all of these are unset. */
export interface Mode {
  /**
   * One run of `apply`, or a plan of that. It has no resync to watch tiers or count keys with, and saves statuses in
   * batches. Its Secrets are in a file, so one that is missing may only have been left behind.
   */
  isOneRun?: boolean;
  /** No status could say what is ours yet. So whatever the spec names is, and nothing counts as an earlier owner's. */
  adopts?: boolean;
  /** `plan --from`: the specs were applied long ago, so they count though they break a rule that may be newer. */
  isEarlierRevision?: boolean;
  /** `--replace-keys`: revoke a generated key whose Secret is missing, and make another. */
  replacesKeys?: boolean;
}
