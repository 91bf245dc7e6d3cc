import { descriptorOf, ITEM_KINDS, itemResourceName, ITEMS } from '../../schemas/kinds/items.ts';
import { defined } from '../../schemas/values/json.ts';
import {
  CUT_OFF_TIER_ANNOTATION,
  TAKE_OVER_ANNOTATION,
  type ObjectStoreSpec,
} from '../../schemas/kinds/object-store/object-store.ts';
import type { KubeObject } from '../../schemas/resource.ts';
import { countItems, type Tenant } from '../../schemas/tenant/tenant.ts';
import { annotated, child, inOrder, keep } from './children.ts';
import { isItem } from '../../schemas/kinds/items.ts';
import type { Lookup } from './observed.ts';
import { departure, readiness } from './readiness.ts';
import type { Report } from './report.ts';
import { SHARD_ANNOTATION } from '../../schemas/kinds/object-store/shards.ts';
import { isExempt, NO_SUBSTITUTION } from '../../schemas/validation/substitution.ts';

export function itemName(item: KubeObject): string {
  return (item.spec as { name: string }).name;
}

/** One resource for each entry of the Tenant's lists. */
export function itemChildren(tenant: Tenant): KubeObject[] {
  const { name } = tenant.metadata;
  return ITEM_KINDS.flatMap((kind) =>
    (tenant.spec[ITEMS[kind].list] ?? []).map((entry) => {
      const spec = { storeRef: { name }, ...(ITEMS[kind].specOf?.(entry) ?? entry) };
      const item = child(tenant, kind, itemResourceName(name, kind, entry.name), spec);
      return isExempt(tenant.metadata) ? annotated(item, NO_SUBSTITUTION) : item;
    }),
  );
}

export function storeChild(tenant: Tenant, server: ObjectStoreSpec): KubeObject {
  const { metadata, spec } = tenant;
  const content = {
    ...server,
    sharing: spec.sharing,
    acceptRisks: spec.acceptRisks,
    publicEndpoint: spec.publicEndpoint ?? server.publicEndpoint,
  };
  const store = child(tenant, 'ObjectStore', metadata.name, defined(content));
  const passedOn = [SHARD_ANNOTATION, TAKE_OVER_ANNOTATION, CUT_OFF_TIER_ANNOTATION].map(
    (name) => [name, metadata.annotations?.[name]] as const,
  );
  return annotated(store, Object.fromEntries(passedOn));
}

/** The ObjectStore and the items, each reported as it stands. */
export function composeProvisioning(
  tenant: Tenant,
  server: ObjectStoreSpec,
  existing: Lookup,
  related: Lookup,
  report: Report,
): KubeObject[] {
  const { name } = tenant.metadata;
  const store = storeChild(tenant, server);
  // Servers with nothing to provision are ready whether or not the worker can reach them.
  if (tenant.spec.external || tenant.spec.sharing || countItems(tenant.spec) > 0) {
    report.add('store', readiness(store, existing.get('ObjectStore', name), related));
  }

  const items = itemChildren(tenant);
  const stillWanted = new Set<KubeObject | undefined>();
  for (const item of items) {
    const observed = existing.get(item.kind, item.metadata.name);
    stillWanted.add(observed);
    report.addItem(item.kind, itemName(item), readiness(item, observed, related), observed);
  }
  const leaving = existing.all.filter((observed) => !stillWanted.has(observed) && isItem(observed));
  for (const item of inOrder(leaving)) report.addItem(item.kind, itemName(item), departure(item), item);
  // A renamed entry may name the same thing on the server. The old resource stays until the new one exists, so as not to delete it.
  const isAwaited = (item: KubeObject): unknown =>
    descriptorOf(item).isNamedBySecret && !existing.get(item.kind, item.metadata.name);
  const awaited = new Set(items.filter(isAwaited).map(({ kind }) => kind));
  return [store, ...items, ...keep(inOrder(leaving).filter(({ kind }) => awaited.has(kind)))];
}
