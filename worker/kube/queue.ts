/** `change`: someone edited something. `normal`: new objects and retries. `routine`: the resync. */
export type Priority = 'change' | 'normal' | 'routine';

export interface QueueLimits {
  /** For each lane. */
  parallelism: number;
  routinePerSecond: number;
}

interface Lane {
  waiting: Record<Priority, Set<string>>;
  running: number;
  nextRoutineAt: number;
  timer?: NodeJS.Timeout;
}

interface Entry {
  lane: string;
  priority: Priority;
}

const PRIORITIES: Priority[] = ['change', 'normal', 'routine'];
const outranks = (a: Priority, b: Priority): boolean => PRIORITIES.indexOf(a) < PRIORITIES.indexOf(b);

/** Runs each key once at a time. Lanes share nothing, so work stuck in one never delays another. */
export class WorkQueue {
  readonly #handle: (key: string) => Promise<void>;
  readonly #limits: QueueLimits;
  readonly #lanes = new Map<string, Lane>();
  /** Keys in a lane, and running keys that must run again. */
  readonly #wanted = new Map<string, Entry>();
  readonly #running = new Map<string, Promise<void>>();
  readonly #timers = new Map<string, { at: number; timer: NodeJS.Timeout }>();
  #open = false;

  /** `handle` must not reject. */
  constructor(handle: (key: string) => Promise<void>, limits: QueueLimits) {
    this.#handle = handle;
    this.#limits = limits;
  }

  get depth(): number {
    return this.#wanted.size;
  }

  add(key: string, lane: string, priority: Priority): void {
    const queued = this.#wanted.get(key);
    if (queued && !outranks(priority, queued.priority)) return;
    if (queued) this.#lanes.get(queued.lane)?.waiting[queued.priority].delete(key);
    this.#wanted.set(key, { lane: queued?.lane ?? lane, priority });
    if (!this.#running.has(key)) this.#enter(key);
  }

  /** Of several delays for one key, the one that ends first counts. A run cancels it. */
  addAfter(delayMs: number, key: string, lane: string, priority: Priority): void {
    const at = performance.now() + delayMs;
    if ((this.#timers.get(key)?.at ?? Infinity) <= at) return;
    this.#cancelTimer(key);
    const timer = setTimeout(() => {
      this.#timers.delete(key);
      this.add(key, lane, priority);
    }, delayMs);
    this.#timers.set(key, { at, timer: timer.unref() });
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

  #cancelTimer(key: string): void {
    clearTimeout(this.#timers.get(key)?.timer);
    this.#timers.delete(key);
  }

  #enter(key: string): void {
    const entry = this.#wanted.get(key);
    if (!entry) return;
    const lane = this.#lanes.get(entry.lane) ?? {
      waiting: { change: new Set(), normal: new Set(), routine: new Set() },
      running: 0,
      nextRoutineAt: 0,
    };
    this.#lanes.set(entry.lane, lane);
    lane.waiting[entry.priority].add(key);
    this.#fill(entry.lane);
  }

  /** Lower priorities leave slots free, so that a change never waits behind them. */
  #slotsFor(priority: Priority): number {
    const share = { change: 1, normal: 7 / 8, routine: 1 / 4 }[priority];
    return Math.max(1, Math.floor(this.#limits.parallelism * share));
  }

  #fill(name: string): void {
    const lane = this.#lanes.get(name);
    while (lane && this.#open) {
      const priority = PRIORITIES.find((candidate) => lane.waiting[candidate].size > 0);
      if (!priority || lane.running >= this.#slotsFor(priority)) return;
      if (priority === 'routine' && !this.#takeRoutineTurn(name, lane)) return;
      const key = lane.waiting[priority].values().next().value as string;
      lane.waiting[priority].delete(key);
      this.#run(key, name, lane);
    }
  }

  #takeRoutineTurn(name: string, lane: Lane): boolean {
    const now = performance.now();
    if (now >= lane.nextRoutineAt) {
      // Timers are late by a few milliseconds, which would otherwise lower the rate.
      lane.nextRoutineAt = Math.max(lane.nextRoutineAt, now - 20) + 1000 / this.#limits.routinePerSecond;
      return true;
    }
    lane.timer ??= setTimeout(() => {
      lane.timer = undefined;
      this.#fill(name);
    }, lane.nextRoutineAt - now);
    return false;
  }

  #run(key: string, name: string, lane: Lane): void {
    this.#wanted.delete(key);
    this.#cancelTimer(key);
    lane.running++;
    const finish = (): void => {
      lane.running--;
      this.#running.delete(key);
      this.#enter(key);
      this.#fill(name);
    };
    this.#running.set(key, Promise.resolve(key).then(this.#handle).finally(finish));
  }
}
