import type { TeamRules } from '../tenancy/team-rules.ts';
import type { Item, ItemKind } from '../../schemas/kinds/items.ts';
import type { Reason } from '../../schemas/reasons/reasons.ts';
import type { Resource } from '../../schemas/resource.ts';
import type { Condition, ItemStatus, Phase, Verdict } from '../../schemas/status.ts';
import type { Backend } from '../../backends/contract/backend.ts';
import { permanent, type Failure } from '../../failures/failure.ts';
import type { Inputs } from './inputs.ts';
import type { Mode } from './mode.ts';
import type { Survey } from '../store/survey.ts';
import type { Sharing } from '../../schemas/kinds/object-store/sharing.ts';
import type { Accounting, LedgerEntry, Holding } from '../keys/accounting/holdings.ts';
import type { StsSettings } from '../../schemas/keys/sts.ts';
import type { Risk } from '../../schemas/kinds/object-store/risks.ts';
import type { RemovalNotes } from '../store/removal-notes.ts';
import type { TierUses } from '../keys/tiers/tier-keys.ts';
import type { RightsChange } from '../keys/tiers/tier-rights.ts';
import type { KeyGrants } from '../../backends/contract/keyring.ts';
import type { ConnectionSecrets } from '../../schemas/keys/connection-secrets.ts';

/** What a store allows an item's namespace. */
export type Permission = 'own' | 'shared' | 'shared with anonymous' | 'none';

/** By the name in its spec, or by its resource's `namespace/name`. */
export type Reference = { name: string } | { resource: string };

export interface Found {
  item: Item;
  state: Phase;
  /** What the server calls it, as far as that is known. */
  names: string[];
}

/** Worth telling of an item that is Ready. */
export interface Advisory {
  reason: Reason;
  message: string;
}

/** Throws unless `tenantry sts` can serve the namespace, and reaches the server of `account` if it has to. */
export type CheckSts = (namespace: string, account: string | undefined) => Promise<void>;

/** The world around one item: a cluster for the worker, files for the command line. */
export interface Context {
  backend: Backend;
  /** The same server as it was a while ago, which is enough to see that nothing is to be done. */
  inBulk?: Backend;
  mode: Mode;
  inputs: Inputs;
  clusterId: string | undefined;
  /** The uid of kube-system. It tells apart the keys of clusters that have no id. */
  clusterUid?: string;
  serverId?: string;
  permission: Permission;
  /** What the store opens to other namespaces. */
  sharing?: Sharing;
  /** Whether the store's `acceptRisks` has it. */
  accepts(risk: Risk): boolean;
  /** `iamEndpoint` has left the store's spec, and is used only to end the keys that were made with it. */
  keysAreWithdrawn?: boolean;
  /** On pools: where events can wait for a target that is down. */
  queueDir?: string;
  sts?: StsSettings;
  /** Only a worker asks. */
  checkSts?: CheckSts;
  storeAnnotations?: Record<string, string>;
  permissionOf(namespace: string): Permission;
  /** Another item on the same store. */
  find(kind: ItemKind, reference: Reference): Found | undefined;
  findOnAnyStore?(kind: ItemKind, key: string): Item | undefined;
  /** Asks the cluster itself for what `find` lacks: one resource, or all of a kind. False if we may not see it. */
  refresh?(kind: ItemKind, key?: string): Promise<boolean>;
  /** The other resources of its kind that have the name, on whichever server. */
  namesakes(name: string): Item[];
  /** The items that look again at its every change. */
  followers?(): Item[];
  /** Why the spec may not be applied now, if admission refused it. */
  refusal?: Failure;
  /** Whether another resource of this kind wants a name that this one is giving up. */
  hasSuccessor?(name: string): Promise<boolean>;
  /** The state of the resource that declares this name on the same store, if there is one. */
  declared(kind: ItemKind, name: string): Phase | undefined;
  /** The server's list has a key of the item's that its status lacks. */
  hasStrayKeys?: boolean;
  /** Whether the server's ledger says that a resource of the item's name had it. */
  had?(holding: Holding): Promise<boolean>;
  /** Whether another cluster declares it too, and is not known to have gone quiet. */
  isDeclaredElsewhere?(holding: Holding): Promise<boolean>;
  /** Takes it out of the ledger. */
  forget?(holding: Holding): Promise<void>;
  /** What the ledger has under the item's name, and no status does. It is known once keys have been counted. */
  leftBehind?(): Holding[];
  /** The ledger's entry for the resource that a handover gave that keyring. */
  handedOver?(keyring: string): Promise<LedgerEntry | undefined>;
  /** The other resource that has keys on that keyring of this server. */
  keyringHolder?(keyring: string): Promise<Item | undefined>;
  /** The item's status was about another server. */
  hasMoved?: boolean;
  removalNotes: RemovalNotes;
  tiers: TierUses;
  /** Missing where there is nowhere to keep them. */
  connectionSecrets?: ConnectionSecrets;
}

