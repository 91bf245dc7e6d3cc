// What can still be done for a Tenant that is refused. One mistake must not keep access open elsewhere in it.
import { descriptorOf, ITEM_KINDS, itemResourceName, ITEMS } from '../../schemas/kinds/items.ts';
import type { Path, Problem } from '../../schemas/validation/builders.ts';
import { defined, isObject } from '../../schemas/values/json.ts';
import type { KubeObject } from '../../schemas/resource.ts';
import { TenantSpec, type Tenant } from '../../schemas/tenant/tenant.ts';
import { validateResource } from '../../schemas/validation/validate.ts';
import { isStore } from './children.ts';
import { isItem } from '../../schemas/kinds/items.ts';
import { keyOf } from './observed.ts';
import { itemChildren } from './provisioning.ts';
import { ADDRESS_FIELDS, leadsElsewhere } from './switching.ts';

export interface ValidPart {
  /** The Tenant without its invalid entries. */
  tenant: Tenant;
  /** Whether an existing item may be what an invalid entry stands for. */
  isHeld: (item: KubeObject) => boolean;
  /** The problems that are in no entry. */
  others: Problem[];
}

/** The fields of a Tenant that go to its store, and say who gets what. */
const ACCESS_FIELDS = ['sharing', 'acceptRisks'] as const;

/** A field of the Tenant that was indented into an entry by mistake would look as if it had been removed. */
function isMisplaced([, , index, field, ...deeper]: Path): boolean {
  // Users and groups have a field `policies` of their own.
  const blocks: string[] = [...ACCESS_FIELDS, ...Object.values(ITEMS).map(({ list }) => list)].filter(
    (name) => name !== 'policies',
  );
  return typeof index === 'number' && deeper.length === 0 && blocks.includes(String(field));
}

/** Sets aside each entry of a Tenant's lists that has a problem. */
export function validPartOf(tenant: Tenant, problems: Problem[]): ValidPart {
  const [spec, held, heldKinds] = [{ ...tenant.spec }, new Set<string>(), new Set<string>()];
  for (const kind of problems.some(({ path }) => isMisplaced(path)) ? [] : ITEM_KINDS) {
    const { list, isNamedBySecret } = ITEMS[kind];
    const found = problems.filter(({ path }) => path[1] === list && typeof path[2] === 'number');
    if (found.length === 0) continue;
    const entries: unknown[] = tenant.spec[list] ?? [];
    const nameOf = (entry: unknown): unknown => (isObject(entry) ? entry.name : undefined);
    const names = new Set(found.map(({ path }) => nameOf(entries[Number(path[2])])));
    for (const name of names)
      if (typeof name === 'string') held.add(`${kind} ${itemResourceName(tenant.metadata.name, kind, name)}`);
    // With no name to go by, the entry may be any that is missing from the list.
    const isNameInDoubt =
      found.some(({ path }) => path[3] === 'name') || [...names].some((name) => typeof name !== 'string');
    if (isNameInDoubt || isNamedBySecret) heldKinds.add(kind);
    Object.assign(spec, { [list]: entries.filter((entry) => !names.has(nameOf(entry))) });
  }
  const rest = tenant.spec ? { ...tenant, spec } : tenant;
  return {
    tenant: rest,
    isHeld: ({ kind, metadata }) => heldKinds.has(kind) || held.has(`${kind} ${metadata.name}`),
    // Validation stops at a limit, so what is left is checked again.
    others: held.size + heldKinds.size > 0 ? validateResource('Tenant', rest) : problems,
  };
}

/** An invalid Tenant may lack entries by mistake, so an item is removed only if that closes access. */
export function mayGo(item: KubeObject, isHeld: ValidPart['isHeld']): boolean {
  return !isHeld(item) && (descriptorOf(item).removalCloses?.(item.spec as object) ?? false);
}

/** Whether the lists can be trusted to say what is wanted, whatever else is wrong. */
export function listsAreSound(others: Problem[]): boolean {
  const fields = Object.keys(TenantSpec.properties);
  const lists: unknown[] = Object.values(ITEMS).map(({ list }) => list);
  return others.every(
    ({ path: [root, field] }) => root === 'spec' && fields.includes(String(field)) && !lists.includes(field),
  );
}

/** Whether the entries may be meant for another server than the store's: the Tenant's address has changed, or is invalid. */
function mayNameAnotherServer({ tenant, others }: ValidPart, children: KubeObject[]): boolean {
  const store = children.find(isStore);
  const isAboutAddress = ({ path: [, field, part] }: Problem): boolean =>
    field === 'external' && (part === undefined || ADDRESS_FIELDS.some((name) => name === part));
  const { external } = tenant.spec;
  if (store === undefined || external === undefined) return false;
  return others.some(isAboutAddress) || leadsElsewhere(external, store);
}

/**
 * The children of a Tenant whose servers must stay as they are. Its sharing, its accepted risks and its existing items
 * follow the spec, and no child is added.
 */
export function withAccessUpdated(children: KubeObject[], valid: ValidPart): KubeObject[] {
  const { tenant, isHeld, others } = valid;
  const wanted = new Map(itemChildren(tenant).map((item) => [keyOf(item), item]));
  const existing = new Set(children.map(keyOf));
  const hasNew = (kind: string): boolean => [...wanted].some(([key, item]) => item.kind === kind && !existing.has(key));
  const validFields = ACCESS_FIELDS.filter((field) => !others.some(({ path }) => path[1] === field));
  const access = Object.fromEntries(validFields.map((field) => [field, tenant.spec[field]]));
  const isForAnother = mayNameAnotherServer(valid, children);
  return children.flatMap((child) => {
    if (isStore(child)) return { ...child, spec: defined({ ...(child.spec as object), ...access }) };
    if (!isItem(child) || isForAnother) return child;
    const next = wanted.get(keyOf(child));
    if (next) return { ...child, spec: next.spec };
    const mayBeRenamed = descriptorOf(child).isNamedBySecret && hasNew(child.kind);
    return mayGo(child, isHeld) && !mayBeRenamed ? [] : child;
  });
}
