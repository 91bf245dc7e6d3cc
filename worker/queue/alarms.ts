import type { Priority } from './lane.ts';

interface Slot {
  at: number;
  timer: NodeJS.Timeout;
  keys: Map<string, Priority>;
}

/** Long delays that end within this of each other share a timer, which takes more memory than an item. */
const SLOT_MS = 50;
const LONG_MS = 2000;

/** For each key, when it is next to be queued. */
export class Alarms {
  readonly #ring: (key: string, priority: Priority) => void;
  readonly #slots = new Map<number, Slot>();
  readonly #slotOf = new Map<string, Slot>();

  constructor(ring: (key: string, priority: Priority) => void) {
    this.#ring = ring;
  }

  /** Of several alarms for one key, the earliest counts. */
  set(key: string, priority: Priority, delayMs: number): void {
    const step = delayMs > LONG_MS ? SLOT_MS : 1;
    const at = Math.ceil((performance.now() + delayMs) / step) * step;
    if ((this.#slotOf.get(key)?.at ?? Infinity) <= at) return;
    this.cancel(key);
    const slot = this.#slots.get(at) ?? this.#newSlot(at);
    slot.keys.set(key, priority);
    this.#slotOf.set(key, slot);
  }

  has(key: string): boolean {
    return this.#slotOf.has(key);
  }

  cancel(key: string): void {
    const slot = this.#slotOf.get(key);
    this.#slotOf.delete(key);
    if (!slot?.keys.delete(key) || slot.keys.size > 0) return;
    clearTimeout(slot.timer);
    this.#slots.delete(slot.at);
  }

  #newSlot(at: number): Slot {
    const keys = new Map<string, Priority>();
    const ringAll = (): void => {
      for (const [key, priority] of [...keys]) {
        this.cancel(key);
        this.#ring(key, priority);
      }
    };
    const slot = { at, keys, timer: setTimeout(ringAll, Math.ceil(at - performance.now())).unref() };
    this.#slots.set(at, slot);
    return slot;
  }
}
