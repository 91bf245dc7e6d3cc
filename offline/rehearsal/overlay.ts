import { NO_READER } from '../../backends/contract/backend.ts';
import { asFailure, type Failure } from '../../failures/failure.ts';
import { getOrAdd } from '../../schemas/values/maps.ts';

/** What a rehearsal has read from a server, each thing once, and what it has pretended to write over that. */
export class Overlay {
  /** The first read that failed. What was planned without it cannot be trusted. */
  failure: Failure | undefined;
  /** While set, a key that is made stands for the one that the server has, whose Secret is not at hand. */
  assumesKeys = false;
  /** A server that loads a change only when it starts is taken to be restarted. */
  readonly assumesRestarts: boolean;
  readonly #reads = new Map<string, Promise<unknown>>();
  readonly #writes = new Map<string, Map<string, unknown>>();

  constructor({ assumesRestarts = false } = {}) {
    this.assumesRestarts = assumesRestarts;
  }

  /** The server's own answer. */
  ask<T>(question: string, read: () => Promise<T>): Promise<T> {
    const noting = (error: unknown): never => {
      if (asFailure(error).details.code !== NO_READER) this.failure ??= asFailure(error);
      throw error;
    };
    return getOrAdd(this.#reads, question, () => read().catch(noting)) as Promise<T>;
  }

  /** By name. Undefined stands for something that was removed. */
  written<T>(topic: string): Map<string, T | undefined> {
    return getOrAdd(this.#writes, topic, () => new Map()) as Map<string, T | undefined>;
  }

  read<T>(topic: string, name: string, read: () => Promise<T | undefined>): Promise<T | undefined> {
    const written = this.written<T>(topic);
    return written.has(name) ? Promise.resolve(written.get(name)) : this.ask(`${topic} ${name}`, read);
  }

  async list<T>(topic: string, read: () => Promise<Iterable<[string, T]>>): Promise<Map<string, T>> {
    const all = new Map(await this.ask(`all of ${topic}`, read));
    for (const [name, value] of this.written<T>(topic)) {
      if (value === undefined) all.delete(name);
      else all.set(name, value);
    }
    return all;
  }

  /** Whether the rehearsal has removed it. */
  isRemoved(topic: string, name: string): boolean {
    return this.written(topic).has(name) && !this.written(topic).get(name);
  }

  /** The server's names, with those that the rehearsal has added and without those that it has removed. */
  names(topic: string, onServer: string[]): string[] {
    return [...new Set([...onServer, ...this.written(topic).keys()])].filter((name) => !this.isRemoved(topic, name));
  }

  write<T>(topic: string, name: string, value: T | undefined): Promise<void> {
    this.written<T>(topic).set(name, value);
    return Promise.resolve();
  }

  forgetWrites(): void {
    this.#writes.clear();
  }
}

export const notRehearsed = (): Promise<never> => Promise.reject(new Error('a rehearsal has no use for this call'));
