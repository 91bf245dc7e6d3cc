import { isItem, ITEMS, type Item } from '../schemas/kinds/items.ts';
import { compose } from '../functions/compose/compose.ts';
import type { ComposeOptions } from '../functions/compose/observed.ts';
import type { Path } from '../schemas/validation/builders.ts';
import type { ObjectStore } from '../schemas/kinds/object-store/object-store.ts';
import type { KubeObject } from '../schemas/resource.ts';
import type { Tenant } from '../schemas/tenant/tenant.ts';
import type { Manifest, Manifests } from './manifests/manifests.ts';
import { withGeneratedSecrets } from './generated-secrets.ts';
import { isExempt, NO_SUBSTITUTION } from '../schemas/validation/substitution.ts';

/** A store or an item, with the way back to where it was written. */
export interface Target<T> {
  object: T;
  /** The Tenant whose entry it is. */
  tenant?: string;
  /** `path` is a field of the object itself. */
  locate(message: string, path?: Path): string;
}

export interface StoreTarget extends Target<ObjectStore> {
  pooled: boolean;
  isTenant: boolean;
}

interface Targets {
  stores: StoreTarget[];
  items: Target<Item>[];
  withoutStore: Manifest[];
}

export function childrenOf(tenant: Tenant, { inputs }: Manifests, options: ComposeOptions = {}): KubeObject[] {
  const related = inputs
    .map(({ object }) => object)
    .filter(({ metadata }) => metadata.namespace === tenant.metadata.namespace);
  // A pause is for the controllers in a cluster.
  const annotations = isExempt(tenant.metadata) ? NO_SUBSTITUTION : undefined;
  const unpaused = { ...tenant, metadata: { ...tenant.metadata, annotations } };
  const observed = { tenant: unpaused, children: [], related: withGeneratedSecrets(tenant, related), problems: [] };
  return compose(observed, new Date(), options).children;
}

function target<T>(object: T, manifest: Manifest, pathOfSpec: (field: Path) => Path): Target<T> {
  return {
    object,
    locate: (message, path = ['spec']) => manifest.locate({ path: pathOfSpec(path.slice(1)), message }),
  };
}

/** The stores and items in the files, with each Tenant taken apart as a host would. */
export function targetsIn(manifests: Manifests): Targets {
  const found: Targets = { stores: [], items: [], withoutStore: [] };
  const inSpec = (field: Path): Path => ['spec', ...field];
  for (const manifest of manifests.resources) {
    const { object } = manifest;
    if (object.kind === 'ObjectStore')
      found.stores.push({ ...target(object as ObjectStore, manifest, inSpec), pooled: false, isTenant: false });
    else if (object.kind !== 'Tenant') found.items.push(target(object as Item, manifest, inSpec));
    else {
      const tenant = object as Tenant;
      const children = childrenOf(tenant, manifests);
      const store = children.find(({ kind }) => kind === 'ObjectStore') as ObjectStore | undefined;
      const inTenant = (field: Path): Path =>
        field[0] === 'caSecret' ? ['spec', tenant.spec.pools ? 'tls' : 'external', ...field] : inSpec(field);
      const pooled = tenant.spec.pools !== undefined;
      if (store) found.stores.push({ ...target(store, manifest, inTenant), pooled, isTenant: true });
      else found.withoutStore.push(manifest);
      const places = Object.values(ITEMS).flatMap(({ list }) =>
        (tenant.spec[list] ?? []).map((_entry, index): Path => ['spec', list, index]),
      );
      children.filter(isItem).forEach((item, index) =>
        found.items.push({
          ...target(item, manifest, (field) => [...(places[index] ?? []), ...field]),
          tenant: tenant.metadata.name,
        }),
      );
    }
  }
  return found;
}
