import { inputsOf } from '../../schemas/kinds.ts';
import type { ObjectStore } from '../../schemas/object-store.ts';
import type { Backend } from '../../backends/backend.ts';
import { CORE } from '../kube/api.ts';
import { keyOf } from '../../schemas/resource.ts';
import type { KubeClient } from '../kube/client.ts';
import type { Metrics } from '../metrics.ts';
import { ServerSession } from '../../engine/server-session.ts';
import type { ClusterIdentity } from '../../engine/cluster-guard.ts';
import { Inputs } from '../../engine/inputs.ts';
import { connectStore, readCa } from '../../engine/store-inputs.ts';
import type { ClusterView } from './cluster-view.ts';
import { paceOf } from './pace.ts';
import type { WorkerSettings } from './settings.ts';

export function inputsIn(client: KubeClient, namespace: string | undefined): Inputs {
  return new Inputs((kind, name) => client.find(CORE[kind], namespace, name));
}

/** One client for each store, made again when its address or a Secret changes. */
export class StoreSessions {
  readonly #client: KubeClient;
  readonly #view: ClusterView;
  readonly #metrics: Metrics;
  readonly #settings: WorkerSettings;
  readonly #identity: ClusterIdentity | undefined;
  readonly #sessions = new Map<string, { address: string; inputs: string; session: Promise<ServerSession> }>();

  constructor(
    client: KubeClient,
    view: ClusterView,
    metrics: Metrics,
    settings: WorkerSettings,
    identity: ClusterIdentity | undefined,
  ) {
    this.#client = client;
    this.#view = view;
    this.#metrics = metrics;
    this.#settings = settings;
    this.#identity = identity;
    view.stores.cache.onChange((before, after) => {
      // What a session remembers of its server does not outlast another shard's turn.
      if (before && (!after || before.status?.shard !== after.status?.shard)) this.#sessions.delete(keyOf(before));
    });
  }

  async open(store: ObjectStore): Promise<ServerSession> {
    const { backend, endpoint, adminEndpoint, iamEndpoint, hostStyle, region, credsSecret, caSecret, publicEndpoint } =
      store.spec;
    const identity = this.#identity && { ...this.#identity, takeoverMs: paceOf(store, this.#settings).takeoverMs };
    const versions = inputsOf(store).map((input) => this.#view.versionOf(store.metadata.namespace, input));
    const address = JSON.stringify([backend, endpoint, adminEndpoint, identity]);
    const inputs = JSON.stringify([iamEndpoint, hostStyle, region, credsSecret, caSecret, publicEndpoint, versions]);
    let entry = this.#sessions.get(keyOf(store));
    if (entry?.address !== address || entry.inputs !== inputs) {
      const earlier = entry?.address === address ? entry.session.catch(() => undefined) : undefined;
      const session = Promise.all([this.#connect(store), earlier]).then(
        ([client, replaced]) => new ServerSession(client, identity, replaced),
      );
      this.#sessions.set(keyOf(store), (entry = { address, inputs, session }));
    }
    try {
      return await entry.session;
    } catch (error) {
      entry.inputs = '';
      throw error;
    }
  }

  async #connect({ metadata, spec }: ObjectStore): Promise<Backend> {
    const inputs = (): Inputs => inputsIn(this.#client, metadata.namespace);
    return connectStore(spec, {
      inputs,
      timeoutMs: this.#settings.requestTimeoutMs,
      ca: await readCa(spec, inputs()),
      onCall: (operation, result) => this.#metrics.adminCalls.inc({ backend: spec.backend, operation, result }),
    });
  }
}
