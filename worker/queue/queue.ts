import { Lane, PRIORITIES, type Line, type Priority } from './lane.ts';
import { getOrAdd } from '../../schemas/values/maps.ts';

export interface QueueLimits {
  /** For each lane. */
  parallelism: number;
  routinePerSecond: number;
}

export interface QueuePosition {
  lane: string;
  namespace: string;
  priority: Priority;
}

interface PacedLane {
  name: string;
  lane: Lane;
  nextRoutineAt: number;
  /** How many routine runs have started since the event loop last had a turn. */
  routineInTurn: number;
  timer?: NodeJS.Timeout;
}

/**
 * A resync that is answered from a bulk read waits for nothing. Without this bound, one that is behind its rate would run
 * to its end while no reply, watch event or timer is handled.
 */
const MOST_ROUTINE_IN_A_TURN = 4;

const outranks = (a: Priority, b: Priority): boolean => PRIORITIES.indexOf(a) < PRIORITIES.indexOf(b);

/** Runs each key once at a time. Lanes share nothing, so work stuck in one never delays another. */
export class WorkQueue {
  readonly #handle: (key: string) => Promise<void>;
  readonly #limits: QueueLimits;
  readonly #lanes = new Map<string, PacedLane>();
  /** Keys in a lane, and running keys that must run again. */
  readonly #wanted = new Map<string, QueuePosition>();
  readonly #running = new Map<string, Promise<void>>();
  #open = false;

  /** `handle` must not reject. */
  constructor(handle: (key: string) => Promise<void>, limits: QueueLimits) {
    this.#handle = handle;
    this.#limits = limits;
  }

  get depth(): number {
    return this.#wanted.size;
  }

  /** Whether it is waiting or running. */
  has(key: string): boolean {
    return this.#wanted.has(key) || this.#running.has(key);
  }

  add(key: string, position: QueuePosition): void {
    const queued = this.#wanted.get(key);
    if (queued && !outranks(position.priority, queued.priority)) return;
    this.remove(key);
    this.#wanted.set(key, position);
    if (!this.#running.has(key)) this.#enter(key);
  }

  remove(key: string): void {
    const queued = this.#wanted.get(key);
    if (queued) this.#lanes.get(queued.lane)?.lane.remove(key, queued.namespace, queued.priority);
    this.#wanted.delete(key);
  }

  start(): void {
    this.#open = true;
    for (const name of this.#lanes.keys()) this.#fill(name);
  }

  /** Starts nothing more, and waits for what is running. */
  async stop(): Promise<void> {
    this.#open = false;
    await Promise.all(this.#running.values());
  }

  #enter(key: string): void {
    const position = this.#wanted.get(key);
    if (!position) return;
    const newLane = (): PacedLane => ({
      name: position.lane,
      lane: new Lane(this.#limits.parallelism),
      nextRoutineAt: 0,
      routineInTurn: 0,
    });
    const paced = getOrAdd(this.#lanes, position.lane, newLane);
    // One copy of the name for all that wait.
    position.lane = paced.name;
    paced.lane.add(key, position.namespace, position.priority);
    this.#fill(position.lane);
  }

  #fill(name: string): void {
    const paced = this.#lanes.get(name);
    if (!paced || !this.#open) return;
    const { lane } = paced;
    const now = performance.now();
    const allowsRoutine = (): boolean => now >= paced.nextRoutineAt && paced.routineInTurn < MOST_ROUTINE_IN_A_TURN;
    for (let next; (next = lane.start(allowsRoutine()));) {
      if (next.line.priority === 'routine') this.#countRoutine(paced, now);
      this.#run(next.key, name, lane, next.line);
    }
    if (now < paced.nextRoutineAt && (lane.hasRoutine || lane.isEmpty)) this.#fillLater(name, paced, now);
    else if (lane.isEmpty) this.#lanes.delete(name);
  }

  #countRoutine(paced: PacedLane, now: number): void {
    // Timers are late by a few milliseconds, which would otherwise lower the rate.
    paced.nextRoutineAt = Math.max(paced.nextRoutineAt, now - 20) + 1000 / this.#limits.routinePerSecond;
    if (paced.routineInTurn++ > 0) return;
    setImmediate(() => {
      paced.routineInTurn = 0;
      this.#fill(paced.name);
    });
  }

  #fillLater(name: string, paced: PacedLane, now: number): void {
    paced.timer ??= setTimeout(() => {
      paced.timer = undefined;
      this.#fill(name);
    }, paced.nextRoutineAt - now).unref();
  }

  #run(key: string, name: string, lane: Lane, line: Line): void {
    this.#wanted.delete(key);
    const finish = (): void => {
      lane.finish(line);
      this.#running.delete(key);
      this.#enter(key);
      this.#fill(name);
    };
    this.#running.set(key, Promise.resolve(key).then(this.#handle).finally(finish));
  }
}
