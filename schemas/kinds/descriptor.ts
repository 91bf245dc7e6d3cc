import type { TArray, TObject, TProperties, TSchema } from '@sinclair/typebox';
import { distinct, immutable, list, object, rulesIn, type Problem } from '../validation/builders.ts';
import type { InputName } from '../inputs.ts';
import { LIMITS } from '../validation/limits.ts';
import type { Metadata } from '../resource.ts';
import { localStoreRef } from '../fields.ts';

/** Every item of a kind, where a spec does not say which. */
export const ANY = Symbol('any');

interface Referral<Spec> {
  /** The items that a spec uses, by their `spec.name`. */
  names(spec: Spec): string[] | typeof ANY;
  /** The items that a spec uses, by their `metadata`. */
  resources?(spec: Spec): { name: string; namespace?: string }[];
  /** The item is reconciled at every change to these, and not only while it waits for them. */
  follows?: boolean;
}

/** All that is known of a kind of item outside the engine. */
export interface Descriptor<Spec = object, Entry = object> {
  plural: string;
  /** What messages call the thing on the server. By default, the kind in lower case. */
  noun?: string;
  /** The part of a server's export that has it, if any does. */
  bulkRead?: 'buckets' | 'identities';
  spec: TSchema;
  status: TSchema;
  /** Printer columns between the store's and the common ones, as heading and JSON path. */
  columns: Record<string, string>;
  /** Its list in a Tenant. */
  list: string;
  entries: TArray;
  /** The spec that an entry becomes, less `storeRef`. By default, the entry. */
  specOf?(entry: Entry): Omit<Spec, 'storeRef'>;
  /** Fields of the spec that an entry lacks, besides `storeRef`. */
  notInEntries?: string[];
  /** What goes into the name of an entry's resource. By default, its name. */
  resourceName?(name: string): string;
  /** Its name on the server is in a Secret, so an entry with a new name may be the same user. */
  isNamedBySecret?: boolean;
  /** Whether its removal ends access and deletes no data, so that it waits for nothing else in its Tenant. */
  removalCloses?(spec: Spec): boolean;
  /**
   * The fields that are needed to remove the item and to know what it claims, besides its name, store and deletionPolicy.
   * They are kept on the server, so they include no document, template or address that could hold a secret.
   */
  recorded(spec: Spec): Partial<Spec>;
  /** The Secrets and ConfigMaps that it reads. */
  inputs(spec: Omit<Spec, 'storeRef'>): InputName[];
  /** The Secret that it writes, and owns. */
  writesSecret?(item: { metadata: Metadata; spec: Spec }): string | undefined;
  /** What is valid, and probably not what was meant. */
  warnings?(spec: Spec): Problem[];
  /** By kind, the items that it uses, and so waits for. */
  refersTo?: Record<string, Referral<Spec>>;
  /** On a store with pools: an origin that its servers must be allowed to call, and when it asked for their restart. */
  needsOfPools?(item: { spec: Spec; status?: object }): { origin?: string; restartAt?: string };
  /** Other namespaces may have one, so their roles get rights to it. */
  isForTeams?: boolean;
  /** What a Tenant repeats of its status. `perishable` conditions are Unknown while a change is on its way. */
  shown?: { conditions: string[]; perishable: string[]; fields: string[] };
}

type WithStoreRef<Fields extends TProperties> = TObject<Fields & { storeRef: typeof localStoreRef }>;

/** The spec of an item that must be in its store's namespace: a Tenant's entry, with `storeRef` and a fixed name. */
export function localSpecOf<Fields extends TProperties>(entry: TObject<Fields>): WithStoreRef<Fields> {
  const rules = [...rulesIn(entry), immutable<{ name: string }>('name')];
  return Object.assign(object(entry.description ?? '', { ...entry.properties, storeRef: localStoreRef }), { rules });
}

export function entriesOf<Entry extends TSchema>(
  description: string,
  entry: Entry,
  most: number = LIMITS.tenantItems,
): TArray<Entry> {
  return { ...list(description, entry, most), rules: [distinct<{ name: string }>('name')] };
}
