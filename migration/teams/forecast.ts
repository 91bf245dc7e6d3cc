import { MemoryHost } from '../../offline/memory-host.ts';
import { storeKeyOf } from '../../schemas/kinds/definitions.ts';
import type { ObjectStore } from '../../schemas/kinds/object-store/object-store.ts';
import { idOf, isLeaving, keyOf } from '../../schemas/resource.ts';
import type { ClusterOptions } from '../../kube/live.ts';
import { presentInCluster } from '../../offline/forecast/from-cluster.ts';
import { inputIn, inputsFrom } from '../../offline/forecast/present.ts';
import { byId, itemsIn, parentOf, storesIn } from '../../offline/forecast/revision.ts';
import { Servers } from '../../offline/forecast/stores.ts';
import { UserError } from '../../failures/user-error.ts';
import type { Side } from '../sides.ts';
import { itemChildren } from '../../functions/compose/provisioning.ts';
import { withSpec, type Item } from '../../schemas/kinds/items.ts';
import type { Configuration } from '../configuration/described.ts';
import { replacedBy, withDeclared } from './successor.ts';
import { asList } from '../../schemas/values/json.ts';
import type { Migration } from '../migration.ts';

/** The items of the next Tenant that a worker has yet to give a key, or whose consent others may need. */
function successorsItems(lists: Configuration['lists'], from: Side, to: Side): Item[] {
  const replaced = replacedBy(to, from);
  if (!replaced) return [];
  const declared = new Set((replaced.tenant.spec.buckets ?? []).map(({ name }) => name));
  const spec = withDeclared({ buckets: (lists.buckets ?? []).filter(({ name }) => declared.has(name)) }, replaced);
  return itemChildren({ ...replaced.tenant, spec }) as Item[];
}

/** In words, each resource on the source's store that no run moves, and that the new store would refuse. */
export async function refusedResources(
  from: Side,
  to: Side,
  { draft: { lists }, context: { state } }: Migration,
  options: ClusterOptions & { parallelism: number; requestTimeout: number },
): Promise<string[]> {
  const { objects, input, secrets } = await presentInCluster(options);
  const stores = storesIn(objects);
  const inCluster = ({ store }: Side): ObjectStore[] =>
    stores.filter((other) => keyOf(other) === keyOf(store) || other.spec.endpoint === store.spec.endpoint);
  const [old, [next]] = [inCluster(from), inCluster(to)];
  if (old.length === 0)
    throw new UserError(`--from: the cluster has no store ${keyOf(from.store)}, nor one at its endpoint: use its name`);
  const { name, namespace } = (next ?? to.store).metadata;
  const sharing = to.store.spec.sharing ?? next?.spec.sharing;
  const acceptRisks = to.store.spec.acceptRisks ?? next?.spec.acceptRisks;
  const status = { conditions: asList(state.keyTrial) };
  const store = {
    ...to.store,
    metadata: { name, namespace },
    status,
    spec: { ...to.store.spec, sharing, acceptRisks },
  };

  const onOld = itemsIn(objects).filter((item) => old.some((one) => keyOf(one) === storeKeyOf(item)));
  const moved = [
    ...onOld.filter((item) => !parentOf(item) && !isLeaving(item)),
    ...successorsItems(lists, from, to),
  ].map((item) => ({ ...withSpec(item, { storeRef: { name, namespace } }), status: undefined }));
  const own = byId(to.secrets);
  const rootInputs = inputsFrom((...which) => Promise.resolve(inputIn(own, ...which)))(to.store.metadata.namespace);
  const open = await new Servers(options, stores).open(store, onOld, rootInputs);
  const host = new MemoryHost(moved, {
    settleMs: 0,
    parallelism: options.parallelism,
    stores: new Map([[keyOf(store), open]]),
    namespace: (name) => objects.get(`Namespace /${name}`),
    secretsOf: (item) => secrets.of(item),
    inputsIn: inputsFrom(input),
  });
  return (await host.settle(moved)).flatMap(({ item, failure, secrets: hidden }) =>
    (failure?.parts ?? [])
      .filter(({ severity }) => severity === 'permanent')
      .map((part) => `${idOf(item)}: ${part.reason}: ${part.toVerdict(hidden).message}`),
  );
}
