import { type Item, nameOf, descriptorOf } from '../schemas/kinds/items.ts';
import { idOf, keyOf, PAUSED_ANNOTATION, TENANT_LABEL, type KubeObject } from '../schemas/resource.ts';
import { asFailure, titleOfMissing, type Failure, permanent } from '../failures/failure.ts';
import { storeKeyOf } from '../schemas/kinds/definitions.ts';
import { readCa, readRootKeys } from '../engine/store/store-inputs.ts';
import { definedTwice, type Manifests } from './manifests/manifests.ts';
import { reachStore } from './servers.ts';
import { targetsIn, type StoreTarget, type Target } from './targets.ts';
import { SecretFile } from './apply/secret-file.ts';
import { SETTLE_MS } from '../engine/loop/converge.ts';
import { MemoryHost, type Environment } from './memory-host.ts';
import { rehearsedBackend } from './rehearsal/backend.ts';
import { Overlay } from './rehearsal/overlay.ts';
import { ServerSession, type OpenStore } from '../engine/store/server-session.ts';
import { annotated } from '../functions/compose/children.ts';
import type { ObjectStore } from '../schemas/kinds/object-store/object-store.ts';
import { anyStoreFor } from './any-store.ts';
import { inBulk } from '../backends/contract/bulk.ts';
import { wantedBy } from '../engine/loop/bulk.ts';
import { serverKeyOf } from '../engine/store/same-server.ts';
import type { Backend } from '../backends/contract/backend.ts';
import { withNotesListed } from '../engine/store/removal-notes.ts';
import { RunSecrets } from './apply/run-secrets.ts';

export interface WorkspaceOptions {
  endpoint?: string;
  caFile?: string;
  clusterId?: string;
  secretsOut?: string;
  namespace?: string;
  requestTimeout?: number;
  /** For validate: the files may hold only part of what a cluster will. */
  partial?: boolean;
  /** For migrate: by name, the owner marks that its buckets may bear. */
  marks?: Map<string, string>;
  /** For plan: writes are kept in memory. */
  rehearses?: boolean;
}

export interface Store extends OpenStore {
  items: Item[];
  /** By the id of each item, its kind and its name on the server. */
  claims: Map<string, string>;
  /** It is a Tenant's, so the files have all of its entries. */
  isTenant: boolean;
  /** The server itself, where `session` may only rehearse. */
  server: Backend;
}

/** The object without its pause annotation and the metadata that a cluster added, since neither counts here. */
function asWritten<T extends KubeObject>(object: T, status: T['status'], labels?: Record<string, string>): T {
  const { name, namespace, annotations } = annotated(object, { [PAUSED_ANNOTATION]: undefined }).metadata;
  return { ...object, metadata: { name, namespace, annotations, labels, uid: idOf(object) }, status };
}

/** Whoever applies the files has the root key, so every namespace in them is let in, and without limits. */
function openToAll(store: ObjectStore): ObjectStore {
  const { allow, eventTargets } = store.spec.sharing ?? {};
  const sharing = {
    allow,
    eventTargets,
    namespaceSelector: {},
    allowAnonymous: true,
    limits: { allowCompliance: true },
  };
  return asWritten({ ...store, spec: { ...store.spec, sharing } }, { phase: 'Ready' });
}

/** What of a spec only a worker can do, or only a run that has somewhere to keep Secrets. */
function whyNotWithoutCluster(item: Item, keepsSecrets: boolean): Failure | undefined {
  const { kind, spec } = item;
  const refusal = (field: string, message: string): Failure => permanent('Unsupported', message, ['spec', field]);
  if (kind === 'Bucket' && !('naming' in spec && spec.naming === 'Exact'))
    return refusal('naming', 'a Suffixed bucket needs a cluster: set naming: Exact');
  if ('serviceAccounts' in spec && spec.serviceAccounts)
    return refusal(
      'serviceAccounts',
      'short-lived keys need a worker: apply it to a cluster, and plan with --from or --cluster',
    );
  if (keepsSecrets || descriptorOf(item).writesSecret?.(item) === undefined) return undefined;
  const field = kind === 'Bucket' ? 'connectionSecret' : 'secret';
  return refusal(field, 'a generated key must be kept: pass --secrets-out with a file for it');
}

/** Stores at one address share their names, except on plain S3, where each may be another account. */
const placeOf = (store: ObjectStore): string => (store.spec.backend === 's3' ? keyOf(store) : serverKeyOf(store));

/** The stores and items in some files, checked as far as that goes without calling a server. */
export class Workspace {
  readonly stores = new Map<string, Store>();
  readonly errors: string[];
  readonly warnings: string[] = [];
  secretFile: SecretFile | undefined;
  readonly #options: WorkspaceOptions;
  readonly #given: KubeObject[];
  readonly #inputs: Map<string, KubeObject>;
  readonly #taken = new Set<string>();

  private constructor(manifests: Manifests, options: WorkspaceOptions) {
    const all = [...manifests.inputs, ...manifests.resources];
    // Overlays for several clusters often sit in one folder, which only matters when it is applied.
    this.errors = [...manifests.errors, ...(options.partial ? [] : definedTwice(all))];
    this.#options = options;
    this.#given = manifests.inputs.map(({ object }) => object);
    this.#inputs = new Map(all.map(({ object }) => [idOf(object), object]));
  }

