import { isDeepStrictEqual as equal } from 'node:util';
import type { Backend } from '../backends/contract/backend.ts';
import { SERVER_KINDS } from '../backends/connect.ts';
import { Declared } from './checks/declared.ts';
import type { Audit } from './checks/findings.ts';
import { clustersAmong } from '../engine/store/cluster-guard.ts';
import type { Inputs } from '../engine/loop/inputs.ts';
import { stemOfMark } from '../engine/kinds/bucket/naming.ts';
import { reconcilerOf } from '../engine/kinds/reconcilers.ts';
import { keysIn } from '../engine/kinds/user/keys.ts';
import type { Item } from '../schemas/kinds/items.ts';
import { storeKeyOf } from '../schemas/kinds/definitions.ts';
import type { ObjectStore } from '../schemas/kinds/object-store/object-store.ts';
import { keyOf } from '../schemas/resource.ts';
import type { ClusterOptions } from '../kube/live.ts';
import { inputIn, inputsFrom } from '../offline/forecast/present.ts';
import { itemsIn, revisionOf, storesIn } from '../offline/forecast/revision.ts';
import { readManifests } from '../offline/manifests/manifests.ts';
import { cachesOf, indexOver, type ItemIndex } from '../engine/relations/item-index.ts';
import { tierUses } from '../engine/keys/tiers/tier-keys.ts';

/** What is declared: in some files, or in a cluster. */
export interface Declarations {
  stores: ObjectStore[];
  items: Item[];
  inputsIn(namespace: string | undefined): Inputs;
  isOfCluster: boolean;
}

export async function declaredInFiles(paths: string[], namespace: string): Promise<Declarations> {
  const objects = revisionOf(await readManifests(paths, namespace), {});
  const inputsIn = inputsFrom((...which) => Promise.resolve(inputIn(objects, ...which)));
  return { stores: storesIn(objects), items: itemsIn(objects), inputsIn, isOfCluster: false };
}

export async function declaredInCluster(options: ClusterOptions): Promise<Declarations> {
  // The Kubernetes client takes most of a second to load.
  const cluster = new (await import('../kube/live.ts')).LiveCluster(options);
  const { stores, items } = await cluster.resources();
  return { stores, items, inputsIn: inputsFrom((...which) => cluster.input(...which)), isOfCluster: true };
}

/** Whether two stores lead to one server. Every Garage has the same id, so there the address must do. */
function isSameServer(a: ObjectStore, b: ObjectStore): boolean {
  const addressOf = ({ spec }: ObjectStore): string => new URL(spec.adminEndpoint ?? spec.endpoint).origin;
  const hasSameId =
    !a.spec.adminEndpoint && a.status?.serverId !== undefined && a.status.serverId === b.status?.serverId;
  return hasSameId || addressOf(a) === addressOf(b);
}

/** Many accounts share a plain S3 endpoint, and each key sees only its own. */
export function showsTheSame(a: ObjectStore, b: ObjectStore): boolean {
  const accountOf = ({ metadata, spec }: ObjectStore): unknown =>
    SERVER_KINDS[spec.backend].capabilities.isGeneric && [metadata.namespace, spec.credsSecret, spec.iamEndpoint];
  return isSameServer(a, b) && equal(accountOf(a), accountOf(b));
}

async function accessKeysOf(item: Item, inputs: Inputs): Promise<string[]> {
  const name = await reconcilerOf(item).ownership.wantedName?.(item, inputs);
  const { accessKey = name, credsSecret } = item.kind === 'AccessKey' ? item.spec : {};
  return credsSecret ? [(await keysIn(credsSecret, inputs)).accessKey] : accessKey ? [accessKey] : [];
}

async function clustersOn({ buckets }: Backend): Promise<string[]> {
  return clustersAmong(await buckets.list());
}

/** A cluster's id is in its Buckets' marks. With no Bucket left, it is known only if the server has just one heartbeat. */
async function idsOfCluster(items: Item[], backend: Backend): Promise<string[]> {
  const marks = items.flatMap((item) => (item.kind === 'Bucket' && item.status?.ownerMark) || []);
  if (marks.length > 0) return [...new Set(marks.map((mark) => mark.slice(stemOfMark(mark).length)))];
  const ids = await clustersOn(backend);
  return ids.length === 1 ? ids : [];
}

function indexOf(declarations: Declarations): ItemIndex {
  return indexOver(cachesOf(declarations.items), {
    store: (key) => declarations.stores.find((store) => keyOf(store) === key),
    inputsIn: (namespace) => declarations.inputsIn(namespace),
  });
}

export async function declaredOn(
  store: ObjectStore,
  backend: Backend,
  declarations: Declarations,
  clusterId: string | undefined,
): Promise<Pick<Audit, 'declared' | 'clusterIds' | 'isOfCluster' | 'tiers'>> {
  const { isOfCluster } = declarations;
  const tiers = tierUses(store, indexOf(declarations));
  const near = new Set(declarations.stores.filter((other) => isSameServer(store, other)).map(keyOf));
  const items = declarations.items.filter((item) => near.has(storeKeyOf(item)));
  if (isOfCluster) {
    const clusterIds = clusterId ? [clusterId] : await idsOfCluster(declarations.items, backend);
    return { declared: Declared.inCluster(backend, items), clusterIds, isOfCluster, tiers };
  }
  const clusterIds = clusterId ? [clusterId] : await clustersOn(backend);
  const declared = new Declared(backend);
  for (const item of items)
    declared.addFromFile(item, await accessKeysOf(item, declarations.inputsIn(item.metadata.namespace)), clusterIds);
  return { declared, clusterIds, isOfCluster, tiers };
}
