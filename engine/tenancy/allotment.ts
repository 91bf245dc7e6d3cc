import { forPlatformTeam, permanent, together, type Failure } from '../../failures/failure.ts';
import { withSpec, type Item } from '../../schemas/kinds/items.ts';
import { isInStoreNamespace, storeKeyOf } from '../../schemas/kinds/definitions.ts';
import { keyOf, namespaceOf } from '../../schemas/resource.ts';
import type { Limits } from '../../schemas/kinds/object-store/sharing.ts';
import type { ItemStatus } from '../../schemas/status.ts';
import { teamRulesOf } from '../kinds/reconcilers.ts';
import type { Demand, Held } from './team-rules.ts';
import type { ObjectStore, RetainedBucket } from '../../schemas/kinds/object-store/object-store.ts';

// What a namespace was allowed is kept in each item's status, so limits hold across a restart, and a lower one takes nothing away.

export type Allotment = NonNullable<ItemStatus['allotted']>;

/** JSON has no Infinity. */
const UNBOUNDED = -1;

const demandsOf = (item: Item, limits: Limits = {}): Demand[] => teamRulesOf(item).demands(item, limits);

export function allotmentFor(item: Item): Allotment {
  const demands = demandsOf(item).filter(({ amount }) => amount > 0);
  return Object.fromEntries(demands.map(({ name, amount }) => [name, amount === Infinity ? UNBOUNDED : amount]));
}

/** What a status says of limits. */
export type Allotments = Pick<ItemStatus, 'allotted' | 'allottedBy' | 'allottedElsewhere'>;

/** By store. An item from before allotments has what it asks for. */
function allotmentsOf(item: Item): Record<string, Allotment> {
  const { allotted, allottedBy = storeKeyOf(item), allottedElsewhere, owned } = item.status ?? {};
  return { ...allottedElsewhere, [allottedBy]: allotted ?? (owned ? allotmentFor(item) : {}) };
}

/** The keys of the stores whose limits it counts against, and of the one that it names. */
export const storesOf = (item: Item): string[] => [storeKeyOf(item), ...Object.keys(allotmentsOf(item))];

/** Whether it was ever admitted to the store, and has not given that up. */
export const countsAgainst = (item: Item, store: string): boolean =>
  Object.keys(allotmentsOf(item)[store] ?? {}).length > 0;

/** It counts against a store that it has left too, since its bucket and keys stay there. */
function heldBy(item: Item, name: string, store: string = storeKeyOf(item)): number {
  const amount = allotmentsOf(item)[store]?.[name] ?? 0;
  return amount === UNBOUNDED ? Infinity : amount;
}

/** What the items have of one of a store's limits, together. */
export function heldByAll(items: Item[], name: string, store: string): number {
  const amounts = items.map((item) => heldBy(item, name, store));
  return amounts.filter(Number.isFinite).reduce((sum, one) => sum + one, 0);
}

/** An item that asks for less keeps its larger allotment until the server has taken the change. */
export function raisedAllotments(item: Item): Allotments {
  const [raised, store] = [allotmentFor(item), storeKeyOf(item)];
  const { [store]: had, ...others } = allotmentsOf(item);
  for (const [name, held] of Object.entries((item.status?.owned && had) || {})) {
    const asked = raised[name] ?? 0;
    raised[name] = held === UNBOUNDED || asked === UNBOUNDED ? UNBOUNDED : Math.max(held, asked);
  }
  const elsewhere = Object.entries(others).filter(([, allotment]) => Object.keys(allotment).length > 0);
  const allottedElsewhere = elsewhere.length > 0 ? Object.fromEntries(elsewhere) : undefined;
  return { allotted: raised, allottedBy: store, allottedElsewhere };
}

/** What the item asks for that is limited, and that it does not have yet. */
export function newDemands(item: Item, limits: Limits | undefined): Demand[] {
  return demandsOf(item, limits).filter(({ name, amount, most }) => most !== undefined && amount > heldBy(item, name));
}

const MOST_NAMED = 3;

function retainedAmong(held: Held | undefined): string {
  const { retained = [] } = held ?? {};
  const more = retained.length > MOST_NAMED ? ` and ${retained.length - MOST_NAMED} more` : '';
  return retained.length > 0 ? `, counting the retained ${retained.slice(0, MOST_NAMED).join(', ')}${more}` : '';
}

/** `neighbours`: the other items of its kind and namespace. */
export function overLimit(item: Item, demands: Demand[], neighbours: Item[], held?: Held): Failure | undefined {
  return together(
    demands.map(({ name, amount, most = Infinity, isSummed, field, refusal, show = String }) => {
      const used = isSummed ? heldByAll(neighbours, name, storeKeyOf(item)) + (held?.besides[name] ?? 0) : 0;
      if (used + amount <= most || amount <= (held?.own[name] ?? 0)) return undefined;
      const inUse = isSummed
        ? `, and namespace ${namespaceOf(item)} has ${show(used)} besides${retainedAmong(held)}`
        : '';
      const why =
        refusal ?? `sets sharing.limits.${name} to ${show(most)}${inUse}: ${isSummed ? 'free some' : 'lower it'}`;
      const message = `ObjectStore ${storeKeyOf(item)} ${why}, or ask its owner`;
      return forPlatformTeam(permanent('OverLimit', message, field ? ['spec', field] : undefined));
    }),
  );
}

export function withDefaults<Resource extends Item>(item: Resource, store: ObjectStore | undefined): Resource {
  const sharing = isInStoreNamespace(item) ? undefined : store?.spec.sharing;
  const spec = sharing && teamRulesOf(item).withDefaults?.(item.spec, sharing);
  return spec ? withSpec(item, spec) : item;
}

/** As the store's status has them, less those that one of `items` has taken back since. */
export function retainedOf(store: ObjectStore, items: Item[]): RetainedBucket[] {
  const { retainedBuckets = [] } = store.status ?? {};
  const here = retainedBuckets.length > 0 ? items.filter((item) => storeKeyOf(item) === keyOf(store)) : [];
  const names = new Set(here.map(({ status = {} }) => ('bucketName' in status ? status.bucketName : undefined)));
  return retainedBuckets.filter(({ bucket }) => !names.has(bucket));
}
