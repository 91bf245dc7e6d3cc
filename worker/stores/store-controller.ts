import type { StoreDecommission } from '../../schemas/kinds/object-store/decommission.ts';
import { withEarlierIam, type ObjectStore, type TierUse } from '../../schemas/kinds/object-store/object-store.ts';
import { FINALIZER, keyOf } from '../../schemas/resource.ts';
import { condition, NO_CLUSTER_ID, verdict, type Condition } from '../../schemas/status.ts';
import { pauseOf, refusalOf } from '../../engine/loop/admission.ts';
import { advanceDecommissions, isUnderWay } from '../../engine/store/decommission.ts';
import { serversOf } from '../../engine/store/server-memory.ts';
import { asFailure, Failure, transient } from '../../failures/failure.ts';
import { ObjectWriter } from '../../kube/writes.ts';
import type { Inputs } from '../../engine/loop/inputs.ts';
import { readCa, readRootKeys } from '../../engine/store/store-inputs.ts';
import { TERMS } from '../controllers/cluster-view.ts';
import { publish } from '../controllers/publish.ts';
import type { Services } from '../controllers/services.ts';
import { inputsIn } from './store-sessions.ts';
import { describeVersions, VERSION_TESTED, versionCondition } from '../../engine/store/server-version.ts';
import { asList } from '../../schemas/values/json.ts';
import { generateSecrets } from '../volumes/generated-secrets.ts';
import { KEYS_ISOLATED, keysCondition } from '../../engine/keys/isolation.ts';
import { keysOn } from '../../engine/store/account.ts';
import { askedOfPools } from '../../schemas/kinds/object-store/asked-of-pools.ts';
import { unlessEmpty } from '../../schemas/values/lists.ts';

function graceHasPassed(deletionTimestamp: string | undefined, graceMs: number): boolean {
  return deletionTimestamp !== undefined && Date.now() - Date.parse(deletionTimestamp) > graceMs;
}

/**
 * Items that are being deleted keep the store from going. Other items do so for a grace period, in case they are deleted
 * next.
 */
function isNeeded(store: ObjectStore, { view, settings }: Services): boolean {
  if (view.hasItems(TERMS.leaving(keyOf(store)))) return true;
  return (
    view.hasItems(TERMS.needs(keyOf(store))) &&
    !graceHasPassed(store.metadata.deletionTimestamp, settings.deletionGraceMs)
  );
}

/** What a store's status says of the server that answers. */
interface Server {
  id?: string;
  account?: string;
  version?: string;
  conditions: Condition[];
  tiers?: TierUse[];
}

async function check(store: ObjectStore, inputs: Inputs, services: Services): Promise<Server> {
  const refusal = pauseOf(store) ?? refusalOf(store);
  if (refusal) throw refusal;
  if (store.spec.servers?.generate) {
    await generateSecrets(store, services);
    throw transient('Progressing', 'waiting for the servers to be created');
  }
  await readRootKeys(store.spec, inputs);
  await readCa(store.spec, inputs);
  const session = await services.sessions.open(store);
  const id = await session.check();
  const { backend } = session;
  const { title, releases } = backend.capabilities;
  const versions = (await backend.versions?.()) ?? [];
  return {
    id,
    account: await backend.account?.(),
    tiers: await services.accounts
      .tierRecordsOf(session)
      .update(store, id, (one) => services.relations.tiersBehind(one)),
    version: releases && describeVersions(versions, releases),
    conditions: [
      ...asList(releases && versionCondition(versions, title, releases)),
      ...asList(await keysCondition(backend, inputs.secrets)),
    ],
  };
}

function lastSeen({ status }: ObjectStore): Server {
  return {
    account: status?.account,
    version: status?.serverVersion,
    conditions: status?.conditions?.filter(({ type }) => type === VERSION_TESTED || type === KEYS_ISOLATED) ?? [],
  };
}

