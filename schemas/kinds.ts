import type { TSchema } from '@sinclair/typebox';
import { BucketSpec, BucketStatus, type Bucket } from './bucket.ts';
import { ObjectStoreSpec, ObjectStoreStatus } from './object-store.ts';
import { PolicySpec, type Policy } from './policy.ts';
import { objectKey } from './resource.ts';
import { ItemStatus } from './status.ts';
import { TenantSpec, TenantStatus } from './tenant.ts';
import { TierSpec, TierStatus, type Tier } from './tier.ts';
import { UserSpec, UserStatus, type User } from './user.ts';

export type Item = Tier | Policy | User | Bucket;

export interface KindDefinition {
  plural: string;
  spec: TSchema;
  status: TSchema;
  /** Printer columns that come before the common ones, as heading and JSON path. */
  columns: Record<string, string>;
}

const store = { Store: '.spec.storeRef.name' };

export const KINDS = {
  Tenant: { plural: 'tenants', spec: TenantSpec, status: TenantStatus, columns: {} },
  ObjectStore: {
    plural: 'objectstores',
    spec: ObjectStoreSpec,
    status: ObjectStoreStatus,
    columns: { Backend: '.spec.backend', Endpoint: '.spec.endpoint' },
  },
  Tier: {
    plural: 'tiers',
    spec: TierSpec,
    status: TierStatus,
    columns: { ...store, Tier: '.spec.name', Type: '.spec.type' },
  },
  Policy: { plural: 'policies', spec: PolicySpec, status: ItemStatus, columns: { ...store, Policy: '.spec.name' } },
  User: {
    plural: 'users',
    spec: UserSpec,
    status: UserStatus,
    columns: { ...store, 'Access key': '.status.accessKeyIds[0]' },
  },
  Bucket: {
    plural: 'buckets',
    spec: BucketSpec,
    status: BucketStatus,
    columns: { ...store, Bucket: '.status.bucketName' },
  },
} satisfies Record<string, KindDefinition>;

export type Kind = keyof typeof KINDS;
export const KIND_NAMES = Object.keys(KINDS) as Kind[];

export function isKind(kind: string): kind is Kind {
  return Object.hasOwn(KINDS, kind);
}

export function storeKeyOf({ metadata, spec }: Item): string {
  return objectKey((spec as Bucket['spec']).storeRef.namespace ?? metadata.namespace, spec.storeRef.name);
}

export function isInStoreNamespace(item: Item): boolean {
  return storeKeyOf(item) === objectKey(item.metadata.namespace, item.spec.storeRef.name);
}
