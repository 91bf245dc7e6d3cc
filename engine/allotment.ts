import { permanent, together, type Failure } from '../failures/failure.ts';
import type { Item } from '../schemas/items/all.ts';
import { isInStoreNamespace, storeKeyOf } from '../schemas/kinds.ts';
import { namespaceOf } from '../schemas/resource.ts';
import type { Limits } from '../schemas/sharing.ts';
import type { ItemStatus } from '../schemas/status.ts';
import { teamRulesOf } from './kinds/reconcilers.ts';
import type { Demand } from './reconciler.ts';
import type { ObjectStore } from '../schemas/object-store.ts';

// What a namespace was allowed is kept in each item's status, so limits hold across a restart, and a lower one takes nothing away.

export type Allotment = NonNullable<ItemStatus['allotted']>;

/** JSON has no Infinity. */
const UNBOUNDED = -1;

const demandsOf = (item: Item, limits: Limits = {}): Demand[] => teamRulesOf(item).demands(item, limits);

export function allotmentFor(item: Item): Allotment {
  const demands = demandsOf(item).filter(({ amount }) => amount > 0);
  return Object.fromEntries(demands.map(({ name, amount }) => [name, amount === Infinity ? UNBOUNDED : amount]));
}

/** What another store allowed counts for nothing. */
const isFromElsewhere = (item: Item): boolean => (item.status?.allottedBy ?? storeKeyOf(item)) !== storeKeyOf(item);

/** An item from before allotments has what it asks for. */
function heldBy(item: Item, name: string): number {
  if (isFromElsewhere(item)) return 0;
  const amount = (item.status?.allotted ?? (item.status?.owned ? allotmentFor(item) : {}))[name] ?? 0;
  return amount === UNBOUNDED ? Infinity : amount;
}

/** Until the server has taken what is less, the item still has what it had. */
export function raisedAllotment(item: Item): Allotment {
  const raised = allotmentFor(item);
  if (isFromElsewhere(item)) return raised;
  for (const [name, held] of Object.entries((item.status?.owned && item.status.allotted) || {})) {
    const asked = raised[name] ?? 0;
    raised[name] = held === UNBOUNDED || asked === UNBOUNDED ? UNBOUNDED : Math.max(held, asked);
  }
  return raised;
}

/** What the item asks for that is limited, and that it does not have yet. */
export function newDemands(item: Item, limits: Limits | undefined): Demand[] {
  return demandsOf(item, limits).filter(({ name, amount, most }) => most !== undefined && amount > heldBy(item, name));
}

/** `neighbours`: the other items of its kind, namespace and store. */
export function overLimit(item: Item, demands: Demand[], neighbours: Item[]): Failure | undefined {
  return together(
    demands.map(({ name, amount, most = Infinity, isSummed, field, refusal, show = String }) => {
      const held = isSummed ? neighbours.map((other) => heldBy(other, name)).filter(Number.isFinite) : [];
      const used = held.reduce((sum, one) => sum + one, 0);
      if (used + amount <= most) return undefined;
      const inUse = isSummed ? `, and namespace ${namespaceOf(item)} has ${show(used)} besides` : '';
      const why =
        refusal ?? `sets sharing.limits.${name} to ${show(most)}${inUse}: ${isSummed ? 'free some' : 'lower it'}`;
      return permanent(
        'OverLimit',
        `ObjectStore ${storeKeyOf(item)} ${why}, or ask its owner`,
        field ? ['spec', field] : undefined,
      );
    }),
  );
}

export function withDefaults(item: Item, store: ObjectStore | undefined): Item {
  const sharing = isInStoreNamespace(item) ? undefined : store?.spec.sharing;
  const spec = sharing && teamRulesOf(item).withDefaults?.(item.spec, sharing);
  return spec ? ({ ...item, spec } as Item) : item;
}
