import { inputKey } from '../../schemas/inputs.ts';
import { descriptorOf, type Item, type ItemKind } from '../../schemas/items/all.ts';
import { keyOf, type KubeObject } from '../../schemas/resource.ts';
import { ALLOWABLE, type Sharing } from '../../schemas/sharing.ts';
import type { Backend } from '../../backends/backend.ts';
import { connect } from '../../backends/connect.ts';
import { asFailure, type Failure } from '../../failures/failure.ts';
import { storeKeyOf } from '../../schemas/kinds.ts';
import { Inputs } from '../../engine/inputs.ts';
import { fromFiles, IN_CLUSTER, type FileFlags } from '../../engine/mode.ts';
import type { Context, Grant, Reconciler } from '../../engine/reconciler.ts';
import { RECONCILERS, teamRulesOf } from '../../engine/kinds/reconcilers.ts';
import { connectStore, readCa, readRootKeys } from '../../engine/store-inputs.ts';
import type { Manifests } from '../manifests/manifests.ts';
import { readCaFile } from '../servers.ts';
import { targetsIn, type StoreTarget, type Target } from './targets.ts';
import { SecretFile } from './secret-file.ts';
import { FEATURES } from '../../backends/capabilities.ts';

export interface WorkspaceOptions extends FileFlags {
  endpoint?: string;
  caFile?: string;
  clusterId?: string;
  secretsOut?: string;
  namespace?: string;
  requestTimeout?: number;
  /** For validate: the files may hold only part of what a cluster will. */
  partial?: boolean;
}

export interface Job {
  item: Item;
  reconciler: Reconciler;
  /** What it claims on the server. */
  name: string;
  context(others: Others): Context;
}

/** How the other items in the files stand. */
export type Others = Pick<Context, 'declared' | 'find'>;

export interface Store {
  key: string;
  backend: Backend;
  sharing: Sharing;
  jobs: Job[];
}

/** The stores and items in some files, checked as far as that goes without calling a server. */
export class Workspace {
  readonly stores = new Map<string, Store>();
  readonly errors: string[];
  secretFile: SecretFile | undefined;
  readonly #options: WorkspaceOptions;
  readonly #inputs = new Map<string, KubeObject>();
  readonly #taken = new Set<string>();

  private constructor(manifests: Manifests, options: WorkspaceOptions) {
    this.errors = [...manifests.errors];
    this.#options = options;
    for (const manifest of [...manifests.inputs, ...manifests.resources]) {
      const { kind, metadata } = manifest.object;
      const key = `${metadata.namespace} ${inputKey({ kind, name: metadata.name })}`;
      // Overlays for several clusters often sit in one folder, which only matters when it is applied.
      if (this.#inputs.has(key) && !options.partial)
        this.errors.push(
          manifest.locate({ path: ['metadata', 'name'], message: `this ${kind} is defined twice: keep one` }),
        );
      this.#inputs.set(key, manifest.object);
    }
  }

  static async of(manifests: Manifests, options: WorkspaceOptions): Promise<Workspace> {
    const workspace = new Workspace(manifests, options);
    const { secretsOut, namespace = 'default' } = options;
    if (secretsOut !== undefined)
      workspace.secretFile = await SecretFile.open(
        secretsOut,
        manifests.inputs.map(({ object }) => object),
        namespace,
      );
    const { stores, items, withoutStore } = targetsIn(manifests);
    if (options.endpoint && stores.length > 1)
      workspace.errors.push(`--endpoint is for one server, and the files have ${stores.length}`);
    for (const manifest of options.partial ? [] : withoutStore) {
      workspace.errors.push(
        manifest.locate({
          path: ['spec', 'pools'],
          message: 'pools need a cluster; provisioning them from here needs credsSecret and --endpoint',
        }),
      );
    }
    for (const store of stores) await workspace.#addStore(store);
    for (const item of items) await workspace.#addItem(item, manifests.errors.length > 0);
    return workspace;
  }

  #inputsIn({ metadata }: KubeObject): Inputs {
    return new Inputs((kind, name) =>
      Promise.resolve(this.#inputs.get(`${metadata.namespace} ${inputKey({ kind, name })}`)),
    );
  }

  #report(target: Target<unknown>, failure: Failure): void {
    const isMissing = failure.reason === 'SecretNotFound' || failure.reason === 'ConfigMapNotFound';
    if (isMissing && this.#options.partial) return;
    const message = isMissing
      ? failure.message.replace(/does not exist.*/, 'is not in the files: add it, in the same namespace')
      : failure.message;
    this.errors.push(target.locate(message, failure.details.path));
  }

  async #addStore(target: StoreTarget): Promise<void> {
    const { endpoint, caFile, requestTimeout = 15_000, partial } = this.#options;
    const { spec } = target.object;
    if (target.pooled && !endpoint && !partial) {
      this.errors.push(
        target.locate(
          'pools need a cluster: to provision the running servers, port-forward to them and pass --endpoint',
          ['spec', 'pools'],
        ),
      );
    }
    const inputs = this.#inputsIn(target.object);
    const report = (error: unknown): undefined => void this.#report(target, asFailure(error));
    await readRootKeys(spec, inputs).catch(report);
    const backend = connectStore(
      { ...spec, endpoint: endpoint ?? spec.endpoint },
      {
        inputs: () => inputs,
        timeoutMs: requestTimeout,
        ca: readCaFile(caFile) ?? (await readCa(spec, inputs).catch(report)),
        // Through a port-forward the certificate still has the server's own name.
        serverName: endpoint && target.pooled ? new URL(spec.endpoint).hostname : undefined,
      },
    );
    this.stores.set(keyOf(target.object), {
      key: keyOf(target.object),
      // Generated Secrets name the server's own address, and not a port-forward.
      backend: { ...backend, endpoint: new URL(spec.endpoint).origin },
      sharing: spec.sharing ?? {},
      jobs: [],
    });
  }

