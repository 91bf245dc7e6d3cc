import { keyOf, type KubeObject } from '../schemas/resource.ts';

export type Listener<T> = (before: T | undefined, after: T | undefined) => void;

/** Objects of one kind, by key and by any number of index terms. */
export class Cache<T extends KubeObject> {
  readonly #objects = new Map<string, T>();
  readonly #index = new Map<string, Set<string>>();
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
    return [...(this.#index.get(term) ?? [])].map((key) => this.#objects.get(key) as T);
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
    for (const term of before ? this.#termsOf(before) : []) {
      const keys = this.#index.get(term);
      if (!terms.includes(term) && keys?.delete(key) && keys.size === 0) this.#index.delete(term);
    }
    for (const term of terms) this.#index.set(term, (this.#index.get(term) ?? new Set<string>()).add(key));
    if (after) this.#objects.set(key, after);
    else this.#objects.delete(key);
    for (const listener of this.#listeners) listener(before, after);
  }
}
