// A tier reads its moved objects with one key, so that key is not ended under it.
import { isWithin } from '../../../backends/grant-sets.ts';
import { KeyedLock } from '../../../concurrency/keyed-lock.ts';
import { asFailure, permanent, together, type Failure } from '../../../failures/failure.ts';
import type { Item } from '../../../schemas/kinds/items.ts';
import type { ItemStatus } from '../../../schemas/status.ts';
import { registeredTarget, type Tier } from '../../../schemas/kinds/tier/tier.ts';
import type { ItemIndex } from '../../relations/item-index.ts';
import { tiersLeadingTo, tiersToRemember, type TierInUse, type TiersToRemember } from '../../kinds/tier/remotes.ts';
import type { Context } from '../../loop/context.ts';
import { holdingUp, type Action, type Plan } from '../../loop/action.ts';
import { CUT_OFF_TIER_ANNOTATION, type ObjectStore } from '../../../schemas/kinds/object-store/object-store.ts';
import { takesRightsFrom, type RightsChange } from './tier-rights.ts';
import type { KeyGrants } from '../../../backends/contract/keyring.ts';

/** The access that a write ends. */
export interface AccessLoss {
  /** The keys that stop working: some, or all of the item's. */
  keys?: string[] | 'all';
  /** Those keys go on working, and only lose some of their grants. */
  narrows?: { from: KeyGrants; to: KeyGrants };
  /** What becomes of a policy, a user or a group, by which any key may lose rights. */
  rights?: RightsChange;
}

/** What the engine asks about the tiers whose remote is an item's store. */
export interface TierUses {
  /** The tiers that keep their objects in a bucket with one of these names. */
  in(names: string[]): Promise<TierInUse[]>;
  /** The tier that needs this key of the item's. */
  needing(accessKey: string): Promise<TierInUse | undefined>;
  /** The tiers that need their key, whichever item has that key. */
  needingKeys(): Promise<TierInUse[]>;
  toRemember(): Promise<TiersToRemember>;
}

/** `item`: missing for keys whose resource is gone, which `keys` then has. */
export function tierUses(store: ObjectStore, index: ItemIndex, item?: Item, keys?: string[]): TierUses {
  return {
    in: (names) => tiersLeadingTo(store, index, { buckets: names, keys }),
    needing: async (accessKey) =>
      (await tiersLeadingTo(store, index, { isWanted: (tier) => tier.needsKey(accessKey, item), keys }))[0],
    needingKeys: () =>
      tiersLeadingTo(store, index, { isWanted: (tier) => tier.needsKey(tier.accessKeyId ?? '', item), keys }),
    toRemember: () => tiersToRemember(store, index),
  };
}

export function stillInUse({ title }: TierInUse, accessKey: string): Failure {
  return permanent(
    'InUse',
    `${title} reads its objects with key ${accessKey}: give the tier another key first, or insist by naming the tier in the annotation ${CUT_OFF_TIER_ANNOTATION} of this resource, its store or its Tenant`,
  );
}

async function whyKeyIsHeld(
  { keys = [], narrows }: AccessLoss,
  allKeys: string[],
  { tiers }: Context,
): Promise<Failure | undefined> {
  for (const accessKey of keys === 'all' ? allKeys : keys) {
    const tier = await tiers.needing(accessKey);
    const needed = tier && [{ bucket: tier.bucket, prefix: tier.folder || undefined, access: 'ReadWrite' as const }];
    const { from, to } = narrows ?? {};
    const losesIt = needed && (!narrows || (isWithin(needed, from) && !isWithin(needed, to)));
    if (tier && losesIt) return stillInUse(tier, accessKey);
  }
  return undefined;
}

async function whyRightsAreHeld({ rights }: AccessLoss, { tiers, backend }: Context): Promise<Failure | undefined> {
  if (!rights) return undefined;
  for (const tier of await tiers.needingKeys())
    if (await takesRightsFrom(tier, rights, backend)) return stillInUse(tier, tier.accessKeyId ?? '');
  return undefined;
}

const RIGHTS_LOCK = new KeyedLock();

/** Two resources may each give a tier all it needs, and both be changed at once. So such writes take turns, and look again. */
function takingTurns(action: Action<ItemStatus>): Action<ItemStatus> {
  const { ends } = action;
  if (!ends?.rights) return action;
  const run: Action<ItemStatus>['run'] = (context) =>
    RIGHTS_LOCK.hold(context.server?.id ?? '', async () => {
      const failure = await whyRightsAreHeld(ends, context);
      if (failure) throw failure;
      return action.run(context);
    });
  return { ...action, run, otherwise: action.otherwise && takingTurns(action.otherwise) };
}

/** The plan, less the writes that would cut a tier off. `allKeys`: those of the item. */
export async function sparingTiers(
  plan: Plan<ItemStatus>,
  allKeys: string[],
  context: Context,
): Promise<Plan<ItemStatus>> {
  if (!plan.actions.some(({ ends }) => ends)) return plan;
  const servesTiers = (await context.tiers.needingKeys()).length > 0;
  const [actions, held]: [Action<ItemStatus>[], Failure[]] = [[], []];
  for (const action of plan.actions) {
    const { ends = {} } = action;
    const failure =
      (await whyKeyIsHeld(ends, allKeys, context)) ?? (await whyRightsAreHeld(ends, context).catch(asFailure));
    if (failure) held.push(holdingUp(action, failure));
    else actions.push(servesTiers ? takingTurns(action) : action);
  }
  return { ...plan, actions, obstacle: together([plan.obstacle, ...held]) };
}

/** What a Tier uses of its remote. */
export function useOfRemote({ spec, status }: Tier): { bucket: string; terms: unknown[] } {
  const terms = [status?.target, status?.accessKeyId, spec.deletionPolicy];
  return { bucket: registeredTarget({ spec, status }).bucket, terms };
}
