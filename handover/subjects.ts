import { markStem } from '../engine/kinds/bucket/naming.ts';
import { CLUSTER_ID_RULE, isClusterId } from '../schemas/values/cluster-id.ts';
import { itemChildren } from '../functions/compose/provisioning.ts';
import type { Item } from '../schemas/kinds/items.ts';
import { storeKeyOf } from '../schemas/kinds/definitions.ts';
import type { ObjectStore } from '../schemas/kinds/object-store/object-store.ts';
import { idOf, keyOf, objectKey, TENANT_LABEL } from '../schemas/resource.ts';
import type { Resources } from '../kube/live.ts';
import { printable } from '../text/terminal.ts';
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

/** `from` and `to` are namespace/name, or cluster ids. */
type Finder = (from: string, to: string, resources: Resources) => Subject[];

const stemOf = (key: string): string => markStem(...(key.split('/') as [string, string]));
const tenantOf = ({ metadata }: Item): string | undefined => metadata.labels?.[TENANT_LABEL];

function storeAt(key: string, { stores }: Resources): ObjectStore {
  const store = stores.find((candidate) => keyOf(candidate) === key);
  if (store) return store;
  throw new UserError(`ObjectStore ${key} does not exist: apply the new owner first, beside the old one`);
}

const forStore: Finder = (from, to, resources) => {
  const moves = resources.items.filter(
    (item) => storeKeyOf(item) === from && !tenantOf(item) && !item.metadata.deletionTimestamp,
  );
  const formerStore = resources.stores.find((store) => keyOf(store) === from);
  return [{ store: storeAt(to, resources), formerStore, transfers: [], moves }];
};

const forTenant: Finder = (from, to, resources) => {
  const tenant = resources.tenants.find((candidate) => keyOf(candidate) === to);
  if (!tenant) throw new UserError(`Tenant ${to} does not exist: apply it first, beside the old one`);
  if (resources.tenants.some((one) => [from, to].includes(keyOf(one)) && one.spec.pools))
    throw new UserError(
      `a Tenant with pools cannot be renamed, because its volumes bear its name: keep the name ${from}`,
    );
  const items = new Map(resources.items.map((item) => [idOf(item), item]));
  const transfers = itemChildren(tenant).map((child): Transfer => {
    const item = items.get(idOf(child));
    if (!item)
      throw new UserError(
        `Tenant ${to} has not made its ${child.kind} ${child.metadata.name} yet: see tenantry status`,
      );
    const earlier = from + child.metadata.name.slice(tenant.metadata.name.length);
    return { from: items.get(`${child.kind} ${earlier}`), to: item, stem: stemOf(earlier) };
  });
  return forStore(from, to, resources).map((subject) => ({ ...subject, transfers }));
};

const forBucket: Finder = (fromKey, toKey, resources) => {
  const [from, to] = [fromKey, toKey].map((key) =>
    resources.items.find((item) => item.kind === 'Bucket' && keyOf(item) === key),
  );
  if (!to) throw new UserError(`Bucket ${toKey} does not exist: apply it first, beside the old one`);
  const formerStore = resources.stores.find((store) => from && keyOf(store) === storeKeyOf(from));
  const transfers = [{ from, to, stem: stemOf(fromKey) }];
  return [{ store: storeAt(storeKeyOf(to), resources), formerStore, transfers, moves: [], needsBucket: true }];
};

const forCluster: Finder = (from, to, { stores, items }) =>
  stores.flatMap((store) => {
    const buckets = items.filter((item) => item.kind === 'Bucket' && storeKeyOf(item) === keyOf(store));
    const transfers = buckets.map((bucket) => ({ from: undefined, to: bucket, stem: stemOf(keyOf(bucket)) }));
    return transfers.length > 0 ? { store, transfers, moves: [], clusterIds: { from, to } } : [];
  });

const FINDERS: Record<string, Finder> = { tenant: forTenant, store: forStore, bucket: forBucket, cluster: forCluster };

/** Checks the command's operands, and returns what finds its subjects. `only` is the store of `--store`. */
export function finder(operands: string[], namespace: string, only?: string): (resources: Resources) => Subject[] {
  const [what = '', ...names] = operands;
  const find = Object.hasOwn(FINDERS, what) && FINDERS[what];
  if (!find) throw new UserError(`"${printable(what)}" cannot be handed over: use ${Object.keys(FINDERS).join(', ')}`);
  if (what === 'cluster' && !names.every(isClusterId)) throw new UserError(CLUSTER_ID_RULE);
  const keyFor = (name: string): string =>
    what === 'cluster' || name.includes('/') ? name : objectKey(namespace, name);
  const [from = '', to = ''] = names.map(keyFor);
  if (from === to) throw new UserError('the old owner and the new one are the same: name two');
  return (resources) => {
    const subjects = find(from, to, resources).filter(({ store }) => !only || keyOf(store) === only);
    if (!only || subjects.length > 0) return subjects;
    throw new UserError(`--store: no ObjectStore ${printable(only)} has anything to hand over: write namespace/name`);
  };
}
