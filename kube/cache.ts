import { keyOf, type KubeObject } from '../schemas/resource.ts';

export type Listener<T> = (before: T | undefined, after: T | undefined) => void;

/** Objects of one kind, by key and by any number of index terms. */
export class Cache<T extends KubeObject> {
  readonly #objects = new Map<string, T>();
  /** Most terms lead to one key, and a set would take several times its memory. */
  readonly #index = new Map<string, string | Set<string>>();
  readonly #termsOf: (object: T) => string[];
  readonly #listeners: Listener<T>[] = [];

  constructor(termsOf: (object: T) => string[] = () => []) {
    this.#termsOf = termsOf;
  }

  get(key: string): T | undefined {
    return this.#objects.get(key);
  }

  all(): IterableIterator<T> {
    return this.#objects.values();
  }

  find(term: string): T[] {
    const keys = this.#index.get(term) ?? [];
    return (typeof keys === 'string' ? [keys] : [...keys]).map((key) => this.#objects.get(key) as T);
  }

  has(term: string): boolean {
    return this.#index.has(term);
  }

  onChange(listener: Listener<T>): void {
    this.#listeners.push(listener);
  }

  put(object: T): void {
    this.#replace(keyOf(object), object);
  }

  remove(key: string): void {
    if (this.#objects.has(key)) this.#replace(key, undefined);
  }

  #replace(key: string, after: T | undefined): void {
    const before = this.#objects.get(key);
    const terms = after ? this.#termsOf(after) : [];
    const earlier = before ? this.#termsOf(before) : [];
    for (const term of earlier) if (!terms.includes(term)) this.#unlink(term, key);
    for (const term of terms) if (!earlier.includes(term)) this.#link(term, key);
    if (after) this.#objects.set(key, after);
    else this.#objects.delete(key);
    for (const listener of this.#listeners) listener(before, after);
  }

  #link(term: string, key: string): void {
    const keys = this.#index.get(term) ?? key;
    if (typeof keys !== 'string') keys.add(key);
    else this.#index.set(term, keys === key ? key : new Set([keys, key]));
  }

  #unlink(term: string, key: string): void {
    const keys = this.#index.get(term);
    const wasLast = typeof keys === 'object' ? keys.delete(key) && keys.size === 0 : keys === key;
    if (wasLast) this.#index.delete(term);
  }
}
