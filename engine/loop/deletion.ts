import { asFailure, Failure, permanent, together, transient } from '../../failures/failure.ts';
import { isInStoreNamespace, isOrphaned, storeKeyOf } from '../../schemas/kinds/definitions.ts';
import { isPaused, keyOf } from '../../schemas/resource.ts';
import { isStoreClosing } from '../../schemas/kinds/object-store/object-store.ts';
import { claimsSomething, type ItemStatus } from '../../schemas/status.ts';
import type { Declarer } from '../keys/accounting/other-clusters.ts';
import { paused, pauseOf, readyStore } from './admission.ts';
import { Convergence } from './converge.ts';
import type { ItemRun } from './item-run.ts';
import { holdingUp, type Plan } from './action.ts';
import { isDeepStrictEqual as equal } from 'node:util';
import { defined } from '../../schemas/values/json.ts';
import { sparingTiers } from '../keys/of-tiers/tier-keys.ts';

/** A pause holds back everything in the store's own namespace. Elsewhere it cannot keep access open. */
function whilePaused({ actions, obstacle }: Plan<ItemStatus>): Plan<ItemStatus> {
  const held = actions.filter(({ protects }) => !protects).map((action) => holdingUp(action, paused()));
  return { actions: actions.filter(({ protects }) => protects), obstacle: together([obstacle, ...held]) };
}

/** Lets a deleted item go once its part of the server has gone, or once that cannot happen and everything else is going. */
export class Deletion {
  readonly #run: ItemRun;
  readonly #toRemove: string | undefined;
  readonly #toClose: string | undefined;
  #status: ItemStatus;
  /** The store, the Tenant or the namespace is going too, so that waiting for a person would block all of it. */
  #isLast: boolean;

  constructor(run: ItemRun) {
    const { item, reconciler, host } = run;
    const { status = {}, metadata } = item;
    const hasAnything = claimsSomething(status);
    this.#run = run;
    this.#status = status;
    this.#toRemove = hasAnything ? reconciler.removal.toRemove(item) : undefined;
    this.#toClose = hasAnything ? reconciler.removal.toClose?.(item) : undefined;
    const isNamespaceGoing = host.namespace(metadata.namespace)?.metadata.deletionTimestamp !== undefined;
    this.#isLast = !host.store || isStoreClosing(host.store) || isNamespaceGoing;
  }

  async finish(): Promise<Failure | undefined> {
    const { item, host } = this.#run;
    // Asked before the try, because the last of them can go while the server's "in use" is on its way.
    const usersWereLeaving = host.relations.usersAreLeaving(item);
    const failure = await this.#try().catch(asFailure);
    if (failure && !this.#isGivenUp(failure, usersWereLeaving)) return this.#wait(failure);
    if (failure) {
      const message = `left ${this.#what} on the server: ${this.#run.explain(failure).message}`;
      await host.recordEvent({ type: 'Warning', reason: 'LeftBehind', message });
    }
    await host.setFinalizer(false);
    return undefined;
  }

  get #what(): string {
    return this.#toRemove ?? this.#toClose ?? "the ledger's entry for it";
  }

