import type { ObjectStore } from '../../schemas/object-store.ts';
import { isPaused, PAUSED_ANNOTATION } from '../../schemas/resource.ts';
import { condition, verdict } from '../../schemas/status.ts';
import { formatProblems, validateResource } from '../../schemas/validate.ts';
import { asFailure, permanent, transient, type Failure } from '../../failures/failure.ts';
import { keyOf } from '../kube/api.ts';
import { ObjectWriter } from '../kube/writes.ts';
import type { Inputs } from '../../engine/inputs.ts';
import { readCa, readRootKeys } from '../../engine/store-inputs.ts';
import { FINALIZER, TERMS } from './cluster-view.ts';
import { publish } from './publish.ts';
import type { Services } from './services.ts';
import { inputsIn } from './store-sessions.ts';

export function graceHasPassed(deletionTimestamp: string | undefined, graceMs: number): boolean {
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

async function check(store: ObjectStore, inputs: Inputs, { sessions }: Services): Promise<void> {
  if (isPaused(store)) throw transient('Paused', `paused by the ${PAUSED_ANNOTATION} annotation`);
  const problems = validateResource('ObjectStore', store);
  if (problems.length > 0) throw permanent('InvalidSpec', formatProblems(problems));
  await readRootKeys(store.spec, inputs);
  await readCa(store.spec, inputs);
  const { backend, guard } = await sessions.open(store);
  await backend.check();
  await guard?.beat(backend);
}

/** Reports whether a server can be used, keeps the heartbeat, and holds the store while items need it. */
export async function reconcileStore(store: ObjectStore, services: Services): Promise<Failure | undefined> {
  const { client, view, events, settings } = services;
  const writer = new ObjectWriter(client, view.stores, store);
  const needed = isNeeded(store, services);
  await writer.setFinalizer(FINALIZER, needed);
  if (store.metadata.deletionTimestamp && !needed) return undefined;

  const inputs = inputsIn(client, store.metadata.namespace);
  const failure = await check(store, inputs, services).then(() => undefined, asFailure);
  if (failure?.severity === 'stale') return failure;
  const reclaimable = settings.clusterId
    ? condition('Reclaimable', true, 'Reconciled')
    : condition('Reclaimable', false, 'NoClusterId', 'CLUSTER_ID is not set, so nothing is marked or reclaimed');
  const state = failure?.toVerdict(inputs.secrets) ?? verdict('Ready', 'Reconciled', 'the server accepts the root key');
  await publish(writer, events, { inputs: inputs.versions }, state, [reclaimable]);
  return (
    failure ??
    (store.metadata.deletionTimestamp ? transient('WaitingForItems', 'items still need the store') : undefined)
  );
}
