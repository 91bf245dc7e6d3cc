import type { Backend } from '../backends/contract/backend.ts';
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
import { isSameServer, type Declarations } from '../offline/declarations.ts';
import { cachesOf, indexOver, type ItemIndex } from '../engine/relations/item-index.ts';
import { tierUses } from '../engine/keys/of-tiers/tier-keys.ts';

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
