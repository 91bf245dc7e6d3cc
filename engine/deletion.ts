import { asFailure, Failure, permanent, together, transient } from '../failures/failure.ts';
import { isInStoreNamespace, storeKeyOf } from '../schemas/kinds.ts';
import type { Item } from '../schemas/items/all.ts';
import { FINALIZER, isPaused, keyOf } from '../schemas/resource.ts';
import { isStoreClosing } from '../schemas/object-store.ts';
import type { ItemStatus } from '../schemas/status.ts';
import { paused, pauseOf } from './admission.ts';
import { Convergence } from './converge.ts';
import type { ItemRun } from './item-run.ts';
import type { Plan } from './reconciler.ts';

/** Times each deletion from this process's first failed try, so that time without a worker does not count. */
export class GraceClock {
  readonly #firstTries = new Map<string | undefined, number>();
  readonly #graceMs: number;
  readonly #now: () => number;

  constructor(graceMs: number, now: () => number = () => performance.now()) {
    this.#graceMs = graceMs;
    this.#now = now;
  }

  hasRunOut({ metadata: { uid } }: Item): boolean {
    const firstTry = this.#firstTries.get(uid) ?? this.#now();
    this.#firstTries.set(uid, firstTry);
    return this.#now() - firstTry > this.#graceMs;
  }

  forget({ metadata: { uid } }: Item): void {
    this.#firstTries.delete(uid);
  }
}

/** Whether the store, the Tenant or the namespace is going too, so that waiting for a person would block all of it. */
function isClosing({ host, item }: ItemRun): boolean {
  const { store } = host;
  if (!store || host.namespace(item.metadata.namespace)?.metadata.deletionTimestamp) return true;
  return isStoreClosing(store);
}

/** A pause holds back everything in the store's own namespace. Elsewhere it cannot keep access open. */
function whilePaused({ actions, obstacle }: Plan<ItemStatus>): Plan<ItemStatus> {
  const held = actions.filter(({ protects }) => !protects).map(({ field }) => paused().with({ field }));
  return { actions: actions.filter(({ protects }) => protects), obstacle: together([obstacle, ...held]) };
}

async function takeOffServer(run: ItemRun): Promise<Failure | undefined> {
  const { item, reconciler, host } = run;
  const { store, relations } = host;
  const successors = await Promise.all(reconciler.namesOf(item).map((name) => relations.successorOf(item, name)));
  // What another resource has too is not ours to remove.
  if (successors.length > 0 && successors.every((successor) => successor?.hasIt)) return undefined;
  const awaited = successors.find((successor) => successor?.hasIt === false)?.item;
  if (awaited) return transient('WaitingForItems', `waiting for ${item.kind} ${keyOf(awaited)} to take it over`);
  if (!store) return permanent('WaitingForStore', `ObjectStore ${storeKeyOf(item)} is gone`);
  const pause = isPaused(item) && isInStoreNamespace(item) ? paused() : pauseOf(store);
  if (pause) return pause;

  const { context, runner, memory } = await run.open(store);
  if (memory.hasMoved) return permanent('ServerChanged', "the store's endpoint now leads to another server");
  // A removal plans from the status that it began with, so it has nothing to save.
  const convergence = new Convergence(item, context, { ...runner, saveIntent: () => Promise.resolve() });
  return convergence.follow(async () => {
    const plan = await reconciler.planRemoval(item, context, isClosing(run));
    return isPaused(item) ? whilePaused(plan) : plan;
  });
}

function isGivenUp(failure: Failure, run: ItemRun, usersWereLeaving: boolean): boolean {
  const { item, host } = run;
  if (failure.reason === 'ServerChanged') return true;
  if (!isClosing(run)) return false;
  // Only the server's own "in use" is final, and not even that while those who use it are being deleted too.
  const isFinal = failure.parts.every(({ reason }) => reason === 'InUse') && !usersWereLeaving;
  return isFinal || host.grace.hasRunOut(item);
}

/** Lets a deleted item go once its part of the server has gone, or once that cannot happen and everything else is going. */
export async function deleteItem(run: ItemRun): Promise<Failure | undefined> {
  const { item, reconciler, host } = run;
  const { status = {} } = item;
  if (!item.metadata.finalizers?.includes(FINALIZER)) return undefined;
  const what = status.owned || status.managed ? reconciler.toRemove(item) : undefined;
  // Asked before the try, because the last of them can go while the server's "in use" is on its way.
  const usersWereLeaving = host.relations.usersAreLeaving(item);
  const failure =
    what === undefined ? undefined : await host.relations.withNames(item, () => takeOffServer(run)).catch(asFailure);

  if (failure && !isGivenUp(failure, run, usersWereLeaving)) {
    const wayOut =
      'deletionPolicy' in item.spec && item.spec.deletionPolicy === 'Delete'
        ? ' (to let it stay, set deletionPolicy: Retain)'
        : '';
    const retried = failure.parts.map(
      ({ reason, message, details }) => new Failure('transient', reason, message, details),
    );
    const waiting = isClosing(run) ? together(retried) : failure;
    await run.conclude(status, waiting, `${what} stays on the server${wayOut}: `);
    return waiting;
  }
  if (failure) {
    const message = `left ${what} on the server: ${run.explain(failure).message}`;
    await host.announce({ type: 'Warning', reason: 'LeftBehind', message });
  }
  await host.setFinalizer(false);
  return undefined;
}
