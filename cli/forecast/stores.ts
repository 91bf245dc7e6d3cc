import type { Backend } from '../../backends/backend.ts';
import type { Inputs } from '../../engine/inputs.ts';
import { rehearsedBackend } from '../../engine/rehearsal/backend.ts';
import { Notebook } from '../../engine/rehearsal/notebook.ts';
import type { OpenStore } from '../../engine/rehearsal/rehearsal.ts';
import { serversOf } from '../../engine/server-memory.ts';
import { ServerSession } from '../../engine/server-session.ts';
import { readCa, readRootKeys } from '../../engine/store-inputs.ts';
import type { ObjectStore } from '../../schemas/object-store.ts';
import type { Item } from '../../schemas/items/all.ts';
import { clusterIdOn, reachStore, type Route } from '../servers.ts';

/** As the worker last wrote it into a mark, unless it says that it has none. */
async function clusterIdOf({ status }: ObjectStore, items: Item[], backend: Backend): Promise<string | undefined> {
  if (status?.conditions?.some(({ reason }) => reason === 'NoClusterId')) return undefined;
  const marks = items.map((item) =>
    item.status?.phase === 'Ready' && 'ownerMark' in item.status ? item.status.ownerMark : undefined,
  );
  return marks.find(Boolean)?.split('.').at(-1) ?? clusterIdOn(backend);
}

/** The servers of a forecast. Stores at one address share what was read there, and what was pretended. */
export class Servers {
  readonly #options: Route & { clusterId?: string };
  readonly #byAddress = new Map<string, { backend: Backend; notes: Notebook }>();

  constructor(options: Route & { clusterId?: string }) {
    this.#options = options;
  }

  get notebooks(): Notebook[] {
    return [...this.#byAddress.values()].map(({ notes }) => notes);
  }

  /** `reachedAs`: the store as it is now, where its server answers only so. Throws if the store would not be Ready. */
  async open(store: ObjectStore, items: Item[], inputs: Inputs, reachedAs: ObjectStore = store): Promise<OpenStore> {
    const { spec } = store;
    const address = JSON.stringify([reachedAs.spec.backend, reachedAs.spec.endpoint, reachedAs.spec.adminEndpoint]);
    let server = this.#byAddress.get(address);
    if (!server) {
      await readRootKeys(spec, inputs);
      const notes = new Notebook();
      server = { notes, backend: rehearsedBackend(await reachStore(spec, inputs, this.#options, true), notes) };
      await server.backend.check();
      this.#byAddress.set(address, server);
    }
    // These go into generated Secrets.
    const [ca, publicEndpoint] = [
      await readCa(spec, inputs),
      spec.publicEndpoint && new URL(spec.publicEndpoint).origin,
    ];
    const session = new ServerSession(
      { ...server.backend, endpoint: new URL(spec.endpoint).origin, ca, publicEndpoint },
      undefined,
    );
    const status = { phase: 'Ready' as const, ...serversOf(store, await session.check()) };
    return {
      store: { ...store, status },
      session,
      clusterId: this.#options.clusterId ?? (await clusterIdOf(store, items, server.backend)),
    };
  }
}