  async #addItem(target: Target<Item>, storeMayBeInvalid: boolean): Promise<void> {
    const { clusterId, partial } = this.#options;
    const item = target.object;
    const store = this.stores.get(storeKeyOf(item));
    if (!store && !partial && !storeMayBeInvalid)
      this.errors.push(
        target.locate(`ObjectStore ${storeKeyOf(item)} is not in the files: add it, or its Tenant`, [
          'spec',
          'storeRef',
        ]),
      );
    const reconciler = RECONCILERS[item.kind as ItemKind];
    const sharing = store?.sharing ?? sharingThatAllows(item);
    const grantTo = (namespace: string | undefined): Grant =>
      storeKeyOf(item).startsWith(`${namespace}/`) ? 'own' : 'shared with anonymous';
    const context: Job['context'] = (others) => ({
      backend: store?.backend ?? ANY_SERVER,
      inputs: this.#inputsIn(item),
      clusterId,
      grant: grantTo(item.metadata.namespace),
      ...others,
      connectionSecrets: this.secretFile?.secretsOf(item),
      sharing,
      grantTo,
      mode: partial ? IN_CLUSTER : fromFiles(this.#options),
    });
    try {
      const refusal = teamRulesOf(item).exceeds(item, grantTo(item.metadata.namespace), sharing);
      if (refusal) throw refusal;
      const { name } = reconciler.claim(
        await reconciler.resolve(item, context({ declared: () => undefined, find: () => undefined })),
        {},
      );
      const claim = `${storeKeyOf(item)} ${item.kind} ${name}`;
      if (this.#taken.has(claim) && !partial)
        this.errors.push(target.locate(`another ${item.kind} in the files also claims ${name}: keep one`));
      this.#taken.add(claim);
      store?.jobs.push({ item: { ...item, status: this.secretFile?.statusOf(item) }, reconciler, name, context });
    } catch (error) {
      for (const part of asFailure(error).parts) if (!part.details.ofStore) this.#report(target, part);
    }
  }
}

/** A store that is not in the files may allow whatever a store can. */
function sharingThatAllows(item: Item): Sharing {
  const targets = descriptorOf(item).refersTo?.EventTarget?.names(item.spec);
  return { allow: [...ALLOWABLE], eventTargets: Array.isArray(targets) ? targets : [] };
}

const RUSTFS = connect(
  { backend: 'rustfs', endpoint: 'http://unknown.invalid' },
  {
    transport: () => Promise.reject(new Error('no server')),
    rootKeys: () => Promise.resolve({ accessKey: '', secretKey: '' }),
  },
);

/** Stands in for a store that is not in the files. RustFS has every kind, and resolving makes no call. */
const ANY_SERVER: Backend = { ...RUSTFS, capabilities: { ...RUSTFS.capabilities, supports: FEATURES } };
