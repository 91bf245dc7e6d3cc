// What a kind of item gives the engine.
import type { Item } from '../../schemas/kinds/items.ts';
import type { Condition, ItemStatus, Verdict } from '../../schemas/status.ts';
import type { Accounting } from '../keys/accounting/holdings.ts';
import type { Survey } from '../store/survey.ts';
import type { TeamRules } from '../tenancy/team-rules.ts';
import type { Plan } from './action.ts';
import type { Context } from './context.ts';
import type { Inputs } from './inputs.ts';

/** A name on the server that only one resource may have. Work under one `lock` never overlaps. */
export interface Claim {
  name: string;
  lock?: string;
}

/** What a resource has on the server, and what of that it can take over or take along. */
export interface Ownership<Resource, Status, Desired> {
  claim(desired: Desired, status: Status): Claim;
  /** The names that a resource claims or holds, as far as they are known without reading a Secret. */
  namesOf(item: Resource): string[];
  /** For kinds whose name on the server is in a Secret. */
  wantedName?(item: Resource, inputs: Inputs): Promise<string>;
  /** The access keys that a status has on record. */
  keysIn?(status: Status): string[];
  /** More of `INDEX_TERMS` that the kind looks its resources up by. */
  indexTerms?(item: Resource): string[];
  /** For kinds that pass from a deleted resource to another that wants the name: the status to go on with. */
  inherit?(theirs: Status, ours: Status): Status;
  /** What a status still says on another server. Nothing, by default. */
  portable?(status: Status): Status;
}

/** What deleting a resource does on the server. The words are for Events, statuses and plans. */
export interface Removal<Resource, Status> {
  /** What is taken off the server even if the store goes too. Nothing, for most Retain items. */
  toRemove(item: Resource): string | undefined;
  /** The access that ends as long as the store stays. */
  toClose?(item: Resource): string | undefined;
  /** The risk in what is left on the server. `isClosed`: the access that `toClose` names has ended. */
  leavesOpen?(item: Resource, isClosed: boolean): string | undefined;
  /** The access keys that go on working if the resource goes together with its store. */
  retainedKeys?(item: Resource): string[];
  /** The fields of the status in which its writes leave word for the next try. `plan` sees them as they are now. */
  remembers?: string[];
  /** Reads no Secret or ConfigMap of the item's own, and never forces. `isLast`: the store goes too. */
  plan(item: Resource, context: Context, isLast: boolean): Promise<Plan<Status>>;
}

export interface Reconciler<
  Resource extends Item = Item,
  Status extends ItemStatus = ItemStatus,
  Desired = unknown,
  Observed = unknown,
> {
  /** Reads what the spec refers to, and refuses what the backend lacks. Makes no call to storage. */
  resolve(item: Resource, context: Context): Promise<Desired>;
  /** For a spec that cannot be applied: what must be closed all the same. A paused one loses only what is not granted. */
  resolveClosing?(item: Resource, context: Context): Promise<Desired | undefined>;
  observe(desired: Desired, status: Status, context: Context): Promise<Observed>;
  /** Pure. */
  plan(desired: Desired, observed: Observed, status: Status): Plan<Status>;
  /** Whether other items may rely on this one. By default, while it is Ready. */
  isUsable?(status: Status): boolean;
  /** Conditions and fields that the kind adds to its status. */
  describe?(
    status: Status,
    verdict: Verdict,
    clusterId: string | undefined,
  ): { conditions: Condition[]; fields?: Partial<Status> };
  /** What a live server has of the kind, as entries of a Tenant. */
  survey(survey: Survey): Promise<object[]>;
  ownership: Ownership<Resource, Status, Desired>;
  removal: Removal<Resource, Status>;
  /** Whether namespaces other than the store's may have the kind, and how far. */
  forTeams: 'closed' | TeamRules<Resource>;
  /** For kinds that give access which must not outlive the resource. */
  accounting?: Accounting<Resource>;
}