/** One write. `before` and `after` are shown to people, so they never hold a secret. */
export interface Action<Status> {
  verb: 'create' | 'update' | 'delete';
  field: string;
  before?: unknown;
  after?: unknown;
  /** Why a reviewer should look twice. */
  risk?: string;
  /** Announced once it has succeeded. */
  event?: ItemEvent;
  /** It takes access away, or keeps objects from being deleted. Such writes go first, and are never given up. */
  protects?: boolean;
  /** The access key that it ends, in words. */
  revokes?: string;
  /** The keys that stop working, or by default all of the item's. With `narrows`, they only lose some of their grants. */
  cutsOff?: { accessKeys?: string[]; narrows?: { from: KeyGrants; to: KeyGrants } };
  /** What it does to a policy, a user or a group, by which any key may lose rights. */
  changesRights?: RightsChange;
  /** It changes a Secret, and not the server. */
  inCluster?: boolean;
  /** It comes with time or with an upgrade, and so is no drift. */
  isExpected?: boolean;
  /** It comes again and again, and so gets no Event, and no intent is saved for it. */
  isQuiet?: boolean;
  /** It changes only Tenantry's own records, so plans leave it out. */
  isBookkeeping?: boolean;
  /** It puts back what someone else removed: drift, even though the status changes with it. */
  restores?: boolean;
  /** Fields whose writes must not have failed. Those come earlier in the plan. */
  needs?: string[];
  /** What to write instead if this is refused, or lacks what it needs. */
  otherwise?: Action<Status>;
  /** A server can accept this write and keep only part of it. */
  droppable?: boolean;
  /** Several writes: a refusal of one does not prove that none took effect. */
  compound?: boolean;
  /** The entries of `status.managed` that this write makes ours. */
  manages?: string[];
  /** Saved before the write, so that a crash leaves nothing unaccounted for. Taken back if it did not happen. */
  intent?: Partial<Status>;
  /** What the status must say if this succeeds and the run is then killed. `apply` saves it beforehand, with the intent. */
  outcome?: Partial<Status>;
  /** The status is saved as soon as this has succeeded. */
  checkpoint?: boolean;
  /** May resolve to what the status should remember from now on. */
  run(context: Context): Promise<Partial<Status> | void>;
}

export interface ItemEvent {
  type: 'Normal' | 'Warning';
  reason: Reason;
  message: string;
}

export interface Plan<Status> {
  actions: Action<Status>[];
  /** What the observation proves. */
  facts?: Partial<Status>;
  /** What keeps the item from being Ready even after the actions. */
  obstacle?: Failure;
  /** Announced before the first write. */
  event?: ItemEvent;
  advisory?: Advisory;
  /** When time alone will call for an action, in milliseconds since 1970. */
  recheckAt?: number;
}

/** A name on the server that only one resource may have. Work under one `lock` never overlaps. */
export interface Claim {
  name: string;
  lock?: string;
}

export interface Reconciler<
  Spec = unknown,
  Status extends ItemStatus = ItemStatus,
  Desired = unknown,
  Observed = unknown,
