import { inputsOf } from '../../schemas/kinds/definitions.ts';
import { withEarlierIam, type ObjectStore } from '../../schemas/kinds/object-store/object-store.ts';
import type { Backend } from '../../backends/contract/backend.ts';
import { CORE } from '../../kube/api.ts';
import { keyOf } from '../../schemas/resource.ts';
import type { KubeClient } from '../../kube/client.ts';
import { ServerSession } from '../../engine/store/server-session.ts';
import type { ClusterIdentity } from '../../engine/store/cluster-guard.ts';
import { Inputs } from '../../engine/loop/inputs.ts';
import { connectStore, readCa } from '../../engine/store/store-inputs.ts';
import { paceOf } from '../controllers/pace.ts';
import { Duplicates } from './duplicates.ts';
import { demandSameAccount } from '../../engine/store/account.ts';
import { INDEX_TERMS } from '../../engine/relations/index-terms.ts';
import type { Basics } from '../controllers/services.ts';

export function inputsIn(client: KubeClient, namespace: string | undefined): Inputs {
  return new Inputs((kind, name) => client.find(CORE[kind], namespace, name));
}

export type Identity = Omit<ClusterIdentity, 'memory'>;

/** One client for each store, made again when its address or a Secret changes. */
export class StoreSessions {
  readonly duplicates: Duplicates;
  readonly #basics: Basics;
  readonly #identity: Identity | undefined;
  readonly #sessions = new Map<string, { address: string; inputs: string; session: Promise<ServerSession> }>();

  constructor(basics: Basics, identity: Identity | undefined) {
    const { view, settings } = basics;
    this.#basics = basics;
    this.#identity = identity;
    this.duplicates = new Duplicates(view.stores.cache, settings.clusterId);
    view.stores.cache.onChange((before, after) => {
      // What a session remembers of its server does not outlast another shard's turn.
      if (before && (!after || before.status?.shard !== after.status?.shard)) this.#sessions.delete(keyOf(before));
    });
  }

  async open(store: ObjectStore): Promise<ServerSession> {
    const { backend, endpoint, adminEndpoint, iamEndpoint, hostStyle, region, credsSecret, caSecret, publicEndpoint } =
      withEarlierIam(store);
    const { view, settings } = this.#basics;
    const identity = this.#identity && { ...this.#identity, takeoverMs: paceOf(store, settings).takeoverMs };
    const versions = inputsOf(store).map((input) => view.versionOf(store.metadata.namespace, input));
    const address = JSON.stringify([backend, endpoint, adminEndpoint, identity]);
    const inputs = JSON.stringify([iamEndpoint, hostStyle, region, credsSecret, caSecret, publicEndpoint, versions]);
    let entry = this.#sessions.get(keyOf(store));
    if (entry?.address !== address || entry.inputs !== inputs) {
      const earlier = entry?.address === address ? entry.session.catch(() => undefined) : undefined;
      const cluster = identity && { ...identity, memory: this.duplicates.memoryOf(store, identity.clusterId) };
      const session = Promise.all([this.#connect(store), earlier]).then(
        ([client, replaced]) => new ServerSession(client, cluster, replaced),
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

  async #connect(store: ObjectStore): Promise<Backend> {
    const { client, view, metrics, settings } = this.#basics;
    const spec = withEarlierIam(store);
    const inputs = (): Inputs => inputsIn(client, store.metadata.namespace);
    const backend = connectStore(spec, {
      inputs,
      timeoutMs: settings.requestTimeoutMs,
      ca: await readCa(spec, inputs()),
      onCall: (operation, result) => metrics.adminCalls.inc({ backend: spec.backend, operation, result }),
    });
    await demandSameAccount(store, backend, () => view.findItems(INDEX_TERMS.onStore(keyOf(store))));
    return backend;
  }
}