  async #try(): Promise<Failure | undefined> {
    const { item, reconciler, host } = this.#run;
    // A cache may not have seen yet that a whole Tenant is going, and then nobody is to lose access.
    const isInDoubt = this.#toClose !== undefined && (!this.#isLast || !host.store);
    if (isInDoubt && host.isStoreGoing) this.#isLast = await host.isStoreGoing();
    // An entry that stayed in the ledger would be taken for a lost finalizer, and its access ended.
    const isInLedger = isOrphaned(item) && (reconciler.accounting?.accessOf?.(item) ?? []).length > 0;
    if (isInLedger && !this.#isLast) await this.#run.forgetAccess(readyStore(item, host.store));
    const closes = this.#toClose !== undefined && !this.#isLast;
    if (this.#toRemove !== undefined || closes) return host.relations.withNames(item, () => this.#takeOffServer());
    if (this.#toClose !== undefined) await this.#warnOfRetainedKeys();
    return undefined;
  }

  async #warnOfRetainedKeys(): Promise<void> {
    const { item, reconciler, host } = this.#run;
    const left: string[] = [];
    for (const accessKey of reconciler.removal.retainedKeys?.(item) ?? [])
      if (!(await host.relations.successorOf(item, accessKey))) left.push(accessKey);
    if (left.length === 0) return;
    const message = `it went together with its store, so the key ${left.join(' and ')} still works`;
    await host.recordEvent({ type: 'Warning', reason: 'KeyRetained', message });
  }

  async #takeOffServer(): Promise<Failure | undefined> {
    const { item, reconciler, host } = this.#run;
    const { store, relations } = host;
    const successors = await Promise.all(
      reconciler.ownership.namesOf(item).map((name) => relations.successorOf(item, name)),
    );
    // What another resource has too is not ours to remove.
    if (successors.length > 0 && successors.every((successor) => successor?.hasIt)) return undefined;
    const awaited = successors.find((successor) => successor?.hasIt === false)?.item;
    if (awaited) return transient('WaitingForItems', `waiting for ${item.kind} ${keyOf(awaited)} to take it over`);
    if (!store) return permanent('WaitingForStore', `ObjectStore ${storeKeyOf(item)} is gone`);
    const pause = isPaused(item) && isInStoreNamespace(item) ? paused() : pauseOf(store);
    if (pause) return pause;

    const { context, runner, memory } = await this.#run.open(store);
    if (memory.hasMoved) return permanent('ServerChanged', "the store's endpoint now leads to another server");
    const declarers = await this.#run.leaveToOtherClusters(store, runner);
    if (declarers.length > 0) return this.#leaveTo(declarers);
    // A removal plans from the status that it began with. A later try needs to know only what this one has switched off.
    const remembered = (status: ItemStatus): ItemStatus =>
      Object.fromEntries(Object.entries(status).filter(([field]) => reconciler.removal.remembers?.includes(field)));
    const saveIntent = async (status: ItemStatus): Promise<void> => {
      const next = defined({ ...this.#status, ...remembered(status), managed: status.managed });
      if (equal(next, defined(this.#status))) return;
      this.#status = next;
      await runner.saveIntent(this.#status, true);
    };
    const failure = await new Convergence(item, context, { ...runner, saveIntent }).follow(async (status) => {
      const current = { ...item, status: { ...item.status, ...remembered(status) } };
      const planned = await reconciler.removal.plan(current, context, this.#isLast);
      const plan = await sparingTiers(planned, reconciler.ownership.keysIn?.(this.#status) ?? [], context);
      return isPaused(item) ? whilePaused(plan) : plan;
    });
    // Whoever gives the access back by hand from now on means to. If this fails, the next count of keys does it.
    if (!failure && !this.#isLast && this.#toClose !== undefined)
      await this.#run.forgetAccess(store).catch(() => undefined);
    return failure;
  }

  async #leaveTo(declarers: Declarer[]): Promise<Failure | undefined> {
    const others = `cluster ${[...new Set(declarers.map(({ cluster }) => cluster))].join(' and ')}`;
    // With the store gone, no count of ours would find out later that the other cluster is lost.
    if (this.#isLast && !declarers.some(({ presence }) => presence === 'answered'))
      return transient('DeclaredElsewhere', `waiting to see whether ${others}, which declares it too, is at work`);
    const message = `${this.#what} stays for as long as ${others} declares it`;
    await this.#run.host.recordEvent({ type: 'Normal', reason: 'DeclaredElsewhere', message });
    return undefined;
  }

  #isGivenUp(failure: Failure, usersWereLeaving: boolean): boolean {
    const { item, host } = this.#run;
    if (failure.reason === 'ServerChanged') return true;
    // The other cluster answers or is found silent in a bounded time, which may be longer than the grace.
    if (!this.#isLast || failure.reason === 'DeclaredElsewhere') return false;
    // Only the server's own "in use" is final, and not even that while those who use it are being deleted too.
    const isFinal = failure.parts.every(({ reason }) => reason === 'InUse') && !usersWereLeaving;
    return isFinal || host.grace.hasRunOut(item);
  }

  async #wait(failure: Failure): Promise<Failure | undefined> {
    const retried = failure.parts.map(
      ({ reason, message, details }) => new Failure('transient', reason, message, details),
    );
    const waiting = this.#isLast ? together(retried) : failure;
    await this.#run.conclude(this.#status, waiting, `${this.#what} stays on the server${this.#wayOut()}: `);
    return waiting;
  }

  #wayOut(): string {
    const { spec } = this.#run.item;
    if ('deletionPolicy' in spec && spec.deletionPolicy === 'Delete')
      return ' (to let it stay, set deletionPolicy: Retain)';
    if (this.#toRemove !== undefined) return '';
    return this.#toClose === undefined
      ? ' (if the server is gone for good, delete the store)'
      : ' (to let it stay, set deletionPolicy: Orphan)';
  }
}
