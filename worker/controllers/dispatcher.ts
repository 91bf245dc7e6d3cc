import type { Logger } from 'pino';
import { keyOf, type KubeObject } from '../../schemas/resource.ts';
import { whereThrown } from '../../schemas/where-thrown.ts';
import { asFailure, transient, type Failure } from '../../failures/failure.ts';
import type { Cache } from '../../engine/cache.ts';
import { WorkQueue, type Priority } from '../kube/queue.ts';
import type { Metrics } from '../metrics.ts';
import { nextRun } from './schedule.ts';
import type { WorkerSettings } from './settings.ts';

export interface Controller<T extends KubeObject> {
  cache: Cache<T>;
  laneOf(object: T): string;
  /** Resolves to what kept the object from being Ready, and rejects if it could not even say so. */
  reconcile(object: T): Promise<Failure | undefined>;
  /** Run at least this often, whatever the outcome. */
  longestPauseMs?: number;
  /** The kind is not ours, and has no phase to count. */
  foreign?: true;
}

/** Looking again at once is for a passing race. One that repeats is retried like any other failure. */
const MOST_STALE_RUNS = 10;

/** Hands queued objects to the controller of their kind, and schedules each one's next run. */
export class Dispatcher {
  readonly queue: WorkQueue;
  readonly #controllers = new Map<string, Controller<KubeObject>>();
  readonly #staleRuns = new Map<string, number>();
  readonly #settings: WorkerSettings;
  readonly #metrics: Metrics;
  readonly #log: Logger;

  constructor(settings: WorkerSettings, metrics: Metrics, log: Logger) {
    this.queue = new WorkQueue((key) => this.#run(key), {
      parallelism: settings.parallelism,
      routinePerSecond: settings.resyncRate,
    });
    this.#settings = settings;
    this.#metrics = metrics;
    this.#log = log;
  }

  register<T extends KubeObject>(kind: string, controller: Controller<T>): void {
    this.#controllers.set(kind, controller as unknown as Controller<KubeObject>);
  }

  *objects(): Generator<KubeObject> {
    for (const { cache, foreign } of this.#controllers.values()) if (!foreign) yield* cache.all();
  }

  wake(object: KubeObject, priority: Priority, delayMs = 0): void {
    const key = `${object.kind} ${keyOf(object)}`;
    const lane = this.#controllers.get(object.kind)?.laneOf(object) ?? '';
    if (delayMs > 0) this.queue.addAfter(delayMs, key, lane, priority);
    else this.queue.add(key, lane, priority);
  }

  async #run(key: string): Promise<void> {
    const [kind = '', name = ''] = key.split(' ');
    const controller = this.#controllers.get(kind);
    const object = controller?.cache.get(name);
    const staleRuns = this.#staleRuns.get(key) ?? 0;
    this.#staleRuns.delete(key);
    if (!controller || !object) return;

    const stopTimer = this.#metrics.reconcileSeconds.startTimer({ kind });
    let failure = await controller.reconcile(object).catch((error: unknown) => this.#unreported(key, asFailure(error)));
    stopTimer();
    this.#metrics.reconciles.inc({ kind, result: failure?.severity ?? 'ok' });
    if (failure?.reason === 'InternalError') this.#log.error({ object: key, ...whereThrown(failure) }, 'bug');
    if (failure?.severity === 'stale' && staleRuns < MOST_STALE_RUNS) this.#staleRuns.set(key, staleRuns + 1);
    else if (failure?.severity === 'stale') failure = transient(failure.reason, failure.message);

    const { delayMs, priority } = nextRun(key, failure, this.#settings);
    this.wake(object, priority, Math.min(delayMs, controller.longestPauseMs ?? Infinity));
  }

  /** No status says what happened, so it is logged and tried again soon. */
  #unreported(key: string, failure: Failure): Failure {
    if (failure.severity !== 'stale') this.#log.warn({ object: key, reason: failure.reason }, failure.message);
    return failure.severity === 'permanent' ? transient(failure.reason, failure.message) : failure;
  }
}
