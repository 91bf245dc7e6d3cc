import assert from 'node:assert/strict';
import { createInterface } from 'node:readline';
import { Agent, request } from 'undici';
import { eventually } from '../processes.ts';

const CLUSTER_SCOPED =
  /^(Namespace|StorageClass|CustomResourceDefinition|Cluster|Composit|Function|DeploymentRuntimeConfig)/;
const API_VERSIONS = {
  ObjectBucketClaim: 'objectbucket.io/v1alpha1',
  StorageClass: 'storage.k8s.io/v1',
  StatefulSet: 'apps/v1',
  Lease: 'coordination.k8s.io/v1',
  Certificate: 'cert-manager.io/v1',
  PodDisruptionBudget: 'policy/v1',
};
export const OURS = [
  'Tenant',
  'ObjectStore',
  'Tier',
  'EventTarget',
  'Policy',
  'User',
  'Group',
  'IdentityProvider',
  'Bucket',
  'AccessKey',
  'StoreOffer',
];

/** Enough of an object to find it. */
export function ref(kind, namespace, name) {
  return {
    apiVersion: API_VERSIONS[kind] ?? (OURS.includes(kind) ? 'tenantry.dev/v1alpha1' : 'v1'),
    kind,
    metadata: { namespace, name },
  };
}

export function pathOf({ apiVersion, kind, metadata: { namespace, name } }) {
  const scope = namespace && !CLUSTER_SCOPED.test(kind) ? `/namespaces/${namespace}` : '';
  const plural = `${kind
    .toLowerCase()
    .replace(/([cr])y$/, '$1ie')
    .replace(/ss$/, 'sse')}s`;
  return `${apiVersion === 'v1' ? '/api' : '/apis'}/${apiVersion}${scope}/${plural}${name ? `/${name}` : ''}`;
}

/** The tests' own way into a cluster, as its administrator. It shares no code with the product's. */
export class Kube {
  constructor(url, ca, token) {
    Object.assign(this, { url, token, dispatcher: new Agent({ connect: { ca } }) });
  }

  async request(method, path, body, contentType = 'application/json') {
    const headers = { authorization: `Bearer ${this.token}`, 'content-type': contentType };
    const reply = await request(this.url + path, {
      method,
      headers,
      body: body && JSON.stringify(body),
      dispatcher: this.dispatcher,
    });
    const text = await reply.body.text();
    const value = text.startsWith('{') ? JSON.parse(text) : text;
    if (reply.statusCode >= 300)
      throw Object.assign(new Error(`${method} ${path}: ${value.message ?? text}`), { status: reply.statusCode });
    // Pod Security only warns about a workload.
    if (/PodSecurity/.test(reply.headers.warning)) throw new Error(String(reply.headers.warning));
    return value;
  }

  async apply(...objects) {
    let result;
    for (const object of objects) result = await this.#apply(object, '');
    return result;
  }

  dryRun(object) {
    return this.#apply(object, '&dryRun=All');
  }

  #apply(object, query) {
    return this.request(
      'PATCH',
      `${pathOf(object)}?fieldManager=test&force=true&fieldValidation=Strict${query}`,
      object,
      'application/apply-patch+yaml',
    );
  }

  async installCrds(crds) {
    for (const crd of crds) {
      await this.apply(crd);
      const version = crd.spec.versions.find(({ served }) => served).name;
      await eventually(() => this.request('GET', `/apis/${crd.spec.group}/${version}/${crd.spec.names.plural}`));
    }
  }

  patch(object, change, subresource = '') {
    return this.request('PATCH', pathOf(object) + subresource, change, 'application/merge-patch+json');
  }

  get(object) {
    return this.request('GET', pathOf(object)).catch((error) =>
      error.status === 404 ? undefined : Promise.reject(error),
    );
  }

  async list(kind, namespace) {
    return (await this.request('GET', pathOf(ref(kind, namespace)))).items;
  }

  /** Tells of every version of every object of the kind, until the API server stops. */
  async watch(kind, onObject) {
    const { body } = await request(`${this.url}${pathOf(ref(kind))}?watch=true&resourceVersion=0`, {
      headers: { authorization: `Bearer ${this.token}` },
      dispatcher: this.dispatcher,
      bodyTimeout: 0,
    });
    createInterface({ input: body })
      .on('line', (line) => onObject(JSON.parse(line).object))
      .on('error', () => undefined);
  }

  delete(object, propagationPolicy = 'Background') {
    return this.request('DELETE', pathOf(object), { propagationPolicy });
  }

  gone(object, timeoutMs) {
    return eventually(async () => assert.equal(JSON.stringify(await this.get(object)), undefined), timeoutMs);
  }

  /** Waits for a phase, and perhaps a reason, at the newest generation. Resolves to the status. */
  reaches(object, phase, reason, timeoutMs) {
    return eventually(async () => {
      const { status = {}, metadata } = (await this.get(object)) ?? {};
      const matches =
        status.phase === phase &&
        (!reason || status.reason === reason) &&
        status.observedGeneration === metadata.generation;
      assert.ok(
        matches,
        `${object.kind} ${object.metadata.name} is not ${phase} ${reason ?? ''}: ${JSON.stringify(status)}`,
      );
      return status;
    }, timeoutMs);
  }

  ready(object, timeoutMs) {
    return this.reaches(object, 'Ready', undefined, timeoutMs);
  }

  /** Waits for an Event, and resolves to it. */
  event(namespace, reason, pattern = /./) {
    return eventually(
      async () =>
        (await this.list('Event', namespace)).find((event) => event.reason === reason && pattern.test(event.message)) ??
        false,
    );
  }
}
