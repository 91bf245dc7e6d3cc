import type { Logger } from 'pino';
import { namespaceOf, type KubeObject, idOf } from '../../schemas/resource.ts';
import { whereThrown } from '../../schemas/values/where-thrown.ts';
import { asFailure, transient, type Failure } from '../../failures/failure.ts';
import type { Cache } from '../../kube/cache.ts';
import { Alarms } from '../queue/alarms.ts';
import type { Priority } from '../queue/lane.ts';
import { WorkQueue } from '../queue/queue.ts';
import type { Shard } from '../shards/shard.ts';
import type { Metrics } from '../metrics.ts';
import { nextRun } from './schedule.ts';
import type { WorkerSettings } from './settings.ts';
import type { Pace } from './pace.ts';

export interface Controller<T extends KubeObject> {
  cache: Cache<T>;
  /** The key of the store that the object is about, which decides its shard. */
  storeOf(object: T): string;
  /** The object's lane in the queue. By default, its store's. */
  laneOf?(object: T): string;
  /** Resolves to what kept the object from being Ready, and rejects if it could not even say so. */
  reconcile(object: T, isAfterChange: boolean): Promise<Failure | undefined>;
  /** In place of `reconcile`, while the store is not open to this shard. */
  whileClosed?(object: T): Promise<Failure | undefined>;
  /** Whether access may be waiting to be closed, which only a look at the server would tell. */
  mayHaveToClose?(object: T, isAfterChange: boolean): boolean;
  /** It keeps the heartbeat, and so runs at least that often, whatever the outcome. */
  beats?: boolean;
  /** The least pause before a routine run, given how long the last took. */
  restAfter?(tookMs: number): number;
  /** The kind is not ours, and has no phase to count. */
  foreign?: true;
}

interface LastRun {
  failure: Failure | undefined;
  tookMs: number;
  isAfterChange: boolean;
}

/** Looking again at once is for a passing race. A race that repeats is retried like any other failure. */
const MOST_STALE_RUNS = 10;
const LONGEST_SWEEP_MS = 3_600_000;

/** Hands queued objects to the controller of their kind, and schedules each one's next run. */
export class Dispatcher {
  readonly queue: WorkQueue;
  readonly #controllers = new Map<string, Controller<KubeObject>>();
  readonly #staleRuns = new Map<string, number>();
  /** Only for stores whose retries back off. */
  readonly #failedRuns = new Map<string, number>();
  /** The objects that were woken by a change, and have not had a run since that got to its end. */
  readonly #wokenByChange = new Set<string>();
  readonly #alarms = new Alarms((key, priority) => this.#enqueue(key, priority));
  /** The reconciles that are running, each with its store. */
  readonly #atWork = new Map<Promise<unknown>, string>();
  readonly #shard: Shard;
  readonly #paceOf: (storeKey: string) => Pace;
  readonly #metrics: Metrics;
  readonly #log: Logger;

