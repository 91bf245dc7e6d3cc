import type { TSchema } from '@sinclair/typebox';
import { named, type InputName } from '../inputs.ts';
import { byKind, ITEMS, type Item, type ItemKind } from './items.ts';
import { ObjectStoreSpec, ObjectStoreStatus } from './object-store/object-store.ts';
import { objectKey } from '../resource.ts';
import { TenantSpec, TenantStatus } from '../tenant/tenant.ts';

export interface KindDefinition {
  plural: string;
  spec: TSchema;
  status: TSchema;
  /** Printer columns that come before the common ones, as heading and JSON path. */
  columns: Record<string, string>;
}

export const KINDS = {
  Tenant: { plural: 'tenants', spec: TenantSpec, status: TenantStatus, columns: {} },
  ObjectStore: {
    plural: 'objectstores',
    spec: ObjectStoreSpec,
    status: ObjectStoreStatus,
    columns: { Backend: '.spec.backend', Endpoint: '.spec.endpoint', Version: '.status.serverVersion' },
  },
  ...byKind((kind): KindDefinition => ({
    ...ITEMS[kind],
    columns: { Store: '.spec.storeRef.name', ...ITEMS[kind].columns },
  })),
} satisfies Record<string, KindDefinition>;

export type Kind = keyof typeof KINDS;
export const KIND_NAMES = Object.keys(KINDS) as Kind[];

export function isKind(kind: string): kind is Kind {
  return Object.hasOwn(KINDS, kind);
}

export function storeKeyOf({ metadata, spec }: Item): string {
  return objectKey((spec.storeRef as { namespace?: string }).namespace ?? metadata.namespace, spec.storeRef.name);
}

export function isInStoreNamespace(item: Item): boolean {
  return storeKeyOf(item) === objectKey(item.metadata.namespace, item.spec.storeRef.name);
}

export function inputsOf({ kind, spec }: { kind: string; spec?: unknown }): InputName[] {
  if (kind !== 'ObjectStore') return ITEMS[kind as ItemKind].inputs(spec as object);
  const { credsSecret, caSecret } = spec as ObjectStoreSpec;
  return named('Secret', credsSecret.name, caSecret?.name);
}

/** Removing it changes nothing on the server, except that generated keys end. Other namespaces may not ask for that. */
export function isOrphaned(item: Item): boolean {
  return 'deletionPolicy' in item.spec && item.spec.deletionPolicy === 'Orphan' && isInStoreNamespace(item);
}
