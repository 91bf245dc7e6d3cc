import { isDeepStrictEqual as equal } from 'node:util';
import type { KubeObject } from '../schemas/resource.ts';
import { asFailure, stale, transient } from '../failures/failure.ts';
import { asMetadataOnly, pathOf } from './api.ts';
import { isNotFound, type KubeClient } from './client.ts';
import type { Informer } from './informer.ts';

/** Changes one object's status and finalizers. A write from an outdated copy fails as stale, with the cache brought up to date. */
export class ObjectWriter<T extends KubeObject> {
  #object: T;
  readonly #client: KubeClient;
  readonly #informer: Informer<T>;

  constructor(client: KubeClient, informer: Informer<T>, object: T) {
    this.#client = client;
    this.#informer = informer;
    this.#object = object;
  }

  get object(): T {
    return this.#object;
  }

  /** Resolves to whether anything had to be written. */
  async setStatus(next: object): Promise<boolean> {
    const status = JSON.parse(JSON.stringify(next)) as object;
    if (equal(status, this.#object.status)) return false;
    await this.#patch('/status', { op: 'add', path: '/status', value: status }, { status });
    return true;
  }

  async setFinalizer(finalizer: string, wanted: boolean): Promise<void> {
    const { finalizers = [], deletionTimestamp } = this.#object.metadata;
    if (finalizers.includes(finalizer) === wanted || (wanted && deletionTimestamp)) return;
    const value = wanted ? [...finalizers, finalizer] : finalizers.filter((entry) => entry !== finalizer);
    await this.#patch('', { op: 'add', path: '/metadata/finalizers', value }, {});
  }

  async #patch(subresource: string, change: object, changed: object): Promise<void> {
    const { kind, metadata } = this.#object;
    try {
      const reply = await this.#client.request({
        operation: `update ${kind} ${metadata.name}`,
        method: 'PATCH',
        path: pathOf(this.#informer.resource, metadata.namespace, metadata.name) + subresource,
        body: [{ op: 'replace', path: '/metadata/resourceVersion', value: metadata.resourceVersion }, change],
        contentType: 'application/json-patch+json',
        accept: asMetadataOnly(false),
      });
      this.#object = { ...this.#object, ...changed, metadata: reply.metadata };
      this.#informer.learn(this.#object);
    } catch (error) {
      const { severity, reason, message } = asFailure(error);
      // A refusal counts as transient: a restarting API server gives 403 until it has loaded its roles.
      if (severity !== 'stale' && !isNotFound(error))
        throw severity === 'permanent' ? transient(reason, message) : error;
      await this.#informer.refresh(this.#object);
      throw stale(`${kind} ${metadata.name} changed meanwhile`);
    }
  }
}