/** A Tier can come and go while its remote's store cannot be used. */
async function tiersWithoutServer(store: ObjectStore, { relations }: Services): Promise<TierUse[] | undefined> {
  const found = await relations
    .tiersBehind(store)
    .toRemember()
    .catch(() => undefined);
  return found ? found.lasting : store.status?.tiers;
}

async function emptyPools(
  store: ObjectStore,
  inputs: Inputs,
  { sessions }: Services,
): Promise<StoreDecommission[] | undefined> {
  const requests = store.spec.servers?.decommission;
  const { pools } = (await sessions.open(store)).backend;
  if (!requests || !pools) return undefined;
  const found = await advanceDecommissions(pools, requests, store.status?.decommission, inputs.secrets);
  return unlessEmpty(found);
}

/** The `iamEndpoint` is kept after it has left the spec, for as long as keys that were made with it are left. */
function iamEndpointOf(store: ObjectStore, { view }: Services): string | undefined {
  const earlier = withEarlierIam(store).iamEndpoint;
  if (store.spec.iamEndpoint !== undefined || earlier === undefined) return store.spec.iamEndpoint;
  return keysOn(store, view.findItems(TERMS.onStore(keyOf(store)))).length > 0 ? earlier : undefined;
}

/** Why a store that is Ready must be looked at again soon, if it must. */
function whatIsAwaited(
  { metadata, spec }: ObjectStore,
  decommission: StoreDecommission[] | undefined,
): Failure | undefined {
  if (metadata.deletionTimestamp) return transient('WaitingForItems', 'items still need the store');
  if (!isUnderWay(spec.servers?.decommission ?? [], decommission)) return undefined;
  return transient('Decommissioning', 'a pool is being emptied');
}

/** Reports whether a server can be used, keeps the heartbeat, and holds the store while items need it. */
export async function reconcileStore(store: ObjectStore, services: Services): Promise<Failure | undefined> {
  const { client, view, events, settings } = services;
  const writer = new ObjectWriter(client, view.stores, store);
  const needed = isNeeded(store, services);
  await writer.setFinalizer(FINALIZER, needed);
  if (store.metadata.deletionTimestamp && !needed) return undefined;

  const inputs = inputsIn(client, store.metadata.namespace);
  const result = await check(store, inputs, services).catch(asFailure);
  const [server, failure] = result instanceof Failure ? [lastSeen(store), result] : [result, undefined];
  if (failure?.severity === 'stale') return failure;
  const reclaimable = settings.clusterId ? condition('Reclaimable', true, 'Reconciled') : NO_CLUSTER_ID;
  const state = failure?.toVerdict(inputs.secrets) ?? verdict('Ready', 'Reconciled', 'the server accepts the root key');
  const decommission = failure ? store.status?.decommission : await emptyPools(store, inputs, services);
  const fields = {
    inputs: inputs.versions,
    ...serversOf(store, server.id),
    serverVersion: server.version,
    workerVersion: settings.version,
    account: server.account,
    iamEndpoint: iamEndpointOf(store, services),
    duplicate: services.sessions.duplicates.of(store),
    retainedBuckets: services.accounts.retainedOn(store),
    tiers: failure ? await tiersWithoutServer(store, services) : server.tiers,
    sts: settings.sts,
    signIn: askedOfPools(store, view.findItems(TERMS.onStore(keyOf(store)))),
    decommission,
    shard: store.status?.shard,
  };
  const [isolation, earlier] = [server, lastSeen(store)].map(({ conditions }) =>
    conditions.find(({ type }) => type === KEYS_ISOLATED),
  );
  if (isolation?.status === 'False' && isolation.reason !== earlier?.reason)
    events.record(store, { type: 'Warning', reason: isolation.reason, message: isolation.message ?? '' });
  await publish(writer, events, fields, state, [
    reclaimable,
    ...server.conditions,
    ...asList(services.accounts.conditionOf(store)),
  ]);
  return failure ?? whatIsAwaited(store, decommission);
}
