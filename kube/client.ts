import type { RequestOptions } from 'node:https';
// The package's index loads a client for every API, which takes most of a second.
import { KubeConfig } from '@kubernetes/client-node/dist/config.js';
import type { Dispatcher } from 'undici';
import { defined, isObject, parseJson } from '../schemas/values/json.ts';
import type { KubeObject } from '../schemas/resource.ts';
import { exchange, headerOf, type HttpReply } from '../backends/http/transport.ts';
import { SharedRead } from '../concurrency/shared-read.ts';
import { kubernetesFailure, networkFailure } from '../failures/classify.ts';
import { asFailure, permanent, transient, type Failure } from '../failures/failure.ts';
import { asMetadataOnly, pathOf, withQuery, type ApiResource } from './api.ts';
import { agentFor, proxyFor } from '../backends/http/agent.ts';
import { unless } from '../failures/overlook.ts';

export interface KubeRequest {
  /** What it does, in words. */
  operation: string;
  method: string;
  path: string;
  body?: unknown;
  contentType?: string;
  accept?: string;
}

export interface ListOptions {
  /** Every namespace if empty. */
  namespace?: string;
  labelSelector?: string;
  metadataOnly?: boolean;
  pageSize: number;
}

export interface Page<T> {
  items: T[];
  /** Where a watch can go on from. */
  version: string;
}

interface ListReply<T> {
  metadata: { resourceVersion: string; continue?: string };
  items: T[] | null;
}

type Unsaved = { metadata: { name?: string; generateName?: string; resourceVersion?: string } };

interface Session {
  agent: Dispatcher;
  headers: Record<string, string>;
}

const DEADLINE_MS = 30_000;
const LARGEST_REPLY_BYTES = 256 * 1024 * 1024;
/** A refusal can quote the whole object. */
const LONGEST_ERROR_BYTES = 4 * 1024 * 1024;
const CREDENTIALS_REUSE_MS = 30_000;

export function loadKubeConfig(file: string | undefined, context: string | undefined): KubeConfig {
  const config = new KubeConfig();
  try {
    if (file) config.loadFromFile(file);
    else config.loadFromDefault();
  } catch (error) {
    // A YAML error quotes the file, tokens included.
    const { code = 'it is not a valid kubeconfig' } = error as { code?: string };
    throw permanent('KubernetesRefused', `cannot read the kubeconfig (${code}): check --kubeconfig and KUBECONFIG`);
  }
  if (context) config.setCurrentContext(context);
  // With nothing to load, the library invents this context.
  if (!config.getCurrentCluster() || config.getCurrentContext() === 'loaded-context') {
    throw permanent(
      'KubernetesRefused',
      context
        ? `the kubeconfig has no context "${context}"`
        : 'no cluster is configured: set KUBECONFIG, or pass --kubeconfig',
    );
  }
  return config;
}

export function namespaceIn(config: KubeConfig): string {
  return config.getContextObject(config.getCurrentContext())?.namespace?.trim() ?? 'default';
}

function failureOf(operation: string, reply: HttpReply): Failure {
  const body = parseJson(reply.body);
  const error =
    isObject(body) && body.kind === 'Status' ? { code: String(body.reason), message: String(body.message) } : undefined;
  return kubernetesFailure(operation, { status: reply.status, retryAfter: headerOf(reply, 'retry-after'), error });
}

/** Creates the object, or replaces the version that its metadata names. */
export function saving(
  operation: string,
  resource: ApiResource,
  namespace: string | undefined,
  body: Unsaved,
): KubeRequest {
  const replaced = body.metadata.resourceVersion ? body.metadata.name : undefined;
  return { operation, method: replaced ? 'PUT' : 'POST', path: pathOf(resource, namespace, replaced), body };
}

export function isNotFound(error: unknown): boolean {
  return asFailure(error).details.httpStatus === 404;
}

/** The Kubernetes API. The official client supplies the credentials; requests share undici's connection pool. */
export class KubeClient {
  readonly #server: URL;
  readonly #session: SharedRead<Session>;
  #agent: { identity: string; agent: Dispatcher } | undefined;

  constructor(config: KubeConfig) {
    this.#server = new URL(config.getCurrentCluster()?.server ?? '');
    this.#session = new SharedRead(() => this.#authenticate(config), CREDENTIALS_REUSE_MS);
  }