  constructor(
    settings: WorkerSettings,
    shard: Shard,
    metrics: Metrics,
    log: Logger,
    paceOf: (storeKey: string) => Pace,
  ) {
    this.queue = new WorkQueue((key) => this.#run(key), {
      parallelism: settings.parallelism,
      routinePerSecond: settings.resyncRate,
    });
    this.#shard = shard;
    this.#paceOf = paceOf;
    this.#metrics = metrics;
    this.#log = log;
  }

  register<T extends KubeObject>(kind: string, controller: Controller<T>): void {
    this.#controllers.set(kind, controller as unknown as Controller<KubeObject>);
    controller.cache.onChange((before, after) => before && !after && this.#forget(idOf({ ...before, kind })));
  }

  /**
   * Registers work beside our own kinds. Each object is woken now, and again when its store opens to this shard.
   * Returns a function that wakes an object for this work.
   */
  addChore<T extends KubeObject>(kind: string, controller: Controller<T>): (object?: T, delayMs?: number) => void {
    this.register(kind, { ...controller, foreign: true });
    const wake = (object?: T, delayMs?: number): void => object && this.wake({ ...object, kind }, 'normal', delayMs);
    for (const object of controller.cache.all()) wake(object);
    this.#shard.onOpen((storeKey) => {
      for (const object of controller.cache.all()) if (controller.storeOf(object) === storeKey) wake(object);
    });
    return wake;
  }

  /** The resources of our own kinds in this shard. */
  *objects(): Generator<KubeObject> {
    for (const controller of this.#controllers.values()) {
      for (const object of controller.foreign ? [] : controller.cache.all())
        if (this.#shard.wantedFor(controller.storeOf(object)) === this.#shard.index) yield object;
    }
  }

  wake(object: KubeObject, priority: Priority, delayMs = 0): void {
    if (priority === 'change') this.#failedRuns.delete(idOf(object));
    if (priority !== 'routine' && this.#find(idOf(object)).object) this.#wokenByChange.add(idOf(object));
    if (delayMs > 0) this.#alarms.set(idOf(object), priority, delayMs);
    else this.#enqueue(idOf(object), priority);
  }

  /** Each run schedules the next, so only an object whose first wake-up was missed has none. This finds it. */
  sweepEvery(periodMs: number, signal: AbortSignal): void {
    const sweep = (): void => {
      for (const object of this.objects()) {
        const key = idOf(object);
        if (!this.#alarms.has(key) && !this.queue.has(key)) this.wake(object, 'normal');
      }
    };
    const timer = setInterval(sweep, Math.min(periodMs, LONGEST_SWEEP_MS)).unref();
    signal.addEventListener('abort', () => clearInterval(timer));
  }

  /** Resolves once the reconciles that are running for a store have ended. */
  async finished(storeKey: string): Promise<void> {
    await Promise.allSettled([...this.#atWork].flatMap(([work, store]) => (store === storeKey ? [work] : [])));
  }

  #find(key: string): { controller?: Controller<KubeObject>; object?: KubeObject } {
    const [kind = '', name = ''] = key.split(' ');
    const controller = this.#controllers.get(kind);
    return { controller, object: controller?.cache.get(name) };
  }

  #enqueue(key: string, priority: Priority): void {
    const { controller, object } = this.#find(key);
    if (!controller || !object) return;
    const lane = controller.laneOf?.(object) ?? controller.storeOf(object);
    this.queue.add(key, { lane, namespace: namespaceOf(object), priority });
  }

  #forget(key: string): void {
    this.queue.remove(key);
    this.#alarms.cancel(key);
    this.#staleRuns.delete(key);
    this.#failedRuns.delete(key);
    this.#wokenByChange.delete(key);
  }

  /** Undefined if there is nothing to do. When a store opens to this shard, it is woken with all its items. */
  #start(
    controller: Controller<KubeObject>,
    object: KubeObject,
    isAfterChange: boolean,
  ): Promise<Failure | undefined> | undefined {
    const storeKey = controller.storeOf(object);
    if (!this.#shard.isOpen(storeKey)) return controller.whileClosed?.(object);
    const work = controller.reconcile(object, isAfterChange);
    this.#atWork.set(work, storeKey);
    return work.finally(() => this.#atWork.delete(work));
  }

  async #run(key: string): Promise<void> {
    const { controller, object } = this.#find(key);
    const staleRuns = this.#staleRuns.get(key) ?? 0;
    this.#staleRuns.delete(key);
    this.#alarms.cancel(key);
    const isAfterChange = this.#wokenByChange.delete(key);
    const stopTimer = this.#metrics.reconcileSeconds.startTimer();
    const work = controller && object && this.#start(controller, object, isAfterChange);
    if (!work) return;

    const [kind = ''] = key.split(' ');
    let failure = await work.catch((error: unknown) => this.#unreported(key, asFailure(error)));
    const tookMs = 1000 * stopTimer({ kind });
    this.#metrics.reconciles.inc({ kind, result: failure?.severity ?? 'ok' });
    if (failure?.reason === 'InternalError') this.#log.error({ object: key, ...whereThrown(failure) }, 'bug');
    if (!this.#find(key).object) return;
    if (failure?.severity === 'stale' && staleRuns < MOST_STALE_RUNS) this.#staleRuns.set(key, staleRuns + 1);
    else if (failure?.severity === 'stale') failure = transient(failure.reason, failure.message);

    if (isAfterChange && failure && failure.severity !== 'permanent') this.#wokenByChange.add(key);
    this.#schedule(key, controller, object, { failure, tookMs, isAfterChange });
  }

  #schedule(key: string, controller: Controller<KubeObject>, object: KubeObject, last: LastRun): void {
    const { failure, tookMs, isAfterChange } = last;
    const mayHaveToClose = controller.mayHaveToClose?.(object, isAfterChange);
    const pace = this.#paceOf(controller.storeOf(object));
    const failedRuns = this.#failedRuns.get(key) ?? 0;
    if (failure && pace.longestRetryMs > pace.retryMs) this.#failedRuns.set(key, failedRuns + 1);
    else this.#failedRuns.delete(key);
    const { delayMs, priority } = nextRun(key, failure, pace, mayHaveToClose, failedRuns);
    const restMs = priority === 'routine' ? (controller.restAfter?.(tookMs) ?? 0) : 0;
    this.#alarms.set(key, priority, Math.min(Math.max(delayMs, restMs), controller.beats ? pace.beatMs : Infinity));
  }

  /** No status says what happened, so it is logged and tried again soon. */
  #unreported(key: string, failure: Failure): Failure {
    if (failure.severity !== 'stale') this.#log.warn({ object: key, reason: failure.reason }, failure.message);
    return failure.severity === 'permanent' ? transient(failure.reason, failure.message) : failure;
  }
}
