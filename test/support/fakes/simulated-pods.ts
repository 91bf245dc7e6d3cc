import { createHash } from 'node:crypto';
import { compose } from '../../../functions/index.ts';
import { resource, secret } from '../manifests.ts';

const hash = (value) => createHash('sha1').update(JSON.stringify(value)).digest('hex').slice(0, 8);
const nameOf = ({ kind, metadata }) => `${kind} ${metadata.name}`;

export const pool = (name, servers = 4, volumesPerServer = 2) => ({ name, servers, persistence: { volumesPerServer } });

/** A host and a StatefulSet controller in memory, for the order of a rollout. `test/pods` has the real ones. */
export class SimulatedPods {
  children = [];
  pods = [];
  claims = [];
  secrets = new Map();
  seconds = 0;
  /** Gives the status of a pod that does not become ready. */
  trouble = () => undefined;
  /** After each tick: the pods that run a server, terminating ones included. */
  history = [];

  constructor(spec, secrets = {}) {
    this.spec = spec;
    for (const [name, values] of Object.entries(secrets)) this.setSecret(name, values);
  }

  setSecret(name, values) {
    const object = secret('ns', name, values);
    this.secrets.set(name, { ...object, metadata: { ...object.metadata, uid: `uid-${name}` } });
  }

  of(kind) {
    return this.children.filter((child) => child.kind === kind);
  }

  get #now() {
    return new Date(this.seconds * 1000);
  }

  sync() {
    const tenant = { ...resource('Tenant', 'ns', 'prod', this.spec), status: this.status };
    const related = [...this.secrets.values(), ...this.pods, ...this.claims];
    const { children, status } = compose({ tenant, children: this.children, related }, this.#now);
    this.status = status;
    this.children = JSON.parse(JSON.stringify(children)).map((child) => {
      const before = this.children.find((other) => nameOf(other) === nameOf(child));
      const generation = (before?.metadata.generation ?? 0) + Number(hash([before?.spec]) !== hash([child.spec]));
      return { ...child, metadata: { ...child.metadata, generation }, status: before?.status };
    });
    return status;
  }

  /** Each pod takes one tick to start, and one to go. */
  tick() {
    this.seconds += 5;
    this.sync();
    this.pods = this.pods.filter((pod) => !pod.metadata.deletionTimestamp || pod.isOnDeadNode);
    for (const pod of this.pods) pod.status = this.#statusOf(pod);
    for (const pod of this.pods)
      if (!this.of('StatefulSet').some((set) => pod.set === set.metadata.name)) this.#delete(pod);
    for (const set of this.of('StatefulSet')) this.#control(set);
    this.history.push(structuredClone(this.pods.filter(({ spec }) => !spec.containers[0].command)));
  }

  /** Runs for long enough to finish any rollout, and returns the history of that time. */
  run(ticks = 60) {
    this.history = [];
    for (let tick = 0; tick < ticks; tick++) this.tick();
    return this.history;
  }

  #statusOf(pod) {
    const isReady = !pod.spec.containers[0].command && !pod.metadata.deletionTimestamp;
    const conditions = [{ type: 'Ready', status: isReady ? 'True' : 'False' }];
    return this.trouble(pod) ?? { conditions, containerStatuses: [{ name: 'rustfs', state: { running: {} } }] };
  }

  #delete(pod) {
    pod.metadata.deletionTimestamp ??= this.#now.toISOString();
  }

  #control(set) {
    const { name, generation } = set.metadata;
    const { replicas, template } = set.spec;
    const revision = hash(template);
    const mine = () => this.pods.filter((pod) => pod.set === name);
    const isReady = (pod) => !pod.metadata.deletionTimestamp && pod.status?.conditions?.[0].status === 'True';
    const isUpdated = (pod) => pod.metadata.labels['controller-revision-hash'] === revision;
    for (let index = 0; index < replicas; index++) {
      if (mine().some((pod) => pod.index === index)) continue;
      const labels = { ...template.metadata.labels, 'controller-revision-hash': revision };
      const metadata = { ...template.metadata, name: `${name}-${index}`, labels };
      const seen = Object.fromEntries([...this.secrets].map(([key, { data }]) => [key, hash(data)]));
      this.pods.push({
        apiVersion: 'v1',
        kind: 'Pod',
        metadata,
        spec: template.spec,
        set: name,
        index,
        seen,
        born: this.seconds,
      });
    }
    for (const pod of mine()) if (pod.index >= replicas) this.#delete(pod);
    const next = mine()
      .sort((a, b) => b.index - a.index)
      .find((pod) => !isUpdated(pod) || !isReady(pod));
    if (next && !isUpdated(next)) this.#delete(next);
    set.status = {
      observedGeneration: generation,
      replicas: mine().length,
      readyReplicas: mine().filter(isReady).length,
      updatedReplicas: mine().filter(isUpdated).length,
      currentRevision: next ? set.status?.currentRevision : revision,
      updateRevision: revision,
    };
  }
}
