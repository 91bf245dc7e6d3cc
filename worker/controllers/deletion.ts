import { CLOSING_ANNOTATION, isPaused, PAUSED_ANNOTATION } from '../../schemas/resource.ts';
import { asFailure, Failure, permanent, transient } from '../../failures/failure.ts';
import { storeKeyOf } from '../kube/api.ts';
import { FINALIZER, TERMS } from './cluster-view.ts';
import type { ItemRun } from './item-run.ts';
import { graceHasPassed } from './store-controller.ts';

/** The kind whose items can keep an item of this kind in use. */
export const USED_BY: Record<string, 'Bucket' | 'User' | undefined> = { Tier: 'Bucket', Policy: 'User' };

/** Whether the store, the Tenant or the namespace is going too, so that waiting for a person would block all of it. */
function isClosing({ item, store, services: { view } }: ItemRun): boolean {
  if (!store || view.namespace(item.metadata.namespace)?.metadata.deletionTimestamp) return true;
  return store.metadata.deletionTimestamp !== undefined || store.metadata.annotations?.[CLOSING_ANNOTATION] === 'true';
}

async function takeOffServer(run: ItemRun): Promise<void> {
  const { item, store, reconciler, services } = run;
  // What we never had, or what another resource has too, is not ours to remove.
  if (!item.status?.owned || reconciler.namesOf(item).some((name) => services.peers.rivalOf(item, name))) return;
  if (!store) throw permanent('WaitingForStore', `ObjectStore ${storeKeyOf(item)} is gone`);
  if (isPaused(item) || isPaused(store)) throw transient('Paused', `paused by the ${PAUSED_ANNOTATION} annotation`);
  await reconciler.remove(item, (await run.open(store)).context);
}

function isWorthWaitingFor({ severity, reason }: Failure, { item, services: { view, settings } }: ItemRun): boolean {
  const users = USED_BY[item.kind];
  // In a namespace that is being deleted, the kinds go in no particular order.
  const usersAreLeaving =
    reason === 'InUse' && users !== undefined && view.items[users].cache.has(TERMS.needs(storeKeyOf(item)));
  return (
    (severity !== 'permanent' || usersAreLeaving) &&
    !graceHasPassed(item.metadata.deletionTimestamp, settings.deletionGraceMs)
  );
}

/** Lets a deleted item go once its part of the server has gone, or once that cannot happen and everything else is going. */
export async function deleteItem(run: ItemRun): Promise<Failure | undefined> {
  const { item, reconciler, writer, services } = run;
  if (!item.metadata.finalizers?.includes(FINALIZER)) return undefined;
  const what = reconciler.toRemove(item);
  const failure = what === undefined ? undefined : await takeOffServer(run).then(() => undefined, asFailure);

  if (failure && (!isClosing(run) || isWorthWaitingFor(failure, run))) {
    const wayOut = item.spec.deletionPolicy === 'Delete' ? '. To let it stay, set deletionPolicy: Retain' : '';
    const message = `${what} stays on the server: ${failure.message}${wayOut}`;
    const waiting = new Failure(isClosing(run) ? 'transient' : failure.severity, failure.reason, message, {
      ...failure.details,
      path: undefined,
    });
    await run.publish(item.status ?? {}, waiting.toVerdict());
    return waiting;
  }
  if (failure) {
    const message = `left ${what} on the server: ${failure.toVerdict().message}`;
    await services.events.recordNow(item, { type: 'Warning', reason: 'LeftBehind', message });
  }
  await writer.setFinalizer(FINALIZER, false);
  return undefined;
}
