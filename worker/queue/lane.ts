import { getOrAdd } from '../../schemas/values/maps.ts';

/** `change`: someone edited something. `normal`: new objects and retries. `routine`: the resync. */
export type Priority = 'change' | 'normal' | 'routine';

export const PRIORITIES: Priority[] = ['change', 'normal', 'routine'];

/** A priority that has lost this many turns in a row gets the next turn. */
const MOST_LOST_TURNS = 4;

const byPriority = <T>(make: () => T): Record<Priority, T> => ({ change: make(), normal: make(), routine: make() });

/** What one namespace has waiting and running at one priority. */
export class Line {
  readonly priority: Priority;
  readonly namespace: string;
  readonly keys = new Set<string>();
  running = 0;
  /** The iterator is kept, because a new one would step over every key that has left the set. */
  readonly #front = this.keys.values();

  constructor(priority: Priority, namespace: string) {
    this.priority = priority;
    this.namespace = namespace;
  }

  /** Only while it has keys. */
  shift(): string {
    const key = this.#front.next().value as string;
    this.keys.delete(key);
    return key;
  }
}

function leastBusy(lines: Iterable<Line>): Line | undefined {
  let best: Line | undefined;
  for (const line of lines) {
    if (line.running === 0) return line;
    if (!best || line.running < best.running) best = line;
  }
  return best;
}

/**
 * Shares one store's slots. A free slot goes to the line with the least running, then to the higher priority, then to
 * the line that has waited longest. So no backlog holds up another namespace, or the resync.
 */
export class Lane {
  readonly #parallelism: number;
  readonly #lines = byPriority(() => new Map<string, Line>());
  /** The lines that have keys, in the order of their turns. */
  readonly #turns = byPriority(() => new Set<Line>());
  readonly #running = byPriority(() => 0);
  readonly #lostTurns = byPriority(() => 0);

  constructor(parallelism: number) {
    this.#parallelism = parallelism;
  }

  get isEmpty(): boolean {
    return PRIORITIES.every((priority) => this.#lines[priority].size === 0);
  }

  get hasRoutine(): boolean {
    return this.#turns.routine.size > 0;
  }

  add(key: string, namespace: string, priority: Priority): void {
    const line = getOrAdd(this.#lines[priority], namespace, () => new Line(priority, namespace));
    line.keys.add(key);
    this.#turns[priority].add(line);
  }

  remove(key: string, namespace: string, priority: Priority): void {
    const line = this.#lines[priority].get(namespace);
    if (line?.keys.delete(key)) this.#tidy(line);
  }

  /** The key to run now, if any may. Its line is to be given to `finish`. */
  start(allowsRoutine: boolean): { key: string; line: Line } | undefined {
    const candidates = this.#candidates(allowsRoutine);
    const line =
      candidates.find(({ priority }) => this.#lostTurns[priority] >= MOST_LOST_TURNS) ?? leastBusy(candidates);
    if (!line) return undefined;
    for (const { priority } of candidates) this.#lostTurns[priority]++;
    this.#lostTurns[line.priority] = 0;
    this.#running[line.priority]++;
    line.running++;
    const key = line.shift();
    this.#turns[line.priority].delete(line);
    if (line.keys.size > 0) this.#turns[line.priority].add(line);
    return { key, line };
  }

  finish(line: Line): void {
    this.#running[line.priority]--;
    line.running--;
    this.#tidy(line);
  }

  /** An eighth of the slots is kept for lines with nothing running, and the resync takes at most a quarter. */
  #candidates(allowsRoutine: boolean): Line[] {
    const slots = (share: number): number => Math.max(1, Math.floor(this.#parallelism * share));
    const { change, normal, routine } = this.#running;
    const busy = change + normal + routine;
    if (busy >= this.#parallelism) return [];
    return PRIORITIES.filter((priority) => priority !== 'routine' || (allowsRoutine && routine < slots(1 / 4)))
      .flatMap((priority) => leastBusy(this.#turns[priority]) ?? [])
      .filter(({ running }) => running === 0 || busy < slots(7 / 8));
  }

  #tidy(line: Line): void {
    if (line.keys.size > 0) return;
    this.#turns[line.priority].delete(line);
    if (line.running === 0) this.#lines[line.priority].delete(line.namespace);
  }
}
