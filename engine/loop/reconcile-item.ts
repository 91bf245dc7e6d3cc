import { isDeepStrictEqual as equal } from 'node:util';
import { asFailure, permanent, together, type Failure } from '../../failures/failure.ts';
import { shorten } from '../../schemas/validation/limits.ts';
import { mayHaveToClose, readyStore, refusalOf } from './admission.ts';
import { changesMade, converge, type Outcome } from './converge.ts';
import { Deletion } from './deletion.ts';
import type { ItemHost } from './item-host.ts';
import { ItemRun } from './item-run.ts';
import { needsFinalizer, teamRulesOf } from '../kinds/reconcilers.ts';
import type { Claim } from './reconciler.ts';
import type { OpenStore } from '../store/server-session.ts';
import { defined } from '../../schemas/values/json.ts';
import type { Problem } from '../../schemas/validation/builders.ts';
import { warningsOf } from './warnings.ts';
import { isOrphaned } from '../../schemas/kinds/definitions.ts';
import { FINALIZER } from '../../schemas/resource.ts';
import { isQuiet, labelOf, type Description } from './action.ts';
import { describeRepair } from './drift.ts';

const MOVED = "the store's endpoint leads to another server than before";

/** Throws what keeps the item from its server. */
async function bringToSpec(run: ItemRun, refusal: Failure | undefined): Promise<Outcome> {
  const { item, reconciler, host } = run;
  const store = readyStore(item, host.store);
  const { context, runner, memory } = await run.open(store);
  if (!refusal && needsFinalizer(item)) await host.setFinalizer(true);
  // A new store that refuses the item must leave alone the Secret that works on the earlier store.
  const status = refusal && memory.hasMoved ? { ...memory.status, connectionSecret: undefined } : memory.status;
  const outcome = await converge(reconciler, { ...item, status: defined(status) }, context, runner, refusal);
  await run.noteTakenOver(outcome.status, store);
  const stored = { ...outcome, status: memory.toStore(outcome.status) };
  if (!memory.hasMoved) return stored;
  if (outcome.status.owned) {
    const message = `${MOVED}. What is on the earlier one stays as it was, with its objects and keys`;
    if (item.status?.serverId) await host.recordEvent({ type: 'Warning', reason: 'ServerChanged', message });
    return stored;
  }
  const isRefused = !refusal && outcome.failure?.severity === 'permanent';
  return isRefused ? { ...stored, failure: together([outcome.failure, permanent('ServerChanged', MOVED)]) } : stored;
}

async function admissionRefusal(run: ItemRun): Promise<Failure | undefined> {
  const { item } = run;
  const { store } = run.host;
  const refusal = run.host.mode?.isEarlierRevision ? undefined : refusalOf(run.host.item);
  if (refusal || !store) return refusal;
  return teamRulesOf(item).exceeds(item, run.permissionOf(store), store.spec.sharing) ?? run.allot(store);
}

export interface Checked extends Claim {
  warnings: Problem[];
}

/** Resolves to what the item would claim. Throws whatever is wrong with it that shows without a call to its server. */
export async function checkItem(host: ItemHost, { store, session }: OpenStore): Promise<Checked> {
  const run = new ItemRun(host);
  const refusal = await admissionRefusal(run);
  if (refusal) throw refusal;
  const desired = await run.reconciler.resolve(run.item, run.contextOn(store, session.backend));
  return { ...run.reconciler.ownership.claim(desired, {}), warnings: warningsOf(run.item, host.inputs) };
}

async function attempt(run: ItemRun): Promise<Outcome> {
  const untouched = { status: run.item.status ?? {}, actions: [] };
  let refusal: Failure | undefined;
  try {
    refusal = await admissionRefusal(run);
    return refusal && !mayHaveToClose(run.item) ? { ...untouched, failure: refusal } : await bringToSpec(run, refusal);
  } catch (error) {
    return { ...untouched, failure: together([refusal, asFailure(error)]) };
  }
}

/** Revoked keys have Events of their own. Drift is a change on the server while nothing changed on our side. */
function reportChanges({ item, host }: ItemRun, outcome: Outcome): void {
  const { status, failure } = outcome;
  const othersChanged = host.relations.hasFollowedChanged(item);
  const changes = changesMade(outcome).filter(
    (action) => !isQuiet(action) && (!action.revokes || action.verb !== 'delete'),
  );
  if (changes.length === 0) return;
  const { phase, observedGeneration, inputs = {} } = item.status ?? {};
  const wasAtRest =
    phase === 'Ready' && observedGeneration === item.metadata.generation && equal(inputs, host.inputs.versions);
  const isOurDoing =
    failure?.reason === 'NotShared' ||
    othersChanged ||
    changes.every(({ category, revokes }) => revokes ?? (category === 'inCluster' || category === 'expected'));
  const isRestored = changes.some(({ category }) => category === 'restoring');
  const isDrift = isRestored || (wasAtRest && !isOurDoing && equal(status, item.status));
  const describe = (action: Description): string =>
    isDrift ? describeRepair(action, host.inputs.secrets) : `${action.verb}d ${labelOf(action)}`;
  const message = shorten(changes.map(describe).join(', '));
  host.queueEvent({ type: 'Normal', reason: isDrift ? 'DriftRepaired' : 'Changed', message });
}

/** An item that has become Orphan keeps its finalizer until the ledger no longer has its access. */
async function dropFinalizer(run: ItemRun): Promise<Failure | undefined> {
  const { item, host } = run;
  const isInLedger = isOrphaned(item) && item.metadata.finalizers?.includes(FINALIZER);
  const forget = async (): Promise<void> => run.forgetAccess(readyStore(item, host.store));
  const failure = isInLedger && host.store ? await forget().catch(asFailure) : undefined;
  if (failure) return failure;
  await host.setFinalizer(false);
  return undefined;
}

/** Reconciles one item, and resolves to what kept it from being Ready. */
export async function reconcileItem(host: ItemHost): Promise<Failure | undefined> {
  const run = new ItemRun(host);
  const { item } = run;
  if (item.metadata.deletionTimestamp)
    return item.metadata.finalizers?.includes(FINALIZER) ? new Deletion(run).finish() : undefined;

  const outcome = await attempt(run);
  const { status, failure } = outcome;
  reportChanges(run, outcome);
  if (failure?.severity === 'stale' && outcome.actions.length === 0 && !run.hasSaved) return failure;
  if (outcome.recheckAt) host.recheckAt(outcome.recheckAt);
  await run.conclude(status, failure ?? outcome.advisory);
  if (needsFinalizer({ ...item, status })) return failure;
  return together([failure, await dropFinalizer(run)]);
}
