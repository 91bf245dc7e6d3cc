import type { ObjectStore } from '../../schemas/object-store.ts';
import { FINALIZER } from '../../schemas/resource.ts';
import { condition, NO_CLUSTER_ID, verdict } from '../../schemas/status.ts';
import { refusalOf } from '../../engine/admission.ts';
import { serversOf } from '../../engine/server-memory.ts';
import { asFailure, transient, type Failure } from '../../failures/failure.ts';
import { keyOf } from '../kube/api.ts';
import { ObjectWriter } from '../kube/writes.ts';
import type { Inputs } from '../../engine/inputs.ts';
import { readCa, readRootKeys } from '../../engine/store-inputs.ts';
import { TERMS } from './cluster-view.ts';
import { publish } from './publish.ts';
import type { Services } from './services.ts';
import { inputsIn } from './store-sessions.ts';

function graceHasPassed(deletionTimestamp: string | undefined, graceMs: number): boolean {
  return deletionTimestamp !== undefined && Date.now() - Date.parse(deletionTimestamp) > graceMs;
}

/** Items that are being deleted hold the store. The others hold it for a grace period, in case they are next. */
function isNeeded(store: ObjectStore, { view, settings }: Services): boolean {
  if (view.hasItems(TERMS.leaving(keyOf(store)))) return true;
  return (
    view.hasItems(TERMS.needs(keyOf(store))) &&
    !graceHasPassed(store.metadata.deletionTimestamp, settings.deletionGraceMs)
  );
}

/** Resolves to the id of the server. */
async function check(store: ObjectStore, inputs: Inputs, { sessions }: Services): Promise<string> {
  const refusal = refusalOf(store);
  if (refusal) throw refusal;
  await readRootKeys(store.spec, inputs);
  await readCa(store.spec, inputs);
  return (await sessions.open(store)).check();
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
  const [serverId, failure] = typeof result === 'string' ? [result, undefined] : [undefined, result];
  if (failure?.severity === 'stale') return failure;
  const reclaimable = settings.clusterId ? condition('Reclaimable', true, 'Reconciled') : NO_CLUSTER_ID;
  const state = failure?.toVerdict(inputs.secrets) ?? verdict('Ready', 'Reconciled', 'the server accepts the root key');
  await publish(writer, events, { inputs: inputs.versions, ...serversOf(store, serverId) }, state, [reclaimable]);
  return (
    failure ??
    (store.metadata.deletionTimestamp ? transient('WaitingForItems', 'items still need the store') : undefined)
  );
}
