import { setTimeout as sleep } from 'node:timers/promises';
import pLimit from 'p-limit';
import type { Logger } from 'pino';
import { asList, parseJson } from '../schemas/values/json.ts';
import { keyOf, objectKey, type KubeObject, type Metadata } from '../schemas/resource.ts';
import { kubernetesFailure } from '../failures/classify.ts';
import { asFailure, transient, type Failure } from '../failures/failure.ts';
import { asMetadataOnly, pathOf, withQuery, type ApiResource } from './api.ts';
import { Cache } from './cache.ts';
import { isNotFound, type KubeClient, type Page } from './client.ts';
import { noteGone, trimmed } from './trim.ts';

export interface InformerOptions<T> {
  /** Empty for the whole cluster. */
  namespaces: string[];
  /** Ask for metadata alone, and keep only these fields of it beside the name and versions. */
  metadataOnly?: (keyof Metadata)[];
  labelSelector?: string;
  /** The kind may not be installed. */
  optional?: boolean;
  termsOf?: (object: T) => string[];
  /** An object for which this is false is not cached. When its answers change, call `evict` or `catchUp`. */
  keeps?: (object: T) => boolean;
}

interface WatchError {
  code?: number;
  reason?: string;
  message?: string;
  details?: { retryAfterSeconds?: number };
}

const ABSENT_KIND_RETRY_MS = 15_000;
const LONGEST_BACKOFF_MS = 5000;
/** A watch that ends sooner than this, with no event, has failed. */
const SHORTEST_WATCH_MS = 1000;
const EXPIRED = 410;

/** Versions of one kind are increasing integers. */
const isNewer = (a = '', b = ''): boolean => (a.length === b.length ? a > b : a.length > b.length);

function pauseAfter({ details }: Failure, earlierFailures: number): number {
  const backoff = Math.min(200 * 2 ** earlierFailures, LONGEST_BACKOFF_MS) * (0.5 + Math.random() / 2);
  return Math.max(backoff, details.retryAfterMs ?? 0);
}

/**
 * Whether to list again after a watch has failed. A refusal may be due to the watch's position, which a new list mends. A
 * list would only add to the load of an API server that is busy or down.
 */
function callsForList({ details: { httpStatus } }: Failure): boolean {
  return httpStatus !== undefined && ![429, 502, 503].includes(httpStatus);
}

