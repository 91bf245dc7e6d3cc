// What a kind allows to other namespaces than its store's, and what that takes of their limits.
import type { Item } from '../../schemas/kinds/items.ts';
import type { Backend } from '../../backends/contract/backend.ts';
import type { Feature } from '../../backends/contract/capabilities.ts';
import type { Failure } from '../../failures/failure.ts';
import type { Limits, Sharing } from '../../schemas/kinds/object-store/sharing.ts';
import type { Retained } from '../keys/accounting/team-buckets.ts';
import type { Permission } from './sharing.ts';

/** What an item takes of one of its namespace's limits. */
export interface Demand {
  name: string;
  amount: number;
  /** Undefined if there is no limit. */
  most: number | undefined;
  /** The limit is for all the namespace's items together. */
  isSummed?: boolean;
  field?: string;
  show?: (amount: number) => string;
  /** What the store does, and the way out, where the numbers would not say it. */
  refusal?: string;
}

/** The server of a shared store, for one namespace. */
export interface HeldOnServer {
  backend: Backend;
  limits: Limits;
  /** What an item has been allotted of one limit. */
  allotted(item: Item, limit: string): number;
  retained(): Promise<Retained[]>;
}

/** What counts against a namespace's limits, and is in no resource's status. */
export interface Held {
  /** What the item itself is about to take back. */
  own: Record<string, number>;
  besides: Record<string, number>;
  /** The names of what has outlived its resource. */
  retained: string[];
}

export interface TeamRules<Resource extends Item> {
  /** What the spec asks beyond its permission. */
  exceeds(item: Resource, permission: Permission, sharing?: Sharing): Failure | undefined;
  /** The features that `exceeds` refuses to a namespace that the store is shared with. */
  withheld?(sharing: Sharing): Feature[];
  demands(item: Resource, limits: Limits): Demand[];
  /** `neighbours`: the namespace's other items of the kind that count against this store. */
  heldOnServer?(item: Resource, neighbours: Resource[], server: HeldOnServer): Promise<Held>;
  /** The spec, with what the store gives other namespaces by default. */
  withDefaults?(spec: Resource['spec'], sharing: Sharing): Resource['spec'];
}
