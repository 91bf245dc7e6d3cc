import { createHash } from 'node:crypto';
import type { Static } from '@sinclair/typebox';
import { DNS_NAME } from '../fields.ts';
import { API_VERSION, type KubeObject, type Resource } from '../resource.ts';
import { bucket } from './bucket/descriptor.ts';
import type { Descriptor } from './descriptor.ts';
import { policy } from './policy/policy.ts';
import { tier } from './tier/descriptor.ts';
import { user } from './user/user.ts';
import { accessKey } from './access-key/access-key.ts';
import { group } from './group/group.ts';
import { eventTarget } from './event-target/event-target.ts';
import { identityProvider } from './identity-provider/identity-provider.ts';
import { defined } from '../values/json.ts';

const DESCRIPTORS = {
  Tier: tier,
  EventTarget: eventTarget,
  Policy: policy,
  User: user,
  Group: group,
  IdentityProvider: identityProvider,
  Bucket: bucket,
  AccessKey: accessKey,
};

export type Descriptors = typeof DESCRIPTORS;
export type ItemKind = keyof Descriptors;
export type ItemList = Descriptors[ItemKind]['list'];
type Items = { [K in ItemKind]: Resource<Static<Descriptors[K]['spec']>, Static<Descriptors[K]['status']>, K> };
export type Item = Items[ItemKind];
export type ItemOf<Kind extends ItemKind> = Items[Kind];

export const ITEMS = DESCRIPTORS as Record<ItemKind, Descriptor & { list: ItemList }>;
export const ITEM_KINDS = Object.keys(ITEMS) as ItemKind[];

export const descriptorOf = ({ kind }: { kind: string }): (typeof ITEMS)[ItemKind] => ITEMS[kind as ItemKind];

export const isItem = (object: KubeObject): object is Item =>
  object.apiVersion === API_VERSION && Object.hasOwn(ITEMS, object.kind);

/** A copy with those fields of its spec replaced. */
export const withSpec = <Resource extends Item>(item: Resource, fields: object): Resource => ({
  ...item,
  spec: defined({ ...item.spec, ...fields }),
});

export const nameOf = ({ spec, metadata }: Item): string => spec.name ?? metadata.name;

/** A value for each kind. */
export function byKind<T>(valueOf: (kind: ItemKind) => T): Record<ItemKind, T> {
  return Object.fromEntries(ITEM_KINDS.map((kind) => [kind, valueOf(kind)])) as Record<ItemKind, T>;
}

/** A value for each of a Tenant's lists. */
export function byList<T>(valueOf: (kind: ItemKind) => T): Record<ItemList, T> {
  return Object.fromEntries(ITEM_KINDS.map((kind) => [ITEMS[kind].list, valueOf(kind)])) as Record<ItemList, T>;
}

/**
 * A stored format: a Bucket's owner mark is derived from this name.
 * Tenant names have no dots, so the children of two Tenants never collide.
 */
export function itemResourceName(tenant: string, kind: ItemKind, name: string): string {
  const plain = ITEMS[kind].resourceName?.(name) ?? name;
  if (DNS_NAME.test(plain)) return `${tenant}.${plain}`;
  const words = name.toLowerCase().match(/[a-z0-9]+/g) ?? [];
  return `${tenant}.${[...words, createHash('sha256').update(name).digest('hex').slice(0, 10)].join('-')}`;
}
