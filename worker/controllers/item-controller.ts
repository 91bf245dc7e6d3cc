import equal from 'fast-deep-equal';
import type { Item } from '../../schemas/kinds.ts';
import { shorten } from '../../schemas/limits.ts';
import type { ObjectStore } from '../../schemas/object-store.ts';
import type { Reason } from '../../schemas/reasons.ts';
import { isPaused, PAUSED_ANNOTATION } from '../../schemas/resource.ts';
import { verdict } from '../../schemas/status.ts';
import type { ItemKind } from '../../schemas/tenant.ts';
import { formatProblems, validateResource } from '../../schemas/validate.ts';
import { asFailure, permanent, transient, type Failure } from '../../failures/failure.ts';
import { exceedsGrant, sharingRefusal } from '../../engine/kinds/bucket/desired.ts';
import { converge, SETTLE_MS, type Outcome } from '../../engine/converge.ts';
import { storeKeyOf } from '../kube/api.ts';
import { FINALIZER } from './cluster-view.ts';
import { deleteItem } from './deletion.ts';
import { ItemRun } from './item-run.ts';
import type { Services } from './services.ts';

function demandReady(store: ObjectStore, isOwn: boolean): void {
  const { name } = store.metadata;
  if (isPaused(store))
    throw transient('Paused', `ObjectStore ${name} is paused by the ${PAUSED_ANNOTATION} annotation`);
  const { phase, reason, message = 'it has not been checked yet' } = store.status ?? {};
  if (phase === 'Ready') return;
  if (reason === 'ClusterIdConflict') throw transient(reason, message);
  // Other namespaces learn that the store is unwell, and not its Secrets' names or its errors.
  const detail = isOwn ? `: ${message}` : '';
  if (phase === 'Failed') throw permanent(reason as Reason, `ObjectStore ${name} has failed${detail}`);
  throw transient('WaitingForStore', `waiting for ObjectStore ${name}${detail}`);
}

/** The store, if the item may be reconciled on it now. */
function admit(run: ItemRun): ObjectStore {
  const { item, store } = run;
  const grant = store && run.grantOn(store);
  if (!grant || !exceedsGrant(item, grant)) {
    if (isPaused(item)) throw transient('Paused', `paused by the ${PAUSED_ANNOTATION} annotation`);
    const problems = validateResource(item.kind as ItemKind, item);
    if (problems.length > 0) throw permanent('InvalidSpec', formatProblems(problems));
    const refusal = grant && sharingRefusal(item, grant);
    if (refusal && !item.status?.managed?.includes('policy')) throw refusal;
  }
  if (!store) throw transient('WaitingForStore', `waiting for ObjectStore ${storeKeyOf(item)}, which does not exist`);
  demandReady(store, grant === 'own');
  return store;
}

async function bringToSpec(run: ItemRun): Promise<Outcome> {
  const { item, reconciler, writer, services } = run;
  const { context, checkGuard } = await run.open(admit(run));
  await writer.setFinalizer(FINALIZER, reconciler.toRemove(item) !== undefined);
  return converge(reconciler, item, context, {
    withClaim: (claim, work) => services.peers.withClaim(item, claim, work),
    saveIntent: (status) => run.publish(status, verdict('Pending', 'Progressing', 'changing the server')),
    announce: (notice) => services.events.recordNow(item, notice),
    beforeWrite: checkGuard,
    settleMs: SETTLE_MS,
  });
}

function announceChanges({ item, inputs, services }: ItemRun, { actions }: Outcome): void {
  if (actions.length === 0) return;
  const { phase, observedGeneration, inputs: versions = {} } = item.status ?? {};
  const isDrift =
    phase === 'Ready' && observedGeneration === item.metadata.generation && equal(versions, inputs.versions);
  if (isDrift) services.metrics.driftRepairs.inc({ kind: item.kind });
  const message = shorten(actions.map(({ verb, field }) => `${verb}d ${field}`).join(', '));
  services.events.record(item, { type: 'Normal', reason: isDrift ? 'DriftRepaired' : 'Changed', message });
}

/** Reconciles one item, and resolves to what kept it from being Ready. */
export async function reconcileItem(item: Item, services: Services): Promise<Failure | undefined> {
  const run = new ItemRun(item, services);
  if (item.metadata.deletionTimestamp) return deleteItem(run);

  const outcome = await bringToSpec(run).catch((error: unknown): Outcome => ({
    status: item.status ?? {},
    actions: [],
    failure: asFailure(error),
  }));
  const { status, failure } = outcome;
  announceChanges(run, outcome);
  if (failure?.severity === 'stale' && equal(status, run.writer.object.status)) return failure;
  await run.publish(
    status,
    failure?.toVerdict(run.inputs.secrets) ?? verdict('Ready', 'Reconciled', 'the server matches the spec'),
  );
  if (run.reconciler.toRemove(run.writer.object) === undefined) await run.writer.setFinalizer(FINALIZER, false);
  return failure;
}