  async request<T = KubeObject>({ operation, method, path, body, contentType, accept }: KubeRequest): Promise<T> {
    const { agent, headers } = await this.#session.recent();
    const request = {
      ...this.#target(path),
      method,
      headers: { ...headers, accept: accept ?? 'application/json', 'content-type': contentType ?? 'application/json' },
      body: body === undefined ? undefined : JSON.stringify(body),
      maxReplyBytes: LARGEST_REPLY_BYTES,
    };
    const reply = await exchange(agent, request, DEADLINE_MS, LONGEST_ERROR_BYTES).catch((error: unknown) => {
      throw transient('KubernetesUnavailable', `${operation}: ${networkFailure(this.#server.origin, error).message}`);
    });
    if (reply.status === 401) this.#session.forget();
    if (reply.status >= 300) throw failureOf(operation, reply);
    const value = parseJson(reply.body);
    if (!isObject(value)) throw transient('KubernetesUnavailable', `${operation}: the reply is not from Kubernetes`);
    return value as T;
  }

  find<T = KubeObject>(resource: ApiResource, namespace: string | undefined, name: string): Promise<T | undefined> {
    const operation = `read ${resource.kind} ${name}`;
    const path = pathOf(resource, namespace, name);
    return this.request<T>({ operation, method: 'GET', path }).catch(unless(isNotFound));
  }

  async *pages<T = KubeObject>(resource: ApiResource, options: ListOptions): AsyncGenerator<Page<T>> {
    const { namespace, labelSelector, metadataOnly, pageSize } = options;
    let next: string | undefined;
    do {
      const { items, metadata } = await this.request<ListReply<T>>({
        operation: `list ${resource.plural}`,
        method: 'GET',
        path: withQuery(pathOf(resource, namespace), { limit: String(pageSize), continue: next, labelSelector }),
        accept: metadataOnly ? asMetadataOnly(true) : undefined,
      });
      yield { items: items ?? [], version: metadata.resourceVersion };
      next = metadata.continue;
    } while (next);
  }

  /** Deletes this very version. Fails as stale if the object has changed, and succeeds if it is gone. */
  async delete(resource: ApiResource, { metadata }: KubeObject): Promise<void> {
    const { namespace, name, uid, resourceVersion } = metadata;
    const [operation, path] = [`delete ${resource.kind} ${name}`, pathOf(resource, namespace, name)];
    const body = { preconditions: { uid, resourceVersion }, propagationPolicy: 'Background' };
    await this.request({ operation, method: 'DELETE', path, body }).catch(unless(isNotFound));
  }

  /** The lines of a watch. Ends with an error if nothing comes for `silenceMs`. */
  async *lines(
    operation: string,
    path: string,
    accept: string,
    silenceMs: number,
    signal: AbortSignal,
  ): AsyncGenerator<string> {
    const { agent, headers } = await this.#session.recent();
    const options = { ...this.#target(path), method: 'GET', headers: { ...headers, accept }, signal };
    const reply = await agent.request({ ...options, headersTimeout: DEADLINE_MS, bodyTimeout: silenceMs });
    const { statusCode: status, body } = reply;
    if (status === 401) this.#session.forget();
    if (status !== 200)
      throw failureOf(operation, { status, headers: reply.headers, body: Buffer.from(await body.arrayBuffer()) });
    let partial: Buffer[] = [];
    for await (const chunk of body as AsyncIterable<Buffer>) {
      let start = 0;
      for (let end = chunk.indexOf(10); end >= 0; start = end + 1, end = chunk.indexOf(10, start)) {
        yield Buffer.concat([...partial, chunk.subarray(start, end)]).toString();
        partial = [];
      }
      if (start < chunk.length) partial.push(chunk.subarray(start));
    }
  }

  #target(path: string): { origin: string; path: string } {
    return { origin: this.#server.origin, path: this.#server.pathname.replace(/\/$/, '') + path };
  }

  async #authenticate(config: KubeConfig): Promise<Session> {
    const options: RequestOptions = {};
    await config.applyToHTTPSOptions(options);
    const { ca, cert, key, servername, rejectUnauthorized, auth } = options;
    const tls = defined({ ca, cert, key, servername, rejectUnauthorized });
    const identity = JSON.stringify(tls);
    if (this.#agent?.identity !== identity) {
      const proxy = config.getCurrentCluster()?.proxyUrl ?? proxyFor(this.#server.origin);
      this.#agent = { identity, agent: await agentFor(proxy, tls) };
    }
    const basic = auth ? { Authorization: `Basic ${Buffer.from(auth).toString('base64')}` } : undefined;
    return {
      agent: this.#agent.agent,
      headers: { 'user-agent': 'tenantry', ...basic, ...(options.headers as Record<string, string>) },
    };
  }
}