function failureIn(operation: string, status: unknown): Failure {
  const { code = 500, reason = '', message = '', details } = (status ?? {}) as WatchError;
  const retryAfter = details?.retryAfterSeconds?.toString();
  return kubernetesFailure(operation, { status: code, retryAfter, error: { code: reason, message } });
}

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
  readonly #oneListAtATime = pLimit(1);
  /** While `catchUp` lists, the last version that the watch has seen of each object: the list may be older. */
  #passed: Map<string, string> | undefined;
  #signal: AbortSignal | undefined;

  constructor(client: KubeClient, resource: ApiResource, options: InformerOptions<T>, log: Logger) {
    this.resource = resource;
    this.cache = new Cache(options.termsOf);
    if (!options.metadataOnly) this.cache.onChange((_before, after) => after ?? noteGone());
    this.#client = client;
    this.#options = options;
    this.#log = log;
  }

  /** Resolves once everything has been listed, and keeps watching until `signal`. */
  async start(signal: AbortSignal): Promise<void> {
    this.#signal = signal;
    await Promise.all(
      this.#scopes.map(
        (scope) => new Promise<void>((listed) => void this.#follow(scope, listed, signal).finally(listed)),
      ),
    );
  }

  /** Caches the object that a call of ours returned, unless the watch has already come past its version. */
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

  evict(): void {
    for (const object of this.cache.all()) if (!this.#keeps(object)) this.cache.remove(keyOf(object));
  }

  /** Resolves once the cache has all that existed at the call. The watch goes on meanwhile. */
  async catchUp(): Promise<void> {
    for (let failures = 0; this.#signal?.aborted === false; failures++) {
      try {
        return await this.addAllMissing();
      } catch (error) {
        this.#log.warn({ kind: this.resource.kind }, asFailure(error).message);
        await sleep(pauseAfter(asFailure(error), failures));
      }
    }
  }

  /** Like `catchUp`, and tried once. */
  addAllMissing(): Promise<void> {
    return this.#addUnlessPassed(async (add) => {
      for (const scope of this.#scopes) for await (const { items } of this.#pages(scope)) add(items);
    });
  }

  /** Reads an object that the cache lacks. If the watch should have brought it, all are listed: more may be missing. */
  async addMissing(namespace: string, name: string): Promise<void> {
    const find = (): Promise<KubeObject | undefined> => this.#client.find(this.resource, namespace, name);
    const found = await find();
    if (found) this.learn(found);
    if (!found || !this.#keeps(found) || this.cache.get(keyOf(found))) return;
    await this.#addUnlessPassed(async (add) => add(asList(await find())));
    void this.catchUp();
  }

  /** Asks the API server, and so also finds what is not kept. */
  async fetch(isWanted: (object: T) => boolean): Promise<T[]> {
    const found: T[] = [];
    for (const scope of this.#scopes)
      for await (const { items } of this.#pages(scope))
        found.push(...items.map((item) => this.#trim(item)).filter(isWanted));
    return found;
  }

  get #scopes(): string[] {
    return this.#options.namespaces.length > 0 ? this.#options.namespaces : [''];
  }

  #keeps(object: KubeObject): boolean {
    return this.#options.keeps?.(object as T) ?? true;
  }

  #trim(object: KubeObject): T {
    return trimmed(object, this.resource, this.#options.metadataOnly) as T;
  }

  #put(object: KubeObject): void {
    if (isNewer(object.metadata.resourceVersion, this.cache.get(keyOf(object))?.metadata.resourceVersion))
      this.#take(object);
  }

  #take(object: KubeObject): void {
    if (this.#keeps(object)) this.cache.put(this.#trim(object));
    else this.cache.remove(keyOf(object));
  }

  /** Caches the objects that `read` gives, except those of which the watch has meanwhile seen a newer version. */
  #addUnlessPassed(read: (add: (objects: KubeObject[]) => void) => Promise<void>): Promise<void> {
    return this.#oneListAtATime(async () => {
      const passed = (this.#passed = new Map<string, string>());
      try {
        await read((objects) => {
          for (const object of objects)
            if (!isNewer(passed.get(keyOf(object)), object.metadata.resourceVersion)) this.#put(object);
        });
      } finally {
        this.#passed = undefined;
      }
    });
  }

  async #follow(scope: string, listed: () => void, signal: AbortSignal): Promise<void> {
    const about = { kind: this.resource.kind, namespace: scope || undefined };
    for (let failures = 0, mustList = true, mayBeRestored = false; !signal.aborted;) {
      let pause = 100;
      try {
        if (mayBeRestored && !mustList) await this.#checkProgress(scope);
        mayBeRestored = false;
        if (mustList) await this.#oneListAtATime(() => this.#list(scope));
        this.served = true;
        mustList = false;
        listed();
        const from = this.#progress.get(scope);
        await this.#watch(scope, signal, () => (failures = 0));
        mayBeRestored = this.#progress.get(scope) === from;
      } catch (error) {
        if (signal.aborted) return;
        const failure = asFailure(error);
        mustList ||= callsForList(failure);
        // After a 429 the API server was up all along. After any other failure, etcd may have been restored meanwhile.
        mayBeRestored ||= failure.details.httpStatus !== 429;
        this.served = !(this.#options.optional && isNotFound(error));
        const isRoutine = failure.details.httpStatus === EXPIRED && failures === 0;
        if (!this.served) listed();
        else if (!isRoutine) this.#log.warn(about, failure.message);
        pause = this.served ? pauseAfter(failure, failures++) : ABSENT_KIND_RETRY_MS;
      }
      await sleep(pause, undefined, { signal }).catch(() => undefined);
    }
  }

  /**
   * Throws if etcd was restored to a version before the watch's position. A watch from there gives no error and no event,
   * but a list at that version gives 504.
   */
  async #checkProgress(scope: string): Promise<void> {
    const query = { resourceVersion: this.#progress.get(scope), resourceVersionMatch: 'NotOlderThan', limit: '1' };
    const path = withQuery(pathOf(this.resource, scope), query);
    const operation = `list ${this.resource.plural}`;
    await this.#client.request({ operation, method: 'GET', path, accept: asMetadataOnly(true) });
  }

  #pages(namespace: string): AsyncGenerator<Page<KubeObject>> {
    const { labelSelector } = this.#options;
    const metadataOnly = this.#options.metadataOnly !== undefined;
    // Even metadata can be large, when kubectl has put a copy of the data in it.
    const pageSize = metadataOnly ? 50 : 250;
    return this.#client.pages(this.resource, { namespace, labelSelector, metadataOnly, pageSize });
  }

  async #list(scope: string, isSecondTry = false): Promise<void> {
    const unseen = new Set<string>();
    for (const object of this.cache.all()) if (!scope || object.metadata.namespace === scope) unseen.add(keyOf(object));
    let [version, count] = ['', 0];
    for await (const page of this.#pages(scope)) {
      version = page.version;
      count += page.items.length;
      for (const object of page.items) {
        unseen.delete(keyOf(object));
        if (this.cache.get(keyOf(object))?.metadata.resourceVersion !== object.metadata.resourceVersion)
          this.#take(object);
      }
    }
    // An empty list is believed only the second time, since no watch would bring what a faulty list has left out.
    if (count === 0 && !isSecondTry) return this.#list(scope, true);
    for (const key of unseen) this.cache.remove(key);
    this.#progress.set(scope, version);
  }

  /** Resolves when the API server ends it in the ordinary way. */
  async #watch(scope: string, signal: AbortSignal, onHealthy: () => void): Promise<void> {
    const seconds = 60 + Math.floor(Math.random() * 60);
    const from = this.#progress.get(scope);
    const path = withQuery(pathOf(this.resource, scope), {
      labelSelector: this.#options.labelSelector,
      watch: 'true',
      allowWatchBookmarks: 'true',
      timeoutSeconds: String(seconds),
      resourceVersion: from,
    });
    const accept = this.#options.metadataOnly ? asMetadataOnly(false) : 'application/json';
    const [operation, startedAt] = [`watch ${this.resource.plural}`, performance.now()];
    for await (const line of this.#client.lines(operation, path, accept, (seconds + 15) * 1000, signal)) {
      const { type, object } = (parseJson(line) ?? {}) as { type?: string; object?: KubeObject };
      if (type === 'ERROR' || !object?.metadata) throw failureIn(operation, object);
      onHealthy();
      this.#progress.set(scope, object.metadata.resourceVersion ?? '');
      this.#apply(type, object);
    }
    if (this.#progress.get(scope) === from && performance.now() - startedAt < SHORTEST_WATCH_MS)
      throw transient('KubernetesUnavailable', `${operation}: it ended at once`);
    onHealthy();
  }

  #apply(type: string | undefined, object: KubeObject): void {
    const key = keyOf(object);
    this.#passed?.set(key, object.metadata.resourceVersion ?? '');
    if (type === 'ADDED' || type === 'MODIFIED') this.#put(object);
    else if (type === 'DELETED' && this.cache.get(key)?.metadata.uid === object.metadata.uid) this.cache.remove(key);
  }
}
