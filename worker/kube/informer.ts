import { setTimeout as sleep } from 'node:timers/promises';
import type { Logger } from 'pino';
import { defined, parseJson } from '../../schemas/json.ts';
import { keyOf, objectKey, type KubeObject, type Metadata } from '../../schemas/resource.ts';
import { asFailure } from '../../failures/failure.ts';
import { asMetadataOnly, pathOf, type ApiResource } from './api.ts';
import { Cache } from '../../engine/cache.ts';
import { isNotFound, type KubeClient } from './client.ts';

export interface InformerOptions<T> {
  /** Empty for the whole cluster. */
  namespaces: string[];
  /** Ask for metadata alone, and keep only these fields of it beside the name and versions. */
  metadataOnly?: (keyof Metadata)[];
  labelSelector?: string;
  /** The kind may not be installed. */
  optional?: boolean;
  termsOf?: (object: T) => string[];
}

interface Page {
  metadata: { resourceVersion: string; continue?: string };
  items: KubeObject[];
}

const KUBECTL_COPY = 'kubectl.kubernetes.io/last-applied-configuration';
const ABSENT_KIND_RETRY_MS = 15_000;
const LONGEST_BACKOFF_MS = 5000;

/** Versions of one kind are increasing integers. */
const isNewer = (a = '', b = ''): boolean => (a.length === b.length ? a > b : a.length > b.length);

/** Keeps a cache equal to the cluster, through disconnects and expired watches. */
export class Informer<T extends KubeObject = KubeObject> {
  readonly resource: ApiResource;
  readonly cache: Cache<T>;
  /** False while an optional kind is not installed. */
  served = true;
  readonly #client: KubeClient;
  readonly #options: InformerOptions<T>;
  readonly #log: Logger;
  /** How far the watch of each namespace has come. */
  readonly #progress = new Map<string, string>();

  constructor(client: KubeClient, resource: ApiResource, options: InformerOptions<T>, log: Logger) {
    this.resource = resource;
    this.cache = new Cache(options.termsOf);
    this.#client = client;
    this.#options = options;
    this.#log = log;
  }

  /** Resolves once everything has been listed, and keeps watching until `signal`. */
  async start(signal: AbortSignal): Promise<void> {
    const scopes = this.#options.namespaces.length > 0 ? this.#options.namespaces : [''];
    await Promise.all(
      scopes.map((scope) => new Promise<void>((listed) => void this.#follow(scope, listed, signal).finally(listed))),
    );
  }

  /** Takes the result of our own call, unless the watch has already passed it. */
  learn(object: KubeObject): void {
    const { namespace = '', resourceVersion } = object.metadata;
    if (isNewer(resourceVersion, this.#progress.get(namespace) ?? this.#progress.get(''))) this.#put(object);
  }

  async refresh({ metadata: { namespace, name, uid } }: KubeObject): Promise<void> {
    const object = await this.#client.find(this.resource, namespace, name);
    if (object) this.learn(object);
    else if (this.cache.get(objectKey(namespace, name))?.metadata.uid === uid)
      this.cache.remove(objectKey(namespace, name));
  }

  #put(object: KubeObject): void {
    if (isNewer(object.metadata.resourceVersion, this.cache.get(keyOf(object))?.metadata.resourceVersion))
      this.cache.put(this.#trim(object));
  }

  /** kubectl's annotation is a copy of the whole object, and so of a Secret's data. */
  #trim(object: KubeObject): T {
    const { apiVersion, kind } = this.resource;
    const { managedFields: _large, ...metadata } = object.metadata as Metadata & { managedFields?: unknown };
    const { metadataOnly } = this.#options;
    if (metadataOnly) {
      const { name, namespace, uid, resourceVersion } = metadata;
      const more = Object.fromEntries(metadataOnly.map((field) => [field, metadata[field]]));
      return { apiVersion, kind, metadata: { name, namespace, uid, resourceVersion, ...more } } as T;
    }
    if (metadata.annotations?.[KUBECTL_COPY]) delete metadata.annotations[KUBECTL_COPY];
    return { ...object, apiVersion, kind, metadata } as T;
  }

  #path(scope: string, query: Record<string, string | undefined>): string {
    const search = new URLSearchParams(
      defined({ ...query, labelSelector: this.#options.labelSelector }) as Record<string, string>,
    );
    return `${pathOf(this.resource, scope)}?${search.toString()}`;
  }

  async #follow(scope: string, listed: () => void, signal: AbortSignal): Promise<void> {
    for (let failures = 0, mustList = true; !signal.aborted;) {
      let pause = 100;
      try {
        if (mustList) await this.#list(scope);
        this.served = true;
        mustList = false;
        listed();
        mustList = !(await this.#watch(scope, signal));
        failures = 0;
      } catch (error) {
        if (signal.aborted) return;
        const { message, details } = asFailure(error);
        // After a refusal the position may be the cause. After a broken connection it is still good.
        mustList ||= details.httpStatus !== undefined;
        this.served = !(this.#options.optional && isNotFound(error));
        if (this.served) this.#log.warn({ kind: this.resource.kind, namespace: scope || undefined }, message);
        else listed();
        pause = this.served
          ? Math.min(200 * 2 ** failures++, LONGEST_BACKOFF_MS) * (0.5 + Math.random() / 2)
          : ABSENT_KIND_RETRY_MS;
      }
      await sleep(pause, undefined, { signal }).catch(() => undefined);
    }
  }

  async #list(scope: string): Promise<void> {
    const { metadataOnly } = this.#options;
    const operation = `list ${this.resource.plural}`;
    const seen = new Set<string>();
    let page: Page | undefined;
    do {
      // Even metadata can be large, when kubectl has put a copy of the data in it.
      const path = this.#path(scope, { limit: metadataOnly ? '50' : '250', continue: page?.metadata.continue });
      page = await this.#client.request<Page>({
        operation,
        method: 'GET',
        path,
        accept: metadataOnly && asMetadataOnly(true),
      });
      for (const object of page.items ?? []) {
        seen.add(keyOf(object));
        if (this.cache.get(keyOf(object))?.metadata.resourceVersion !== object.metadata.resourceVersion)
          this.cache.put(this.#trim(object));
      }
    } while (page.metadata.continue);
    for (const object of [...this.cache.all()]) {
      if ((!scope || object.metadata.namespace === scope) && !seen.has(keyOf(object))) this.cache.remove(keyOf(object));
    }
    this.#progress.set(scope, page.metadata.resourceVersion);
  }

  /** Resolves to false when the watch has expired, and only a new list can catch up. */
  async #watch(scope: string, signal: AbortSignal): Promise<boolean> {
    const seconds = 60 + Math.floor(Math.random() * 60);
    const query = {
      watch: 'true',
      allowWatchBookmarks: 'true',
      timeoutSeconds: String(seconds),
      resourceVersion: this.#progress.get(scope),
    };
    const accept = this.#options.metadataOnly ? asMetadataOnly(false) : 'application/json';
    for await (const line of this.#client.lines(
      `watch ${this.resource.plural}`,
      this.#path(scope, query),
      accept,
      (seconds + 15) * 1000,
      signal,
    )) {
      const { type, object } = (parseJson(line) ?? { type: 'ERROR' }) as { type: string; object: KubeObject };
      if (type === 'ERROR') return false;
      this.#progress.set(scope, object.metadata.resourceVersion ?? '');
      if (type === 'ADDED' || type === 'MODIFIED') this.#put(object);
      else if (type === 'DELETED' && this.cache.get(keyOf(object))?.metadata.uid === object.metadata.uid)
        this.cache.remove(keyOf(object));
    }
    return true;
  }
}
