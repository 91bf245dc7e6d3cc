import { markStem } from '../engine/kinds/bucket/naming.ts';
import { itemChildren } from '../functions/compose/provisioning.ts';
import type { Item } from '../schemas/kinds/items.ts';
import { storeKeyOf } from '../schemas/kinds/definitions.ts';
import type { ObjectStore } from '../schemas/kinds/object-store/object-store.ts';
import { keyOf, namespaceOf, objectKey, TENANT_LABEL } from '../schemas/resource.ts';
import type { Resources } from '../kube/live.ts';
import { UserError } from '../failures/user-error.ts';

/** What `from` has on the server is to be owned by `to`. */
export interface Transfer {
  /** Missing if it has been deleted. */
  from: Item | undefined;
  to: Item;
  /** The earlier owner's mark, less the cluster id. */
  stem: string;
}

/** All that is handed over on one server. */
export interface Subject {
  store: ObjectStore;
  /** Where things come from, if that is another store and it still exists. */
  formerStore?: ObjectStore;
  transfers: Transfer[];
  /** Resources that only get `store` as their new storeRef. */
  moves: Item[];
  /** The old and the new id, if it is the cluster id that changes. */
  clusterIds?: { from: string; to: string };
  /** It is an error if no bucket is found to hand over. */
  needsBucket?: boolean;
}

type Finder = (from: string, to: string, resources: Resources, namespace: string) => Subject[];

const keyIn = (namespace: string, name: string): string => (name.includes('/') ? name : objectKey(namespace, name));
const stemOf = (key: string): string => markStem(...(key.split('/') as [string, string]));
const tenantOf = ({ metadata }: Item): string | undefined => metadata.labels?.[TENANT_LABEL];

function storeAt(key: string, { stores }: Resources): ObjectStore {
  const store = stores.find((candidate) => keyOf(candidate) === key);
  if (store) return store;
  throw new UserError(`ObjectStore ${key} does not exist: apply the new owner first, beside the old one`);
}

function ofStore(from: string, to: string, resources: Resources): Subject {
  const moves = resources.items.filter(
    (item) => storeKeyOf(item) === from && !tenantOf(item) && !item.metadata.deletionTimestamp,
  );
  return {
    store: storeAt(to, resources),
    formerStore: resources.stores.find((store) => keyOf(store) === from),
    transfers: [],
    moves,
  };
}

const forStore: Finder = (from, to, resources, namespace) => [
  ofStore(keyIn(namespace, from), keyIn(namespace, to), resources),
];

const forTenant: Finder = (fromName, toName, resources, namespace) => {
  const [from, to] = [keyIn(namespace, fromName), keyIn(namespace, toName)];
  const tenant = resources.tenants.find((candidate) => keyOf(candidate) === to);
  if (!tenant) throw new UserError(`Tenant ${to} does not exist: apply it first, beside the old one`);
  if (resources.tenants.some((one) => [from, to].includes(keyOf(one)) && one.spec.pools))
    throw new UserError(
      `a Tenant with pools cannot be renamed, because its volumes bear its name: keep the name ${from}`,
    );
  const items = new Map(resources.items.map((item) => [`${item.kind} ${keyOf(item)}`, item]));
  const transfers = itemChildren(tenant).map((child): Transfer => {
    const item = items.get(`${child.kind} ${keyOf(child)}`);
    if (!item)
      throw new UserError(
        `Tenant ${to} has not made its ${child.kind} ${child.metadata.name} yet: see tenantry status`,
      );
    const earlier = from + child.metadata.name.slice(tenant.metadata.name.length);
    return { from: items.get(`${child.kind} ${earlier}`), to: item, stem: stemOf(earlier) };
  });
  return [{ ...ofStore(from, to, resources), transfers }];
};

const forBucket: Finder = (fromName, toName, resources, namespace) => {
  const bucketAt = (name: string): Item | undefined =>
    resources.items.find((item) => item.kind === 'Bucket' && keyOf(item) === keyIn(namespace, name));
  const [from, to] = [bucketAt(fromName), bucketAt(toName)];
  if (!to) throw new UserError(`Bucket ${keyIn(namespace, toName)} does not exist: apply it first, beside the old one`);
  const formerStore = resources.stores.find((store) => from && keyOf(store) === storeKeyOf(from));
  const transfers = [{ from, to, stem: stemOf(keyIn(namespace, fromName)) }];
  return [{ store: storeAt(storeKeyOf(to), resources), formerStore, transfers, moves: [], needsBucket: true }];
};

const forCluster: Finder = (from, to, { stores, items }) =>
  stores.flatMap((store) => {
    const buckets = items.filter((item) => item.kind === 'Bucket' && storeKeyOf(item) === keyOf(store));
    const transfers = buckets.map((bucket) => ({
      from: undefined,
      to: bucket,
      stem: markStem(namespaceOf(bucket), bucket.metadata.name),
    }));
    return transfers.length > 0 ? { store, transfers, moves: [], clusterIds: { from, to } } : [];
  });

export const SUBJECTS = { tenant: forTenant, store: forStore, bucket: forBucket, cluster: forCluster };
