import type { Backend } from '../../backends/contract/backend.ts';
import type { Inputs } from '../../engine/loop/inputs.ts';
import { rehearsedBackend } from '../rehearsal/backend.ts';
import { Overlay } from '../rehearsal/overlay.ts';
import { type OpenStore, ServerSession } from '../../engine/store/server-session.ts';
import { Ledger } from '../../engine/keys/accounting/ledger.ts';
import { keyOf } from '../../schemas/resource.ts';
import { serversOf } from '../../engine/store/server-memory.ts';
import { readCa } from '../../engine/store/store-inputs.ts';
import { withEarlierIam, type ObjectStore } from '../../schemas/kinds/object-store/object-store.ts';
import type { Item } from '../../schemas/kinds/items.ts';
import { clusterIdOn, openStore, type ConnectOptions } from '../servers.ts';
import { inBulk } from '../../backends/contract/bulk.ts';
import { wantedBy } from '../../engine/loop/bulk.ts';
import type { StsSettings } from '../../schemas/keys/sts.ts';
import { failedTrialOf, repeatedTrial } from '../../engine/keys/isolation.ts';

const ASSUMED_STS: StsSettings = { endpoint: 'http://sts.invalid', namespace: 'sts.invalid', sessionSeconds: 3600 };

/** The worker's cluster id, from the owner marks that it wrote, or else from its heartbeat on the server. */
async function clusterIdOf({ status }: ObjectStore, items: Item[], backend: Backend): Promise<string | undefined> {
  if (status?.conditions?.some(({ reason }) => reason === 'NoClusterId')) return undefined;
  const marks = items.map((item) =>
    item.status?.phase === 'Ready' && 'ownerMark' in item.status ? item.status.ownerMark : undefined,
  );
  return marks.find(Boolean)?.split('.').at(-1) ?? clusterIdOn(backend);
}

/** Many accounts share the address of a hosted service. */
function addressOf({ metadata, spec }: ObjectStore): string {
  const account = spec.backend === 's3' && [metadata.namespace, spec.credsSecret.name, spec.iamEndpoint, spec.region];
  return JSON.stringify([spec.backend, spec.endpoint, spec.adminEndpoint, account]);
}

type Options = ConnectOptions & { clusterId?: string; clusterUid?: string };

/** The servers of a forecast. Stores at one address share their reads and their rehearsed writes. */
export class Servers {
  readonly #options: Options;
  readonly #sts: StsSettings | undefined;
  readonly #live: ObjectStore[];
  readonly #byAddress = new Map<string, { backend: Backend; overlay: Overlay }>();

  /** `live`: the cluster's stores, whose statuses say whether short-lived keys are on. Without any, they are taken to be. */
  constructor(options: Options, live: ObjectStore[]) {
    const seen = live.filter(({ status }) => status?.phase);
    this.#sts = seen.length > 0 ? seen.find(({ status }) => status?.sts)?.status?.sts : ASSUMED_STS;
    this.#options = options;
    this.#live = live;
  }

  get overlays(): Overlay[] {
    return [...this.#byAddress.values()].map(({ overlay }) => overlay);
  }

  /** `reachedAs`: the live store, if its running servers still need the old settings. Throws if the store would not be Ready. */
  async open(store: ObjectStore, items: Item[], inputs: Inputs, reachedAs: ObjectStore = store): Promise<OpenStore> {
    const spec = withEarlierIam(store);
    const address = addressOf(reachedAs);
    let server = this.#byAddress.get(address);
    if (!server) {
      const overlay = new Overlay();
      const real = inBulk(await openStore(spec, inputs, this.#options, true), () => wantedBy(items));
      server = { overlay, backend: rehearsedBackend(real, overlay) };
      this.#byAddress.set(address, server);
    }
    // These go into generated Secrets.
    const ca = await readCa(spec, inputs);
    const publicEndpoint = spec.publicEndpoint && new URL(spec.publicEndpoint).origin;
    const tried = [store, ...this.#live.filter((other) => addressOf(other) === address)];
    const [keyTrial] = tried.flatMap((one) => failedTrialOf(one) ?? []).map(repeatedTrial);
    const session = new ServerSession(
      { ...server.backend, endpoint: new URL(spec.endpoint).origin, ca, publicEndpoint, keyTrial },
      undefined,
    );
    const status = {
      phase: 'Ready' as const,
      observedGeneration: store.metadata.generation,
      sts: this.#sts,
      account: store.status?.account,
      tiers: store.status?.tiers,
      retainedBuckets: store.status?.retainedBuckets,
      iamEndpoint: spec.iamEndpoint,
      ...serversOf(store, await session.check()),
    };
    const clusterId = this.#options.clusterId ?? (await clusterIdOf(store, items, server.backend));
    const { clusterUid } = this.#options;
    const hasLedger = (clusterId ?? clusterUid) !== undefined;
    const ledger = hasLedger ? new Ledger(server.backend.records, keyOf(store), clusterId, clusterUid) : undefined;
    return { store: { ...store, status }, session, clusterId, ledger };
  }
}