> {
  /** Whether namespaces other than the store's may have the kind, and how far. */
  forTeams: 'closed' | TeamRules<Spec, Status>;
  /** For kinds that give access which must not outlive the resource. */
  accounting?: Accounting<Spec, Status>;
  /** Reads what the spec refers to, and refuses what the backend lacks. Makes no call to storage. */
  resolve(item: Resource<Spec, Status>, context: Context): Promise<Desired>;
  /** For a spec that cannot be applied: what must be closed all the same. A paused one loses only what is not granted. */
  resolveClosing?(item: Resource<Spec, Status>, context: Context): Promise<Desired | undefined>;
  claim(desired: Desired, status: Status): Claim;
  /** The names that a resource claims or holds, as far as they are known without reading a Secret. */
  namesOf(item: Resource<Spec, Status>): string[];
  /** The bucket on another server in which it keeps objects. */
  remoteBucketOf?(item: Resource<Spec, Status>): string | undefined;
  /** The access keys that a status has on record. */
  keysIn?(status: Status): string[];
  /** For kinds whose name on the server is in a Secret. */
  wantedName?(item: Resource<Spec, Status>, inputs: Inputs): Promise<string>;
  /** For kinds that pass from a deleted resource to another that wants the name: the status to go on with. */
  inherit?(theirs: Status, ours: Status): Status;
  /** What a status still says on another server. Nothing, by default. */
  portable?(status: Status): Status;
  observe(desired: Desired, status: Status, context: Context): Promise<Observed>;
  /** Pure. */
  plan(desired: Desired, observed: Observed, status: Status): Plan<Status>;
  /** Whether others may rely on it. By default, while it is Ready. */
  isUsable?(status: Status): boolean;
  /** Conditions and fields that the kind adds to its status. */
  describe?(
    status: Status,
    verdict: Verdict,
    clusterId: string | undefined,
  ): { conditions: Condition[]; fields?: Partial<Status> };
  /** What deleting the resource takes off the server, in words, even if its store goes too. Nothing, for most Retain items. */
  toRemove(item: Resource<Spec, Status>): string | undefined;
  /** The access that ends with the resource as long as its store stays, in words. */
  toClose?(item: Resource<Spec, Status>): string | undefined;
  /** The risk in leaving it on the server, with nothing to look after it. `isClosed`: what `toClose` names has ended. */
  leavesOpen?(item: Resource<Spec, Status>, isClosed: boolean): string | undefined;
  /** The access keys that go on working if the resource goes together with its store. */
  retainedKeys?(item: Resource<Spec, Status>): string[];
  /** How to do both, with no Secret or ConfigMap of the item's own and no force. `isLast`: the store goes too. */
  planRemoval(item: Resource<Spec, Status>, context: Context, isLast: boolean): Promise<Plan<Status>>;
  /** What a live server has of the kind, as entries of a Tenant. */
  survey(survey: Survey): Promise<object[]>;
}

export function refuse<Status>(obstacle: Failure, facts?: Partial<Status>): Plan<Status> {
  return { actions: [], obstacle, facts };
}

/** Takes a whole item off the server. */
export function deletion<Status>(what: string, run: Action<Status>['run']): Action<Status> {
  return { verb: 'delete', field: what, risk: `${what} is deleted from the server`, run };
}

export function alreadyExists(what: string, difference: string, permission: Permission = 'own'): Failure {
  // Only the store's own namespace may adopt.
  const fix = permission === 'own' ? 'set adopt: true to take it over' : "ask the store's owner to look at it";
  return permanent(
    'AlreadyExists',
    `${what} already exists on the server, ${difference}: ${fix}, or choose another name`,
  );
}

/** For what a spec names without the Secret that it would take to make it. */
export function notOnServer(what: string, field: string): Failure {
  const message = `${what} is not on the server: correct the name, or give a credsSecret to have it made`;
  return permanent('NotOnServer', message, ['spec', field]);
}