  static async of(manifests: Manifests, options: WorkspaceOptions): Promise<Workspace> {
    const workspace = new Workspace(manifests, options);
    workspace.secretFile = await workspace.#readSecretFile();
    const { stores, items, withoutStore } = targetsIn(manifests);
    if (options.endpoint && stores.length > 1)
      workspace.errors.push(`--endpoint is for one server, and the files have ${stores.length}`);
    const message = 'pools need a cluster; provisioning them from here needs credsSecret and --endpoint';
    for (const manifest of options.partial ? [] : withoutStore)
      workspace.errors.push(manifest.locate({ path: ['spec', 'pools'], message }));
    for (const store of stores) await workspace.#addStore(store);
    const declared = items.map(({ object }) => object);
    const secrets = new RunSecrets(workspace.#inputs, workspace.secretFile, declared, true);
    const checker = new MemoryHost([], workspace.environment(1, secrets));
    for (const item of items) await workspace.#addItem(item, checker, manifests.errors.length > 0);
    return workspace;
  }

  get rehearses(): boolean {
    return this.#options.rehearses ?? false;
  }

  /** For a run that starts now. Another may have written to the file since it was first read. */
  async secretsFor(items: Item[]): Promise<RunSecrets> {
    return new RunSecrets(this.#inputs, await this.#readSecretFile(), items, this.rehearses);
  }

  environment(parallelism: number, secrets: RunSecrets): Environment {
    return {
      stores: this.stores,
      parallelism,
      settleMs: this.rehearses ? 0 : SETTLE_MS,
      namespace: (name = '') => ({ apiVersion: 'v1', kind: 'Namespace', metadata: { name } }),
      inputsIn: (namespace) => secrets.inputsIn(namespace),
      secretsOf: (item) => secrets.of(item),
    };
  }

  async #readSecretFile(): Promise<SecretFile | undefined> {
    const { secretsOut, namespace = 'default' } = this.#options;
    return secretsOut === undefined ? undefined : SecretFile.open(secretsOut, this.#given, namespace);
  }

  #report(target: Target<unknown>, { message, details: { missing, path } }: Failure): void {
    if (!missing) this.errors.push(target.locate(message, path));
    else if (!this.#options.partial)
      this.errors.push(
        target.locate(`${titleOfMissing(missing)} is not in the files: add it, in the same namespace`, path),
      );
  }

  async #addStore(target: StoreTarget): Promise<void> {
    const { endpoint, caFile, requestTimeout = 15_000, partial, rehearses, clusterId } = this.#options;
    const { spec } = target.object;
    const message = 'pools need a cluster: to provision the running servers, port-forward to them and pass --endpoint';
    if (target.pooled && !endpoint && !partial) this.errors.push(target.locate(message, ['spec', 'pools']));
    const inputs = new RunSecrets(this.#inputs, this.secretFile, [], true).inputsIn(target.object.metadata.namespace);
    const report = (error: unknown): undefined => void this.#report(target, asFailure(error));
    await readRootKeys(spec, inputs).catch(report);
    const hasCa = caFile ?? (await readCa(spec, inputs).catch(report));
    const server = await reachStore(
      hasCa ? spec : { ...spec, caSecret: undefined },
      inputs,
      // Only pools need a port-forward. For any other server, --endpoint is another of its own addresses.
      { endpoint, caFile, requestTimeout, serverName: target.pooled ? undefined : false },
      this.rehearses,
    );
    // A record is about the server that it is on, so no id is needed, and asking for one is slow while a node is down.
    const backend = { ...server, serverId: undefined, records: withNotesListed(server.records) };
    const items: Item[] = [];
    const overlay = new Overlay({ assumesRestarts: true });
    const inBulkForItems = (): Backend => inBulk(backend, () => wantedBy(items));
    const session = new ServerSession(rehearses ? rehearsedBackend(inBulkForItems(), overlay) : backend, undefined);
    this.stores.set(keyOf(target.object), {
      store: openToAll(target.object),
      session,
      clusterId,
      items,
      claims: new Map(),
      isTenant: target.isTenant,
      server,
    });
  }

  async #addItem(target: Target<Item>, checker: MemoryHost, storeMayBeInvalid: boolean): Promise<void> {
    const { partial } = this.#options;
    const ownerMark = target.object.kind === 'Bucket' ? this.#options.marks?.get(nameOf(target.object)) : undefined;
    const status = ownerMark ? { ownerMark } : this.secretFile?.statusOf(target.object);
    const labels = target.tenant === undefined ? undefined : { [TENANT_LABEL]: target.tenant };
    const item = asWritten(target.object, status, labels);
    const store = this.stores.get(storeKeyOf(item));
    const noStore = `ObjectStore ${storeKeyOf(item)} is not in the files: add it, or its Tenant`;
    if (!store && !partial && !storeMayBeInvalid) this.errors.push(target.locate(noStore, ['spec', 'storeRef']));
    const needsCluster = partial ? undefined : whyNotWithoutCluster(item, this.secretFile !== undefined);
    try {
      if (needsCluster) throw needsCluster;
      const { name, warnings } = await checker.check(item, store ?? anyStoreFor(item));
      this.warnings.push(...warnings.map(({ message, path }) => target.locate(message, path)));
      const claim = `${store ? placeOf(store.store) : storeKeyOf(item)} ${item.kind} ${name}`;
      if (this.#taken.has(claim) && !partial)
        this.errors.push(target.locate(`another ${item.kind} in the files also claims ${name}: keep one`));
      this.#taken.add(claim);
      store?.items.push(item);
      store?.claims.set(idOf(item), `${item.kind} ${name}`);
    } catch (error) {
      for (const part of asFailure(error).parts) if (part.details.ofStore !== 'inputs') this.#report(target, part);
    }
  }
}
